#pragma once

#include "matcher/mcc/consolidation.h"
#include "matcher/mcc/cylinder_set.h"

namespace whorl::mcc {

// Two cylinders with fewer common valid cells than this have similarity 0.
inline constexpr int kMinSharedCells = CylinderSet::kCellCount / 4;

// Returns the similarity (equation 3.21 of Ferrara's thesis) of every cylinder of `a` with every
// cylinder of `b`, regardless of direction. Bit-identical on every SIMD target.
SimilarityMatrix ComputeCylinderSimilarities(const CylinderSet& a, const CylinderSet& b);

}  // namespace whorl::mcc
