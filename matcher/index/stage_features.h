#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "matcher/index/scan_plan.h"

// The features that each search stage computes for a pair of prints. Their weighted sum is the log
// odds of a match, which must reach the stage's threshold. //matcher/tools/fit fits both.
namespace whorl::index {

// The constant 1; the square root of the evidence; the minutia counts of the probe and of the
// reference; the information in their poses; and its product with the root of the evidence.
using ScanFeatures = std::array<float, 6>;
// ScanFeatures of the full codes; then the consistent pairs' weight, its square root, and their
// count; then the log odds of their mean translation and rotation.
using PairConsistencyFeatures = std::array<float, 11>;
// PairConsistencyFeatures; then the count of paired minutiae, the sums of their proximity, of its
// fourth power and of their code similarity, and the count of unpaired minutiae in the overlap.
using AlignedOverlapFeatures = std::array<float, 16>;

// Returns the square root of the log odds that `similarity` represents.
inline float ComputeSqrtLogOdds(int similarity) {
  return std::sqrt(similarity * (1.0F / kOddsScale));
}

inline ScanFeatures MakeScanFeatures(int evidence, int probe_minutia_count,
                                     int reference_minutia_count, const PoseTolerance& tolerance) {
  const float root = ComputeSqrtLogOdds(evidence);
  const float information = 2 * tolerance.location.information() + tolerance.rotation.information();
  return {1,
          root,
          1.0F * probe_minutia_count,
          1.0F * reference_minutia_count,
          information,
          information * root};
}

template <size_t N>
float ComputeStageLogOdds(const std::array<float, N>& weights,
                          const std::array<float, N>& features) {
  return std::inner_product(weights.begin(), weights.end(), features.begin(), 0.0F);
}

struct StageWeights {
  ScanFeatures scan;
  PairConsistencyFeatures pair_consistency;
  AlignedOverlapFeatures aligned_overlap;
};

// Each kind of pair has its own thresholds. kMinutiae has its own weights too.
enum class PairKind : uint8_t {
  // Ridge verification lets such a pair match with few mated minutiae, so its thresholds are low.
  kRidgeMaps,
  kMinutiae,  // At least one print has no ridge map.
  kOneOfTwo,  // Another mated pair of the same subject is scanned.
  // A miss very rarely loses a subject: three other mated pairs are scanned unless the labels are
  // wrong, or the pair's scale is unlikely.
  kDispensable,
};
inline constexpr int kPairKindCount = 4;

constexpr ScanDensity GetScanDensity(PairKind kind) {
  if (kind == PairKind::kDispensable) return ScanDensity::kSparse;
  return kind == PairKind::kOneOfTwo ? ScanDensity::kMedium : ScanDensity::kDense;
}

// The minimum log odds of each stage in a gallery of 2^`log2_print_count` prints.
struct ThresholdSetting {
  int log2_print_count;
  float scan, pair_consistency, aligned_overlap;
};

}  // namespace whorl::index
