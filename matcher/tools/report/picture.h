#pragma once

#include <span>

#include "matcher/sample/sample.h"
#include "matcher/tools/report/canvas.h"

namespace whorl::report {

// Draws each image of a sample, and each print without an image, with its minutiae, position and
// quality. Ridge endings are red, bifurcations blue and pores green.
Canvas DrawFingers(std::span<const sample::SampleFinger> fingers);

// Two usable fingers that were compared.
struct FingerPair {
  const sample::SampleFinger* probe = nullptr;
  const sample::SampleFinger* reference = nullptr;
};

// Draws each of `pairs` side by side. Paired minutiae share a color and are joined by a line;
// unpaired minutiae are black.
Canvas DrawPairs(std::span<const FingerPair> pairs);

}  // namespace whorl::report
