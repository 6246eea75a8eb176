#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <cmath>
#include <optional>
#include <vector>

#include "matcher/tools/evaluation/summary.h"
#include "services/cli/commands.h"
#include "services/cli/error_model_charts.h"
#include "services/cli/error_model_measurement.h"
#include "services/cli/pairing_option.h"

namespace whorl::command_line {
namespace {

using model::Prediction;
using model::SegmentModel;

constexpr int kMaxFingerCount = 10;
// A directory of prints has too few fingers to measure a lower FPIR.
constexpr double kMeasurableFpir = 0.1;

double ComputeMeanScore(const std::vector<model::ScoreMass>& distribution) {
  double sum = 0;
  for (const model::ScoreMass& mass : distribution) sum += mass.score * mass.probability;
  return sum;
}

ReportTable MakeParameterTable(const SegmentModel& parameters) {
  ReportTable table = MakeKeyValueTable("inputs", "Inputs");
  table.AddKeyedRow("cells", "Cells (n_c)", {TableCell::FromCount(parameters.cell_count)});
  table.AddKeyedRow("enrolled", "Enrolled features (n_1)",
                    {TableCell::FromCount(parameters.enrolled_count)});
  table.AddKeyedRow("most_features", "Maximum features (n_2,max)",
                    {TableCell::FromCount(parameters.max_feature_count)});
  table.AddKeyedRow("reliability", "Reliability (R)",
                    {TableCell::FromNumber(parameters.reliability)});
  table.AddKeyedRow("false_detection", "False detection (p_fd)",
                    {TableCell::FromNumber(parameters.false_detection)});
  table.AddKeyedRow("density", "Non-mated density (p_alpha)",
                    {TableCell::FromNumber(parameters.density)});
  return table;
}

// Each row has one cell for each of `columns`. Only the first column gets a title.
ReportTable MakeVerificationTable(const std::vector<const Prediction*>& columns) {
  ReportTable table = {"rates", "One finger", {{}, {"predicted", "Predicted"}}};
  const auto add_row = [&](const char* key, const char* label, const auto& make_cell) {
    std::vector<TableCell> cells;
    cells.reserve(columns.size());
    for (const Prediction* column : columns) cells.push_back(make_cell(*column));
    table.AddKeyedRow(key, label, cells);
  };
  add_row("genuine_score", "Mean genuine score", [](const Prediction& column) {
    return TableCell::FromNumber(ComputeMeanScore(column.genuine));
  });
  add_row("impostor_score", "Mean impostor score", [](const Prediction& column) {
    return TableCell::FromNumber(ComputeMeanScore(column.impostor));
  });
  add_row("eer", "EER", [](const Prediction& column) {
    return TableCell::FromRate(column.curve.ComputeEqualErrorRate());
  });
  add_row("frr_at_far_1_in_100", "FRR at FAR 1%", [](const Prediction& column) {
    return TableCell::FromRate(column.curve.GetFnmrAtFmr(1e-2));
  });
  add_row("frr_at_far_1_in_1000", "FRR at FAR 0.1%", [](const Prediction& column) {
    return TableCell::FromRate(column.curve.GetFnmrAtFmr(1e-3));
  });
  return table;
}

// Compares the predicted rates with the measured ones and with those of Whorl's matcher in
// `experiment`.
ReportTable MakePredictionComparisonTable(const Prediction& predicted, const Prediction& measured,
                                          const evaluation::Experiment& experiment) {
  ReportTable table = MakeVerificationTable({&predicted, &measured});
  table.columns.insert(table.columns.end(),
                       {{"measured", "Measured"}, {"whorl", "Whorl's matcher"}});
  table.note = "\"Measured\" scores the same features by position alone, as the model does.";
  const auto summary = evaluation::SummarizeExperiment(experiment);
  const TableCell matcher_cells[] = {{},
                                     {},
                                     TableCell::FromRate(summary.verification.eer.value),
                                     TableCell::FromRate(summary.verification.fmr100.value),
                                     TableCell::FromRate(summary.verification.fmr1000.value)};
  for (size_t i = 0; i < table.rows.size(); ++i) table.rows[i].cells.push_back(matcher_cells[i]);
  const auto make_fnir_cell = [&](const Prediction& column) {
    return TableCell::FromRate(
        model::PredictIdentification(column.curve, experiment.finger_count, kMeasurableFpir).fnir);
  };
  table.AddKeyedRow("fnir_at_fpir_1_in_10",
                    absl::StrCat("FNIR at FPIR 10% among ", experiment.finger_count),
                    {make_fnir_cell(predicted), make_fnir_cell(measured),
                     TableCell::FromRate(summary.identification.fnir_at_fpir_10.value)});
  return table;
}

// The text is rounded to an integer, unless `expected_count` is below 1.
TableCell MakeExpectedCountCell(double expected_count) {
  if (expected_count < 1) return TableCell::FromNumber(expected_count, 2);
  return {absl::StrCat(std::llround(expected_count)), expected_count};
}

struct ModelErrorsCommand {
  std::optional<int> cell_count;
  std::optional<int> enrolled_feature_count;
  std::optional<int> max_feature_count;
  std::optional<double> reliability;
  std::optional<double> false_detection_rate;
  std::optional<double> density;
  int64_t subject_count = 1'000'000;
  std::optional<int> selected_finger_count;
  double target_fpir = 1e-3;
  int64_t search_count = 1'000'000;
  std::string feature_type = "minutiae";
  PairingOption pairing;
  ModelPrintOptions print_options;
  ReportOptions report_options;

  void DeclareOptions(Command command) {
    command
        .AddOption("--cells", &cell_count,
                   "Number of search areas in a print segment (default: 300)")
        .SetRange(1, model::kMaxModelCells);
    command
        .AddOption("--enrolled", &enrolled_feature_count,
                   "Number of enrolled features in the segment (default: 20)")
        .SetRange(1, model::kMaxModelCells);
    command
        .AddOption("--most-features", &max_feature_count,
                   "Maximum number of features in a probe segment (default: 60)")
        .SetRange(1, model::kMaxModelCells);
    command
        .AddOption("--reliability", &reliability,
                   "Probability that an enrolled feature is detected again (default: 0.8)")
        .SetRange(0, 1);
    command
        .AddOption("--false-detection", &false_detection_rate,
                   "Probability of a detection in any other cell (default: 0.067)")
        .SetRange(0, 1);
    command
        .AddOption("--density", &density,
                   "Probability of a detection in a cell of a non-mated print (default: 0.067)")
        .SetRange(0, 1);
    command.AddOption("--subjects", &subject_count, "Number of subjects in the gallery")
        .SetRange(1, 1e11);
    command
        .AddOption("--fingers", &selected_finger_count,
                   "Number of fingers per search (default: 1, 2, 4 and 10)")
        .SetRange(1, kMaxFingerCount);
    command.AddOption("--fpir", &target_fpir, "Target false positive identification rate")
        .SetRange(1e-9, 0.5);
    command
        .AddOption("--searches", &search_count, "Number of searches for the expected error counts")
        .SetRange(1, 1e15);
    print_options.DeclareOptions(command);
    command
        .AddOption("--features", &feature_type,
                   "Features to count in --prints; pores require at least 800 ppi")
        .SetChoices({"minutiae", "pores"});
    pairing.DeclareOptions(command);
    report_options.DeclareOptions(command);
  }

  // Overrides the default or fitted `parameters` with the options that are set.
  void ApplyOverrides(SegmentModel& parameters) const {
    parameters.cell_count = cell_count.value_or(parameters.cell_count);
    if (cell_count || enrolled_feature_count) parameters.max_feature_count = parameters.cell_count;
    parameters.enrolled_count = enrolled_feature_count.value_or(parameters.enrolled_count);
    parameters.max_feature_count = max_feature_count.value_or(parameters.max_feature_count);
    parameters.reliability = reliability.value_or(parameters.reliability);
    parameters.false_detection = false_detection_rate.value_or(parameters.false_detection);
    parameters.density = density.value_or(parameters.density);
  }

  absl::Status AddIdentificationSections(const SegmentModel& parameters,
                                         ReportDocument& document) const {
    ReportTable table = {
        "searches",
        absl::StrCat("Searches among ", subject_count, " subjects"),
        {{"fingers", "Fingers"},
         {"threshold", "Threshold"},
         {"fpir", "FPIR"},
         {"fnir", "FNIR"},
         {"false_identifications", "False identifications"},
         {"missed_identifications", "Missed"}},
        absl::StrCat("Expected counts in ", search_count,
                     " non-mated and as many mated searches. The model assumes "
                     "independent features and fingers, so real error rates are higher.")};
    report::Chart chart = {"Missed identifications by gallery size",
                           {.title = "log10 of the subject count", .high = 10},
                           MakeErrorRateAxis("FNIR")};
    for (const int finger_count : selected_finger_count ? std::vector{*selected_finger_count}
                                                        : std::vector{1, 2, 4, kMaxFingerCount}) {
      if (!selected_finger_count &&
          int64_t{parameters.cell_count} * finger_count > model::kMaxModelCells)
        break;
      ABSL_ASSIGN_OR_RETURN(const Prediction prediction,
                            model::PredictErrors(parameters, finger_count));
      const auto [threshold, fpir, fnir] =
          model::PredictIdentification(prediction.curve, subject_count, target_fpir);
      table.AddRow({TableCell::FromCount(finger_count), TableCell::FromNumber(threshold),
                    TableCell::FromRate(fpir), TableCell::FromRate(fnir),
                    MakeExpectedCountCell(fpir * search_count),
                    MakeExpectedCountCell(fnir * search_count)});
      report::Series& series = chart.series.emplace_back(
          absl::StrCat("Fingers: ", finger_count), report::GetSeriesStyle(chart.series.size()));
      for (int step = 0; step <= 4 * chart.x.high; ++step) {
        const int64_t gallery_size = std::pow(10, step / 4.0);
        series.points.emplace_back(
            step / 4.0,
            model::PredictIdentification(prediction.curve, gallery_size, target_fpir).fnir);
      }
    }
    document.tables.push_back(table);
    document.charts.push_back(chart);
    return absl::OkStatus();
  }

  absl::StatusOr<ExitStatus> Run() const {
    const bool count_pores = feature_type == "pores";
    if (count_pores && !print_options.has_directory()) {
      return absl::InvalidArgumentError("--features pores requires --prints");
    }
    SegmentModel parameters;
    std::optional<PairMeasurements> measurements;
    if (print_options.has_directory()) {
      ABSL_ASSIGN_OR_RETURN(measurements,
                            MeasurePairs(print_options, pairing.GetProtocol(), count_pores));
      ABSL_ASSIGN_OR_RETURN(
          parameters, model::FitModel(measurements->mated_counts, measurements->non_mated_counts));
    }
    ApplyOverrides(parameters);
    ABSL_ASSIGN_OR_RETURN(const Prediction predicted, model::PredictErrors(parameters));
    report::Chart score_chart = MakeScoreHistogramChart();
    report::Chart error_chart = MakeErrorRateChart("Errors by threshold");
    AddScoreHistogramSeries("Predicted", predicted, score_chart);
    AddErrorRateSeries("Predicted", predicted, error_chart);
    ReportTable rate_table = MakeVerificationTable({&predicted});
    if (measurements) {
      const Prediction measured = ComputeMeasuredDistributions(*measurements, parameters);
      AddScoreHistogramSeries("Measured", measured, score_chart);
      AddErrorRateSeries("Measured", measured, error_chart);
      rate_table = MakePredictionComparisonTable(predicted, measured, measurements->experiment);
    }
    ReportDocument document = {"Predicted error rates",
                               {MakeParameterTable(parameters), rate_table},
                               {score_chart, error_chart}};
    if (!report_options.html_file.empty()) AddSensitivityCharts(parameters, document);
    ABSL_RETURN_IF_ERROR(AddIdentificationSections(parameters, document));
    ABSL_RETURN_IF_ERROR(report_options.WriteReport(document));
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddModelErrorsCommand(Command parent) {
  DefineCommand<ModelErrorsCommand>(
      parent.AddSubcommand("errors", "Predict the error rates of comparisons and searches"));
}

}  // namespace whorl::command_line
