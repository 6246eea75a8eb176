#include "matcher/mcc/consolidation.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "matcher/print/geometry.h"
#include "matcher/simd/with_avx2.h"

namespace whorl::mcc {
namespace {

using print::Angle;
using print::kMaxMinutiae;
using print::kPi;
using print::Minutia;
using print::Square;
using print::SubtractAngles;
using print::ToAngle;
using print::ToRadians;

// A sigmoid is treated as 0 or 1 where its exponent exceeds this magnitude; the error is 0.25%.
constexpr float kSigmoidCutoff = 6;

float EvaluateSigmoid(Sigmoid sigmoid, float value) {
  constexpr int kStepCount = 1024;
  constexpr float kStepsPerUnit = kStepCount / (2 * kSigmoidCutoff);
  static const auto kValues = [] {
    std::array<float, kStepCount + 1> values{};
    for (int i = 1; i <= kStepCount; ++i) {
      values[i] = 1 / (1 + std::exp(kSigmoidCutoff - (i + 0.5F) / kStepsPerUnit));
    }
    return values;
  }();
  const float step = (sigmoid.slope * (value - sigmoid.midpoint) + kSigmoidCutoff) * kStepsPerUnit;
  return kValues[static_cast<int>(std::clamp<float>(step, 0, kStepCount))];
}

// Returns the input above which a decreasing `sigmoid` is treated as 0.
float ComputeCutoffValue(Sigmoid sigmoid) {
  return sigmoid.midpoint - kSigmoidCutoff / sigmoid.slope;
}

// Approximates ToAngle(atan2(y, x)) to within 1/6 Angle unit, several times faster.
Angle ApproximateAngle(float x, float y) {
  const float abs_x = std::abs(x), abs_y = std::abs(y);
  const float slope = std::min(abs_x, abs_y) / (std::max(abs_x, abs_y) + 1e-9F);
  float radians = slope * (kPi / 4 + 0.273F * (1 - slope));
  radians = abs_y > abs_x ? kPi / 2 - radians : radians;
  return ToAngle(std::copysign(x < 0 ? kPi - radians : radians, y));
}

// The compatibility with which pair `source_index` reinforces pair `target_index`.
struct Support {
  int target_index;
  int source_index;
  float compatibility;
};

[[gnu::always_inline]] inline std::vector<Support> FindSupports(
    std::span<const ScoredPair> pairs, std::span<const Minutia> a, std::span<const Minutia> b,
    const RelaxationParameters& parameters) {
  const int pair_count = pairs.size();
  std::array<int, kMaxMinutiae> rotations;
  std::array<float, kMaxMinutiae> a_x, a_y, b_x, b_y;
  for (int i = 0; i < pair_count; ++i) {
    const Minutia &minutia_a = a[pairs[i].a], &minutia_b = b[pairs[i].b];
    rotations[i] = minutia_a.angle - minutia_b.angle;
    a_x[i] = minutia_a.x, a_y[i] = minutia_a.y, b_x[i] = minutia_b.x, b_y[i] = minutia_b.y;
  }
  const float max_rotation_difference = ComputeCutoffValue(parameters.direction) / ToRadians(1);
  const float max_distance_difference = ComputeCutoffValue(parameters.distance);
  const bool is_relative = parameters.relative_distance;

  std::vector<Support> supports;
  supports.reserve(4 * pair_count);
  for (int t = 0; t < pair_count; ++t) {
    // Compatible pairs are rare and unpredictable, so they are filtered without branches.
    std::array<float, kMaxMinutiae> differences;
    for (int k = 0; k < t; ++k) {
      const float distance_a = std::sqrt(Square(a_x[k] - a_x[t]) + Square(a_y[k] - a_y[t]));
      const float distance_b = std::sqrt(Square(b_x[k] - b_x[t]) + Square(b_y[k] - b_y[t]));
      const float difference = std::abs(distance_a - distance_b) /
                               (is_relative ? std::max(distance_a + distance_b, 1.0F) : 1);
      const bool exceeds_rotation =
          std::abs(SubtractAngles(rotations[t], rotations[k])) > max_rotation_difference;
      differences[k] = exceeds_rotation ? max_distance_difference : difference;
    }
    std::array<int, kMaxMinutiae> compatible_indexes;
    int compatible_count = 0;
    for (int k = 0; k < t; ++k) {
      compatible_indexes[compatible_count] = k;
      compatible_count += differences[k] < max_distance_difference;
    }
    for (const int k : std::span(compatible_indexes).first(compatible_count)) {
      const int rotation_difference = std::abs(SubtractAngles(rotations[t], rotations[k]));
      const float ax = a_x[k] - a_x[t], ay = a_y[k] - a_y[t];
      const float bx = b_x[k] - b_x[t], by = b_y[k] - b_y[t];
      const float symmetric_compatibility =
          EvaluateSigmoid(parameters.distance, differences[k]) *
          EvaluateSigmoid(parameters.direction, ToRadians(rotation_difference));
      // The radial angle difference equals the edge's rotation minus the minutia's rotation.
      const Angle edge_rotation = ApproximateAngle(ax * bx + ay * by, ax * by - ay * bx);
      for (const auto& [target_index, source_index] : {std::pair(t, k), std::pair(k, t)}) {
        const float radial_difference =
            ToRadians(std::abs(SubtractAngles(rotations[target_index], edge_rotation)));
        supports.push_back({target_index, source_index,
                            symmetric_compatibility *
                                EvaluateSigmoid(parameters.radial_angle, radial_difference)});
      }
    }
  }
  return supports;
}

}  // namespace

std::vector<ScoredPair> SelectTopPairs(const SimilarityMatrix& matrix, int pair_count) {
  std::vector<ScoredPair> pairs;
  for (int a = 0; a < matrix.row_count; ++a) {
    for (int b = 0; b < matrix.column_count; ++b) pairs.push_back({a, b, matrix.row(a)[b]});
  }
  pair_count = std::min<int>(pair_count, pairs.size());
  std::ranges::partial_sort(pairs, pairs.begin() + pair_count, std::greater(),
                            &ScoredPair::similarity);
  pairs.resize(pair_count);
  return pairs;
}

// The Hungarian algorithm. Each iteration takes the shortest augmenting path from any unassigned
// row, so every intermediate matching is optimal for its size.
std::vector<ScoredPair> SelectOptimalPairs(const SimilarityMatrix& matrix, int pair_count) {
  constexpr int kUnassigned = -1;
  const auto get_cost = [&](int a, int b) { return 1.0 - matrix.row(a)[b]; };
  std::vector<int> assigned_rows(matrix.column_count, kUnassigned),
      assigned_columns(matrix.row_count, kUnassigned);
  std::vector<double> potential(matrix.column_count);
  for (int remaining_count = std::min({pair_count, matrix.row_count, matrix.column_count});
       remaining_count > 0; --remaining_count) {
    std::vector<double> distance(matrix.column_count, std::numeric_limits<double>::infinity());
    std::vector<int> predecessor_rows(matrix.column_count);
    std::vector<char> visited(matrix.column_count);
    const auto relax_edges = [&](int a, double row_distance) {
      for (int b = 0; b < matrix.column_count; ++b) {
        const double path_distance = row_distance + get_cost(a, b) - potential[b];
        if (visited[b] || path_distance >= distance[b]) continue;
        distance[b] = path_distance;
        predecessor_rows[b] = a;
      }
    };
    for (int a = 0; a < matrix.row_count; ++a) {
      if (assigned_columns[a] == kUnassigned) relax_edges(a, 0);
    }
    int end_column;
    while (true) {
      end_column = std::ranges::find(visited, 0) - visited.begin();
      for (int b = end_column + 1; b < matrix.column_count; ++b) {
        if (!visited[b] && distance[b] < distance[end_column]) end_column = b;
      }
      visited[end_column] = true;
      if (assigned_rows[end_column] == kUnassigned) break;
      relax_edges(assigned_rows[end_column], distance[end_column] + potential[end_column] -
                                                 get_cost(assigned_rows[end_column], end_column));
    }
    for (int b = 0; b < matrix.column_count; ++b)
      potential[b] += std::min(distance[b], distance[end_column]);
    while (end_column != kUnassigned) {
      assigned_rows[end_column] = predecessor_rows[end_column];
      std::swap(end_column, assigned_columns[predecessor_rows[end_column]]);
    }
  }
  std::vector<ScoredPair> pairs;
  for (int a = 0; a < matrix.row_count; ++a) {
    if (assigned_columns[a] != kUnassigned)
      pairs.push_back({a, assigned_columns[a], matrix.row(a)[assigned_columns[a]]});
  }
  return pairs;
}

std::vector<ScoredPair> SelectGreedyPairs(const SimilarityMatrix& matrix, int pair_count) {
  return simd::RunWithAvx2([&] {
    // Positive floats are ordered like their bit patterns. Packing the index into the insignificant
    // low bits turns argmax into an integer maximum, which vectorizes.
    constexpr int kIndexMask = 255;
    static_assert(kMaxMinutiae <= kIndexMask);
    const auto make_key = [](float similarity, int index) {
      return (std::bit_cast<int>(similarity) | kIndexMask) - index;
    };
    const auto get_index = [](int packed_key) { return ~packed_key & kIndexMask; };

    std::vector<int> unused_column_masks(matrix.stride, -1), row_keys(matrix.row_count),
        best_columns(matrix.row_count);
    const auto update_row_key = [&](int a) {
      int max_key = kIndexMask;
      const float* row = matrix.row(a);
      for (int b = 0; b < matrix.stride; ++b)
        max_key = std::max(max_key, make_key(row[b], b) & unused_column_masks[b]);
      best_columns[a] = get_index(max_key);
      row_keys[a] = (max_key | kIndexMask) - a;
    };
    for (int a = 0; a < matrix.row_count; ++a) update_row_key(a);
    std::vector<ScoredPair> pairs;
    pairs.reserve(pair_count);
    while (std::cmp_less(pairs.size(), pair_count)) {
      int max_key = 0;
      for (const int row_key : row_keys) max_key = std::max(max_key, row_key);
      if (max_key <= kIndexMask) break;
      const int a = get_index(max_key), b = best_columns[a];
      if (unused_column_masks[b] == 0) {
        update_row_key(a);
        continue;
      }
      unused_column_masks[b] = row_keys[a] = 0;
      pairs.push_back({a, b, matrix.row(a)[b]});
    }
    return pairs;
  });
}

int PairCountRule::operator()(int cylinder_count) const {
  return min_count + std::lrint(EvaluateSigmoid(growth, cylinder_count) * (max_count - min_count));
}

std::vector<ScoredPair> RelaxPairs(std::span<const ScoredPair> pairs, std::span<const Minutia> a,
                                   std::span<const Minutia> b,
                                   const RelaxationParameters& parameters) {
  const int pair_count = pairs.size();
  const std::vector<Support> supports =
      simd::RunWithAvx2([&] { return FindSupports(pairs, a, b, parameters); });
  const float support_weight = (1 - parameters.self_weight) / std::max(pair_count - 1, 1);
  std::vector<float> similarities(pair_count), next_similarities(pair_count);
  for (int i = 0; i < pair_count; ++i) similarities[i] = pairs[i].similarity;
  for (int iteration = 0; iteration < parameters.iteration_count; ++iteration) {
    for (int i = 0; i < pair_count; ++i)
      next_similarities[i] = parameters.self_weight * similarities[i];
    for (const Support& support : supports) {
      next_similarities[support.target_index] +=
          support_weight * support.compatibility * similarities[support.source_index];
    }
    similarities.swap(next_similarities);
  }

  std::vector<std::pair<float, int>> by_efficiency(pair_count);
  for (int i = 0; i < pair_count; ++i) {
    by_efficiency[i] = {pairs[i].similarity > 0 ? -similarities[i] / pairs[i].similarity : 0, i};
  }
  std::ranges::sort(by_efficiency);
  std::vector<ScoredPair> relaxed;
  relaxed.reserve(pair_count);
  for (const auto& [efficiency, i] : by_efficiency) {
    relaxed.push_back({pairs[i].a, pairs[i].b, similarities[i]});
  }
  return relaxed;
}

float ComputeMeanSimilarity(std::span<const ScoredPair> pairs, int pair_count) {
  float sum = 0;
  for (const ScoredPair& pair : pairs.first(std::min<size_t>(pair_count, pairs.size()))) {
    sum += pair.similarity;
  }
  return sum / pair_count;
}

}  // namespace whorl::mcc
