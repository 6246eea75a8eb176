#pragma once

#include "matcher/extract/ridge_map.h"
#include "matcher/network/convolution.h"
#include "matcher/print/plane.h"

namespace whorl::extract {

// Returns the ridge network's output for `input`, which is LocalContrast::NormalizeRegion's result.
// Thread-safe.
print::Plane<RidgeMap::Cell> RunRidgeNetwork(const network::Activations& input, Effort effort);

}  // namespace whorl::extract
