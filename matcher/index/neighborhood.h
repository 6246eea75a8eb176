#pragma once

#include <span>
#include <vector>

#include "matcher/network/convolution.h"
#include "matcher/print/print.h"

namespace whorl::index {

// Returns a confidence from 0 to 1 for each of `minutiae`. Extractors use different quality scales,
// so it depends only on the ratio to the maximum quality.
std::vector<float> ComputeConfidences(std::span<const print::Minutia> minutiae);

// Returns the input of the code network: one row, with a smooth cylinder for each of
// `center_indexes`. The cylinder's base has a Gaussian per cell, as in MCC, and its height holds
// the first harmonics of the neighbors' relative direction. There is no validity mask: the network
// learns the effect of the print's boundary.
network::Activations EncodeNeighborhoods(std::span<const print::Minutia> minutiae,
                                         std::span<const int> center_indexes);

}  // namespace whorl::index
