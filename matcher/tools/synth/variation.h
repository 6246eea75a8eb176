#pragma once

#include "matcher/print/print.h"
#include "matcher/tools/synth/random_generator.h"

namespace whorl::synth {

// Multiplies all lengths in `features` by `scale` and applies a random skin distortion. A `force`
// of 1 displaces points 120 pixels from the center by about 5 pixels. Keeps the minutiae's order,
// and removes the pores and the ridge map, which would no longer agree with them.
void DistortPrint(print::FingerprintFeatures& features, float scale, float force,
                  RandomGenerator& random);

}  // namespace whorl::synth
