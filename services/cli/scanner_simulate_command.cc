#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include "matcher/formats/limits.h"
#include "matcher/tools/scanner/simulation.h"
#include "matcher/tools/scanner/specification.h"
#include "services/cli/commands.h"
#include "services/cli/evaluation_output.h"
#include "services/cli/output.h"
#include "services/cli/pairing_option.h"
#include "services/cli/report_document.h"
#include "services/cli/scanner_images.h"

namespace whorl::command_line {
namespace {

using scanner::QualityParameter;
using scanner::ScannerSimulation;
using scanner::Specification;

// The value of --only, and the JSON key, for the worst cases that the specifications allow.
constexpr std::string_view kWorstCaseKey = "specifications";

// A series of degradations, which is reported as one table with a row for each.
struct ParameterSweep {
  std::string key;
  std::string title;
  std::vector<TableCell> labels = {};
  std::vector<scanner::Degradation> degradations = {};
};

double ComputeMean(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / values.size();
}

// Implements equation 2.1 of Ferrara's thesis, which is undefined if `baseline_eer` is 0.
TableCell MakeRelativeChangeCell(double eer, double baseline_eer) {
  if (baseline_eer == 0) return {};
  const double change = eer / baseline_eer - 1;
  return {absl::StrFormat("%+.0f%%", 100 * change), change};
}

ReportTable RunSweep(const ParameterSweep& sweep, const std::vector<ScannerSimulation>& simulations,
                     double baseline_eer, ProgressBar& progress) {
  const bool has_multiple_sets = simulations.size() > 1;
  ReportTable table = {
      sweep.key, sweep.title, {{"step", ""}, {"eer", "EER"}, {"change", "Change"}}};
  for (size_t i = 1; has_multiple_sets && i <= simulations.size(); ++i) {
    table.columns.push_back({absl::StrCat("eer_", i), absl::StrCat("Set ", i)});
  }
  for (size_t step_index = 0; step_index < sweep.degradations.size(); ++step_index) {
    std::vector<double> eers;
    for (const ScannerSimulation& simulation : simulations) {
      eers.push_back(simulation.ComputeEer(sweep.degradations[step_index]));
      progress.Advance();
    }
    const double mean_eer = ComputeMean(eers);
    std::vector<TableCell> row = {sweep.labels[step_index], TableCell::FromRate(mean_eer),
                                  MakeRelativeChangeCell(mean_eer, baseline_eer)};
    if (has_multiple_sets)
      std::ranges::transform(eers, std::back_inserter(row), TableCell::FromRate);
    table.AddRow(row);
  }
  return table;
}

// Returns a line chart if the steps of `table` are numeric, and otherwise a bar chart.
report::Chart MakeSweepChart(const ReportTable& table, bool plot_relative_change) {
  report::Chart chart = {table.title,
                         {.title = table.title},
                         {.title = plot_relative_change ? "Change in EER" : "EER",
                          .high = 0.01,
                          .is_percentage = true}};
  const bool is_categorical = table.rows.empty() || !table.rows[0].cells[0].number;
  if (is_categorical) {
    chart.x.title = "";
  } else {
    chart.series.push_back({.style = report::GetSeriesStyle(0)});
  }
  for (const ReportTable::Row& row : table.rows) {
    const double x = row.cells[0].number.value_or(chart.series.size());
    const double y = row.cells[plot_relative_change ? 2 : 1].number.value_or(0);
    if (is_categorical) {
      chart.series.push_back({row.cells[0].text,
                              report::GetSeriesStyle(x) + " area",
                              {{x + 0.1, 0}, {x + 0.1, y}, {x + 0.9, y}, {x + 0.9, 0}}});
    } else {
      chart.series[0].points.push_back({x, y});
    }
    chart.x.high = std::max(chart.x.high, is_categorical ? x + 1 : x);
    chart.y.low = std::min(chart.y.low, 1.05 * y);
    chart.y.high = std::max(chart.y.high, 1.05 * y);
  }
  return chart;
}

struct ScannerSimulateCommand {
  std::vector<std::string> directory_arguments;
  std::vector<std::string> selected_keys;
  bool use_quick_steps = false;
  std::string specification_key;
  PairingOption pairing;
  SampleOptions sample_options;
  ReportOptions report_options;

  void DeclareOptions(Command command) {
    std::vector<std::string> keys;
    for (const QualityParameter& parameter : scanner::ListQualityParameters())
      keys.emplace_back(parameter.key);
    keys.emplace_back(kWorstCaseKey);
    command
        .AddOption(
            "DIRECTORY", &directory_arguments,
            "Image sets, with file names as for `whorl evaluate`; each DIRECTORY or PPI=DIRECTORY")
        .SetRequired();
    command.AddOption("--only", &selected_keys, "Degradations to simulate (default: all)")
        .SetCommaSeparated()
        .SetChoices(keys);
    command.AddOption("--quick", &use_quick_steps,
                      "Use four steps per degradation instead of about ten");
    command
        .AddOption("--spec", &specification_key,
                   "Simulate only the limits of this specification, instead of steps")
        .SetChoices(scanner::ListSpecificationKeys());
    pairing.DeclareOptions(command);
    sample_options.DeclareOptions(command);
    report_options.DeclareOptions(command);
  }

  bool IsSelected(std::string_view key) const {
    return selected_keys.empty() || std::ranges::contains(selected_keys, key);
  }

  // Applies each limit of `specification` separately, as in figure 2.15 of Ferrara's thesis.
  ParameterSweep PlanLimitSweep(const Specification& specification) const {
    ParameterSweep sweep = {std::string(specification.key),
                            absl::StrCat("At the limits of ", specification.name)};
    for (const QualityParameter& parameter : scanner::ListQualityParameters()) {
      const float limit = specification.worst_case.*parameter.field;
      if (limit == 0 || !IsSelected(parameter.key)) continue;
      sweep.labels.push_back(
          TableCell::FromText(absl::StrCat(parameter.title, ": ", limit / parameter.step_scale)));
      sweep.degradations.emplace_back().*parameter.field = limit;
    }
    if (IsSelected(kWorstCaseKey)) {
      sweep.labels.push_back(TableCell::FromText("All together"));
      sweep.degradations.push_back(specification.worst_case);
    }
    return sweep;
  }

  std::vector<ParameterSweep> PlanSweeps() const {
    for (const Specification& specification : scanner::ListSpecifications()) {
      if (specification.key == specification_key) return {PlanLimitSweep(specification)};
    }
    std::vector<ParameterSweep> sweeps;
    for (const QualityParameter& parameter : scanner::ListQualityParameters()) {
      if (!IsSelected(parameter.key)) continue;
      ParameterSweep& sweep =
          sweeps.emplace_back(std::string(parameter.key), std::string(parameter.title));
      for (const float step : use_quick_steps ? parameter.quick_steps : parameter.steps) {
        sweep.labels.push_back(TableCell::FromNumber(step));
        sweep.degradations.emplace_back().*parameter.field = step * parameter.step_scale;
      }
    }
    if (!IsSelected(kWorstCaseKey)) return sweeps;
    ParameterSweep& sweep =
        sweeps.emplace_back(std::string(kWorstCaseKey), "Each specification's worst case");
    for (const Specification& specification : scanner::ListSpecifications()) {
      sweep.labels.push_back(TableCell::FromText(std::string(specification.name)));
      sweep.degradations.push_back(specification.worst_case);
    }
    return sweeps;
  }

  // Runs the baseline experiment for `argument`, which has the form DIRECTORY or PPI=DIRECTORY.
  absl::StatusOr<ScannerSimulation> CreateSimulation(const std::string& argument) const {
    SampleOptions options = sample_options;
    std::filesystem::path directory = argument;
    const size_t separator_index = argument.find('=');
    if (std::error_code error;
        separator_index != std::string::npos && !std::filesystem::exists(directory, error)) {
      if (!absl::SimpleAtof(argument.substr(0, separator_index), &options.ppi) ||
          !(options.ppi >= formats::kMinPpi && options.ppi <= formats::kMaxPpi)) {
        return absl::InvalidArgumentError(
            absl::StrCat(argument, ": expected DIRECTORY or PPI=DIRECTORY"));
      }
      directory = argument.substr(separator_index + 1);
    }
    ABSL_ASSIGN_OR_RETURN(std::vector<std::string> file_names, ListSampleFiles(directory));
    const auto load_image = [directory, options](const std::string& file_name) {
      absl::StatusOr<print::Image> image = LoadSingleImage(directory / file_name, options);
      if (image.ok()) ApplyDefaultResolution(*image);
      return image;
    };
    ABSL_ASSIGN_OR_RETURN(
        ScannerSimulation simulation,
        ScannerSimulation::Create(std::move(file_names), pairing.GetProtocol(), load_image));
    PrintEnrollmentFailures(simulation.baseline());
    return simulation;
  }

  absl::StatusOr<ExitStatus> Run() const {
    const std::vector<ParameterSweep> sweeps = PlanSweeps();
    int64_t step_count = 1;  // The baseline.
    for (const ParameterSweep& sweep : sweeps) step_count += std::ssize(sweep.degradations);
    ProgressBar progress("simulating", step_count * std::ssize(directory_arguments));

    std::vector<ScannerSimulation> simulations;
    std::vector<double> baseline_eers;
    ReportTable baseline_table = {
        "sets",
        "As scanned",
        {{"folder", "Set"}, {"images", "Images"}, {"pairs", "Pairs"}, {"eer", "EER"}},
        "Changes are relative to the mean of these EERs."};
    for (const std::string& argument : directory_arguments) {
      ABSL_ASSIGN_OR_RETURN(ScannerSimulation simulation, CreateSimulation(argument));
      baseline_eers.push_back(simulation.ComputeBaselineEer());
      baseline_table.AddRow({TableCell::FromText(argument),
                             TableCell::FromCount(std::ssize(simulation.baseline().impressions)),
                             TableCell::FromCount(std::ssize(simulation.baseline().comparisons)),
                             TableCell::FromRate(baseline_eers.back())});
      simulations.push_back(std::move(simulation));
      progress.Advance();
    }
    const double baseline_eer = ComputeMean(baseline_eers);
    if (baseline_eer == 0)
      baseline_table.note =
          "The baseline EER is 0, so relative changes are undefined; use more prints.";

    ReportDocument document = {"Simulated scanners", {baseline_table}};
    for (const ParameterSweep& sweep : sweeps) {
      document.tables.push_back(RunSweep(sweep, simulations, baseline_eer, progress));
      document.charts.push_back(MakeSweepChart(document.tables.back(), baseline_eer > 0));
    }
    ABSL_RETURN_IF_ERROR(report_options.WriteReport(document));
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddScannerSimulateCommand(Command parent) {
  DefineCommand<ScannerSimulateCommand>(parent.AddSubcommand(
      "simulate", "Measure the accuracy lost to simulated scanner degradations"));
}

}  // namespace whorl::command_line
