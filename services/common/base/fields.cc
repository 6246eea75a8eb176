#include "services/common/base/fields.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>
#include <utf8_validity.h>

#include <algorithm>

#include "services/common/base/errors.h"

namespace whorl::base {

absl::Status CheckLength(std::string_view field_name, std::string_view value, size_t max_bytes) {
  if (value.size() <= max_bytes) return absl::OkStatus();
  return InvalidFieldError(field_name, " is ", value.size(), " bytes; the maximum is ", max_bytes);
}

absl::Status CheckId(std::string_view field_name, std::string_view id) {
  if (id.empty()) return InvalidFieldError(field_name, " is required");
  if (std::ranges::any_of(id, absl::ascii_iscntrl)) {
    return InvalidFieldError(field_name, " ", Quote(id), " contains a control character");
  }
  return CheckLength(field_name, id, kMaxIdBytes);
}

absl::Status CheckNewId(std::string_view field_name, std::string_view id) {
  // UTF-8 encodes U+0080 to U+009F as the byte C2 followed by the code point.
  const auto control_character = std::ranges::adjacent_find(id, [](uint8_t first, uint8_t second) {
    return first == 0xC2 && second >= 0x80 && second < 0xA0;
  });
  if (control_character == id.end()) return CheckId(field_name, id);
  return InvalidFieldError(field_name, " contains the control character ",
                           absl::StrFormat("U+%04X", static_cast<uint8_t>(control_character[1])),
                           " at byte offset ", control_character - id.begin());
}

absl::Status CheckGalleryName(std::string_view name) {
  const auto is_allowed = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-' || c == '_';
  };
  if (!name.empty() && name.size() <= kMaxGalleryNameBytes &&
      std::ranges::all_of(name, is_allowed)) {
    return absl::OkStatus();
  }
  return InvalidFieldError("invalid gallery name ", Quote(name), ": expected 1 to ",
                           kMaxGalleryNameBytes, " characters from a-z, 0-9, - and _");
}

absl::StatusOr<double> ResolveRate(std::string_view field_name, double rate, double default_rate) {
  if (rate == 0) return default_rate;
  if (rate > 0 && rate < 1) return rate;
  return InvalidFieldError(field_name, " is ", rate, "; it must be between 0 and 1");
}

absl::StatusOr<int> ResolvePageSize(int requested_size, int default_size) {
  if (requested_size < 0) {
    return InvalidFieldError("page_size is ", requested_size, "; it must not be negative");
  }
  return requested_size == 0 ? default_size : std::min(requested_size, kMaxPageSize);
}

std::string MakePageToken(std::string_view last_name) {
  return absl::WebSafeBase64Escape(last_name);
}

absl::StatusOr<std::string> ParsePageToken(std::string_view token) {
  std::string last_name;
  if (absl::WebSafeBase64Unescape(token, &last_name) &&
      utf8_range::IsStructurallyValid(last_name)) {
    return last_name;
  }
  return InvalidFieldError("page_token is malformed; use the next_page_token of a response");
}

}  // namespace whorl::base
