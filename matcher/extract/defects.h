#pragma once

#include <vector>

#include "matcher/extract/quality.h"
#include "matcher/extract/ridge_map.h"
#include "matcher/print/image.h"

namespace whorl::extract {

// Returns the contact defects of the finger in `image`, whose ridge map is `map`, most severe
// first.
std::vector<Defect> FindContactDefects(const print::Image& image, const RidgeMap& map);

}  // namespace whorl::extract
