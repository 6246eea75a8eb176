#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <vector>

#include "matcher/tools/model/uniqueness.h"
#include "services/cli/commands.h"
#include "services/cli/uniqueness_report.h"

namespace whorl::command_line {
namespace {

absl::StatusOr<std::vector<int>> ParseSquarePoreCounts(const std::vector<std::string>& arguments) {
  std::vector<int> counts(arguments.size());
  bool is_valid = arguments.size() == 4 || arguments.size() == 16;
  for (size_t i = 0; is_valid && i < arguments.size(); ++i) {
    is_valid = absl::SimpleAtoi(arguments[i], &counts[i]) && counts[i] >= 1 &&
               counts[i] <= model::kMaxPoresInSquare;
  }
  if (is_valid) return counts;
  return absl::InvalidArgumentError(absl::StrCat(
      "invalid --squares ", absl::StrJoin(arguments, ","),
      ": expected 4 or 16 counts from 1 to 3, the only counts with published frequencies"));
}

// Reproduces figure 12 of Roddy and Stosz.
report::Chart MakePoreSpacingChart() {
  constexpr int kMaxPoreCount = 30;
  report::Chart chart = {"Pores along a ridge, by tolerance",
                         {.title = "Pores", .high = kMaxPoreCount},
                         {.title = "-log10 of the probability",
                          .high = -model::ComputeLog10MeasuredSpacing(kMaxPoreCount, 1)}};
  for (int tolerance = 1; tolerance <= model::kMaxSpacingTolerance; ++tolerance) {
    chart.series.push_back(
        {absl::StrCat(tolerance, " px"),
         report::GetSeriesStyle(tolerance - 1),
         {{1, 0}, {kMaxPoreCount, -model::ComputeLog10MeasuredSpacing(kMaxPoreCount, tolerance)}}});
  }
  return chart;
}

struct ModelPoresCommand {
  int pore_count = 20;
  int cell_count = 300;
  double density = model::kPoreDensity;
  int tolerance_pixels = 3;
  std::vector<std::string> square_arguments;
  ModelPrintOptions print_options;
  ReportOptions report_options;

  void DeclareOptions(Command command) {
    command.AddOption("--count", &pore_count, "Number of pores")
        .SetRange(0, kMaxUniquenessCellCount);
    command.AddOption("--cells", &cell_count, "Area, as a number of cells 0.115 mm wide")
        .SetRange(1, kMaxUniquenessCellCount);
    command.AddOption("--density", &density, "Fraction of cells that contain a pore")
        .SetRange(0, 1);
    command
        .AddOption("--tolerance", &tolerance_pixels,
                   "Tolerance of pore spacings, in pixels at 1100 ppi")
        .SetRange(1, model::kMaxSpacingTolerance);
    command
        .AddOption("--squares", &square_arguments,
                   "For the pyramid model: pore counts of 4 or 16 squares 0.44 mm wide")
        .SetCommaSeparated()
        .SetValueName("N");
    print_options.DeclareOptions(command);
    report_options.DeclareOptions(command);
  }

  absl::StatusOr<ExitStatus> Run() const {
    if (pore_count > cell_count) {
      return absl::InvalidArgumentError(
          absl::StrCat("--count ", pore_count, " exceeds --cells ", cell_count));
    }
    ReportDocument document = {"Uniqueness of pores", {}, {MakePoreSpacingChart()}};
    ReportTable table = MakeProbabilityTable();
    const auto add_row = [&](const char* key, const char* label, double log10_probability) {
      table.AddKeyedRow(key, label, {TableCell::FromLog10(log10_probability)});
    };
    add_row("ashbaugh", "Along a ridge: Ashbaugh", model::ComputeLog10Ashbaugh(pore_count));
    add_row("spacing", "Along a ridge: measured spacing, upper bound",
            model::ComputeLog10MeasuredSpacing(pore_count, tolerance_pixels));
    add_row("binomial", "In an area: binomial",
            model::ComputeLog10Arrangement(pore_count, cell_count, density));
    add_row("any_arrangement", "In an area: same count, any configuration",
            model::ComputeLog10Binomial(pore_count, cell_count, density));
    if (!square_arguments.empty()) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<int> counts, ParseSquarePoreCounts(square_arguments));
      add_row("pyramid", "In squares: pyramid", model::ComputeLog10Pyramid(counts));
    }
    if (print_options.has_directory()) {
      ABSL_ASSIGN_OR_RETURN(const auto statistics,
                            MeasureOccupancy(print_options, model::kPoreKind));
      add_row("binomial_measured", "In an area: binomial, with measured density",
              model::ComputeLog10Arrangement(pore_count, cell_count, statistics.ComputeDensity()));
      AddOccupancySections(statistics, model::kPoreKind, document);
    }
    document.tables.insert(document.tables.begin(), table);
    ABSL_RETURN_IF_ERROR(report_options.WriteReport(document));
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddModelPoresCommand(Command parent) {
  DefineCommand<ModelPoresCommand>(
      parent.AddSubcommand("pores", "Compute the probability of a configuration of pores"));
}

}  // namespace whorl::command_line
