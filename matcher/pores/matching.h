#pragma once

#include <array>
#include <complex>
#include <span>
#include <vector>

#include "matcher/mcc/consolidation.h"
#include "matcher/print/print.h"

// Pore matching around paired minutiae, after Roddy and Stosz (1997, section IV).
namespace whorl::pores {

inline constexpr int kPoreSearchWindow = 3;    // The side length in pixels: 0.15 mm.
inline constexpr int kPoreSegmentRadius = 40;  // In pixels: 2 mm, where skin distortion is small.

using ComplexPoint = std::complex<float>;  // x + iy, in print pixels.

// A point in print `a` and the corresponding point in print `b`.
struct PointCorrespondence {
  ComplexPoint a;
  ComplexPoint b;
};

inline ComplexPoint ToComplexPoint(const print::Pore& pore) {
  return ComplexPoint(pore.x, pore.y) * (1.0F / print::Pore::kScale);
}

// Returns how many points of `enrolled` have a point of `detected` in a centered square of side
// `window_size`. Each takes the first such point that is still unpaired.
int CountMatches(std::span<const ComplexPoint> enrolled, std::vector<ComplexPoint> detected,
                 float window_size);

struct PoreMatch {
  // -10 log10 of the nominal false match rate, valid even if the ridges coincide.
  double score = 0;
  // The remaining members describe the best segment, within the foreground of both prints.
  int matched_pair_count = 0;
  int total_pore_count = 0;  // Summed over both prints.
  // Its center and a nearby point, which define the alignment.
  std::array<PointCorrespondence, 2> control_points;

  // Returns the paper's equation 2: 1 if every pore is paired, -1 if none is.
  float ComputeAgreement() const {
    return total_pore_count == 0
               ? -1
               : (4.0F * matched_pair_count - total_pore_count) / total_pore_count;
  }
};

// Aligns and scores the pores around each of `origins`, which pair a minutia of `a` with one of `b`
// and may be incorrect. Deterministic and thread-safe.
PoreMatch MatchPores(const print::FingerprintFeatures& a, const print::FingerprintFeatures& b,
                     std::span<const mcc::ScoredPair> origins);

}  // namespace whorl::pores
