#pragma once

#include <cstdint>
#include <string_view>

namespace whorl::formats {

// Reads big-endian fields from the front of a buffer, which must outlive the reader. A read past
// the end returns zero or an empty view and sets `has_overrun()`, so a parser needs only one check
// after a sequence of reads.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : remaining_(bytes) {}

  uint8_t ReadUint8() { return ReadUnsigned(1); }
  uint16_t ReadUint16() { return ReadUnsigned(2); }
  uint32_t ReadUint32() { return ReadUnsigned(4); }

  // `byte_count` must be at most 4.
  uint32_t ReadUnsigned(size_t byte_count) {
    uint32_t value = 0;
    for (const char byte : ReadBytes(byte_count)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }

  // Returns the next 32-bit field without consuming it.
  uint32_t PeekUint32() const { return ByteReader(remaining_).ReadUint32(); }

  std::string_view ReadBytes(size_t byte_count) {
    if (byte_count > remaining_.size()) {
      has_overrun_ = true;
      remaining_ = {};
      return {};
    }
    const std::string_view bytes = remaining_.substr(0, byte_count);
    remaining_.remove_prefix(byte_count);
    return bytes;
  }

  void SkipBytes(size_t byte_count) { ReadBytes(byte_count); }

  std::string_view remaining() const { return remaining_; }
  bool has_overrun() const { return has_overrun_; }

 private:
  std::string_view remaining_;
  bool has_overrun_ = false;
};

}  // namespace whorl::formats
