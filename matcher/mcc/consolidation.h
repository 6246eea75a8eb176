#pragma once

#include <span>
#include <vector>

#include "matcher/print/print.h"

// Consolidation of local cylinder similarities into a global score (section 3.4 of M. Ferrara's
// thesis, "Biometric Fingerprint Recognition Systems").
namespace whorl::mcc {

// Non-negative similarities, with a row per cylinder of one print and a column per cylinder of the
// other.
struct SimilarityMatrix {
  SimilarityMatrix(int row_count, int column_count, int stride)
      : row_count(row_count),
        column_count(column_count),
        stride(stride),
        values(static_cast<size_t>(row_count) * stride) {}

  float* row(int index) { return values.data() + index * stride; }
  const float* row(int index) const { return values.data() + index * stride; }

  int row_count;
  int column_count;
  int stride;  // Entries in [column_count, stride) of each row are 0.
  std::vector<float> values;
};

struct ScoredPair {
  int a = 0;  // Row index.
  int b = 0;  // Column index.
  float similarity = 0;
};

// Returns the `pair_count` largest entries, which may share rows and columns (Local Similarity
// Sort).
std::vector<ScoredPair> SelectTopPairs(const SimilarityMatrix& matrix, int pair_count);

// Returns the `pair_count` entries with the maximum sum that share no row or column (Local
// Similarity Assignment).
std::vector<ScoredPair> SelectOptimalPairs(const SimilarityMatrix& matrix, int pair_count);

// Returns up to `pair_count` positive entries, repeatedly selecting the largest whose row and
// column are unused. Entries with the same 15 leading mantissa bits compare equal.
std::vector<ScoredPair> SelectGreedyPairs(const SimilarityMatrix& matrix, int pair_count);

// 1 / (1 + exp(-slope * (value - midpoint))).
struct Sigmoid {
  float midpoint = 0;
  float slope = 0;
};

// Maps the smaller print's cylinder count to the number of pairs in the score (equation 3.24).
struct PairCountRule {
  Sigmoid growth;
  int min_count = 0;
  int max_count = 0;

  int operator()(int cylinder_count) const;
};

struct RelaxationParameters {
  int iteration_count = 0;
  float self_weight = 0;
  // If true, distances differ by |a - b| / (a + b); otherwise by |a - b| pixels.
  bool relative_distance = false;
  Sigmoid distance;
  Sigmoid direction;  // In radians, as is `radial_angle`.
  Sigmoid radial_angle;
};

// Reinforces the `pairs` that are geometrically compatible with the others (equations 3.25 to
// 3.28). Returns them with relaxed similarities, sorted by descending efficiency (relaxed over
// initial similarity). `pairs` must have at most kMaxMinutiae elements.
std::vector<ScoredPair> RelaxPairs(std::span<const ScoredPair> pairs,
                                   std::span<const print::Minutia> a,
                                   std::span<const print::Minutia> b,
                                   const RelaxationParameters& parameters);

// Returns the mean similarity of the first `pair_count` pairs; missing pairs count as 0.
float ComputeMeanSimilarity(std::span<const ScoredPair> pairs, int pair_count);

}  // namespace whorl::mcc
