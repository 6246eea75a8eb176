#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/print/finger_position.h"

namespace whorl::formats {

// A position code identifies the fingers in an image, as in ISO 19794 and ANSI/NIST-ITL: 0 is
// unknown, 1 to 10 are the values of FingerPosition, 11 and 12 are the plain thumbs, and 13 to 15
// and 40 to 50 are groups of fingers.
inline constexpr int kRightSlapCode = 13;
inline constexpr int kLeftSlapCode = 14;
inline constexpr int kThumbsCode = 15;

// Returns the fingers of an upright image with `position_code`, from left to right. The result is
// empty for an unknown code.
std::vector<print::FingerPosition> GetFingerPositions(int position_code);

// Returns the finger if `position_code` denotes exactly one, otherwise kUnknown.
print::FingerPosition GetSingleFingerPosition(int position_code);

// Returns whether `position_code` denotes a palm, a whole hand or a foot.
bool IsPalmOrFoot(int position_code);

// Returns a name such as "left-ring", "plain-left-thumb", "right-slap" or "thumbs", or the decimal
// number for a code above 15.
std::string GetPositionCodeName(int position_code);

// Parses a result of GetPositionCodeName or a decimal code. Ignores case, and accepts a space or an
// underscore for a hyphen. Returns nullopt unless the code is 0 or denotes fingers.
std::optional<int> ParsePositionCode(std::string_view name);

// Returns the code that a file name without its extension spells, or 0. A `stem` with digits
// returns 0, because the number could be a capture index.
int ParsePositionCodeFromFileStem(std::string_view stem);

}  // namespace whorl::formats
