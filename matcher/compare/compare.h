#pragma once

#include <optional>
#include <vector>

#include "matcher/compare/finger_template.h"
#include "matcher/pores/matching.h"

namespace whorl::compare {

// Returns the similarity score of `a` and `b`: -10 log10 of the nominal false match rate, at least
// 0. Rotation-invariant, and ignores finger positions. Symmetric, deterministic and thread-safe.
double CompareFingers(const FingerTemplate& a, const FingerTemplate& b);

// Returns the pore component of that score, or nullopt unless both prints have pores.
std::optional<pores::PoreMatch> ComparePores(const FingerTemplate& a, const FingerTemplate& b);

struct MinutiaPair {
  int a = 0;  // Indexes into the minutiae of each print.
  int b = 0;
};

// Returns the minutia pairs of the best alignment, in descending order of confidence.
std::vector<MinutiaPair> FindPairedMinutiae(const FingerTemplate& a, const FingerTemplate& b);

}  // namespace whorl::compare
