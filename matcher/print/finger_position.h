#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace whorl::print {

// A single finger, numbered as in ISO 19794 and ANSI/NIST-ITL.
enum class FingerPosition : uint8_t {
  kUnknown = 0,
  kRightThumb,
  kRightIndex,
  kRightMiddle,
  kRightRing,
  kRightLittle,
  kLeftThumb,
  kLeftIndex,
  kLeftMiddle,
  kLeftRing,
  kLeftLittle,
};

inline constexpr int kFingerCount = 10;

// Returns the position with the standard `code`, or kUnknown if `code` is not a single finger.
constexpr FingerPosition ToFingerPosition(int code) {
  return code >= 1 && code <= kFingerCount ? static_cast<FingerPosition>(code)
                                           : FingerPosition::kUnknown;
}

// Returns the corresponding finger of the opposite hand. kUnknown maps to itself.
constexpr FingerPosition MirrorFingerPosition(FingerPosition position) {
  const int code = static_cast<int>(position);
  return code == 0 ? position : ToFingerPosition((code + 4) % kFingerCount + 1);
}

// Returns a name such as "right-index" or "unknown", with static storage duration.
std::string_view GetFingerPositionName(FingerPosition position);

// Inverts GetFingerPositionName, ignoring case and accepting " " or "_" for "-". Returns nullopt if
// `name` is not recognized.
std::optional<FingerPosition> ParseFingerPosition(std::string_view name);

}  // namespace whorl::print
