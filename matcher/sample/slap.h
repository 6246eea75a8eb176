#pragma once

#include <optional>
#include <span>
#include <vector>

#include "matcher/formats/resolution.h"
#include "matcher/print/finger_position.h"
#include "matcher/print/image.h"
#include "matcher/print/plane.h"
#include "matcher/sample/hand_layout.h"
#include "matcher/sample/sample.h"

namespace whorl::sample {

inline constexpr int kMaxSlapFingerCount = 4;

// The fingers located in an image, and the ridge presence map at `resolution` that shows them.
struct SlapDetection {
  formats::Resolution resolution;
  print::Plane<float> presence;
  HandLayout layout;

  int finger_count() const { return layout.fingers.size(); }
};

// Returns `layout` without its low-scoring fingers if the rest is a confident detection of several
// fingers, otherwise nullopt.
std::optional<HandLayout> GetConfidentLayout(HandLayout layout);

// Extracts each finger of `slap` from `image`, from left to right. `position_code` may be 0.
std::vector<SampleFinger> ExtractSlap(const print::Image& image, const SlapDetection& slap,
                                      int position_code,
                                      std::span<const print::FingerPosition> missing_fingers);

// Extracts each finger of `image`, from left to right, and returns at least one result. Segments
// the image if `position_code` denotes several fingers, or if it is 0 and several fingers are
// detected with high confidence. An ambiguous position is kUnknown.
std::vector<SampleFinger> ExtractFingers(const print::Image& image, int position_code,
                                         std::span<const print::FingerPosition> missing_fingers);

}  // namespace whorl::sample
