#include "matcher/formats/jpeg2000_layout.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>

#include "matcher/formats/byte_reader.h"
#include "matcher/formats/limits.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

constexpr std::string_view kCodestreamStart = "\xFF\x4F\xFF\x51";
constexpr int kMaxChannelCount = 4;

// A work unit is a code block or a packet. OpenJPEG spends about 400 bytes per code block and 50 ns
// per packet, even an empty one. The largest allowed gray image has 10,000 blocks of the default
// size.
constexpr size_t kBaseWorkUnitLimit = 20'000;
constexpr size_t kMinBytesPerWorkUnit = 8;
constexpr size_t kMaxWorkUnitCount = 500'000;

// Markers of ISO/IEC 15444-1, annex A.
constexpr int kCodingStyle = 0xFF52;
constexpr int kChannelCodingStyle = 0xFF53;
constexpr int kStartOfTile = 0xFF90;
constexpr int kStartOfData = 0xFF93;
constexpr int kEndOfCodestream = 0xFFD9;
// The segments that are skipped. Any other marker is rejected, because OpenJPEG would search its
// segment for further markers.
constexpr std::array kSkippedMarkers = {0xFF50, 0xFF55, 0xFF57, 0xFF58, 0xFF59, 0xFF5C, 0xFF5D,
                                        0xFF5E, 0xFF5F, 0xFF60, 0xFF61, 0xFF63, 0xFF64};

// The last three fields are maximums over all tiles and channels, extrapolated to the whole image.
struct Jpeg2000Layout {
  ImageHeader header;
  // The dimensions of the reference grid, which include the image's offset.
  double width = 0;
  double height = 0;
  double tile_count = 0;
  int channel_count = 0;
  int layer_count = 0;
  double block_count = 0;
  double precinct_count = 0;
};

// Returns the bytes from the content of the first box of `type` to the end of `boxes`, or an empty
// view if there is no such box.
std::string_view SkipToBoxContent(std::string_view boxes, std::string_view type) {
  for (ByteReader reader(boxes); !reader.has_overrun();) {
    size_t length = reader.ReadUint32() - size_t{8};
    const bool is_match = reader.ReadBytes(4) == type;
    if (length + 8 == 1) {  // An 8-byte extended length follows.
      reader.SkipBytes(4);
      length = reader.ReadUint32() - size_t{16};
    }
    if (is_match) return reader.remaining();
    reader.SkipBytes(length);
  }
  return {};
}

// Each axis has a fraction and a decimal exponent, in pixels per meter.
Resolution ReadResolutionBox(ByteReader box) {
  const auto read_fraction = [&] {
    const float numerator = box.ReadUint16();
    return numerator / std::max<int>(box.ReadUint16(), 1);
  };
  const auto read_scale_to_ppcm = [&] {
    return std::pow(10.0F, static_cast<float>(static_cast<int8_t>(box.ReadUint8()) - 2));
  };
  float y = read_fraction();
  float x = read_fraction();
  y *= read_scale_to_ppcm();
  x *= read_scale_to_ppcm();
  return MakeResolutionFromImageTag(/*is_metric=*/true, x, y);
}

void ReadCodingStyle(int marker, ByteReader style, Jpeg2000Layout& layout) {
  if (marker == kChannelCodingStyle) style.SkipBytes(1);  // Channel index.
  const bool has_precincts = (style.ReadUint8() & 1) != 0;
  if (marker == kCodingStyle) {
    style.SkipBytes(1);  // Progression order.
    layout.layer_count = std::max<int>(layout.layer_count, style.ReadUint16());
    style.SkipBytes(1);  // Color transform.
  }
  const int level_count = std::min<int>(style.ReadUint8(), 32);  // The decoder's maximum.
  // Dimensions are stored as base-2 exponents.
  const int block_width_log2 = style.ReadUint8() + 2;
  const int block_height_log2 = style.ReadUint8() + 2;
  style.SkipBytes(2);  // Code block style and wavelet.
  double block_count = 0;
  double precinct_count = 0;
  for (int level = level_count; level >= 0; --level) {
    const int precinct_exponents = has_precincts ? style.ReadUint8() : 0xFF;
    const int precinct_width_log2 = precinct_exponents & 15;
    const int precinct_height_log2 = precinct_exponents >> 4;
    const auto count_partitions = [&](int x, int y) {
      return std::max(layout.tile_count, std::ceil(std::ldexp(layout.width, -level - x)) *
                                             std::ceil(std::ldexp(layout.height, -level - y)));
    };
    precinct_count += count_partitions(precinct_width_log2, precinct_height_log2);
    block_count += count_partitions(std::min(block_width_log2, precinct_width_log2),
                                    std::min(block_height_log2, precinct_height_log2));
  }
  layout.block_count = std::max(layout.block_count, block_count);
  layout.precinct_count = std::max(layout.precinct_count, precinct_count);
}

// Parses the main header and the tile headers. Returns nullopt if one is truncated or corrupt.
std::optional<Jpeg2000Layout> ReadJpeg2000Layout(ByteReader reader) {
  if (reader.ReadBytes(4) != kCodestreamStart) return std::nullopt;
  const auto read_segment = [&] {
    return ByteReader(reader.ReadBytes(reader.ReadUint16() - size_t{2}));
  };
  ByteReader size_segment = read_segment();
  size_segment.SkipBytes(2);  // The profile.
  Jpeg2000Layout layout;
  layout.width = size_segment.ReadUint32();
  layout.height = size_segment.ReadUint32();
  const auto subtract_offset = [&](double extent) {
    return static_cast<int>(std::clamp<double>(extent - size_segment.ReadUint32(), 0, INT32_MAX));
  };
  layout.header.width = subtract_offset(layout.width);
  layout.header.height = subtract_offset(layout.height);
  layout.tile_count = std::ceil(layout.width / std::max(size_segment.ReadUint32(), 1U));
  layout.tile_count *= std::ceil(layout.height / std::max(size_segment.ReadUint32(), 1U));
  size_segment.SkipBytes(8);  // The tiles' offset.
  layout.channel_count = size_segment.ReadUint16();

  size_t bytes_after_tile = 0;
  while (!reader.has_overrun() && !reader.remaining().empty()) {
    const size_t remaining_size = reader.remaining().size();
    const int marker = reader.ReadUint16();
    if (marker == kEndOfCodestream) break;
    if (marker == kStartOfData) {
      reader.SkipBytes(reader.remaining().size() - bytes_after_tile);
    } else if (marker == kStartOfTile) {
      ByteReader tile = read_segment();
      tile.SkipBytes(2);                        // Tile index.
      const size_t length = tile.ReadUint32();  // 0 extends to the end of the codestream.
      if (length > remaining_size) return std::nullopt;
      bytes_after_tile = length == 0 ? 0 : remaining_size - length;
    } else if (marker == kCodingStyle || marker == kChannelCodingStyle) {
      ReadCodingStyle(marker, read_segment(), layout);
    } else if (std::ranges::contains(kSkippedMarkers, marker)) {
      read_segment();
    } else {
      return std::nullopt;
    }
  }
  return reader.has_overrun() ? std::nullopt : std::optional(layout);
}

}  // namespace

absl::StatusOr<ImageHeader> ReadJpeg2000Header(std::string_view bytes) {
  const ByteReader reader(bytes.starts_with(kCodestreamStart) ? bytes
                                                              : SkipToBoxContent(bytes, "jp2c"));
  const auto make_error = [](auto... reason) {
    return absl::InvalidArgumentError(
        absl::StrCat("the JPEG 2000 image ", reason..., ": save it as PNG"));
  };
  // A palette can expand one channel into any number of channels.
  if (bytes.substr(0, bytes.size() - reader.remaining().size()).contains("pclr")) {
    return make_error("has a palette, which is not supported");
  }
  const std::optional<Jpeg2000Layout> layout = ReadJpeg2000Layout(reader);
  if (!layout) return MakeTruncationError("JPEG 2000");
  if (layout->tile_count > kMaxJpeg2000Tiles || layout->channel_count > kMaxChannelCount) {
    return make_error("exceeds the limit of ", kMaxJpeg2000Tiles, " tiles and ", kMaxChannelCount,
                      " channels");
  }
  const double work_unit_count =
      layout->channel_count * (layout->block_count + layout->precinct_count * layout->layer_count);
  if (work_unit_count >
      std::min(kBaseWorkUnitLimit + bytes.size() / kMinBytesPerWorkUnit, kMaxWorkUnitCount)) {
    return make_error("is truncated, or has too many code blocks and packets for its ",
                      bytes.size(), " bytes");
  }
  return layout->header;
}

Resolution ReadJpeg2000Resolution(std::string_view bytes) {
  const std::string_view boxes = SkipToBoxContent(SkipToBoxContent(bytes, "jp2h"), "res ");
  return ReadResolutionBox(ByteReader(SkipToBoxContent(boxes, "resc")))
      .ValueOr(ReadResolutionBox(ByteReader(SkipToBoxContent(boxes, "resd"))));
}

}  // namespace whorl::formats
