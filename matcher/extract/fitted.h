// Written by //matcher/fit; see docs/accuracy.md.
#pragma once

#include "matcher/extract/quality.h"

namespace whorl {

inline constexpr QualityTerms kImageQuality{-7.941, 8.866, 10.57, 1.196, 13.29, 0.05178};
inline constexpr QualityTerms kMinutiaeQuality{-1.635, 11.46, 0, 0, 0, 0};

}  // namespace whorl
