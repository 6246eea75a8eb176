#include "services/cli/uniqueness_report.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/synchronization/mutex.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <algorithm>
#include <cmath>

#include "matcher/tools/model/uniqueness.h"
#include "services/cli/output.h"

namespace whorl::command_line {

ReportTable MakeProbabilityTable() {
  return MakeKeyValueTable("log10_probability",
                           "Probability that a non-mated finger has the same configuration");
}

absl::StatusOr<model::FeatureStatistics> MeasureOccupancy(const ModelPrintOptions& options,
                                                          const model::FeatureKind& kind) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> file_names,
                        ListSampleFiles(options.directory));
  model::FeatureStatistics statistics(kind);
  absl::Mutex mutex;
  ProgressBar progress("extracting", std::ssize(file_names));
  tbb::parallel_for_each(file_names, [&](const std::string& file_name) {
    const absl::StatusOr<print::FingerprintFeatures> features = options.ReadPrint(file_name);
    progress.Advance();
    const absl::MutexLock lock(mutex);
    if (features.ok() && !kind.list_points(*features).empty())
      return statistics.AddPrint(*features);
    PrintError(absl::StrCat(file_name, ": skipped: ",
                            features.ok() ? "no pores; pore detection requires at least 800 ppi"
                                          : features.status().message()));
  });
  if (statistics.ComputeDensity() > 0) return statistics;
  return absl::InvalidArgumentError(absl::StrCat(options.directory, ": no usable print"));
}

void AddOccupancySections(const model::FeatureStatistics& statistics,
                          const model::FeatureKind& kind, ReportDocument& document) {
  // A row is omitted if both its predicted and its measured fraction are below this value.
  constexpr double kMinListedFraction = 1e-4;
  const double density = statistics.ComputeDensity();
  ReportTable adjacency_table = {"adjacency",
                                 "Cell occupancy rate",
                                 {{"neighbours", "Occupied preceding neighbors"},
                                  {"predicted", "Predicted"},
                                  {"measured", "Measured"}},
                                 absl::StrCat("Measured on ", statistics.CountCells(),
                                              " cells. The predictions assume independent cells.")};
  for (const double rate : statistics.ComputeAdjacencyRates()) {
    adjacency_table.AddRow({TableCell::FromCount(std::ssize(adjacency_table.rows)),
                            TableCell::FromRate(density), TableCell::FromRate(rate)});
  }
  ReportTable block_table = {
      "blocks",
      absl::StrCat("Blocks of ", kind.block_size, " by ", kind.block_size, " cells"),
      {{"occupied", "Occupied cells"}, {"predicted", "Predicted"}, {"measured", "Measured"}}};
  report::Chart chart = {
      block_table.title,
      {.title = "Occupied cells"},
      {.title = "Fraction of blocks", .high = 0.1, .is_percentage = true},
      {{"Predicted", report::GetSeriesStyle(0), {}}, {"Measured", report::GetSeriesStyle(1), {}}}};
  const std::vector<double> measured_fractions = statistics.ComputeBlockOccupancyDistribution();
  for (int occupied_count = 0; occupied_count < std::ssize(measured_fractions); ++occupied_count) {
    const double predicted = std::pow(
        10,
        model::ComputeLog10Binomial(occupied_count, kind.block_size * kind.block_size, density));
    const double measured = measured_fractions[occupied_count];
    if (std::max(predicted, measured) < kMinListedFraction) continue;
    block_table.AddRow({TableCell::FromCount(occupied_count), TableCell::FromRate(predicted),
                        TableCell::FromRate(measured)});
    chart.series[0].points.emplace_back(occupied_count, predicted);
    chart.series[1].points.emplace_back(occupied_count, measured);
    chart.x.high = std::max(occupied_count, 1);
    chart.y.high = std::max({chart.y.high, 1.05 * predicted, 1.05 * measured});
  }
  document.tables.insert(document.tables.end(), {adjacency_table, block_table});
  document.charts.push_back(chart);
}

}  // namespace whorl::command_line
