#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "matcher/tools/model/uniqueness.h"
#include "services/cli/commands.h"
#include "services/cli/uniqueness_report.h"

namespace whorl::command_line {
namespace {

using model::GaltonFeature;
using model::kGaltonFeatures;
using model::PerFeature;

// Each element is an index into `kGaltonFeatures`; index 0 is an empty cell.
using FeatureGrid = print::Plane<uint8_t>;

std::string FormatFeatureLegend() {
  std::string legend;
  for (const GaltonFeature& feature : kGaltonFeatures) {
    absl::StrAppend(&legend, legend.empty() ? "" : ", ", std::string(1, feature.letter), " ",
                    feature.name);
  }
  return legend;
}

absl::StatusOr<FeatureGrid> ParseFeatureGrid(std::string_view text) {
  const std::vector<std::string_view> rows =
      absl::StrSplit(text, absl::ByAnyChar("/ \t\r\n"), absl::SkipEmpty());
  FeatureGrid grid;
  for (const std::string_view row : rows) {
    if (row.size() != rows[0].size()) {
      return absl::InvalidArgumentError(absl::StrCat("invalid --grid: row ", grid.height + 1,
                                                     " has ", row.size(), " cells; expected ",
                                                     rows[0].size()));
    }
    for (const char letter : row) {
      const int feature_index = model::FindGaltonIndex(absl::ascii_tolower(letter));
      if (feature_index < 0) {
        return absl::InvalidArgumentError(
            absl::StrCat("invalid --grid character '", std::string(1, letter),
                         "': expected one of ", FormatFeatureLegend()));
      }
      grid.values.push_back(feature_index);
    }
    grid.width = row.size();
    ++grid.height;
  }
  return grid;
}

absl::StatusOr<model::AdjacencyRates> ParseAdjacencyRates(
    const std::vector<std::string>& arguments) {
  model::AdjacencyRates rates;
  bool is_valid = arguments.size() == rates.size();
  for (size_t i = 0; is_valid && i < rates.size(); ++i) {
    is_valid = absl::SimpleAtod(arguments[i], &rates[i]) && rates[i] >= 0 && rates[i] <= 1;
  }
  if (is_valid) return rates;
  return absl::InvalidArgumentError(absl::StrCat(
      "invalid --adjacency ", absl::StrJoin(arguments, ","), ": expected five rates from 0 to 1"));
}

ReportTable MakeFeatureFrequencyTable(const PerFeature<double>& measured_fractions) {
  ReportTable table = {
      "cells",
      "Feature frequencies per square millimeter",
      {{}, {"published", "Osterburg"}, {"measured", "Measured"}},
      "Osterburg's other nine feature types are measured as endings and bifurcations."};
  for (const char letter : {'.', 'e', 'b', 'm'}) {
    const int feature_index = model::FindGaltonIndex(letter);
    const GaltonFeature& feature = kGaltonFeatures[feature_index];
    table.AddKeyedRow(std::string(feature.name), std::string(feature.name),
                      {TableCell::FromRate(feature.probability),
                       TableCell::FromRate(measured_fractions[feature_index])});
  }
  return table;
}

struct ModelMinutiaeCommand {
  std::string grid_text;
  std::optional<int> cell_count;
  std::vector<std::string> feature_arguments;
  std::optional<double> empty_cell_fraction;
  int orientation_count = 1;
  std::vector<std::string> adjacency_arguments;
  ModelPrintOptions print_options;
  ReportOptions report_options;

  void DeclareOptions(Command command) {
    command
        .AddOption("--grid", &grid_text,
                   "Grid of 1 mm cells, such as ..e/b../...: " + FormatFeatureLegend())
        .SetValueName("ROWS");
    command.AddOption("--cells", &cell_count, "Number of 1 mm cells, instead of --grid")
        .SetRange(1, kMaxUniquenessCellCount)
        .SetValueName("N");
    command
        .AddOption("--features", &feature_arguments,
                   "Feature counts for --cells, such as ending=4,bifurcation=8")
        .SetCommaSeparated()
        .SetValueName("NAME=N");
    command
        .AddOption("--empty", &empty_cell_fraction,
                   "Fraction of empty cells (default: Osterburg's 0.766)")
        .SetRange(0, 1);
    command
        .AddOption("--orientations", &orientation_count, "Number of distinguishable orientations")
        .SetRange(1, print::kFullCircle);
    command
        .AddOption("--adjacency", &adjacency_arguments,
                   "For Sclove's model: occupancy rates of cells with 0, 1, 2, 3 and 4 occupied "
                   "preceding neighbors")
        .SetCommaSeparated()
        .SetValueName("RATE");
    print_options.DeclareOptions(command);
    report_options.DeclareOptions(command);
  }

  // Returns the number of cells with each feature, from either `grid` or --cells and --features.
  absl::StatusOr<PerFeature<int>> CountFeatureCells(const FeatureGrid& grid) const {
    if (grid.values.empty() ? !cell_count : cell_count || !feature_arguments.empty()) {
      return absl::InvalidArgumentError("specify either --grid, or --cells with --features");
    }
    PerFeature<int> counts = {cell_count.value_or(0)};
    for (const uint8_t feature_index : grid.values) ++counts[feature_index];
    for (const std::string& argument : feature_arguments) {
      const std::pair<std::string_view, std::string_view> name_and_count =
          absl::StrSplit(argument, absl::MaxSplits('=', 1));
      const std::string name =
          absl::AsciiStrToLower(absl::StripAsciiWhitespace(name_and_count.first));
      const auto feature = std::ranges::find(kGaltonFeatures, name, &GaltonFeature::name);
      int count = 0;
      if (feature == kGaltonFeatures.end() || !absl::SimpleAtoi(name_and_count.second, &count) ||
          count < 0) {
        return absl::InvalidArgumentError(absl::StrCat(
            "invalid --features \"", argument,
            "\": expected a count such as ending=4; the features are ", FormatFeatureLegend()));
      }
      if (count > counts[0]) {
        return absl::InvalidArgumentError(
            absl::StrCat("the total count of --features exceeds --cells ", cell_count.value_or(0)));
      }
      counts[0] -= count;
      counts[feature - kGaltonFeatures.begin()] += count;
    }
    return counts;
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(const FeatureGrid grid, ParseFeatureGrid(grid_text));
    ReportDocument document = {"Uniqueness of minutiae"};
    ReportTable table = MakeProbabilityTable();
    // Only --prints on its own needs no configuration of minutiae.
    const bool needs_configuration = !grid.values.empty() || cell_count ||
                                     !feature_arguments.empty() || !adjacency_arguments.empty() ||
                                     !print_options.has_directory();
    PerFeature<int> counts{};
    if (needs_configuration) {
      ABSL_ASSIGN_OR_RETURN(counts, CountFeatureCells(grid));
      PerFeature<double> probabilities = model::GetOsterburgProbabilities();
      probabilities[0] = empty_cell_fraction.value_or(probabilities[0]);
      table.AddKeyedRow("osterburg", "Osterburg",
                        {TableCell::FromLog10(model::ComputeLog10Osterburg(counts, probabilities,
                                                                           orientation_count))});
    }
    if (!adjacency_arguments.empty()) {
      if (grid.values.empty()) return absl::InvalidArgumentError("--adjacency requires --grid");
      ABSL_ASSIGN_OR_RETURN(const model::AdjacencyRates rates,
                            ParseAdjacencyRates(adjacency_arguments));
      table.AddKeyedRow("sclove", "Sclove",
                        {TableCell::FromLog10(model::ComputeLog10Sclove(
                            grid, rates, model::GetOsterburgProbabilities(), orientation_count))});
    }
    if (print_options.has_directory()) {
      ABSL_ASSIGN_OR_RETURN(const auto statistics,
                            MeasureOccupancy(print_options, model::kMinutiaKind));
      const PerFeature<double> fractions = statistics.ComputeFeatureFrequencies();
      if (needs_configuration) {
        table.AddKeyedRow("osterburg_measured", "Osterburg, with measured rates",
                          {TableCell::FromLog10(
                              model::ComputeLog10Osterburg(counts, fractions, orientation_count))});
      }
      if (!grid.values.empty()) {
        table.AddKeyedRow(
            "sclove_measured", "Sclove, with measured rates",
            {TableCell::FromLog10(model::ComputeLog10Sclove(
                grid, statistics.ComputeAdjacencyRates(), fractions, orientation_count))});
      }
      document.tables.push_back(MakeFeatureFrequencyTable(fractions));
      AddOccupancySections(statistics, model::kMinutiaKind, document);
    }
    document.tables.insert(document.tables.begin(), table);
    ABSL_RETURN_IF_ERROR(report_options.WriteReport(document));
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddModelMinutiaeCommand(Command parent) {
  DefineCommand<ModelMinutiaeCommand>(
      parent.AddSubcommand("minutiae", "Compute the probability of a configuration of minutiae"));
}

}  // namespace whorl::command_line
