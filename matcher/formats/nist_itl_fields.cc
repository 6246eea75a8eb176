#include "matcher/formats/nist_itl_fields.h"

#include <absl/strings/numbers.h>

#include <cstdint>
#include <cstdlib>

namespace whorl::formats {

TaggedFields::TaggedFields(std::string_view record) {
  if (record.ends_with(kRecordEnd)) record.remove_suffix(1);
  while (true) {
    const size_t dot_offset = record.find('.');
    const size_t colon_offset = record.find(':', dot_offset);
    int field_number = 0;
    if (colon_offset == std::string_view::npos ||
        !absl::SimpleAtoi(record.substr(dot_offset + 1, colon_offset - dot_offset - 1),
                          &field_number)) {
      return;
    }
    record.remove_prefix(colon_offset + 1);
    const size_t end = field_number == kDataField ? record.size() : record.find(kFieldSeparator);
    if (field_number >= 0 && field_number <= kDataField) {
      values_.emplace(field_number, record.substr(0, end));
    }
    if (end >= record.size()) return;
    record.remove_prefix(end + 1);
  }
}

std::array<std::string_view, 6> SplitItems(std::string_view value) {
  std::array<std::string_view, 6> items;
  size_t item_count = 0;
  for (const std::string_view item :
       absl::StrSplit(value.substr(0, value.find(kSubfieldSeparator)), kItemSeparator)) {
    items[item_count++] = item;
    if (item_count == items.size()) break;
  }
  return items;
}

std::optional<int> ParseBoundedInt(std::string_view text) {
  int number = 0;
  if (!absl::SimpleAtoi(text, &number) || std::abs(int64_t{number}) > 1'000'000) return {};
  return number;
}

int ParseFirstItem(std::string_view value) {
  return ParseBoundedInt(SplitItems(value)[0]).value_or(0);
}

int ParsePositionField(std::string_view value) {
  return value.contains(kSubfieldSeparator) ? 0 : ParseFirstItem(value);
}

}  // namespace whorl::formats
