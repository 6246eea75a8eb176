#pragma once

#include <cstdint>
#include <string_view>

namespace whorl::formats {

// A seekable view of `bytes`, for the I/O callbacks of C libraries.
struct MemoryStream {
  std::string_view bytes;
  uint64_t offset = 0;  // May be past the end.

  // Copies up to `byte_count` bytes to `buffer`, and returns the number copied.
  size_t Read(void* buffer, size_t byte_count) {
    if (offset >= bytes.size()) return 0;
    const size_t copied_count = bytes.copy(static_cast<char*>(buffer), byte_count, offset);
    offset += copied_count;
    return copied_count;
  }
};

}  // namespace whorl::formats
