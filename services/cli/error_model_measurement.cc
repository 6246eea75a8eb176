#include "services/cli/error_model_measurement.h"

#include <absl/container/flat_hash_map.h>
#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "matcher/compare/compare.h"
#include "services/cli/evaluation_output.h"
#include "services/cli/output.h"

namespace whorl::command_line {
namespace {

using compare::FingerTemplate;
using model::FeatureCounts;
using model::ScoreMass;
using print::FingerprintFeatures;

FeatureCounts CountCorrespondingPores(const FingerTemplate& a, const FingerTemplate& b) {
  const std::optional<pores::PoreMatch> match = compare::ComparePores(a, b);
  if (!match || match->total_pore_count == 0) return {};
  return model::CountFeatures(a.print, b.print, match->control_points, model::kPoreKind);
}

FeatureCounts CountCorrespondingMinutiae(const FingerTemplate& a, const FingerTemplate& b) {
  std::vector<pores::PointCorrespondence> correspondences;
  for (const compare::MinutiaPair pair : compare::FindPairedMinutiae(a, b)) {
    const print::Minutia& minutia_a = a.print.minutiae[pair.a];
    const print::Minutia& minutia_b = b.print.minutiae[pair.b];
    correspondences.push_back({pores::ComplexPoint(minutia_a.x, minutia_a.y),
                               pores::ComplexPoint(minutia_b.x, minutia_b.y)});
  }
  return model::CountFeatures(a.print, b.print, correspondences, model::kMinutiaKind);
}

std::vector<ScoreMass> ComputeScoreDistribution(const std::vector<FeatureCounts>& pair_counts,
                                                const model::SegmentModel& parameters) {
  std::vector<ScoreMass> distribution;
  distribution.reserve(pair_counts.size());
  for (const FeatureCounts& counts : pair_counts) {
    distribution.push_back({counts.ComputeScore(parameters), 1.0 / pair_counts.size()});
  }
  return distribution;
}

}  // namespace

absl::StatusOr<PairMeasurements> MeasurePairs(const ModelPrintOptions& options,
                                              evaluation::PairingProtocol protocol,
                                              bool count_pores) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> file_names,
                        ListSampleFiles(options.directory));
  // All keys are inserted in advance, so that threads can assign the values without a lock.
  absl::flat_hash_map<std::string, FingerTemplate> templates;
  for (const std::string& file_name : file_names) templates[file_name];
  std::optional<ProgressBar> progress(std::in_place, "extracting", std::ssize(file_names));
  const auto read_prints =
      [&](const std::string& file_name) -> absl::StatusOr<std::vector<FingerprintFeatures>> {
    progress->Advance();
    ABSL_ASSIGN_OR_RETURN(const FingerprintFeatures features, options.ReadPrint(file_name));
    templates.at(file_name) = compare::MakeTemplate(features);
    return std::vector{features};
  };
  PairMeasurements measurements;
  evaluation::Experiment& experiment = measurements.experiment;
  ABSL_ASSIGN_OR_RETURN(experiment, evaluation::RunExperiment(file_names, evaluation::Matcher(),
                                                              protocol, {read_prints}));
  ABSL_RETURN_IF_ERROR(experiment.CheckHasGenuinePairs());
  PrintEnrollmentFailures(experiment);
  const auto has_pores = [](const auto& entry) { return !entry.second.print.pores.empty(); };
  if (count_pores && std::ranges::none_of(templates, has_pores)) {
    return absl::InvalidArgumentError(absl::StrCat(options.directory,
                                                   ": no pores; pore detection requires at least ",
                                                   print::kMinPorePpi, " ppi"));
  }
  const std::vector<evaluation::Comparison>& comparisons = experiment.comparisons;
  std::vector<FeatureCounts> counts(comparisons.size());
  progress.emplace("counting", std::ssize(counts));
  const auto count_features = count_pores ? CountCorrespondingPores : CountCorrespondingMinutiae;
  tbb::parallel_for(size_t{0}, counts.size(), [&](size_t i) {
    const evaluation::Impression& a = experiment.impressions[comparisons[i].first_index];
    const evaluation::Impression& b = experiment.impressions[comparisons[i].second_index];
    if (a.enrollment_status.ok() && b.enrollment_status.ok())
      counts[i] = count_features(templates.at(a.name), templates.at(b.name));
    progress->Advance();
  });
  for (size_t i = 0; i < counts.size(); ++i) {
    const bool is_mated = experiment.IsGenuine(comparisons[i]);
    (is_mated ? measurements.mated_counts : measurements.non_mated_counts).push_back(counts[i]);
  }
  return measurements;
}

model::Prediction ComputeMeasuredDistributions(const PairMeasurements& measurements,
                                               const model::SegmentModel& parameters) {
  model::Prediction result = {ComputeScoreDistribution(measurements.mated_counts, parameters),
                              ComputeScoreDistribution(measurements.non_mated_counts, parameters),
                              {}};
  std::vector<evaluation::Trial> trials;
  trials.reserve(result.genuine.size() + result.impostor.size());
  for (const ScoreMass& mass : result.genuine) trials.emplace_back(mass.score, true);
  for (const ScoreMass& mass : result.impostor) trials.emplace_back(mass.score, false);
  std::ranges::sort(trials, std::greater(), &evaluation::Trial::score);
  result.curve = evaluation::ErrorCurve(trials);
  return result;
}

}  // namespace whorl::command_line
