// Written by //matcher/fit; see docs/accuracy.md.
#pragma once

namespace whorl {

inline constexpr double kFingerCorrelation = 0.117;

}  // namespace whorl
