#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>

#include "matcher/formats/image_codec.h"
#include "matcher/formats/parse_file.h"
#include "matcher/formats/position_code.h"
#include "matcher/sample/test_util.h"
#include "matcher/testing/real_data.h"

namespace whorl::sample {
namespace {

using formats::DecodeImage;
using formats::kLeftSlapCode;
using formats::kRightSlapCode;
using formats::kThumbsCode;
using formats::ParseRawLayoutFromFileName;
using formats::RawLayout;
using print::FingerprintFeatures;
using print::Image;
using print::kFingerCount;
using print::Minutia;

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

// Returns the `side` x `side` region of `image` whose top left corner is at `left`, `top`.
Image CropSquare(const Image& image, int left, int top, int side) {
  Image square{.width = side, .height = side, .ppi_x = image.ppi_x, .ppi_y = image.ppi_y};
  for (int y = top; y < top + side; ++y) {
    for (int x = left; x < left + side; ++x) square.pixels.push_back(image.at(x, y));
  }
  return square;
}

class RealSampleTest : public matcher_testing::RealDataTest {
 protected:
  std::vector<FingerprintFeatures> ReadFilePrints(const std::string& name,
                                                  int position_code = 0) const {
    return ReadPrints({.bytes = ReadDataFile("formats/" + name), .position_code = position_code});
  }
};

TEST_F(RealSampleTest, EachEdgeCaseFileHasExpectedOutcome) {
  const std::map<std::string, std::string> expected_errors = {
      {"cut-short.png", "truncated"},
      {"empty.png", "empty"},
      {"vendor-template.bin", "supported formats are PNG"}};
  const FingerprintFeatures reference =
      ReadPrints({.bytes = ReadDataFile("prints/crossmatch/012_3_2.tif")}).at(0);
  const std::vector<std::string> lines =
      absl::StrSplit(ReadDataFile("awkward/expected.tsv"), '\n', absl::SkipEmpty());
  ASSERT_GT(lines.size(), 1);
  for (const std::string& line : std::span(lines).subspan(1)) {
    SCOPED_TRACE(line);
    const auto [name, expected] = std::pair<std::string, std::string>(absl::StrSplit(line, '\t'));
    const std::string bytes = ReadDataFile("awkward/" + name);
    if (expected == "match") {
      EXPECT_TRUE(MatchesReference({.bytes = bytes}, reference));
    } else if (expected == "match-or-refusal") {
      EXPECT_TRUE(MatchesOrReportsResolution({.bytes = bytes}, reference));
    } else {
      EXPECT_THAT(GetSampleError({.bytes = bytes}),
                  ContainsRegex(expected_errors.contains(name) ? expected_errors.at(name)
                                                               : "finger|ridge|minutiae"));
    }
  }
}

TEST_F(RealSampleTest, EachReferenceFileIsReadOrRejectedWithExpectedError) {
  const std::map<std::string, std::string> expected_errors = {
      {"type-3.an2", "type-3 \\(obsolete"},
      {"type-6.an2", "type-6 \\(obsolete"},
      {"valid1.4.an2", "whole hand"},
      {"valid1.15.an2", "too few minutiae"},
      {"valid1.7.an2", "^$|resolution"},
      {"all-fields.xml", "right-index: the record's image is in an unknown format"},  // Dummy data.
      {"iso39794-4.der", "too few minutiae|too small|no finger"},  // A dummy image.
      {"twofingers.fir", "finger|ridge|minutiae"},
      {"cmp00018-075.wsq", "no finger"}};
  int file_count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(GetDataPath("formats"))) {
    const std::filesystem::path& path = entry.path();
    if (entry.is_directory() || path.extension() == ".json" || path.extension() == ".png") continue;
    ++file_count;
    const std::string name = path.filename();
    const std::string bytes = ReadDataFile(path);
    const RawLayout raw_layout =
        ParseRawLayoutFromFileName(name, bytes.size()).value_or(RawLayout{});
    const Sample sample = {
        .bytes = bytes, .raw_width = raw_layout.width, .raw_height = raw_layout.height};
    if (expected_errors.contains(name)) {
      EXPECT_THAT(GetSampleError(sample), ContainsRegex(expected_errors.at(name))) << name;
      continue;
    }
    for (const SampleFinger& finger : ReadSample(sample).value()) {
      EXPECT_TRUE(finger.extraction.ok()) << name << ": " << finger.extraction.status();
      EXPECT_EQ(finger.warning, "") << name;
    }
  }
  EXPECT_GT(file_count, 40);
}

TEST_F(RealSampleTest, ContainersYieldAllFingersWithPositions) {
  EXPECT_THAT(GetPositionCodes(ReadFilePrints("cbeff/ten-fingers-2005.xml")),
              testing::ElementsAre(2, 3, 4, 5, 7, 8, 9, 10, 1, 6));
  EXPECT_THAT(GetPositionCodes(ReadFilePrints("passport/dg3.bin")), testing::ElementsAre(2, 7));
}

TEST_F(RealSampleTest, ResolutionIsReadFromContainerOrTag) {
  EXPECT_EQ(ReadFilePrints("image-records/registration-Left_Index.iso").at(0).source_ppi_x, 500);
  EXPECT_EQ(ReadFilePrints("images/rolled-1000ppi.jp2").at(0).source_ppi_x, 1000);
  EXPECT_EQ(ReadFilePrints("images/inked-1000ppi.bmp").at(0).source_ppi_x, 1000);
}

TEST_F(RealSampleTest, MinutiaeBlocksMatchEachOtherAndTheirImage) {
  std::vector<FingerprintFeatures> prints;
  for (const std::string name : {"type-9-14-m1.an2", "type-9-14-std.an2", "type-9-4-iafis.an2"}) {
    std::ranges::move(ReadFilePrints("nist-itl/" + name), std::back_inserter(prints));
  }
  ASSERT_EQ(prints.size(), 6);
  for (const FingerprintFeatures& a : prints) {
    for (const FingerprintFeatures& b : prints) {
      EXPECT_GT(ComputeScore(a, b), score::ComputeFmrThreshold(score::kDefaultFmr));
    }
  }
  EXPECT_EQ(ReadFilePrints("nist-itl/type9-efs.an2k").size(), 8);
}

TEST_F(RealSampleTest, PlainImpressionScoresHighestAgainstItsRolledImpression) {
  const std::vector<FingerprintFeatures> prints = ReadFilePrints("nist-itl/type-4-tpcard.an2");
  ASSERT_EQ(prints.size(), 2 * kFingerCount);
  const std::span rolled = std::span(prints).first(kFingerCount);
  for (const FingerprintFeatures& plain : std::span(prints).subspan(kFingerCount)) {
    const auto best_match = std::ranges::max_element(
        rolled, {},
        [&](const FingerprintFeatures& rolled_print) { return ComputeScore(plain, rolled_print); });
    EXPECT_EQ(best_match->position, plain.position);
  }
}

TEST_F(RealSampleTest, ScannedCardIsSplitIntoTenFingers) {
  const auto prints = ReadPrints({.bytes = ReadDataFile("regressions/card.jpg")});
  ASSERT_THAT(GetPositionCodes(prints), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
  EXPECT_TRUE(
      MatchesReference({.bytes = ReadDataFile("regressions/card-left-index.jpg")}, prints[6]));
}

TEST_F(RealSampleTest, RejectsWholeHand) {
  EXPECT_THAT(GetSampleError({.bytes = ReadDataFile("regressions/whole-hand.jpg")}),
              HasSubstr("no finger"));
}

TEST_F(RealSampleTest, InfersPositionsOfUnlabeledSlaps) {
  for (const std::string name : {"a001", "a018"}) {
    EXPECT_THAT(GetPositionCodes(ReadFilePrints("slaps/" + name + ".wsq")), ElementsAre(2, 3, 4, 5))
        << name;
  }
  for (const std::string name : {"a089", "b124"}) {
    EXPECT_THAT(GetPositionCodes(ReadFilePrints("slaps/" + name + ".wsq")),
                ElementsAre(10, 9, 8, 7))
        << name;
  }
}

TEST_F(RealSampleTest, ThumbPairsAreSegmentedAndMatch) {
  const std::vector<FingerprintFeatures> thumbs = ReadFilePrints("slaps/sample_01.wsq");
  const std::vector<FingerprintFeatures> second_thumbs =
      ReadFilePrints("slaps/sample_04.wsq", kThumbsCode);
  ASSERT_THAT(GetPositionCodes(thumbs), ElementsAre(6, 1));
  ASSERT_THAT(GetPositionCodes(second_thumbs), ElementsAre(6, 1));
  for (const int i : {0, 1}) {
    EXPECT_GT(ComputeScore(thumbs[i], second_thumbs[i]),
              score::ComputeFmrThreshold(score::kDefaultFmr));
  }
}

TEST_F(RealSampleTest, AmputatedFingerIsOmittedFromSlap) {
  EXPECT_THAT(GetPositionCodes(ReadFilePrints("nist-itl/type-14-amp-nqm-utf8.an2", kLeftSlapCode)),
              ElementsAre(10, 8, 7));
}

// Away from the core, a small sensor captures few minutiae, and all fingers have similar ridge
// flow.
TEST_F(RealSampleTest, FmrOfSmallCropsIsBelowTwiceNominalRate) {
  constexpr int kSide = 157;  // 8 mm.
  std::vector<std::pair<std::string, compare::FingerTemplate>>
      squares;  // Paired with the subject ID.
  for (const std::filesystem::path& path :
       std::filesystem::directory_iterator(GetDataPath("prints/crossmatch"))) {
    const Image image = DecodeImage({.bytes = ReadDataFile(path)}).value();
    for (const int top : {20, 100}) {
      const auto square =
          extract::ExtractPrint(CropSquare(image, (image.width - kSide) / 2, top, kSide));
      if (!square.ok() || square->print.minutiae.size() >= 12) continue;
      const auto is_low_quality = [](const Minutia& minutia) { return minutia.quality < 60; };
      if (std::ranges::count_if(square->print.minutiae, is_low_quality) > 2) continue;
      squares.emplace_back(path.filename().string().substr(0, 3),
                           compare::MakeTemplate(square->print));
    }
  }
  int non_mated_pair_count = 0, false_match_count = 0;
  for (const auto& [subject_id, square] : squares) {
    for (const auto& [other_subject_id, other_square] : squares) {
      if (other_subject_id >= subject_id) continue;
      ++non_mated_pair_count;
      false_match_count +=
          compare::CompareFingers(square, other_square) >= score::ComputeFmrThreshold(0.01);
    }
  }
  EXPECT_GT(non_mated_pair_count, 2000);
  EXPECT_LT(false_match_count, 2 * 0.01 * non_mated_pair_count);
}

TEST_F(RealSampleTest, WrongHandLabelProducesWarning) {
  for (const auto& [name, label] : {std::pair("a001", kLeftSlapCode),
                                    {"a018", kLeftSlapCode},
                                    {"a089", kRightSlapCode},
                                    {"b124", kRightSlapCode}}) {
    const std::string bytes = ReadDataFile("formats/slaps/" + std::string(name) + ".wsq");
    EXPECT_THAT(ReadSample({.bytes = bytes, .position_code = label})->at(0).warning,
                HasSubstr("wrong hand"))
        << name;
  }
}

}  // namespace
}  // namespace whorl::sample
