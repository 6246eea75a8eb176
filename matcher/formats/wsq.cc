#include "matcher/formats/wsq.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <vector>

#include "matcher/formats/validation.h"
#include "matcher/formats/wsq_huffman.h"
#include "matcher/formats/wsq_stream.h"
#include "matcher/formats/wsq_wavelet.h"

namespace whorl::formats {
namespace {

using print::Image;

void DequantizeSubband(const WsqStream& stream, int subband_index, std::span<float> values) {
  const float width = stream.bin_widths[subband_index];
  const float offset = stream.zero_bin_widths[subband_index] / 2 - stream.bin_center * width;
  for (float& value : values) value = value * width + ((value > 0) - (value < 0)) * offset;
}

void ConvertToGrayLevels(const float* __restrict values, int count, float scale, float shift,
                         uint8_t* __restrict pixels) {
  for (int x = 0; x < count; ++x) {
    // This operand order maps NaN, which malformed filters can produce, to 0.
    pixels[x] = static_cast<int>(std::min(255.0f, std::max(0.0f, values[x] * scale + shift)));
  }
}

}  // namespace

absl::StatusOr<ImageHeader> ReadWsqHeader(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const WsqStream stream, ParseWsqStream(bytes));
  return ImageHeader{stream.width, stream.height};
}

absl::StatusOr<Image> DecodeWsq(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const WsqStream stream, ParseWsqStream(bytes));
  ABSL_RETURN_IF_ERROR(CheckImageSize({stream.width, stream.height}, bytes.size()));
  if (std::min(stream.width, stream.height) < kWsqMinSide) {
    return absl::InvalidArgumentError(
        absl::StrCat("a WSQ image of ", stream.width, " x ", stream.height,
                     " pixels is too small; the minimum side is ", kWsqMinSide));
  }
  std::array<size_t, kWsqSubbandCount> sizes = ComputeWsqSubbandSizes(stream.width, stream.height);
  size_t value_count = 0;
  for (int subband_index = 0; subband_index < kWsqSubbandCount; ++subband_index) {
    if (stream.bin_widths[subband_index] == 0) sizes[subband_index] = 0;
    value_count += sizes[subband_index];
  }
  ABSL_ASSIGN_OR_RETURN(std::vector<float> values, DecodeWsqCoefficients(stream, value_count));

  std::array<const float*, kWsqSubbandCount> subbands{};
  float* coefficients = values.data();
  for (int subband_index = 0; subband_index < kWsqSubbandCount;
       coefficients += sizes[subband_index++]) {
    if (sizes[subband_index] == 0) continue;
    DequantizeSubband(stream, subband_index, {coefficients, sizes[subband_index]});
    subbands[subband_index] = coefficients;
  }
  Image image{
      .width = stream.width, .height = stream.height, .ppi_x = stream.ppi, .ppi_y = stream.ppi};
  image.pixels.resize(static_cast<size_t>(image.width) * image.height);
  InvertWsqTransform(
      image.width, image.height, stream.filters, subbands, [&](int y, const float* row) {
        ConvertToGrayLevels(row, image.width, stream.scale, stream.shift + 0.5f, &image.at(0, y));
      });
  return image;
}

}  // namespace whorl::formats
