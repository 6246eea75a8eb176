#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace whorl::file {

// Returns `value` as eight big-endian bytes, whose lexicographic order is the numeric order.
inline std::string EncodeBigEndian64(uint64_t value) {
  std::string bytes(sizeof value, '\0');
  for (size_t i = bytes.size(); i-- > 0; value >>= 8) bytes[i] = static_cast<char>(value);
  return bytes;
}

// Decodes the first eight bytes of `bytes`, or all of them if there are fewer.
inline uint64_t DecodeBigEndian64(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes.substr(0, sizeof value)) {
    value = value << 8 | static_cast<uint8_t>(byte);
  }
  return value;
}

}  // namespace whorl::file
