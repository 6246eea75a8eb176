#pragma once

#include <cstdint>
#include <optional>

#include "matcher/index/block.h"
#include "matcher/index/geometric_verifier.h"
#include "matcher/index/probe.h"
#include "matcher/index/stage_features.h"

namespace whorl::index {

// The thresholds that a pair of prints must reach at each stage, in a gallery of
// 2^`log2_print_count` prints. A margin is a stage's log odds minus its threshold.
class StageThresholds {
 public:
  StageThresholds(PairKind kind, int log2_print_count);

  float ComputeScanMargin(const ScanFeatures& features) const;

  // Returns the evidence from ScanSegment at which the scan margin is `margin`.
  MinEvidenceRoot ComputeMinScanEvidence(int probe_minutia_count, const PoseTolerance& tolerance,
                                         float margin) const;

  // Returns the aligned-overlap margin, or nullopt if the pair-consistency margin is below
  // `min_consistency_margin`.
  std::optional<float> ComputeMargin(const GeometricVerifier& verifier,
                                     float min_consistency_margin = 0) const;

 private:
  const StageWeights* weights_;
  ThresholdSetting setting_;
};

// The margins at which a pair of a probe of several fingers counts. It adds its excess over them to
// its subject, which passes a stage if the sum equals that of one pair with a margin of 0.
struct FusionMargins {
  float scan = 0;
  float pair_consistency = 0;  // This stage sums nothing.
  float aligned_overlap = 0;
};

// How one view of a probe is compared with one class of prints.
struct PairPolicy {
  const ScanPlan* plan = nullptr;
  StageThresholds thresholds;
};

// Selects the pairs of prints that a search compares, and their thresholds. Both depend only on
// the size of the whole gallery, so the result for a print does not depend on sharding.
class CascadeThresholds {
 public:
  // Up to this gallery size, all fingers are compared, regardless of position and pose.
  static constexpr int kMaxUnrestrictedLog2PrintCount = 12;

  explicit CascadeThresholds(int64_t gallery_print_count);

  // Returns true if the gallery is so small that all its subjects are scored in full.
  bool is_exhaustive() const { return is_exhaustive_; }

  // Returns the policy for `view` of `probe`, or nullopt if it is not compared with `print_class`.
  std::optional<PairPolicy> SelectPolicy(const Probe& probe, const ProbeView& view,
                                         PrintClass print_class) const;

  static FusionMargins GetFusionMargins(const Probe& probe);

 private:
  int log2_print_count_;
  bool is_exhaustive_;
};

}  // namespace whorl::index
