// Written by //matcher/fit; see docs/accuracy.md.
#pragma once

#include "matcher/compare/finger_model.h"

namespace whorl {

inline constexpr FingerModel kImageModel{
    .weights = {-11.1, 81, -0.08183, 0.3305, 0.06712, 0.5434, 0.05012, -0.2177, -0.3367, -0.4321,
                0.4475, -6.925, 0.0767},
    .knots = {-15, -9.287, -6.594, -5.375, -4.391, -3.588, -2.757, -1.889, -0.2016},
    .tail_slope = 4.237};
inline constexpr FingerModel kMinutiaeModel{
    .weights = {-8.786, 84.57, -0.9813, 0.1788, 0.3197, 0.1259, 0.02205, -0.4568, -0.1246, -0.09036,
                0, 0, 0},
    .knots = {-10.34, -6.914, -5.627, -4.604, -3.601, -2.577, -1.552, -0.1984, 0.7714},
    .tail_slope = 3.315};

}  // namespace whorl
