#include "matcher/formats/png.h"

#include <absl/status/status_macros.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "matcher/formats/byte_reader.h"
#include "matcher/formats/magick_decoder.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

constexpr size_t kPngSignatureBytes = 8;
constexpr size_t kChunkOverheadBytes = 12;  // The length, type and checksum.

// File offsets in the IHDR chunk, which is the first.
constexpr size_t kIhdrTypeOffset = 12;
constexpr size_t kIhdrDepthOffset = 24;  // The color type follows.
constexpr size_t kIhdrChecksumOffset = 29;
constexpr std::string_view kGray16DepthAndType("\x10\0", 2);
constexpr std::string_view kGrayAlpha8DepthAndType = "\x08\x04";

// Any other chunk is removed, because text and color profiles can decompress to gigabytes.
constexpr std::array<std::string_view, 7> kDecodedChunkTypes = {"IHDR", "PLTE", "tRNS", "pHYs",
                                                                "eXIf", "IDAT", "IEND"};

absl::StatusOr<std::string> RemoveUnusedChunks(std::string_view bytes) {
  ByteReader reader(bytes);
  std::string png(reader.ReadBytes(kPngSignatureBytes));
  png.reserve(bytes.size());
  for (std::string_view type; type != "IEND";) {
    const std::string_view chunk = reader.ReadBytes(reader.PeekUint32() + kChunkOverheadBytes);
    if (reader.has_overrun()) return MakeTruncationError("PNG");
    type = chunk.substr(4, 4);
    if (std::ranges::contains(kDecodedChunkTypes, type)) png += chunk;
  }
  return png;
}

uint32_t ComputeIhdrChecksum(std::string_view png) {
  return crc32(0, reinterpret_cast<const Bytef*>(&png[kIhdrTypeOffset]),
               kIhdrChecksumOffset - kIhdrTypeOffset);
}

// Relabels 16-bit gray as 8-bit gray with alpha, which has the same encoding, because the library
// would discard the low byte. Returns false and leaves `png` unchanged if it has any other type.
bool RelabelGray16AsGrayAlpha(std::string& png) {
  ByteReader reader(png);
  reader.SkipBytes(kIhdrChecksumOffset);
  const uint32_t stored_checksum = reader.ReadUint32();
  if (reader.has_overrun() || png.substr(kIhdrDepthOffset, 2) != kGray16DepthAndType ||
      stored_checksum != ComputeIhdrChecksum(png)) {
    return false;
  }
  png.replace(kIhdrDepthOffset, 2, kGrayAlpha8DepthAndType);
  const uint32_t checksum = ComputeIhdrChecksum(png);
  for (int i = 0; i < 4; ++i) png[kIhdrChecksumOffset + i] = checksum >> (24 - 8 * i);
  return true;
}

}  // namespace

absl::StatusOr<ImageHeader> ReadPngHeader(std::string_view bytes) {
  ByteReader reader(bytes);
  reader.SkipBytes(kIhdrTypeOffset);
  const bool has_ihdr = reader.ReadBytes(4) == "IHDR";
  ImageHeader header;
  header.width = reader.ReadUint32();
  header.height = reader.ReadUint32();
  header.is_bilevel = reader.ReadUint8() == 1;
  if (!has_ihdr || reader.has_overrun() || header.width < 1 || header.height < 1) {
    return MakeTruncationError("PNG");
  }
  return header;
}

absl::StatusOr<print::Image> DecodePng(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(std::string png, RemoveUnusedChunks(bytes));
  const MagickOptions options{.has_low_byte_in_alpha = RelabelGray16AsGrayAlpha(png)};
  ABSL_ASSIGN_OR_RETURN(MagickResult result, DecodeWithMagick("PNG", png, options));
  return std::move(result.image);
}

}  // namespace whorl::formats
