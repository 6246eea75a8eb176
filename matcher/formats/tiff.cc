#include "matcher/formats/tiff.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <tiffio.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "matcher/formats/byte_reader.h"
#include "matcher/formats/gray_conversion.h"
#include "matcher/formats/magick_decoder.h"
#include "matcher/formats/memory_stream.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

constexpr int kMaxTiffChannels = 5;  // CMYK and alpha.
// A tile may extend this many pixels beyond the image on each axis.
constexpr uint32_t kMaxTiffTileOverhang = 1024;

// A libtiff handle on a buffer, which must outlive it. It writes nothing to stderr.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes) : stream_{bytes} {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    const auto discard_message = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), discard_message, nullptr);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), discard_message, nullptr);
    // The mode flag "O" defers loading the strip offsets.
    handle_.reset(TIFFClientOpenExt(
        "", "rO", &stream_, Read,
        /*writeproc=*/[](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, Seek,
        /*closeproc=*/[](thandle_t) { return 0; }, GetSize, nullptr, nullptr, options.get()));
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  // Returns false if the page does not exist or its directory is corrupt.
  bool SelectPage(tdir_t page_index) {
    return handle_ != nullptr && (TIFFCurrentDirectory(handle()) == page_index ||
                                  TIFFSetDirectory(handle(), page_index) != 0);
  }

  // Returns a scalar tag of the selected page, its default, or 0. `Value` must be the tag's type.
  template <typename Value>
  Value GetTag(uint32_t tag) const {
    Value value = 0;
    TIFFGetFieldDefaulted(handle(), tag, &value);
    return value;
  }

  TIFF* handle() const { return handle_.get(); }

 private:
  static tmsize_t Read(thandle_t stream, void* buffer, tmsize_t byte_count) {
    return static_cast<MemoryStream*>(stream)->Read(buffer, byte_count);
  }
  static toff_t GetSize(thandle_t stream) {
    return static_cast<MemoryStream*>(stream)->bytes.size();
  }
  static toff_t Seek(thandle_t stream, toff_t distance, int origin) {
    uint64_t& offset = static_cast<MemoryStream*>(stream)->offset;
    if (origin != SEEK_CUR) offset = origin == SEEK_END ? GetSize(stream) : 0;
    return offset += distance;
  }

  MemoryStream stream_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> handle_{nullptr, TIFFClose};
};

// Optional tags whose valid values are 1 to `max_value`. Some scanners write 0, which libtiff
// ignores but GraphicsMagick rejects.
struct EnumeratedTiffTag {
  uint16_t tag = 0;
  uint16_t max_value = 0;
  uint8_t default_value = 0;
};
constexpr EnumeratedTiffTag kEnumeratedTiffTags[] = {
    {TIFFTAG_FILLORDER, FILLORDER_LSB2MSB, FILLORDER_MSB2LSB},
    {TIFFTAG_ORIENTATION, ORIENTATION_LEFTBOT, ORIENTATION_TOPLEFT},
    {TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER, RESUNIT_INCH}};

// Replaces invalid values of kEnumeratedTiffTags in the selected page of `bytes`, a copy of `file`.
void ResetInvalidTags(const TiffFile& file, std::string& bytes) {
  const bool is_big_endian = TIFFIsBigEndian(file.handle()) != 0;
  const bool is_big_tiff = TIFFIsBigTIFF(file.handle()) != 0;
  const auto read_short = [&](size_t offset) {
    const uint16_t value = ByteReader(std::string_view(bytes).substr(offset)).ReadUint16();
    return is_big_endian ? value : std::byteswap(value);
  };
  // A directory is a count and its entries, each a tag, a type, a count and a value.
  const size_t count_bytes = is_big_tiff ? 8 : 2, value_bytes = is_big_tiff ? 8 : 4;
  const size_t entry_bytes = 4 + 2 * value_bytes;
  size_t offset = TIFFCurrentDirOffset(file.handle()) + count_bytes;
  if (offset > bytes.size()) return;
  int entry_count = read_short(offset - (is_big_endian ? 2 : count_bytes));
  for (; entry_count > 0 && offset + entry_bytes <= bytes.size();
       --entry_count, offset += entry_bytes) {
    const auto* tag =
        std::ranges::find(kEnumeratedTiffTags, read_short(offset), &EnumeratedTiffTag::tag);
    if (tag == std::end(kEnumeratedTiffTags) || read_short(offset + 2) != TIFF_SHORT) continue;
    const size_t value_offset = offset + entry_bytes - value_bytes;
    if (const int value = read_short(value_offset); value < 1 || value > tag->max_value) {
      bytes[value_offset + is_big_endian] = tag->default_value;
      bytes[value_offset + !is_big_endian] = 0;
    }
  }
}

bool IsGray16Tiff(const TiffFile& file) {
  return file.GetTag<uint16_t>(TIFFTAG_BITSPERSAMPLE) == 16 &&
         file.GetTag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) == 1 &&
         file.GetTag<uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_UINT &&
         file.GetTag<uint16_t>(TIFFTAG_PHOTOMETRIC) <= PHOTOMETRIC_MINISBLACK;
}

// Reads 16-bit gray samples, of which GraphicsMagick would discard the low byte.
absl::StatusOr<std::vector<uint16_t>> ReadGray16Samples(const TiffFile& file, size_t width,
                                                        size_t height) {
  // A block is a tile, or a row of an image in strips.
  const bool is_tiled = TIFFIsTiled(file.handle()) != 0;
  const size_t block_width = is_tiled ? file.GetTag<uint32_t>(TIFFTAG_TILEWIDTH) : width;
  const size_t block_height = is_tiled ? file.GetTag<uint32_t>(TIFFTAG_TILELENGTH) : 1;
  std::vector<uint16_t> block(block_width * block_height);
  const tmsize_t block_bytes =
      is_tiled ? TIFFTileSize(file.handle()) : TIFFScanlineSize(file.handle());
  if (block.empty() || std::cmp_not_equal(block_bytes, block.size() * sizeof(uint16_t))) {
    return MakeDecodingError("TIFF");
  }
  std::vector<uint16_t> samples(width * height);
  for (size_t top = 0; top < height; top += block_height) {
    for (size_t left = 0; left < width; left += block_width) {
      if ((is_tiled ? TIFFReadTile(file.handle(), block.data(), left, top, 0, 0)
                    : TIFFReadScanline(file.handle(), block.data(), top, 0)) < 0) {
        return MakeDecodingError("TIFF");
      }
      for (size_t y = 0; y < std::min(block_height, height - top); ++y) {
        std::copy_n(&block[y * block_width], std::min(block_width, width - left),
                    &samples[(top + y) * width + left]);
      }
    }
  }
  return samples;
}

absl::StatusOr<print::Image> DecodeGray16Tiff(const TiffFile& file) {
  const int width = file.GetTag<uint32_t>(TIFFTAG_IMAGEWIDTH);
  const int height = file.GetTag<uint32_t>(TIFFTAG_IMAGELENGTH);
  ABSL_ASSIGN_OR_RETURN(const std::vector<uint16_t> samples,
                        ReadGray16Samples(file, width, height));
  const Resolution resolution = MakeResolutionFromImageTag(
      file.GetTag<uint16_t>(TIFFTAG_RESOLUTIONUNIT) == RESUNIT_CENTIMETER,
      file.GetTag<float>(TIFFTAG_XRESOLUTION), file.GetTag<float>(TIFFTAG_YRESOLUTION));
  print::Image image{width, height, ReduceTo8Bits(samples), resolution.x, resolution.y};
  if (file.GetTag<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MINISWHITE) {
    for (uint8_t& pixel : image.pixels) pixel = 255 - pixel;
  }
  return ApplyOrientation(std::move(image), file.GetTag<uint16_t>(TIFFTAG_ORIENTATION));
}

}  // namespace

int CountTiffPages(std::string_view bytes, int max_page_count) {
  TiffFile file(bytes);
  int page_count = 1;
  while (page_count < max_page_count && file.SelectPage(page_count)) ++page_count;
  return page_count;
}

absl::StatusOr<ImageHeader> ReadTiffHeader(std::string_view bytes, int page_index) {
  TiffFile file(bytes);
  if (!file.SelectPage(page_index)) return MakeTruncationError("TIFF");
  const int64_t width = file.GetTag<uint32_t>(TIFFTAG_IMAGEWIDTH);
  const int64_t height = file.GetTag<uint32_t>(TIFFTAG_IMAGELENGTH);
  const int channel_count = file.GetTag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  if (channel_count > kMaxTiffChannels) {
    return absl::InvalidArgumentError(absl::StrCat("the TIFF image has ", channel_count,
                                                   " channels; the limit is ", kMaxTiffChannels));
  }
  const uint32_t tile_width = file.GetTag<uint32_t>(TIFFTAG_TILEWIDTH);
  const uint32_t tile_height = file.GetTag<uint32_t>(TIFFTAG_TILELENGTH);
  if (std::max(tile_width - width, tile_height - height) > kMaxTiffTileOverhang) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a TIFF tile of ", tile_width, " x ", tile_height, " pixels exceeds its image of ", width,
        " x ", height, " by more than ", kMaxTiffTileOverhang, " pixels"));
  }
  return ImageHeader{
      .width = static_cast<int>(std::min<int64_t>(width, INT32_MAX)),
      .height = static_cast<int>(std::min<int64_t>(height, INT32_MAX)),
      .is_bilevel = channel_count == 1 && file.GetTag<uint16_t>(TIFFTAG_BITSPERSAMPLE) == 1};
}

absl::StatusOr<print::Image> DecodeTiff(std::string_view bytes, int page_index) {
  TiffFile file(bytes);
  std::string tiff(bytes);
  // The library also reads the directories of all earlier pages.
  for (int index = 0; index <= page_index; ++index) {
    if (!file.SelectPage(index)) return MakeTruncationError("TIFF");
    ResetInvalidTags(file, tiff);
  }
  if (IsGray16Tiff(file)) return DecodeGray16Tiff(file);
  ABSL_ASSIGN_OR_RETURN(MagickResult result,
                        DecodeWithMagick("TIFF", tiff, {.page_index = page_index}));
  return std::move(result.image);
}

}  // namespace whorl::formats
