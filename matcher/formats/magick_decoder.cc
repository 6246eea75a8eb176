#include "matcher/formats/magick_decoder.h"

#include <absl/cleanup/cleanup.h>
#include <absl/log/check.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <magick/api.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "matcher/formats/gray_conversion.h"
#include "matcher/formats/limits.h"
#include "matcher/formats/resolution.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

static_assert(QuantumDepth == 8);

constexpr std::array<std::string_view, 5> kEnabledCoders = {"BMP", "JPEG", "PNG", "PNM", "TIFF"};
// The pixel cache and a coder's buffers, for an image of kMaxImagePixels.
constexpr int64_t kMaxBytesPerDecoding = 32 * kMaxImagePixels;

void RestrictCoders(ExceptionInfo& exception) {
  const std::unique_ptr<MagickInfo*, decltype(&MagickFree)> coders(GetMagickInfoArray(&exception),
                                                                   MagickFree);
  CHECK(coders != nullptr);
  for (MagickInfo** coder = coders.get(); *coder != nullptr; ++coder) {
    if (std::ranges::contains(kEnabledCoders, (*coder)->name)) {
      // The TIFF coder would hold a global lock in case libjpeg is not reentrant; libjpeg-turbo is.
      (*coder)->thread_support = MagickTrue;
    } else {
      UnregisterMagickInfo((*coder)->name);
    }
  }
}

void InitializeLibrary() {
  ExceptionInfo exception;
  GetExceptionInfo(&exception);
  CHECK(InitializeMagickEx(nullptr, MAGICK_OPT_NO_SIGNAL_HANDER, &exception) == MagickPass);
  RestrictCoders(exception);
  DestroyExceptionInfo(&exception);
  // Denies the access to files, URLs and delegate programs that the library asks to confirm.
  MagickSetConfirmAccessHandler(
      [](ConfirmAccessMode, const char*, ExceptionInfo*) -> MagickPassFail { return MagickFail; });
  SetMagickResourceLimit(DiskResource, 0);
  SetMagickResourceLimit(MapResource, 0);
  // This limit is on the sum over all threads.
  SetMagickResourceLimit(MemoryResource,
                         kMaxBytesPerDecoding * std::max(std::thread::hardware_concurrency(), 4U));
  SetMagickResourceLimit(PixelsResource, kMaxImagePixels);
  SetMagickResourceLimit(WidthResource, kMaxImageSide);
  SetMagickResourceLimit(HeightResource, kMaxImageSide);
}

void InitializeForCallingThread() {
  [[maybe_unused]] static const bool is_initialized = (InitializeLibrary(), true);
  // OpenMP stores its thread count per calling thread.
  [[maybe_unused]] thread_local const MagickPassFail status =
      SetMagickResourceLimit(ThreadsResource, 1);
}

// Returns the value of an integer or rational EXIF tag, or 0 if it is absent.
float GetExifNumber(const ::Image& source, const char* key) {
  const ImageAttribute* attribute = GetImageAttribute(&source, key);
  if (attribute == nullptr || attribute->value == nullptr) return 0;
  const std::pair<std::string_view, std::string_view> fraction =
      absl::StrSplit(attribute->value, '/');
  float numerator = 0, denominator = 0;
  if (!absl::SimpleAtof(fraction.first, &numerator)) return 0;
  const bool is_rational = absl::SimpleAtof(fraction.second, &denominator) && denominator > 0;
  return is_rational ? numerator / denominator : numerator;
}

Resolution GetResolution(const ::Image& source, bool is_tiff) {
  const bool is_metric = source.units == PixelsPerCentimeterResolution;
  // Without a unit, PNG and JFIF densities are an aspect ratio, but TIFF writers mean inches.
  if (source.units != UndefinedResolution || is_tiff) {
    const Resolution resolution =
        MakeResolutionFromImageTag(is_metric, source.x_resolution, source.y_resolution);
    if (resolution.is_known()) return resolution;
  }
  constexpr int kExifCentimeter = 3;
  return MakeResolutionFromImageTag(GetExifNumber(source, "EXIF:ResolutionUnit") == kExifCentimeter,
                                    GetExifNumber(source, "EXIF:XResolution"),
                                    GetExifNumber(source, "EXIF:YResolution"));
}

template <typename Sample>
std::vector<Sample> ExtractPlane(std::span<const PixelPacket> pixels, const auto& get_sample) {
  std::vector<Sample> plane(pixels.size());
  std::ranges::transform(pixels, plane.begin(), get_sample);
  return plane;
}

uint8_t GetAlpha(const PixelPacket& pixel) { return MaxRGB - pixel.opacity; }

std::vector<uint8_t> ConvertToGray(std::span<const PixelPacket> pixels, bool has_alpha,
                                   const MagickOptions& options) {
  if (options.has_low_byte_in_alpha) {
    return ReduceTo8Bits(ExtractPlane<uint16_t>(
        pixels, [](const PixelPacket& pixel) { return pixel.red << 8 | GetAlpha(pixel); }));
  }
  std::vector<uint8_t> gray = ExtractPlane<uint8_t>(pixels, [](const PixelPacket& pixel) {
    return ComputeLuma(pixel.red, pixel.green, pixel.blue);
  });
  if (has_alpha) MergeAlpha(ExtractPlane<uint8_t>(pixels, GetAlpha), gray);
  return gray;
}

}  // namespace

absl::StatusOr<MagickResult> DecodeWithMagick(const char* format, std::string_view bytes,
                                              const MagickOptions& options) {
  InitializeForCallingThread();
  ExceptionInfo exception;
  GetExceptionInfo(&exception);
  const absl::Cleanup destroy_exception = [&] { DestroyExceptionInfo(&exception); };
  const std::unique_ptr<ImageInfo, decltype(&DestroyImageInfo)> settings(CloneImageInfo(nullptr),
                                                                         DestroyImageInfo);
  // The prefix in the file name disables the library's own format detection.
  absl::SNPrintF(settings->filename, sizeof settings->filename, "%s:", format);
  absl::SNPrintF(settings->magick, sizeof settings->magick, "%s", format);
  settings->subimage = options.page_index;
  settings->subrange = 1;
  AddDefinition(settings.get(), "jpeg", "max-scan-number", absl::StrCat(kMaxJpegScans).c_str(),
                &exception);

  const std::unique_ptr<::Image, decltype(&DestroyImageList)> source(
      BlobToImage(settings.get(), bytes.data(), bytes.size(), &exception), DestroyImageList);
  const auto get_message = [&] { return exception.reason != nullptr ? exception.reason : ""; };
  // A coder can return a partial image with an error.
  if (source == nullptr || exception.severity >= ErrorException) {
    return MakeDecodingError(format, get_message());
  }
  if (!IsRGBColorspace(source->colorspace) &&
      TransformColorspace(source.get(), RGBColorspace) == MagickFail) {
    return MakeDecodingError(format, "unsupported color space");
  }
  const PixelPacket* pixels =
      AcquireImagePixels(source.get(), 0, 0, source->columns, source->rows, &exception);
  if (pixels == nullptr) return MakeDecodingError(format, get_message());

  const Resolution resolution =
      GetResolution(*source, /*is_tiff=*/std::string_view(format) == "TIFF");
  print::Image image{.width = static_cast<int>(source->columns),
                     .height = static_cast<int>(source->rows),
                     .pixels = ConvertToGray({pixels, source->columns * source->rows},
                                             source->matte != MagickFalse, options),
                     .ppi_x = resolution.x,
                     .ppi_y = resolution.y};
  return MagickResult{ApplyOrientation(std::move(image), source->orientation), get_message()};
}

}  // namespace whorl::formats
