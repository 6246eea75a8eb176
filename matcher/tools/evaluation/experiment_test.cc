#include "matcher/tools/evaluation/experiment.h"

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "matcher/tools/evaluation/summary.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::evaluation {
namespace {

using testing::HasSubstr;

// Evaluates four synthetic fingers, each with impressions 2, 10 and 11.
absl::StatusOr<Experiment> RunSyntheticExperiment(
    PairingProtocol protocol, std::string_view unreadable_name = "",
    std::string_view matcher = Matcher::kDefaultName) {
  std::vector<std::string> names;
  for (const int impression : {11, 10, 2}) {
    for (int finger = 0; finger < 4; ++finger) {
      names.push_back(absl::StrCat("p_", finger, "_", impression, ".iso"));
    }
  }
  const auto read_prints =
      [&](const std::string& name) -> absl::StatusOr<std::vector<print::FingerprintFeatures>> {
    if (name == unreadable_name) return absl::InvalidArgumentError("no finger");
    return std::vector{synth::GenerateSyntheticPrint(name[2], std::stoi(name.substr(4)))};
  };
  return RunExperiment(names, Matcher::FromName(matcher).value_or(Matcher()), protocol,
                       {read_prints});
}

TEST(ExperimentTest, FvcProtocolUsesOnlyFirstImpressionsAsImpostors) {
  const Experiment experiment = RunSyntheticExperiment(PairingProtocol::kFvc).value();
  for (const Comparison& comparison : experiment.comparisons) {
    if (experiment.IsGenuine(comparison)) continue;
    EXPECT_THAT(experiment.impressions[comparison.first_index].name, testing::EndsWith("_2.iso"));
    EXPECT_THAT(experiment.impressions[comparison.second_index].name, testing::EndsWith("_2.iso"));
  }
  const Summary summary = SummarizeExperiment(experiment);
  EXPECT_EQ(summary.verification.genuine_count, 4 * 3);
  EXPECT_EQ(summary.verification.impostor_count, 6);
  EXPECT_GE(summary.identification.rank_curve[0].value, 0.75);
}

TEST(ExperimentTest, SearchResultsDoNotDependOnProtocol) {
  const Experiment all_pairs = RunSyntheticExperiment(PairingProtocol::kAll).value();
  const Experiment fvc_pairs = RunSyntheticExperiment(PairingProtocol::kFvc).value();
  EXPECT_EQ(all_pairs.comparisons.size(), 12 * 11 / 2);
  ASSERT_EQ(all_pairs.searches.size(), 8);
  for (size_t i = 0; i < all_pairs.searches.size(); ++i) {
    EXPECT_EQ(all_pairs.searches[i].genuine_score, fvc_pairs.searches[i].genuine_score);
    EXPECT_EQ(all_pairs.searches[i].best_impostor_score, fvc_pairs.searches[i].best_impostor_score);
  }
}

TEST(ExperimentTest, FailedComparisonScoresZeroAndCountsInRates) {
  const Summary summary =
      SummarizeExperiment(RunSyntheticExperiment(PairingProtocol::kAll, "p_1_10.iso").value());
  EXPECT_DOUBLE_EQ(summary.failure_to_enroll.value, 1.0 / 12);
  EXPECT_DOUBLE_EQ(summary.failure_to_compare.value, 11.0 / 66);
  EXPECT_GE(summary.verification.zero_fmr.value, 2.0 / 12 - 1e-9);
  EXPECT_EQ(summary.verification.zero_fnmr.value, 1);
  EXPECT_LE(summary.identification.rank_curve.back().value, 7.0 / 8);
  EXPECT_TRUE(std::ranges::is_sorted(summary.worst_genuine, {}, &Comparison::score));
}

TEST(ExperimentTest, BaselinesAreNotCalibrated) {
  const Summary summary =
      SummarizeExperiment(RunSyntheticExperiment(PairingProtocol::kAll, "", "mcc8b-lsa-r").value());
  EXPECT_TRUE(summary.verification.calibration.empty());
  EXPECT_LT(summary.verification.eer.value, 0.3);
}

TEST(ExperimentTest, MeasuresFalseMatchRatesWithoutGenuinePairs) {
  const ExperimentHooks hooks = {[](const std::string& name) {
    return std::vector{synth::GenerateSyntheticPrint(name[0], 0)};
  }};
  const Experiment experiment =
      RunExperiment({"a_1.iso", "b_1.iso", "c_1.iso"}, {}, PairingProtocol::kAll, hooks).value();
  EXPECT_THAT(experiment.CheckHasGenuinePairs().message(), HasSubstr("second impression"));
  const VerificationSummary summary = SummarizeExperiment(experiment).verification;
  EXPECT_EQ(summary.impostor_count, 3);
  EXPECT_EQ(summary.calibration.back().fmr, 0);
}

TEST(MatcherTest, RejectsUnknownName) {
  EXPECT_THAT(Matcher::FromName("mcc9").status().message(), HasSubstr("unknown matcher mcc9"));
}

TEST(ExperimentTest, RejectsInsufficientOrUnreadableFiles) {
  const ExperimentHooks hooks = {[](auto&) { return absl::InvalidArgumentError("blank"); }};
  const auto get_error = [&](std::vector<std::string> names) {
    return RunExperiment(std::move(names), {}, PairingProtocol::kAll, hooks).status().ToString();
  };
  EXPECT_THAT(get_error({}), HasSubstr("needs two fingers"));
  EXPECT_THAT(get_error({"a_1.png", "a_2.png"}), HasSubstr("needs two fingers"));
  EXPECT_THAT(get_error({"a_1.png", "a_2.png", "b_1.png"}), HasSubstr("a_1.png: blank"));
}

}  // namespace
}  // namespace whorl::evaluation
