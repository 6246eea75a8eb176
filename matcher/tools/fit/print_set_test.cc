#include "matcher/tools/fit/print_set.h"

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>

#include "matcher/compare/fitted.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::fit {
namespace {

// Returns two impressions of each of four fingers.
PrintSet MakeTestSet() {
  PrintSet set{.name = "test"};
  for (int i = 0; i < 8; ++i) {
    set.print_names.push_back(absl::StrCat(i / 2, "_", i % 2));
    set.fingers.push_back(compare::MakeTemplate(synth::GenerateSyntheticPrint(i / 2, i % 2)));
  }
  return set;
}

TEST(PrintSetTest, ListPrintSetsSkipsHeaderAndExtraColumns) {
  const std::filesystem::path directory = testing::TempDir();
  std::ofstream(directory / "sets.tsv") << "name\tppi\tnote\na\t500\toptical\nb\t569\n";
  const absl::StatusOr<std::vector<PrintSetLocation>> locations = ListPrintSets(directory);
  ASSERT_TRUE(locations.ok()) << locations.status();
  EXPECT_THAT(*locations, testing::ElementsAre(testing::FieldsAre(directory / "a", 500),
                                               testing::FieldsAre(directory / "b", 569)));
}

TEST(PrintSetTest, ListPrintSetsReportsMissingFile) {
  const absl::Status status = ListPrintSets(testing::TempDir() + "/missing").status();
  EXPECT_EQ(status.code(), absl::StatusCode::kNotFound);
  EXPECT_THAT(status.message(), testing::HasSubstr("missing/sets.tsv"));
}

TEST(PrintSetTest, CropPrintsLimitsExtentOfMinutiae) {
  const PrintSet cropped = CropPrints(MakeTestSet(), 160, 200);
  ASSERT_FALSE(cropped.fingers.empty());
  EXPECT_EQ(cropped.print_names.size(), cropped.fingers.size());
  for (const compare::FingerTemplate& finger : cropped.fingers) {
    const auto [top, bottom] = std::ranges::minmax(finger.print.minutiae, {}, &print::Minutia::y);
    EXPECT_LT(bottom.y - top.y, 200);
  }
}

TEST(PrintSetTest, ComparePairsLabelsPairsByFingerName) {
  const std::vector<ComparedPair> pairs =
      ComparePairs(MakeTestSet(), compare::kImageModel.weights, std::nullopt);
  EXPECT_EQ(pairs.size(), 8 * 7 / 2);
  for (const ComparedPair& pair : pairs) {
    EXPECT_EQ(pair.is_mated, pair.first_index / 2 == pair.second_index / 2);
  }
}

TEST(PrintSetTest, ComparePairsKeepsAllMatedPairsWhenSampling) {
  const std::vector<ComparedPair> pairs =
      ComparePairs(MakeTestSet(), compare::kImageModel.weights, 0);
  EXPECT_EQ(pairs.size(), 4);
  EXPECT_TRUE(std::ranges::all_of(pairs, &ComparedPair::is_mated));
}

}  // namespace
}  // namespace whorl::fit
