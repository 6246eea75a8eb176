#include "matcher/tools/scanner/simulation.h"

#include <absl/status/status_macros.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "matcher/compare/compare.h"
#include "matcher/extract/extractor.h"
#include "matcher/tools/evaluation/error_rates.h"

namespace whorl::scanner {
namespace {

using compare::FingerTemplate;
using evaluation::Comparison;
using evaluation::Experiment;
using evaluation::Trial;
using print::Image;

constexpr float kAreas[] = {352, 332, 291, 271, 251, 231, 211, 191, 171, 151};
constexpr float kQuickAreas[] = {332, 251, 211, 151};
constexpr float kResolutionErrors[] = {0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5};
constexpr float kQuickResolutionErrors[] = {1, 2, 3.5, 5};
constexpr float kDistortions[] = {1, 1.5, 2, 2.5, 3, 4.5, 6, 7.5, 9, 12};
constexpr float kQuickDistortions[] = {1.5, 2.5, 6, 12};
constexpr float kCutoffs[] = {15, 10, 7, 5, 4, 3, 2.5, 2, 1.5};
constexpr float kQuickCutoffs[] = {10, 7, 3, 1.5};
constexpr float kSignalToNoiseRatios[] = {150, 125, 115, 100, 85, 70, 55, 40, 25, 15};
constexpr float kQuickSignalToNoiseRatios[] = {125, 70, 40, 15};
constexpr float kGrayLevelCounts[] = {200, 175, 150, 128, 64, 32, 16, 8, 4, 2};
constexpr float kQuickGrayLevelCounts[] = {150, 32, 8, 2};

constexpr auto kParameters = std::to_array<QualityParameter>({
    {"area", "Area (square mm)", &Degradation::area_mm2, 1, kAreas, kQuickAreas},
    {"resolution", "Error in resolution (%)", &Degradation::resolution_error, 0.01F,
     kResolutionErrors, kQuickResolutionErrors},
    {"geometry", "Barrel distortion (%)", &Degradation::distortion, 0.01F, kDistortions,
     kQuickDistortions},
    {"response", "Cutoff (cycles/mm)", &Degradation::cutoff_frequency, 1, kCutoffs, kQuickCutoffs},
    {"noise", "Signal to noise", &Degradation::signal_to_noise, 1, kSignalToNoiseRatios,
     kQuickSignalToNoiseRatios},
    {"grey", "Grey levels", &Degradation::gray_level_count, 1, kGrayLevelCounts,
     kQuickGrayLevelCounts},
});

double ComputeExperimentEer(const Experiment& experiment,
                            const std::function<float(const Comparison&)>& compute_score) {
  std::vector<Trial> trials(experiment.comparisons.size());
  tbb::parallel_for(size_t{0}, trials.size(), [&](size_t i) {
    const Comparison& comparison = experiment.comparisons[i];
    trials[i] = {.score = compute_score(comparison),
                 .is_genuine = experiment.IsGenuine(comparison)};
  });
  std::ranges::sort(trials, std::greater(), &Trial::score);
  return evaluation::ErrorCurve(trials).ComputeEqualErrorRate();
}

}  // namespace

std::span<const QualityParameter> ListQualityParameters() { return kParameters; }

absl::StatusOr<ScannerSimulation> ScannerSimulation::Create(std::vector<std::string> image_names,
                                                            evaluation::PairingProtocol protocol,
                                                            ImageReader read_image) {
  const evaluation::ExperimentHooks hooks = {
      .read_prints =
          [&](const std::string& name) -> absl::StatusOr<std::vector<print::FingerprintFeatures>> {
        ABSL_ASSIGN_OR_RETURN(const Image image, read_image(name));
        ABSL_ASSIGN_OR_RETURN(extract::ExtractionResult extraction, extract::ExtractPrint(image));
        return std::vector{std::move(extraction.print)};
      }};
  ScannerSimulation simulation;
  ABSL_ASSIGN_OR_RETURN(
      simulation.baseline_,
      evaluation::RunExperiment(std::move(image_names), evaluation::Matcher(), protocol, hooks));
  ABSL_RETURN_IF_ERROR(simulation.baseline_.CheckHasGenuinePairs());
  simulation.read_image_ = std::move(read_image);
  return simulation;
}

double ScannerSimulation::ComputeBaselineEer() const {
  return ComputeExperimentEer(baseline_,
                              [](const Comparison& comparison) { return comparison.score; });
}

double ScannerSimulation::ComputeEer(const Degradation& degradation) const {
  const size_t impression_count = baseline_.impressions.size();
  std::vector<std::optional<FingerTemplate>> references(impression_count), probes(impression_count);
  tbb::parallel_for(size_t{0}, impression_count, [&](size_t i) {
    const absl::StatusOr<Image> image = read_image_(baseline_.impressions[i].name);
    if (!image.ok()) return;
    const auto make_degraded_template = [&](ScannerRole role) -> std::optional<FingerTemplate> {
      absl::StatusOr<extract::ExtractionResult> extraction =
          extract::ExtractPrint(DegradeImage(*image, degradation, role, i));
      if (!extraction.ok()) return std::nullopt;
      return compare::MakeTemplate(std::move(extraction->print));
    };
    references[i] = make_degraded_template(ScannerRole::kEnrollment);
    probes[i] = degradation.DependsOnRole() ? make_degraded_template(ScannerRole::kVerification)
                                            : references[i];
  });
  return ComputeExperimentEer(baseline_, [&](const Comparison& comparison) {
    const std::optional<FingerTemplate>& reference = references[comparison.first_index];
    const std::optional<FingerTemplate>& probe = probes[comparison.second_index];
    return reference && probe ? compare::CompareFingers(*reference, *probe) : 0;
  });
}

}  // namespace whorl::scanner
