#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "matcher/print/plane.h"

// The probability of one arrangement of features, by the models of Roddy and Stosz (1997), sections
// V and VIII. Each Compute function returns log10 of a probability, which may be too small for a
// double.

namespace whorl::model {

// The content of a 1 mm by 1 mm cell, with its frequency in Osterburg's data (table 1).
struct GaltonFeature {
  std::string_view name;
  char letter = 0;  // Its symbol in a grid.
  double probability = 0;
};

inline constexpr auto kGaltonFeatures = std::to_array<GaltonFeature>({
    {"empty", '.', 0.766},
    {"ending", 'e', 0.0832},
    {"bifurcation", 'b', 0.0382},
    {"island", 'i', 0.0177},
    {"bridge", 'r', 0.0122},
    {"spur", 's', 0.00745},
    {"dot", 'o', 0.0151},
    {"lake", 'l', 0.00640},
    {"trifurcation", 't', 0.000582},
    {"double-bifurcation", 'w', 0.00140},
    {"delta", 'd', 0.00198},
    {"broken-ridge", 'k', 0.0139},
    {"multiple", 'm', 0.0355},
});

// One number for each of kGaltonFeatures.
template <typename T>
using PerFeature = std::array<T, kGaltonFeatures.size()>;

// Returns the index in kGaltonFeatures of `letter`, or -1.
constexpr int FindGaltonIndex(char letter) {
  for (size_t i = 0; i < kGaltonFeatures.size(); ++i) {
    if (kGaltonFeatures[i].letter == letter) return i;
  }
  return -1;
}

PerFeature<double> GetOsterburgProbabilities();

// Independent cells (eq. 3), with each feature in one of `orientation_count` directions (eq. 5).
double ComputeLog10Osterburg(const PerFeature<int>& cell_counts,
                             const PerFeature<double>& probabilities, int orientation_count = 1);

// The probability that a cell is occupied, by the number (0 to 4) of its occupied predecessors: the
// neighbor on its left and the three above.
using AdjacencyRates = std::array<double, 5>;

// In `grid`, 0 is an empty cell. Cells outside the grid count as empty.
int CountOccupiedPredecessors(const print::Plane<uint8_t>& grid, int x, int y);

// Cells that depend on their neighbors (eq. 25). `grid` holds indexes into kGaltonFeatures.
double ComputeLog10Sclove(const print::Plane<uint8_t>& grid, const AdjacencyRates& rates,
                          const PerFeature<double>& probabilities, int orientation_count = 1);

// Pores along one ridge, each in one of five parts of its pod (eq. 7).
double ComputeLog10Ashbaugh(int pore_count);

// An upper bound for pores along one ridge, from the spacings measured at 1100 ppi (table 2).
// Spacings are matched to within `tolerance` pixels, from 1 to kMaxSpacingTolerance.
inline constexpr int kMaxSpacingTolerance = 7;
double ComputeLog10MeasuredSpacing(int pore_count, int tolerance);

// The fraction of the cells of 5 by 5 pixels at 1100 ppi that hold a pore (eq. 10).
inline constexpr double kPoreDensity = 0.067;

// One arrangement of `count` features in independent cells (eq. 11), and any (times eq. 12).
double ComputeLog10Arrangement(int count, int cell_count, double density);
double ComputeLog10Binomial(int count, int cell_count, double density);

// Pores counted in squares of 19 pixels at 1100 ppi: four squares make a block (level 1), and four
// blocks level 2. The paper's text gives the frequencies only of codes in which every part has a
// pore, and of 1 to kMaxPoresInSquare pores. `squares` has 4 or 16 such counts.
inline constexpr int kMaxPoresInSquare = 3;
double ComputeLog10Pyramid(std::span<const int> squares);

}  // namespace whorl::model
