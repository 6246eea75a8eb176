#include "matcher/tools/fit/print_set.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <fstream>
#include <iostream>
#include <map>
#include <random>
#include <sstream>

#include "matcher/extract/resample.h"
#include "matcher/sample/sample.h"
#include "matcher/tools/evaluation/experiment.h"

namespace whorl::fit {

using print::FingerprintFeatures;
using print::Minutia;
using print::RidgeField;

absl::StatusOr<FingerprintFeatures> ReadPrint(const std::filesystem::path& path, float ppi,
                                              int quarter_turn_count) {
  const std::string bytes =
      (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
  ABSL_ASSIGN_OR_RETURN(const auto fingers, sample::ReadSample({.bytes = bytes, .ppi = ppi}));
  const sample::SampleFinger& finger = fingers.front();
  absl::StatusOr<extract::ExtractionResult> extraction = finger.extraction;
  if (quarter_turn_count != 0 && finger.image != nullptr) {
    extraction = extract::ExtractPrint(extract::RotateImage(*finger.image, quarter_turn_count));
  }
  ABSL_RETURN_IF_ERROR(extraction.status());
  return extraction->print;
}

absl::StatusOr<std::vector<PrintSetLocation>> ListPrintSets(
    const std::filesystem::path& directory) {
  const std::filesystem::path list_path = directory / "sets.tsv";
  std::ifstream file(list_path);
  std::vector<PrintSetLocation> locations;
  std::string skipped_text, name;
  float ppi = 0;
  while (std::getline(file, skipped_text) && file >> name >> ppi) {
    locations.emplace_back(directory / name, ppi);
  }
  if (locations.empty()) {
    return absl::NotFoundError(absl::StrCat(list_path.string(), " is missing or lists no sets"));
  }
  return locations;
}

absl::StatusOr<PrintSet> ReadPrintSet(const PrintSetLocation& location, int quarter_turn_count) {
  std::map<std::filesystem::path, absl::StatusOr<FingerprintFeatures>> prints;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(location.directory, error)) {
    prints.try_emplace(entry.path());
  }
  if (error) {
    return absl::NotFoundError(
        absl::StrCat("cannot list ", location.directory.string(), ": ", error.message()));
  }
  tbb::parallel_for_each(prints, [&](auto& entry) {
    entry.second = ReadPrint(entry.first, location.ppi, quarter_turn_count);
  });
  PrintSet set{.name = location.directory.filename(), .source_name = location.directory.filename()};
  std::map<std::string, int> file_counts;  // By finger.
  for (auto& [path, features] : prints) {
    set.mated_file_pair_count +=
        file_counts[std::string(evaluation::GetFingerName(path.filename().string()))]++;
    if (!features.ok()) {
      std::cerr << "skipping " << path.string() << ": " << features.status().message() << "\n";
      continue;
    }
    set.print_names.push_back(path.stem());
    set.fingers.push_back(compare::MakeTemplate(*std::move(features)));
  }
  return set;
}

PrintSet RemoveRidgeFields(PrintSet set) {
  set.name += " (minutiae)";
  for (compare::FingerTemplate& finger : set.fingers) finger.print.field = {};
  return set;
}

PrintSet CropPrints(const PrintSet& set, int min_side, int max_side) {
  constexpr int kCenterRange = 60;  // The range of a square's center on each axis, in pixels.
  std::minstd_rand random(min_side);
  PrintSet cropped{.name = absl::StrCat(set.name, " (", min_side, "-", max_side, " px)"),
                   .source_name = set.source_name};
  for (size_t i = 0; i < set.fingers.size(); ++i) {
    FingerprintFeatures features = set.fingers[i].print;
    float center_x = random() % kCenterRange - kCenterRange / 2.0F;
    float center_y = random() % kCenterRange - kCenterRange / 2.0F;
    for (const Minutia& minutia : features.minutiae) {
      center_x += minutia.x * (1.0F / features.minutiae.size());
      center_y += minutia.y * (1.0F / features.minutiae.size());
    }
    const float half_side = (min_side + random() % (max_side - min_side)) / 2.0F;
    const auto is_outside = [&](float x, float y) {
      return std::abs(x - center_x) > half_side || std::abs(y - center_y) > half_side;
    };
    std::erase_if(features.minutiae,
                  [&](const Minutia& minutia) { return is_outside(minutia.x, minutia.y); });
    RidgeField& field = features.field;
    for (int row = 0; row < field.row_count && !field.empty(); ++row) {
      for (int column = 0; column < field.column_count; ++column) {
        if (is_outside(field.left + (column + 0.5F) * RidgeField::kCellSize,
                       field.top + (row + 0.5F) * RidgeField::kCellSize)) {
          field.cells[row * field.column_count + column] = {};
        }
      }
    }
    if (!extract::CheckMatchable(features).ok()) continue;
    cropped.print_names.push_back(set.print_names[i]);
    cropped.fingers.push_back(compare::MakeTemplate(std::move(features)));
  }
  return cropped;
}

compare::ComparisonResult ComparePair(const compare::FingerTemplate& a,
                                      const compare::FingerTemplate& b,
                                      const compare::FeatureWeights& weights) {
  constexpr float kNoAlignmentLogOdds = -100;
  return compare::ComputeLogOdds(a, b, weights)
      .value_or(compare::ComparisonResult{.log_odds = kNoAlignmentLogOdds});
}

std::vector<ComparedPair> ComparePairs(const PrintSet& set, const compare::FeatureWeights& weights,
                                       std::optional<int> non_mated_count) {
  const int print_count = set.fingers.size();
  const double sample_fraction =
      non_mated_count ? *non_mated_count / (print_count * (print_count - 1) / 2.0) : 1;
  std::minstd_rand random(print_count);
  std::vector<ComparedPair> pairs;
  for (int i = 0; i < print_count; ++i) {
    for (int j = i + 1; j < print_count; ++j) {
      const bool is_mated = evaluation::GetFingerName(set.print_names[i]) ==
                            evaluation::GetFingerName(set.print_names[j]);
      if (is_mated || random() <= sample_fraction * std::minstd_rand::max()) {
        pairs.emplace_back(i, j, is_mated);
      }
    }
  }
  tbb::parallel_for_each(pairs, [&](ComparedPair& pair) {
    pair.result =
        ComparePair(set.fingers[pair.first_index], set.fingers[pair.second_index], weights);
    pair.result.pairs = std::vector<mcc::ScoredPair>();
  });
  return pairs;
}

}  // namespace whorl::fit
