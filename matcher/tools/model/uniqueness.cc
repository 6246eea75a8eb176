#include "matcher/tools/model/uniqueness.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace whorl::model {
namespace {

constexpr double kPodRegionProbability = 0.2;
// The probability of the most likely spacing for each tolerance: table 2's row for 20 pores is
// their 19th power.
constexpr std::array<double, kMaxSpacingTolerance> kMaxSpacingProbability = {
    0.064490, 0.124626, 0.184762, 0.244354, 0.287891, 0.345034, 0.383946};
constexpr std::array<double, kMaxPoresInSquare> kPoreCountProbabilities = {0.48, 0.19, 0.03};
constexpr double kFullBlockProbability = 0.28;
constexpr double kFullLevel2Probability = 0.95;

// Returns 0 for an exponent of 0, even if `probability` is 0.
double ComputeLog10Power(double probability, int exponent) {
  return exponent == 0 ? 0 : exponent * std::log10(probability);
}

double ComputeLog10Factorial(int n) {
  int sign = 0;  // std::lgamma would write it to a global.
  return lgamma_r(n + 1.0, &sign) / std::numbers::ln10;
}

}  // namespace

PerFeature<double> GetOsterburgProbabilities() {
  PerFeature<double> probabilities;
  std::ranges::transform(kGaltonFeatures, probabilities.begin(), &GaltonFeature::probability);
  return probabilities;
}

double ComputeLog10Osterburg(const PerFeature<int>& cell_counts,
                             const PerFeature<double>& probabilities, int orientation_count) {
  double sum = ComputeLog10Power(probabilities[0], cell_counts[0]);
  for (size_t f = 1; f < cell_counts.size(); ++f) {
    sum += ComputeLog10Power(probabilities[f] / orientation_count, cell_counts[f]);
  }
  return sum;
}

int CountOccupiedPredecessors(const print::Plane<uint8_t>& grid, int x, int y) {
  const auto is_occupied = [&](int dx, int dy) {
    return grid.contains(x + dx, y + dy) && grid.at(x + dx, y + dy) != 0;
  };
  return is_occupied(-1, -1) + is_occupied(0, -1) + is_occupied(1, -1) + is_occupied(-1, 0);
}

double ComputeLog10Sclove(const print::Plane<uint8_t>& grid, const AdjacencyRates& rates,
                          const PerFeature<double>& probabilities, int orientation_count) {
  const double occupied = 1 - probabilities[0];
  double sum = 0;
  for (int y = 0; y < grid.height; ++y) {
    for (int x = 0; x < grid.width; ++x) {
      const double rate = rates[CountOccupiedPredecessors(grid, x, y)];
      const int feature = grid.at(x, y);
      sum += std::log10(
          feature == 0 ? 1 - rate : rate * probabilities[feature] / occupied / orientation_count);
    }
  }
  return sum;
}

double ComputeLog10Ashbaugh(int pore_count) {
  return ComputeLog10Power(kPodRegionProbability, pore_count);
}

double ComputeLog10MeasuredSpacing(int pore_count, int tolerance) {
  return ComputeLog10Power(kMaxSpacingProbability[tolerance - 1], std::max(pore_count - 1, 0));
}

double ComputeLog10Arrangement(int count, int cell_count, double density) {
  return ComputeLog10Power(density, count) + ComputeLog10Power(1 - density, cell_count - count);
}

double ComputeLog10Binomial(int count, int cell_count, double density) {
  return ComputeLog10Factorial(cell_count) - ComputeLog10Factorial(count) -
         ComputeLog10Factorial(cell_count - count) +
         ComputeLog10Arrangement(count, cell_count, density);
}

double ComputeLog10Pyramid(std::span<const int> squares) {
  // At level 2 the paper's figure counts the code of a block once, not once for each block.
  double sum = std::log10(squares.size() > 4 ? kFullLevel2Probability * kFullBlockProbability
                                             : kFullBlockProbability);
  for (const int pore_count : squares) sum += std::log10(kPoreCountProbabilities[pore_count - 1]);
  return sum;
}

}  // namespace whorl::model
