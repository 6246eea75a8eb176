#pragma once

#include <vector>

#include "matcher/print/image.h"
#include "matcher/print/print.h"

namespace whorl::pores {

// Returns the pores (bright blobs on dark ridges) in the foreground of `field`, strongest first.
// `image` must be at Pore::kScale times the print's resolution. Returns none if `field` exceeds the
// area of any finger. Deterministic and thread-safe.
std::vector<print::Pore> FindPores(const print::Image& image, const print::RidgeField& field);

}  // namespace whorl::pores
