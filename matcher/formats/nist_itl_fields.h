#pragma once

#include <absl/container/btree_map.h>
#include <absl/strings/str_split.h>

#include <array>
#include <optional>
#include <string_view>

namespace whorl::formats {

inline constexpr char kRecordEnd = '\x1C';
inline constexpr char kFieldSeparator = '\x1D';
inline constexpr char kSubfieldSeparator = '\x1E';
inline constexpr char kItemSeparator = '\x1F';
inline constexpr int kDataField = 999;  // The last field of a record; it can contain any byte.

// The fields of a tagged ANSI/NIST-ITL record, whose bytes must outlive this object.
class TaggedFields {
 public:
  // Parses `record` up to its first malformed tag.
  explicit TaggedFields(std::string_view record);

  // Returns the value of a field, or an empty view if the record does not have it.
  std::string_view operator[](int field_number) const {
    const auto entry = values_.find(field_number);
    return entry == values_.end() ? "" : entry->second;
  }

 private:
  absl::btree_map<int, std::string_view> values_;
};

// Returns a range of the nonempty subfields of a field's `value`.
inline auto SplitSubfields(std::string_view value) {
  return absl::StrSplit(value, kSubfieldSeparator, absl::SkipEmpty());
}

// Returns the first six items of the first subfield of `value`. Absent items are empty.
std::array<std::string_view, 6> SplitItems(std::string_view value);

// Parses a decimal integer of magnitude at most 1,000,000, a bound that keeps later sums from
// overflowing.
std::optional<int> ParseBoundedInt(std::string_view text);

// Returns the first item of `value` as a bounded integer, or 0 if it is not one.
int ParseFirstItem(std::string_view value);

// Returns the position code in `value`. Returns 0 if it has several subfields, which are an
// examiner's alternatives.
int ParsePositionField(std::string_view value);

}  // namespace whorl::formats
