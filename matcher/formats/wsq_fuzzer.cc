#include <absl/log/check.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "matcher/formats/wsq.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  // Larger images add no coverage and would dominate the run time.
  constexpr int64_t kMaxPixelCount = 1 << 15;
  const auto header = whorl::formats::ReadWsqHeader(bytes);
  if (header.ok() && int64_t{header->width} * header->height > kMaxPixelCount) return 0;
  if (const auto image = whorl::formats::DecodeWsq(bytes); image.ok()) {
    CHECK_EQ(std::ssize(image->pixels), header->width * header->height);
  }
  return 0;
}
