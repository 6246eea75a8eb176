#pragma once

#include <span>

#include "matcher/print/geometry.h"
#include "matcher/print/plane.h"

namespace whorl::compare {

// A phase that is known modulo 2 pi, and whose sign refers to a direction.
struct WrappedPhase {
  float radians = 0;
  float confidence = 0;  // 0 for an element without a phase.
  print::Point direction;
};

// Adds a multiple of 2 pi to each of `phases`, so that neighbors differ little. Each connected
// region grows from the first of `seed_indexes` in it, through its most confident elements first.
// Regions without a seed are unchanged. Deterministic.
void UnwrapPhases(std::span<const int> seed_indexes, print::Plane<WrappedPhase>& phases);

// Returns the signed number of turns of the phase around the 2 by 2 elements whose top left element
// is (`column`, `row`). It is 0 wherever the phase is continuous.
int ComputeWindingNumber(const print::Plane<WrappedPhase>& phases, int column, int row);

}  // namespace whorl::compare
