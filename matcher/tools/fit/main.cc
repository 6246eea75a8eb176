// Fits the matcher's parameters to real prints.
//
//   fit_parameters scores|gates DATA_DIRECTORY MATCHER_DIRECTORY
//
// `scores` fits the feature weights, the calibration, the fusion and the quality. `gates` fits the
// weights and thresholds of the search stages to those scores. DATA_DIRECTORY contains prints/,
// minutiae/ and non-mated/, as docs/accuracy.md describes. Overwrites the fitted.h files under
// MATCHER_DIRECTORY, and prints cross-validation results.

#include <absl/status/status_macros.h>

#include <iostream>

#include "matcher/tools/fit/fitted_headers.h"

namespace whorl::fit {
namespace {

absl::StatusOr<std::vector<PrintSet>> ReadPrintSets(const std::filesystem::path& directory) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<PrintSetLocation> locations, ListPrintSets(directory));
  std::vector<PrintSet> sets;
  for (const PrintSetLocation& location : locations) {
    ABSL_ASSIGN_OR_RETURN(sets.emplace_back(), ReadPrintSet(location));
  }
  return sets;
}

absl::Status RunCommand(const std::vector<std::string_view>& arguments) {
  if (arguments.size() != 3 || (arguments[0] != "scores" && arguments[0] != "gates")) {
    return absl::InvalidArgumentError(
        "usage: fit_parameters scores|gates DATA_DIRECTORY MATCHER_DIRECTORY");
  }
  const std::filesystem::path data_directory = arguments[1], matcher_directory = arguments[2];
  ABSL_ASSIGN_OR_RETURN(std::vector<PrintSet> sets, ReadPrintSets(data_directory / "prints"));
  ABSL_ASSIGN_OR_RETURN(std::vector<PrintSet> minutiae_sets,
                        ReadPrintSets(data_directory / "minutiae"));
  if (arguments[0] == "scores") {
    ABSL_ASSIGN_OR_RETURN(sets.emplace_back(), ReadPrintSet({data_directory / "non-mated"}));
    return WriteScoreHeaders(FitScores(sets, std::move(minutiae_sets)), matcher_directory);
  }
  // The sets outside FVC are left out of the fit, so that benchmarks can measure recall on them.
  const auto test_sets = std::ranges::stable_partition(
      sets, [](const PrintSet& set) { return set.name.starts_with("fvc"); });
  std::ranges::move(sets.begin(), test_sets.begin(), std::back_inserter(minutiae_sets));
  return WriteCascadeHeader(FitCascade(minutiae_sets, test_sets), matcher_directory);
}

}  // namespace
}  // namespace whorl::fit

int main(int argc, char** argv) {
  const absl::Status status = whorl::fit::RunCommand({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 2;
}
