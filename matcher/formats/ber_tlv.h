#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "matcher/formats/byte_reader.h"

// Reading of BER-TLV data objects with definite lengths, as in ISO/IEC 7816-4 and DER. All views
// point into the input.
namespace whorl::formats {

// The tags of a biometric data block, from ISO/IEC 7816-11.
inline constexpr uint32_t kPrimitiveBlockTag = 0x5F2E;
inline constexpr uint32_t kConstructedBlockTag = 0x7F2E;

struct TlvObject {
  uint32_t tag = 0;  // All bytes of the tag, such as 0x7F61.
  std::string_view value;
};

// Returns whether `prefix` starts with objects of `tags`, each nested at the start of the previous.
bool StartsWithTlvTags(std::string_view prefix, std::initializer_list<uint32_t> tags);

// Consumes one data object. Returns nullopt if it is malformed or truncated.
std::optional<TlvObject> ReadTlvObject(ByteReader& reader);

// The data objects in the value of a constructed object.
class TlvList {
 public:
  // Parses one level of `bytes`. Returns INVALID_ARGUMENT, naming `format`, if an object is
  // malformed or there are more than kMaxTlvObjects.
  static absl::StatusOr<TlvList> Parse(std::string_view bytes, std::string_view format);

  // Returns the value of the first object with `tag`, or an empty view.
  std::string_view FindValue(uint32_t tag) const;

  // Returns the values of all objects with `tag`.
  std::vector<std::string_view> FindAllValues(uint32_t tag) const;

  // Returns the value of `tag` as an unsigned integer, or nullopt unless it has 1 to 3 bytes.
  std::optional<int> FindInteger(uint32_t tag) const;

 private:
  std::vector<TlvObject> objects_;
};

}  // namespace whorl::formats
