#include "matcher/formats/bmp.h"

#include <absl/status/status_macros.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <string>
#include <utility>

#include "matcher/formats/byte_reader.h"
#include "matcher/formats/magick_decoder.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

constexpr uint32_t kBmpCoreHeaderBytes = 12;  // OS/2 1.x: 16-bit dimensions, and no compression.
constexpr uint32_t kBmpInfoHeaderBytes = 40;  // Color masks follow, within any longer header.

enum BmpCompression : uint8_t {
  kBmpUncompressed = 0,
  kBmpColorMasks = 3,
  kBmpEmbeddedJpeg = 4,
  kBmpEmbeddedPng = 5,
};

constexpr size_t kBmpFileSizeOffset = 2;
constexpr size_t kBmpPixelOffsetOffset = 10;
constexpr size_t kBmpCompressionOffset = 30;
constexpr size_t kBmpColorMasksOffset = kBmpFileHeaderBytes + kBmpInfoHeaderBytes;

struct BmpHeader {
  uint32_t pixel_offset = 0;
  uint32_t header_size = 0;
  int width = 0;
  int height = 0;
  int bit_depth = 0;
  uint32_t compression = kBmpUncompressed;
};

absl::StatusOr<BmpHeader> ParseBmpHeader(std::string_view bytes) {
  ByteReader reader(bytes);
  reader.SkipBytes(kBmpPixelOffsetOffset);
  BmpHeader header;
  header.pixel_offset = std::byteswap(reader.ReadUint32());
  header.header_size = std::byteswap(reader.ReadUint32());
  const bool is_core_header = header.header_size == kBmpCoreHeaderBytes;
  const auto read_dimension = [&]() -> int32_t {
    return is_core_header ? std::byteswap(reader.ReadUint16()) : std::byteswap(reader.ReadUint32());
  };
  header.width = read_dimension();
  // A negative height indicates top-down row order.
  header.height = std::abs(std::max(read_dimension(), -INT32_MAX));
  reader.SkipBytes(2);  // Plane count.
  header.bit_depth = std::byteswap(reader.ReadUint16());
  if (!is_core_header) header.compression = std::byteswap(reader.ReadUint32());
  if (reader.has_overrun() || header.pixel_offset > bytes.size() ||
      header.pixel_offset < kBmpFileHeaderBytes + header.header_size) {
    return MakeTruncationError("BMP");
  }
  // An embedded image has its own dimensions, which would bypass the limits.
  if (header.compression == kBmpEmbeddedJpeg || header.compression == kBmpEmbeddedPng) {
    return MakeDecodingError("BMP", "it embeds a JPEG or PNG image");
  }
  return header;
}

void WriteLittleEndian(uint32_t value, size_t offset, std::string& bytes) {
  for (int i = 0; i < 4; ++i) bytes[offset + i] = value >> 8 * i;
}

// Declares the format's default for 16 bits, 5 per color. The library would assume 6 for green.
void AddDefaultColorMasks(const BmpHeader& header, std::string& bmp) {
  constexpr uint32_t kMasks[] = {0x7C00, 0x03E0, 0x001F};
  if (header.header_size < kBmpInfoHeaderBytes + sizeof kMasks) {
    bmp.insert(kBmpColorMasksOffset, sizeof kMasks, '\0');
    WriteLittleEndian(header.pixel_offset + sizeof kMasks, kBmpPixelOffsetOffset, bmp);
  }
  WriteLittleEndian(kBmpColorMasks, kBmpCompressionOffset, bmp);
  for (size_t i = 0; i < 3; ++i) WriteLittleEndian(kMasks[i], kBmpColorMasksOffset + 4 * i, bmp);
}

}  // namespace

absl::StatusOr<ImageHeader> ReadBmpHeader(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const BmpHeader header, ParseBmpHeader(bytes));
  return ImageHeader{header.width, header.height, /*is_bilevel=*/header.bit_depth == 1};
}

absl::StatusOr<print::Image> DecodeBmp(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const BmpHeader header, ParseBmpHeader(bytes));
  std::string bmp(bytes);
  if (header.bit_depth == 16 && header.compression == kBmpUncompressed &&
      header.header_size >= kBmpInfoHeaderBytes) {
    AddDefaultColorMasks(header, bmp);
  }
  // Some encoders miscalculate this redundant field.
  WriteLittleEndian(bmp.size(), kBmpFileSizeOffset, bmp);
  ABSL_ASSIGN_OR_RETURN(MagickResult result, DecodeWithMagick("BMP", bmp));
  return std::move(result.image);
}

}  // namespace whorl::formats
