#include "matcher/print/finger_position.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <string>

namespace whorl::print {
namespace {

constexpr std::array<std::string_view, kFingerCount + 1> kPositionNames = {
    "unknown",    "right-thumb", "right-index", "right-middle", "right-ring", "right-little",
    "left-thumb", "left-index",  "left-middle", "left-ring",    "left-little"};

}  // namespace

std::string_view GetFingerPositionName(FingerPosition position) {
  return kPositionNames[static_cast<int>(position)];
}

std::optional<FingerPosition> ParseFingerPosition(std::string_view name) {
  const std::string normalized_name =
      absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", "-"}, {" ", "-"}});
  const auto* match = std::ranges::find(kPositionNames, normalized_name);
  if (match == kPositionNames.end()) return std::nullopt;
  return ToFingerPosition(match - kPositionNames.begin());
}

}  // namespace whorl::print
