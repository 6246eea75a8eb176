#include "matcher/mcc/consolidation.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

namespace whorl::mcc {
namespace {

using print::kMaxMinutiae;

TEST(ConsolidationTest, OptimalPairsMatchExhaustiveSearch) {
  constexpr int kRowCount = 5, kColumnCount = 6;
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    SimilarityMatrix matrix(kRowCount, kColumnCount, kColumnCount);
    for (float& value : matrix.values) value = random() % 100 / 100.0F;
    const int pair_count = 1 + trial % kRowCount;
    float max_sum = 0;
    std::vector<int> columns(kColumnCount);
    std::ranges::iota(columns, 0);
    do {
      std::vector<float> similarities(kRowCount);
      for (int row = 0; row < kRowCount; ++row) similarities[row] = matrix.row(row)[columns[row]];
      std::ranges::sort(similarities, std::greater());
      max_sum = std::max(
          max_sum, std::accumulate(similarities.begin(), similarities.begin() + pair_count, 0.0F));
    } while (std::ranges::next_permutation(columns).found);
    EXPECT_NEAR(ComputeMeanSimilarity(SelectOptimalPairs(matrix, pair_count), pair_count),
                max_sum / pair_count, 1e-5);
  }
}

TEST(ConsolidationTest, GreedyPairsShareNoRowOrColumn) {
  SimilarityMatrix matrix(2, 2, 2);
  matrix.values = {0.9F, 0.8F, 0.7F, 0.1F};
  const std::vector<ScoredPair> pairs = SelectGreedyPairs(matrix, 5);
  ASSERT_EQ(pairs.size(), 2);
  EXPECT_EQ(pairs[0].similarity, 0.9F);
  EXPECT_EQ(pairs[1].similarity, 0.1F);
}

TEST(ConsolidationTest, EachGreedyPairIsTheLargestUnusedEntry) {
  std::mt19937 random(2);
  for (const int column_count : {1, 7, 40, kMaxMinutiae}) {
    SimilarityMatrix matrix(1 + random() % kMaxMinutiae, column_count, column_count + 1);
    for (int a = 0; a < matrix.row_count; ++a) {
      for (int b = 0; b < column_count; ++b) matrix.row(a)[b] = random() % 50 / 50.0F;
    }
    for (const ScoredPair& pair : SelectGreedyPairs(matrix, kMaxMinutiae)) {
      EXPECT_GT(pair.similarity, 0);
      EXPECT_EQ(matrix.row(pair.a)[pair.b], std::ranges::max(matrix.values));
      std::fill_n(matrix.row(pair.a), column_count, 0);
      for (int a = 0; a < matrix.row_count; ++a) matrix.row(a)[pair.b] = 0;
    }
    EXPECT_EQ(std::ranges::max(matrix.values), 0);
  }
}

}  // namespace
}  // namespace whorl::mcc
