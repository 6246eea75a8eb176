#include "matcher/formats/image_codec.h"

#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <leptonica/allheaders.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "matcher/formats/bmp.h"
#include "matcher/formats/byte_reader.h"
#include "matcher/formats/jpeg.h"
#include "matcher/formats/jpeg2000.h"
#include "matcher/formats/jpeg2000_layout.h"
#include "matcher/formats/png.h"
#include "matcher/formats/pnm.h"
#include "matcher/formats/tiff.h"
#include "matcher/formats/validation.h"
#include "matcher/formats/wsq.h"

namespace whorl::formats {
namespace {

using print::Image;

using namespace std::string_view_literals;

// The functions of one image format. Only TIFF has a nonzero `page_index`.
struct ImageCodec {
  absl::StatusOr<ImageHeader> (*read_header)(std::string_view bytes, int page_index);
  absl::StatusOr<Image> (*decode)(std::string_view bytes, int page_index);
};

template <auto kReadHeader, auto kDecode>
constexpr ImageCodec kSinglePageCodec = {
    [](std::string_view bytes, int) { return kReadHeader(bytes); },
    [](std::string_view bytes, int) { return kDecode(bytes); }};

constexpr ImageCodec kTiffCodec = {ReadTiffHeader, DecodeTiff};
constexpr ImageCodec kJpeg2000Codec = kSinglePageCodec<ReadJpeg2000Header, DecodeJpeg2000>;
constexpr ImageCodec kPnmCodec = kSinglePageCodec<ReadPnmHeader, DecodePnm>;

struct ImageFormat {
  std::string_view signature;
  std::string_view name;
  ImageCodec codec;
};

constexpr ImageFormat kImageFormats[] = {
    {"\x89PNG", "PNG", kSinglePageCodec<ReadPngHeader, DecodePng>},
    {"II*\0"sv, "TIFF", kTiffCodec},
    {"MM\0*"sv, "TIFF", kTiffCodec},
    {"II+\0"sv, "TIFF", kTiffCodec},  // BigTIFF.
    {"MM\0+"sv, "TIFF", kTiffCodec},
    {"\xFF\xD8\xFF", "JPEG", kSinglePageCodec<ReadJpegHeader, DecodeJpeg>},
    {"\0\0\0\x0CjP  "sv, "JPEG 2000", kJpeg2000Codec},
    {"\xFF\x4F\xFF\x51", "JPEG 2000", kJpeg2000Codec},
    {"\xFF\xA0\xFF", "WSQ", kSinglePageCodec<ReadWsqHeader, DecodeWsq>},
    {"BM", "BMP", kSinglePageCodec<ReadBmpHeader, DecodeBmp>},
    {"P1", "PBM", kPnmCodec},
    {"P4", "PBM", kPnmCodec},
    {"P2", "PGM", kPnmCodec},
    {"P5", "PGM", kPnmCodec},
    {"P3", "PPM", kPnmCodec},
    {"P6", "PPM", kPnmCodec},
};

// Returns null if no signature starts `bytes`.
const ImageFormat* FindImageFormat(std::string_view bytes) {
  for (const ImageFormat& format : kImageFormats) {
    if (!bytes.starts_with(format.signature)) continue;
    // A two-letter signature alone would also match many text files.
    const char next_byte = bytes.size() > 2 ? bytes[2] : '\0';
    if (bytes[0] == 'P' && !absl::ascii_isspace(next_byte) && next_byte != '#') continue;
    if (format.name == "BMP" && !bytes.substr(0, kBmpFileHeaderBytes).contains('\0')) continue;
    return &format;
  }
  return nullptr;
}

using PixPointer = std::unique_ptr<PIX, decltype([](PIX* pix) { pixDestroy(&pix); })>;

int GetPixelStrideBits(const RawLayout& layout) {
  return layout.is_packed ? layout.bit_depth : (layout.bit_depth + 7) / 8 * 8;
}

size_t ComputeRawByteCount(const RawLayout& layout) {
  return (static_cast<size_t>(layout.width) * layout.height * GetPixelStrideBits(layout) + 7) / 8;
}

// Returns the raw layout of `record`. Returns null if it has none, or if the record is marked as
// uncompressed but contains an image file.
const RawLayout* GetRawLayout(const ImageRecord& record) {
  if (!record.raw_layout) return nullptr;
  const bool size_matches = record.bytes.size() == ComputeRawByteCount(*record.raw_layout);
  return size_matches || !DetectImageFormat(record.bytes) ? &*record.raw_layout : nullptr;
}

absl::StatusOr<ImageHeader> ReadImageHeader(const ImageRecord& record) {
  if (const RawLayout* raw_layout = GetRawLayout(record)) {
    return ImageHeader{raw_layout->width, raw_layout->height};
  }
  const ImageFormat* format = FindImageFormat(record.bytes);
  if (!format) return absl::InvalidArgumentError("the record's image is in an unknown format");
  return format->codec.read_header(record.bytes, record.page_index);
}

absl::StatusOr<Image> DecodeRaw(std::string_view bytes, const RawLayout& layout) {
  if (layout.bit_depth < 1 || layout.bit_depth > 16) {
    return absl::InvalidArgumentError(absl::StrCat("the bit depth of uncompressed pixels is ",
                                                   layout.bit_depth, "; expected 1 to 16"));
  }
  const size_t pixel_count = static_cast<size_t>(layout.width) * layout.height;
  if (const size_t expected_bytes = ComputeRawByteCount(layout); bytes.size() != expected_bytes) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%d x %d uncompressed pixels require %d bytes, but the data has %d",
                        layout.width, layout.height, expected_bytes, bytes.size()));
  }
  Image image{.width = layout.width, .height = layout.height};
  if (layout.bit_depth == 8) {
    image.pixels.assign(bytes.begin(), bytes.end());
    return image;
  }
  image.pixels.resize(pixel_count);
  const int stride_bits = GetPixelStrideBits(layout);
  const uint32_t max_value = (1 << layout.bit_depth) - 1;
  ByteReader reader(bytes);
  uint32_t bit_buffer = 0;
  int buffered_bit_count = 0;
  for (uint8_t& pixel : image.pixels) {
    for (; buffered_bit_count < stride_bits; buffered_bit_count += 8) {
      bit_buffer = bit_buffer << 8 | reader.ReadUint8();
    }
    buffered_bit_count -= stride_bits;
    pixel = (bit_buffer >> buffered_bit_count & max_value) * 255 / max_value;
  }
  return image;
}

// Requires that ReadImageHeader has succeeded.
absl::StatusOr<Image> DecodePixels(const ImageRecord& record) {
  if (const RawLayout* raw_layout = GetRawLayout(record)) {
    return DecodeRaw(record.bytes, *raw_layout);
  }
  return FindImageFormat(record.bytes)->codec.decode(record.bytes, record.page_index);
}

}  // namespace

std::optional<std::string_view> DetectImageFormat(std::string_view bytes) {
  const ImageFormat* format = FindImageFormat(bytes);
  return format ? std::optional(format->name) : std::nullopt;
}

int CountPages(std::string_view bytes, int max_page_count) {
  return DetectImageFormat(bytes) == "TIFF" ? CountTiffPages(bytes, max_page_count) : 1;
}

absl::StatusOr<int64_t> CountPixels(const ImageRecord& record) {
  ABSL_ASSIGN_OR_RETURN(const ImageHeader header, ReadImageHeader(record));
  ABSL_RETURN_IF_ERROR(CheckImageSize(header, record.bytes.size()));
  return int64_t{header.width} * header.height;
}

absl::StatusOr<Image> DecodeImage(const ImageRecord& record) {
  ABSL_RETURN_IF_ERROR(CountPixels(record).status());
  ABSL_ASSIGN_OR_RETURN(Image image, DecodePixels(record));
  const Resolution resolution =
      record.resolution.ValueOr(MakeResolutionFromPpi(image.ppi_x, image.ppi_y));
  image.ppi_x = resolution.x;
  image.ppi_y = resolution.y;
  return image;
}

absl::StatusOr<std::string> EncodePng(const Image& image) {
  // Errors are returned as a status instead of written to stderr.
  [[maybe_unused]] static const int previous_severity = setMsgSeverity(L_SEVERITY_NONE);
  const PixPointer pix(pixCreate(image.width, image.height, 8));
  if (pix == nullptr) return absl::InvalidArgumentError("the image is empty or too large");
  for (int y = 0; y < image.height; ++y) {
    l_uint32* row = pixGetData(pix.get()) + y * pixGetWpl(pix.get());
    std::copy_n(&image.pixels[static_cast<size_t>(y) * image.width], image.width,
                reinterpret_cast<uint8_t*>(row));
  }
  pixEndianByteSwap(pix.get());
  pixSetResolution(pix.get(), std::lround(image.ppi_x), std::lround(image.ppi_y));
  // The default level takes twice as long for 10% less output.
  pixSetZlibCompression(pix.get(), 1);
  l_uint8* data = nullptr;
  size_t size = 0;
  if (pixWriteMemPng(&data, &size, pix.get(), /*gamma=*/0) != 0) {
    return absl::InternalError("the PNG encoder failed");
  }
  std::string png(reinterpret_cast<const char*>(data), size);
  lept_free(data);
  return png;
}

std::string EncodePgm(const Image& image) {
  std::string pgm = absl::StrFormat("P5\n%d %d\n255\n", image.width, image.height);
  pgm.append(reinterpret_cast<const char*>(image.pixels.data()), image.pixels.size());
  return pgm;
}

}  // namespace whorl::formats
