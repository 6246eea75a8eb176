#include "matcher/compare/log_odds.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "matcher/mcc/consolidation.h"
#include "matcher/mcc/similarity.h"
#include "matcher/simd/with_avx2.h"

namespace whorl::compare {
namespace {

using mcc::ComputeCylinderSimilarities;
using mcc::ComputeMeanSimilarity;
using mcc::CylinderSet;
using mcc::PairCountRule;
using mcc::RelaxationParameters;
using mcc::RelaxPairs;
using mcc::ScoredPair;
using mcc::SelectGreedyPairs;
using mcc::SimilarityMatrix;
using print::FingerprintFeatures;
using print::kMaxMinutiae;
using print::kPi;
using print::Minutia;

// The parameters of the MCC SDK 1.4.
constexpr PairCountRule kPairCountRule{.growth = {32, 0.25F}, .min_count = 4, .max_count = 10};
constexpr RelaxationParameters kRelaxation{.iteration_count = 2,
                                           .self_weight = 0.5F,
                                           .relative_distance = true,
                                           .distance = {1.0F / 24, -50},
                                           .direction = {kPi / 4, -15},
                                           .radial_angle = {kPi / 15, -28}};
// Relaxation time is quadratic in the pair count, and more pairs add little accuracy.
constexpr int kMaxRelaxedPairs = 32;

// The first alignment is sometimes wrong, so more are tried while the log odds are between these
// thresholds. 80% of non-mated pairs are rejected early, and almost no mated pair that a later
// alignment would recover.
constexpr int kMaxAlignments = 3;
constexpr float kEarlyRejectLogOdds = -9;
constexpr float kEarlyAcceptLogOdds = 30;

// Sums in eight fixed lanes, which vectorizes and is bit-identical on every processor.
float SumRow(const SimilarityMatrix& matrix, int row) {
  std::array<float, 8> lanes{};
  static_assert(CylinderSet::kPadding % lanes.size() == 0);
  for (int b = 0; b < matrix.stride; b += lanes.size()) {
    for (size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] += matrix.row(row)[b + lane];
  }
  return std::accumulate(lanes.begin(), lanes.end(), 0.0F);
}

// Scales each entry by 1 minus the mean of the other entries in its row and column, because a
// cylinder that resembles many others is not distinctive.
[[gnu::always_inline]] inline SimilarityMatrix DiscountCommonCylinders(SimilarityMatrix matrix) {
  std::vector<float> row_sums(matrix.row_count), column_sums(matrix.stride);
  for (int a = 0; a < matrix.row_count; ++a) {
    for (int b = 0; b < matrix.stride; ++b) column_sums[b] += matrix.row(a)[b];
    row_sums[a] = SumRow(matrix, a);
  }
  const float mean_factor = 1.0F / std::max(matrix.row_count + matrix.column_count - 2, 1);
  for (int a = 0; a < matrix.row_count; ++a) {
    float* row = matrix.row(a);
    for (int b = 0; b < matrix.stride; ++b) {
      row[b] *= 1 - mean_factor * (row_sums[a] + column_sums[b] - 2 * row[b]);
    }
  }
  return matrix;
}

// Returns the confidence-weighted minutia count of `print`, scaled down if the minutiae are denser
// than typical and up if they are sparser.
float ComputeEffectiveMinutiaCount(const PrintPair& prints, const FingerprintFeatures& print) {
  constexpr float kTypicalArea = 1600;  // In square pixels per minutia.
  constexpr float kMinVariance = 200;   // In square pixels.
  float reliable_count = 0, sum_x = 0, sum_y = 0, sum_xx = 0, sum_yy = 0;
  for (const Minutia& minutia : print.minutiae) {
    reliable_count += prints.GetConfidence(minutia) * prints.GetConfidence(minutia);
    const float dx = minutia.x - print.minutiae[0].x, dy = minutia.y - print.minutiae[0].y;
    sum_x += dx, sum_y += dy, sum_xx += dx * dx, sum_yy += dy * dy;
  }
  const float minutia_count = std::max<size_t>(print.minutiae.size(), 1);
  const float x_variance = (sum_xx - sum_x * sum_x / minutia_count) / minutia_count + kMinVariance;
  const float y_variance = (sum_yy - sum_y * sum_y / minutia_count) / minutia_count + kMinVariance;
  // Of an ellipse with these variances.
  const float area = 4 * kPi * std::sqrt(x_variance * y_variance);
  return reliable_count * std::sqrt(area / (minutia_count * kTypicalArea));
}

// Returns the geometric mean over both prints. It is capped for images with few minutiae, which
// provide little evidence against a non-mated pair regardless of their confidence.
float ComputeEffectiveMinutiaCount(const PrintPair& prints) {
  // Tuned on 8 mm crops of the public images. Without the cap, clear crops with fewer than 12
  // minutiae had four to seven times the nominal false match rate.
  constexpr float kPossiblePairsPerMinutia = 32;
  const float effective_minutia_count = std::sqrt(ComputeEffectiveMinutiaCount(prints, prints.a) *
                                                  ComputeEffectiveMinutiaCount(prints, prints.b));
  if (!prints.from_images()) return effective_minutia_count;
  return std::min(effective_minutia_count,
                  prints.a.minutiae.size() * prints.b.minutiae.size() / kPossiblePairsPerMinutia);
}

std::optional<ComparisonResult> ComputeOrderedLogOdds(const FingerTemplate& a,
                                                      const FingerTemplate& b,
                                                      const FeatureWeights& weights,
                                                      float min_cylinder_score) {
  const SimilarityMatrix similarities = ComputeCylinderSimilarities(a.cylinders(), b.cylinders());
  const int min_cylinder_count = std::min(a.cylinders().size(), b.cylinders().size());
  const SimilarityMatrix discounted_similarities =
      simd::RunWithAvx2([&] { return DiscountCommonCylinders(similarities); });
  const std::vector<ScoredPair> candidate_pairs = RelaxPairs(
      SelectGreedyPairs(discounted_similarities, std::min(min_cylinder_count, kMaxRelaxedPairs)),
      a.print.minutiae, b.print.minutiae, kRelaxation);
  const float cylinder_score =
      ComputeMeanSimilarity(candidate_pairs, kPairCountRule(min_cylinder_count));
  if (cylinder_score < min_cylinder_score) return std::nullopt;
  const PrintPair prints{a.print, b.print, similarities};
  const float effective_minutia_count = ComputeEffectiveMinutiaCount(prints);

  std::optional<ComparisonResult> best_result;
  // For each minutia of `a`, in earlier alignments.
  std::array<int, kMaxMinutiae> paired_minutia_indexes;
  paired_minutia_indexes.fill(-1);
  int alignment_count = 0;
  for (const ScoredPair& seed : candidate_pairs) {
    if (paired_minutia_indexes[seed.a] == seed.b) continue;
    Alignment alignment = AlignPrints(prints, seed, candidate_pairs);
    for (const ScoredPair& pair : alignment.pairs) paired_minutia_indexes[pair.a] = pair.b;
    ComparisonFeatures features = ComputeComparisonFeatures(prints, alignment);
    features.values[ComparisonFeatures::kCylinderScore] = cylinder_score;
    const float log_odds =
        std::inner_product(weights.begin(), weights.end(), features.values.begin(), 0.0F);
    if (!best_result || log_odds > best_result->log_odds)
      best_result = {log_odds, effective_minutia_count, features, std::move(alignment.pairs)};
    if (++alignment_count == kMaxAlignments || best_result->log_odds < kEarlyRejectLogOdds ||
        best_result->log_odds > kEarlyAcceptLogOdds) {
      break;
    }
  }
  return best_result;
}

}  // namespace

bool PrecedesInCanonicalOrder(const FingerprintFeatures& a, const FingerprintFeatures& b) {
  if (a.minutiae.size() != b.minutiae.size()) return a.minutiae.size() < b.minutiae.size();
  const auto make_key = [](const Minutia& minutia) {
    return std::tuple(minutia.x, minutia.y, minutia.angle);
  };
  return std::ranges::lexicographical_compare(a.minutiae, b.minutiae, {}, make_key, make_key);
}

std::optional<ComparisonResult> ComputeLogOdds(const FingerTemplate& a, const FingerTemplate& b,
                                               const FeatureWeights& weights,
                                               float min_cylinder_score) {
  if (!PrecedesInCanonicalOrder(b.print, a.print))
    return ComputeOrderedLogOdds(a, b, weights, min_cylinder_score);
  std::optional<ComparisonResult> result = ComputeOrderedLogOdds(b, a, weights, min_cylinder_score);
  if (result) {
    for (ScoredPair& pair : result->pairs) std::swap(pair.a, pair.b);
  }
  return result;
}

}  // namespace whorl::compare
