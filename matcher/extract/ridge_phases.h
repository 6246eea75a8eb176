#pragma once

#include <cstdint>
#include <vector>

#include "matcher/extract/ridge_map.h"
#include "matcher/print/print.h"

namespace whorl::extract {

// Returns the value of RidgeField::phases for `field`, which must come from
// BuildRidgeField(`map`, `map_scale`).
std::vector<uint8_t> ComputeRidgePhases(const RidgeMap& map, float map_scale,
                                        const print::RidgeField& field);

}  // namespace whorl::extract
