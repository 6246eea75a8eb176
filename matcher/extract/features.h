#pragma once

#include <vector>

#include "matcher/extract/ridge_map.h"
#include "matcher/print/print.h"

namespace whorl::extract {

// Returns the foreground minutiae, sorted by descending quality: the probability, in percent, that
// the minutia is genuine.
std::vector<print::Minutia> FindMinutiae(const RidgeMap& map);

// Returns `map` downsampled to the stored grid and cropped to the foreground. The result's
// lengths are those of `map` divided by `map_scale`.
print::RidgeField BuildRidgeField(const RidgeMap& map, float map_scale = 1);

}  // namespace whorl::extract
