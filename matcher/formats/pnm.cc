#include "matcher/formats/pnm.h"

#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "matcher/formats/byte_reader.h"
#include "matcher/formats/gray_conversion.h"
#include "matcher/formats/magick_decoder.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

struct PnmFile {
  std::string_view signature;
  ImageHeader header;
  int max_value = 1;
  std::string_view raster;
};

// Consumes whitespace, comments and a decimal number. Returns nullopt if there is no such number.
std::optional<int> ConsumePnmNumber(std::string_view& text) {
  while ((text = absl::StripLeadingAsciiWhitespace(text)).starts_with('#')) {
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || number < 0) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

absl::StatusOr<PnmFile> ParsePnm(std::string_view bytes) {
  PnmFile file{.signature = bytes.substr(0, 2)};
  bytes.remove_prefix(file.signature.size());
  file.header.is_bilevel = file.signature == "P1" || file.signature == "P4";
  file.header.width = ConsumePnmNumber(bytes).value_or(0);
  file.header.height = ConsumePnmNumber(bytes).value_or(0);
  if (!file.header.is_bilevel) file.max_value = ConsumePnmNumber(bytes).value_or(0);
  if (std::min({file.header.width, file.header.height, file.max_value}) < 1 ||
      file.max_value > UINT16_MAX || bytes.empty()) {
    return MakeTruncationError("PNM");
  }
  file.raster = bytes.substr(1);  // One whitespace character ends the header.
  return file;
}

// Reads a PGM with more than 8 bits per sample, of which GraphicsMagick would discard the low bits.
absl::StatusOr<print::Image> DecodeGray16Pgm(const PnmFile& file) {
  const size_t pixel_count = static_cast<size_t>(file.header.width) * file.header.height;
  if (file.raster.size() < 2 * pixel_count - 1) return MakeTruncationError("PNM");
  std::vector<uint16_t> samples(pixel_count);
  if (file.signature == "P5") {
    ByteReader reader(file.raster);
    for (uint16_t& sample : samples) sample = reader.ReadUint16();
    if (reader.has_overrun()) return MakeTruncationError("PNM");
  } else {
    std::string_view text = file.raster;
    for (uint16_t& sample : samples) {
      const std::optional<int> number = ConsumePnmNumber(text);
      if (!number || *number > file.max_value) return MakeTruncationError("PNM");
      sample = *number;
    }
  }
  return print::Image{file.header.width, file.header.height, ReduceTo8Bits(samples)};
}

}  // namespace

absl::StatusOr<ImageHeader> ReadPnmHeader(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const PnmFile file, ParsePnm(bytes));
  return file.header;
}

absl::StatusOr<print::Image> DecodePnm(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const PnmFile file, ParsePnm(bytes));
  if (file.max_value > UINT8_MAX && (file.signature == "P2" || file.signature == "P5")) {
    return DecodeGray16Pgm(file);
  }
  // The library requires whitespace after the last sample of the text formats, P1 to P3.
  const std::string terminated_text = file.signature <= "P3" ? absl::StrCat(bytes, "\n") : "";
  ABSL_ASSIGN_OR_RETURN(MagickResult result,
                        DecodeWithMagick("PNM", terminated_text.empty() ? bytes : terminated_text));
  return std::move(result.image);
}

}  // namespace whorl::formats
