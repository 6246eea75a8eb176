#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "services/cli/test_util.h"
#include "storage/testing/test_files.h"

namespace whorl::command_line {
namespace {

using storage_testing::ReadFile;
using storage_testing::TemporaryDirectory;
using storage_testing::WriteFile;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class LocalCommandTest : public testing::Test {
 protected:
  const SyntheticImageSet& images_ = GetSyntheticImageSet();
  const std::string image_ = images_.GetImagePath(1, 1);
  const std::string mated_image_ = images_.GetImagePath(1, 2);
  const std::string non_mated_image_ = images_.GetImagePath(2, 1);
  const TemporaryDirectory directory_;
};

TEST_F(LocalCommandTest, VersionOptionPrintsProgramName) {
  EXPECT_THAT(RunAndGetOutput({"--version"}), StartsWith("whorl "));
}

TEST_F(LocalCommandTest, OutOfRangeOptionIsRejected) {
  EXPECT_THAT(RunAndGetError({"inspect", image_, "--ppi=1"}),
              HasSubstr("--ppi: 1 is not a number from"));
}

TEST_F(LocalCommandTest, CommandLineOverridesConfigFile) {
  WriteFile(directory_ / "options.toml", "count = 10\n");
  EXPECT_EQ(
      RunAndGetOutput({"model", "pores", "--count=20", "--config", directory_ / "options.toml"}),
      RunAndGetOutput({"model", "pores"}));
}

TEST_F(LocalCommandTest, UnknownConfigKeyIsRejected) {
  WriteFile(directory_ / "options.toml", "unknown_key = 1\n");
  EXPECT_THAT(RunAndGetError({"model", "pores", "--config", directory_ / "options.toml"}),
              HasSubstr("\"unknown-key\" is not an option of pores"));
}

TEST_F(LocalCommandTest, SynthOutputIsDeterminedBySeed) {
  EXPECT_EQ(RunAndGetOutput({"synth", "--subjects=1", "--out", directory_ / "images"}),
            "wrote 1 image\n");
  EXPECT_EQ(ReadFile(directory_ / "images/synth-1-0000001.png"), ReadFile(image_));
}

TEST_F(LocalCommandTest, JsonRejectionHasReasonAndFingerReports) {
  WriteFile(directory_ / "truncated.png", ReadFile(image_).substr(0, 5000));
  EXPECT_THAT(RunAndGetOutput({"compare", "--json", directory_ / "truncated.png", image_}, 2),
              AllOf(StartsWith(R"({"error":)"), HasSubstr("ERROR_REASON_UNREADABLE_SAMPLE"),
                    HasSubstr(R"("defects":["DEFECT_UNREADABLE"])")));
}

TEST_F(LocalCommandTest, InspectPrintsFormatAndPosition) {
  EXPECT_THAT(RunAndGetOutput({"inspect", "left-ring=" + image_}),
              AllOf(StartsWith("PNG\nPOSITION"), HasSubstr("left-ring  500")));
}

TEST_F(LocalCommandTest, InspectJsonListsMinutiae) {
  EXPECT_THAT(RunAndGetOutput({"inspect", "--json", image_}), HasSubstr(R"("minutiae":[{"x":)"));
}

TEST_F(LocalCommandTest, CompareMatchesMatedImages) {
  EXPECT_THAT(RunAndGetOutput({"compare", image_, mated_image_}), StartsWith("match: score "));
}

TEST_F(LocalCommandTest, CompareExitsWithOneForNonMatedImages) {
  EXPECT_THAT(RunAndGetOutput({"compare", image_, non_mated_image_}, 1),
              StartsWith("no match: score "));
}

TEST_F(LocalCommandTest, ComparePictureIsPng) {
  RunAndGetOutput({"compare", image_, mated_image_, "--picture", directory_ / "pairs.png"});
  EXPECT_THAT(ReadFile(directory_ / "pairs.png"), StartsWith("\x89PNG"));
}

TEST_F(LocalCommandTest, ConvertWritesRequestedIsoEdition) {
  RunAndGetOutput({"convert", image_, directory_ / "finger.iso", "--edition=2011"});
  EXPECT_THAT(RunAndGetOutput({"inspect", directory_ / "finger.iso"}),
              StartsWith("ISO 19794-2:2011\n"));
}

TEST_F(LocalCommandTest, ConvertRejectsUnknownExtension) {
  EXPECT_THAT(RunAndGetError({"convert", image_, directory_ / "finger.gif"}),
              HasSubstr("expected .png, .pgm, .iso or .ansi"));
}

TEST_F(LocalCommandTest, AlgorithmComparePrintsHighScoreForMatedTemplates) {
  RunAndGetOutput({"algorithm", "enrol", image_, directory_ / "a"});
  RunAndGetOutput({"algorithm", "enrol", mated_image_, directory_ / "b"});
  EXPECT_GT(
      std::stod(RunAndGetOutput({"algorithm", "compare", directory_ / "a", directory_ / "b"})), 40);
}

TEST_F(LocalCommandTest, EvaluateReportsZeroEerForSeparableImages) {
  EXPECT_THAT(RunAndGetOutput({"evaluate", "--json", images_.directory()}),
              HasSubstr(R"("eer":{"value":0,)"));
}

TEST_F(LocalCommandTest, EvaluateWritesScoresOfMatedPairs) {
  RunAndGetOutput({"evaluate", images_.directory(), "--scores", directory_ / "scores.tsv"});
  EXPECT_THAT(ReadFile(directory_ / "scores.tsv"), HasSubstr("1_1.png\t1_2.png\t"));
}

TEST_F(LocalCommandTest, EvaluateRequiresCommandsForExternalAlgorithm) {
  EXPECT_THAT(RunAndGetError({"evaluate", images_.directory(), "--algorithm=other"}),
              HasSubstr("one --enrol and one --compare"));
}

TEST_F(LocalCommandTest, ScannerMeasureReportsResolution) {
  EXPECT_THAT(RunAndGetOutput({"scanner", "measure", "--json", image_}),
              HasSubstr(R"("nominal_ppi":500)"));
}

TEST_F(LocalCommandTest, ScannerCheckReportsUnmeasuredRequirements) {
  EXPECT_THAT(RunAndGetOutput({"scanner", "check", "--json", image_}),
              HasSubstr(R"("verdict":"not measured")"));
}

TEST_F(LocalCommandTest, ModelMinutiaePrintsOsterburgProbability) {
  EXPECT_THAT(RunAndGetOutput({"model", "minutiae", "--grid=..e/b../...", "--json"}),
              StartsWith(R"({"log10_probability":{"osterburg":-3.30821)"));
}

TEST_F(LocalCommandTest, ModelPoresWritesHtmlReportWithChart) {
  RunAndGetOutput({"model", "pores", "--report", directory_ / "report.html"});
  EXPECT_THAT(ReadFile(directory_ / "report.html"),
              AllOf(HasSubstr("<svg"), HasSubstr("1.05e-14")));
}

TEST_F(LocalCommandTest, ModelErrorsPredictsFnirOfSearches) {
  EXPECT_THAT(RunAndGetOutput({"model", "errors", "--fingers=1"}), HasSubstr("0.056%  13.22%"));
}

TEST_F(LocalCommandTest, GeneratedPolicyGrantsSearchToTerminal) {
  RunAndGetOutput({"certs", directory_ / "certs"});
  EXPECT_THAT(RunAndGetOutput({"policy", directory_ / "certs/policy.txtpb", "--identity=terminal"}),
              HasSubstr("default  search"));
}

TEST_F(LocalCommandTest, KeyAddPrependsKeyToExistingFile) {
  RunAndGetOutput({"key", "add", directory_ / "key"});
  EXPECT_THAT(RunAndGetOutput({"key", "add", directory_ / "key"}), HasSubstr("holds 2 keys"));
}

}  // namespace

}  // namespace whorl::command_line
