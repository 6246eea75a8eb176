#include "matcher/index/cascade_thresholds.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "matcher/index/fitted.h"

namespace whorl::index {
namespace {

using print::FingerPosition;

constexpr int kMaxExhaustiveLog2PrintCount = 6;

// The number of probe fingers that are compared with encounters of eight or more positions. Those
// include at least two of any four fingers.
constexpr int kPreferredFingerCount = 4;
// Against a complete encounter, this many probe fingers are compared with every position, so that
// two mated pairs are scanned whatever the labels are. The others follow their labels.
constexpr int kAnyPositionFingerCount = 2;

// Returns `field` at `log2_print_count`: linear between `settings`, and constant outside them.
template <size_t N>
float InterpolateSetting(int log2_print_count, const ThresholdSetting (&settings)[N],
                         float ThresholdSetting::* field) {
  const ThresholdSetting* upper = std::ranges::lower_bound(
      settings + 1, settings + N - 1, log2_print_count, {}, &ThresholdSetting::log2_print_count);
  const ThresholdSetting* lower = upper - 1;
  const float fraction = 1.0F * (log2_print_count - lower->log2_print_count) /
                         (upper->log2_print_count - lower->log2_print_count);
  return std::lerp(lower->*field, upper->*field, std::clamp(fraction, 0.0F, 1.0F));
}

bool IsScannedAtPosition(const ProbeView& view, PrintClass print_class) {
  if (print_class.coverage < EncounterCoverage::kNearlyComplete) return true;
  if (view.rank >= kPreferredFingerCount) return false;
  const bool filter_by_position = print_class.coverage == EncounterCoverage::kComplete &&
                                  view.rank >= kAnyPositionFingerCount &&
                                  view.position != FingerPosition::kUnknown &&
                                  print_class.position != FingerPosition::kUnknown;
  return !filter_by_position || print_class.position == view.position ||
         print_class.position == print::MirrorFingerPosition(view.position);
}

// Returns how many mated pairs are scanned at least, for a mated encounter of `coverage`, if the
// labels are right.
int CountMatedPairs(const Probe& probe, EncounterCoverage coverage) {
  const int finger_count = std::min(probe.rank_count(), kPreferredFingerCount);
  switch (coverage) {
    case EncounterCoverage::kPartial:
      return 1;
    case EncounterCoverage::kIndexFingers:
      return HasIndexFingers(probe.fingers()) ? 2 : 1;
    case EncounterCoverage::kNearlyComplete:
      return finger_count - 2;
    case EncounterCoverage::kComplete:
      return finger_count;
  }
  return 1;
}

}  // namespace

StageThresholds::StageThresholds(PairKind kind, int log2_print_count)
    : weights_(kind == PairKind::kMinutiae ? &kMinutiaeStageWeights : &kRidgeMapStageWeights) {
  const auto interpolate = [&](float ThresholdSetting::* field) {
    return InterpolateSetting(log2_print_count, kThresholdSettings[std::to_underlying(kind)],
                              field);
  };
  setting_ = {log2_print_count, interpolate(&ThresholdSetting::scan),
              interpolate(&ThresholdSetting::pair_consistency),
              interpolate(&ThresholdSetting::aligned_overlap)};
}

float StageThresholds::ComputeScanMargin(const ScanFeatures& features) const {
  return ComputeStageLogOdds(weights_->scan, features) - setting_.scan;
}

MinEvidenceRoot StageThresholds::ComputeMinScanEvidence(int probe_minutia_count,
                                                        const PoseTolerance& tolerance,
                                                        float margin) const {
  // The margin is linear in the root of the evidence and in the reference's minutia count.
  const auto compute_margin = [&](int evidence, int minutia_count) {
    return ComputeScanMargin(
        MakeScanFeatures(evidence, probe_minutia_count, minutia_count, tolerance));
  };
  const float base_margin = compute_margin(0, 0);
  const float margin_per_root = compute_margin(1, 0) - base_margin;
  return {(margin - base_margin) / margin_per_root,
          (base_margin - compute_margin(0, 1)) / margin_per_root};
}

std::optional<float> StageThresholds::ComputeMargin(const GeometricVerifier& verifier,
                                                    float min_consistency_margin) const {
  if (ComputeStageLogOdds(weights_->pair_consistency, verifier.ComputePairConsistency()) <
      setting_.pair_consistency + min_consistency_margin) {
    return std::nullopt;
  }
  return ComputeStageLogOdds(weights_->aligned_overlap, verifier.ComputeAlignedOverlap()) -
         setting_.aligned_overlap;
}

CascadeThresholds::CascadeThresholds(int64_t gallery_print_count)
    : log2_print_count_(std::bit_width<uint64_t>(std::max<int64_t>(gallery_print_count, 1) - 1)),
      is_exhaustive_(log2_print_count_ <= kMaxExhaustiveLog2PrintCount) {}

std::optional<PairPolicy> CascadeThresholds::SelectPolicy(const Probe& probe, const ProbeView& view,
                                                          PrintClass print_class) const {
  if (!view.scale.bands.test(std::to_underlying(print_class.period_band))) return std::nullopt;
  const bool is_unrestricted = log2_print_count_ <= kMaxUnrestrictedLog2PrintCount;
  if (!is_unrestricted && !IsScannedAtPosition(view, print_class)) return std::nullopt;
  const bool has_ridge_maps =
      print_class.has_ridge_map && !probe.fingers()[view.finger_index].print.field.phases.empty();
  PairKind kind = has_ridge_maps ? PairKind::kRidgeMaps : PairKind::kMinutiae;
  const int mated_pair_count = CountMatedPairs(probe, print_class.coverage);
  if (mated_pair_count >= 2) kind = PairKind::kOneOfTwo;
  if (mated_pair_count >= kPreferredFingerCount || view.scale.is_unlikely) {
    kind = PairKind::kDispensable;
  }
  if (is_unrestricted) {
    return PairPolicy{&view.GetTables().GetScanPlan(kUnknownPoseLevel, ScanDensity::kDense),
                      {kind, log2_print_count_}};
  }
  // An unlikely scale together with wrong labels is too rare to be worth nine more scans.
  const bool is_at_other_position = view.position != FingerPosition::kUnknown &&
                                    print_class.position != FingerPosition::kUnknown &&
                                    view.position != print_class.position;
  if (view.scale.is_unlikely && is_at_other_position && mated_pair_count >= 2) return std::nullopt;
  return PairPolicy{&view.GetTables().GetScanPlan(print_class.pose_level, GetScanDensity(kind)),
                    {kind, log2_print_count_}};
}

FusionMargins CascadeThresholds::GetFusionMargins(const Probe& probe) {
  if (probe.rank_count() <= 1) return {};
  return {.scan = -1.5F, .pair_consistency = -1, .aligned_overlap = -3};
}

}  // namespace whorl::index
