#pragma once

#include "matcher/print/plane.h"
#include "matcher/tools/synth/random_generator.h"
#include "matcher/tools/synth/ridge_flow.h"

namespace whorl::synth {

// Returns the relief of a finger pad, kPadWidth by kPadHeight: 1 on crests and -1 in valleys.
//
// Each small patch of skin holds a wave that follows `flow`. The waves start with random phases
// and synchronize with their neighbors; the remaining phase singularities are the minutiae.
print::Plane<float> GrowRidges(const RidgeFlow& flow, RandomGenerator& random);

}  // namespace whorl::synth
