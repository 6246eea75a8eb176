#include "matcher/formats/ber_tlv.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "matcher/formats/limits.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

struct TlvHeader {
  uint32_t tag = 0;
  uint32_t length = 0;
};

// Consumes a tag and a length. Returns nullopt if they are truncated, the length is indefinite or
// either has more than four bytes.
std::optional<TlvHeader> ReadTlvHeader(ByteReader& reader) {
  constexpr uint32_t kMultibyteTagMask = 0x1F;
  constexpr uint32_t kContinuationBit = 0x80;
  TlvHeader header{.tag = reader.ReadUint8()};
  if ((header.tag & kMultibyteTagMask) == kMultibyteTagMask) {
    do {
      if (header.tag >> 24 != 0) return std::nullopt;
      header.tag = header.tag << 8 | reader.ReadUint8();
    } while ((header.tag & kContinuationBit) != 0);
  }
  header.length = reader.ReadUint8();
  if (header.length >= kContinuationBit) {
    const size_t length_byte_count = header.length - kContinuationBit;
    if (length_byte_count < 1 || length_byte_count > 4) return std::nullopt;
    header.length = reader.ReadUnsigned(length_byte_count);
  }
  if (reader.has_overrun()) return std::nullopt;
  return header;
}

}  // namespace

bool StartsWithTlvTags(std::string_view prefix, std::initializer_list<uint32_t> tags) {
  ByteReader reader(prefix);
  for (const uint32_t expected_tag : tags) {
    const std::optional<TlvHeader> header = ReadTlvHeader(reader);
    if (!header || header->tag != expected_tag) return false;
  }
  return true;
}

std::optional<TlvObject> ReadTlvObject(ByteReader& reader) {
  const std::optional<TlvHeader> header = ReadTlvHeader(reader);
  if (!header || header->length > reader.remaining().size()) return std::nullopt;
  return TlvObject{.tag = header->tag, .value = reader.ReadBytes(header->length)};
}

absl::StatusOr<TlvList> TlvList::Parse(std::string_view bytes, std::string_view format) {
  TlvList list;
  for (ByteReader reader(bytes); !reader.remaining().empty();) {
    const std::optional<TlvObject> object = ReadTlvObject(reader);
    if (!object) return MakeTruncationError(format);
    if (list.objects_.size() == kMaxTlvObjects) {
      return absl::InvalidArgumentError(absl::StrCat("the ", format, " data exceeds the limit of ",
                                                     kMaxTlvObjects, " objects in one sequence"));
    }
    list.objects_.push_back(*object);
  }
  return list;
}

std::string_view TlvList::FindValue(uint32_t tag) const {
  const auto object = std::ranges::find(objects_, tag, &TlvObject::tag);
  return object == objects_.end() ? "" : object->value;
}

std::vector<std::string_view> TlvList::FindAllValues(uint32_t tag) const {
  std::vector<std::string_view> values;
  for (const TlvObject& object : objects_) {
    if (object.tag == tag) values.push_back(object.value);
  }
  return values;
}

std::optional<int> TlvList::FindInteger(uint32_t tag) const {
  const std::string_view value = FindValue(tag);
  if (value.empty() || value.size() > 3) return std::nullopt;
  return static_cast<int>(ByteReader(value).ReadUnsigned(value.size()));
}

}  // namespace whorl::formats
