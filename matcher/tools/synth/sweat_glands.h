#pragma once

#include <complex>
#include <vector>

#include "matcher/print/plane.h"
#include "matcher/tools/synth/random_generator.h"

namespace whorl::synth {

// A sweat gland and its pore. Lengths are in pixels of the finger pad.
struct SweatGland {
  std::complex<float> center;
  float pore_radius = 0;
  float visibility = 0;  // The probability that an impression shows the pore.
};

// Returns glands along the ridge crests of `relief`, distributed by model 2 of Roddy and Stosz
// (1997, section V-C). Glands that are consecutive on a ridge are consecutive in the result.
std::vector<SweatGland> GenerateSweatGlands(const print::Plane<float>& relief,
                                            RandomGenerator& random);

// Returns the pore depth, from 0 to 1, at each pixel of one impression. The result has `scale`
// times the resolution of the finger pad.
print::Plane<float> RenderPoreDepths(const std::vector<SweatGland>& glands, int scale,
                                     RandomGenerator& random);

}  // namespace whorl::synth
