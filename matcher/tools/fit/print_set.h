#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "matcher/compare/log_odds.h"

namespace whorl::fit {

// The usable prints of one sensor or extractor.
struct PrintSet {
  std::string name;
  std::string source_name;  // The name of the set that this one was derived from, or `name`.
  int64_t mated_file_pair_count = 0;     // Includes the pairs with an unusable file.
  std::vector<std::string> print_names;  // One per finger, in the format of `whorl evaluate`.
  std::vector<compare::FingerTemplate> fingers;
};

struct PrintSetLocation {
  std::filesystem::path directory;
  float ppi = 0;
};

// Returns the subdirectories listed in `directory`/sets.tsv, which has a header line and then a
// name and a ppi per line. Returns NOT_FOUND if the file is missing or lists nothing.
absl::StatusOr<std::vector<PrintSetLocation>> ListPrintSets(const std::filesystem::path& directory);

// Returns the features of the first finger in the file at `path`. An image is rotated by
// `quarter_turn_count` times 90 degrees before extraction.
absl::StatusOr<print::FingerprintFeatures> ReadPrint(const std::filesystem::path& path, float ppi,
                                                     int quarter_turn_count = 0);

// Reads all files in `location`, in name order. Skips unusable files and reports them on standard
// error. Returns NOT_FOUND if the directory cannot be listed.
absl::StatusOr<PrintSet> ReadPrintSet(const PrintSetLocation& location, int quarter_turn_count = 0);

// Returns `set` without ridge fields, as standard minutiae records would store it.
PrintSet RemoveRidgeFields(PrintSet set);

// The ranges of side lengths, in pixels, of the small sensors that the fits simulate.
inline constexpr std::array<int, 2> kCropSides[] = {{160, 260}, {100, 160}};

// Simulates a small sensor: crops each print to a random square near its center, with a side in
// [`min_side`, `max_side`) pixels. Omits prints that become unmatchable. Deterministic.
PrintSet CropPrints(const PrintSet& set, int min_side, int max_side);

// Returns ComputeLogOdds's result, or very low log odds if the prints cannot be aligned.
compare::ComparisonResult ComparePair(const compare::FingerTemplate& a,
                                      const compare::FingerTemplate& b,
                                      const compare::FeatureWeights& weights);

struct ComparedPair {
  int first_index = 0;  // Into PrintSet::fingers.
  int second_index = 0;
  bool is_mated = false;
  compare::ComparisonResult result;  // Its minutia pairs are cleared to save memory.
};

// Compares all mated pairs of `set`, and a uniform sample of about `non_mated_count` non-mated
// pairs, or all of them if it is nullopt.
std::vector<ComparedPair> ComparePairs(const PrintSet& set, const compare::FeatureWeights& weights,
                                       std::optional<int> non_mated_count);

}  // namespace whorl::fit
