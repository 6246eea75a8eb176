#include "matcher/formats/position_code.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <utility>

namespace whorl::formats {
namespace {

using print::FingerPosition;
using print::GetFingerPositionName;
using print::kFingerCount;
using print::ParseFingerPosition;
using print::ToFingerPosition;

struct FingerGroup {
  int code;
  std::array<int, 4> fingers;  // From left to right, padded with 0.
};

constexpr FingerGroup kFingerGroups[] = {
    {11, {1}},       {12, {6}},       {13, {2, 3, 4, 5}}, {14, {10, 9, 8, 7}},
    {15, {6, 1}},    {40, {2, 3}},    {41, {3, 4}},       {42, {4, 5}},
    {43, {8, 7}},    {44, {9, 8}},    {45, {10, 9}},      {46, {7, 2}},
    {47, {2, 3, 4}}, {48, {3, 4, 5}}, {49, {9, 8, 7}},    {50, {10, 9, 8}},
};

constexpr std::pair<int, std::string_view> kFingerGroupNames[] = {{11, "plain-right-thumb"},
                                                                  {12, "plain-left-thumb"},
                                                                  {kRightSlapCode, "right-slap"},
                                                                  {kLeftSlapCode, "left-slap"},
                                                                  {kThumbsCode, "thumbs"}};

}  // namespace

std::vector<FingerPosition> GetFingerPositions(int position_code) {
  if (position_code >= 1 && position_code <= kFingerCount) {
    return {ToFingerPosition(position_code)};
  }
  std::vector<FingerPosition> fingers;
  for (const FingerGroup& group : kFingerGroups) {
    if (group.code != position_code) continue;
    for (const int finger : group.fingers) {
      if (finger != 0) fingers.push_back(ToFingerPosition(finger));
    }
  }
  return fingers;
}

FingerPosition GetSingleFingerPosition(int position_code) {
  const std::vector<FingerPosition> fingers = GetFingerPositions(position_code);
  return fingers.size() == 1 ? fingers[0] : FingerPosition::kUnknown;
}

bool IsPalmOrFoot(int position_code) {
  return (position_code >= 20 && position_code <= 38) ||
         (position_code >= 60 && position_code <= 86);
}

std::string GetPositionCodeName(int position_code) {
  if (position_code >= 0 && position_code <= kFingerCount) {
    return std::string(GetFingerPositionName(ToFingerPosition(position_code)));
  }
  for (const auto& [code, name] : kFingerGroupNames) {
    if (code == position_code) return std::string(name);
  }
  return absl::StrCat(position_code);
}

std::optional<int> ParsePositionCode(std::string_view name) {
  if (const auto finger = ParseFingerPosition(name)) return static_cast<int>(*finger);
  const std::string normalized_name =
      absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", "-"}, {" ", "-"}});
  for (const auto& [code, group_name] : kFingerGroupNames) {
    if (normalized_name == group_name) return code;
  }
  int code = 0;
  if (absl::SimpleAtoi(name, &code) && (code == 0 || !GetFingerPositions(code).empty())) {
    return code;
  }
  return std::nullopt;
}

int ParsePositionCodeFromFileStem(std::string_view stem) {
  return std::ranges::any_of(stem, absl::ascii_isdigit) ? 0 : ParsePositionCode(stem).value_or(0);
}

}  // namespace whorl::formats
