#pragma once

#include <span>
#include <vector>

#include "matcher/print/finger_position.h"
#include "matcher/print/image.h"
#include "matcher/sample/sample.h"

namespace whorl::sample {

// Extracts the fingers of a scanned FD-258 ten-print card, or of some of its rows, at any right
// angle. Returns an empty vector if `image` is not a card. The plain impressions are read only if
// there are not two rolled rows. `position_code` selects fingers of two rolled rows. The code of a
// slap identifies the hand of a single rolled row, whose positions are otherwise unknown.
std::vector<SampleFinger> ExtractCard(const print::Image& image, int position_code,
                                      std::span<const print::FingerPosition> missing_fingers);

}  // namespace whorl::sample
