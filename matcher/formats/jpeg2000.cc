#include "matcher/formats/jpeg2000.h"

#include <absl/cleanup/cleanup.h>
#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <oneapi/tbb/task_arena.h>
#include <openjpeg.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "matcher/formats/gray_conversion.h"
#include "matcher/formats/jpeg2000_layout.h"
#include "matcher/formats/memory_stream.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

// Entropy decoding takes about 0.2 ms per KB, and starting a thread about as long.
constexpr int kMinBytesPerDecoderThread = 8 << 10;
constexpr int kMaxDecoderThreads = 8;

std::atomic<int> active_decoder_count = 0;

// Divides the threads of the caller's oneTBB arena among the running decoders. OpenJPEG can use
// only threads of its own.
int ComputeDecoderThreadCount(size_t byte_count) {
  return std::min<int64_t>({tbb::this_task_arena::max_concurrency() / active_decoder_count,
                            static_cast<int64_t>(byte_count / kMinBytesPerDecoderThread),
                            kMaxDecoderThreads});
}

using OpenJpegImage = std::unique_ptr<opj_image_t, decltype(&opj_image_destroy)>;
using OpenJpegStream = std::unique_ptr<opj_stream_t, decltype(&opj_stream_destroy)>;

// `source` must outlive the result.
OpenJpegStream OpenJpeg2000Stream(MemoryStream& source) {
  constexpr size_t kBufferBytes = 1 << 14;
  OpenJpegStream stream(opj_stream_create(kBufferBytes, /*p_is_input=*/OPJ_TRUE),
                        opj_stream_destroy);
  opj_stream_set_user_data(stream.get(), &source, nullptr);
  opj_stream_set_user_data_length(stream.get(), source.bytes.size());
  opj_stream_set_read_function(stream.get(), [](void* buffer, size_t byte_count, void* input) {
    const size_t read_count = static_cast<MemoryStream*>(input)->Read(buffer, byte_count);
    return read_count > 0 ? read_count : SIZE_MAX;  // SIZE_MAX indicates the end of the stream.
  });
  opj_stream_set_skip_function(stream.get(), [](OPJ_OFF_T byte_count, void* input) {
    static_cast<MemoryStream*>(input)->offset += byte_count;
    return byte_count;
  });
  opj_stream_set_seek_function(stream.get(), [](OPJ_OFF_T offset, void* input) {
    static_cast<MemoryStream*>(input)->offset = offset;
    return OPJ_TRUE;
  });
  return stream;
}

absl::StatusOr<OpenJpegImage> DecodeJpeg2000Channels(std::string_view bytes) {
  ++active_decoder_count;
  const absl::Cleanup decrement_count = [] { --active_decoder_count; };
  MemoryStream source{bytes};
  const OpenJpegStream stream = OpenJpeg2000Stream(source);
  std::string first_error;
  const std::unique_ptr<opj_codec_t, decltype(&opj_destroy_codec)> codec(
      opj_create_decompress(bytes.starts_with('\xFF') ? OPJ_CODEC_J2K : OPJ_CODEC_JP2),
      opj_destroy_codec);
  const auto record_error = [](const char* message, void* output) {
    std::string& error = *static_cast<std::string*>(output);
    if (error.empty()) error = absl::StripAsciiWhitespace(message);
  };
  opj_set_error_handler(codec.get(), record_error, &first_error);
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  OpenJpegImage image(nullptr, opj_image_destroy);
  if (!opj_setup_decoder(codec.get(), &parameters))
    return MakeDecodingError("JPEG 2000", first_error);
  // If no thread can be started, the calling thread decodes.
  if (const int thread_count = ComputeDecoderThreadCount(bytes.size()); thread_count > 1) {
    opj_codec_set_threads(codec.get(), thread_count);
  }
  // Strict mode rejects a truncated codestream.
  if (!opj_decoder_set_strict_mode(codec.get(), OPJ_TRUE) ||
      !opj_read_header(stream.get(), codec.get(), std::out_ptr(image))) {
    return MakeDecodingError("JPEG 2000", first_error);
  }
  if (!opj_decode(codec.get(), stream.get(), image.get()) ||
      !opj_end_decompress(codec.get(), stream.get())) {
    return MakeDecodingError("JPEG 2000", first_error);
  }
  return image;
}

std::span<const int32_t> GetChannelSamples(const opj_image_comp_t& channel) {
  return {channel.data, size_t{channel.w} * channel.h};
}

// Returns the offset that makes the samples of `channel` unsigned.
uint32_t GetSignOffset(const opj_image_comp_t& channel) {
  return channel.sgnd ? 1U << (channel.prec - 1) : 0;
}

// Scales `channels`, which have equal sizes, to 8 bits with one common shift.
std::vector<std::vector<uint8_t>> ScaleChannelsTo8Bits(std::span<const opj_image_comp_t> channels) {
  uint32_t max_sample = 0;
  for (const opj_image_comp_t& channel : channels) {
    if (channel.prec <= 8) continue;
    max_sample =
        std::max(max_sample, std::ranges::max(GetChannelSamples(channel)) + GetSignOffset(channel));
  }
  std::vector<std::vector<uint8_t>> planes;
  for (const opj_image_comp_t& channel : channels) {
    const uint32_t offset = GetSignOffset(channel);
    // Up to 8 bits, the factor has 8 fractional bits.
    const uint32_t factor = channel.prec > 8 ? 1 : (255 * 256 + 255) / ((1 << channel.prec) - 1);
    const int shift = channel.prec > 8 ? ComputeDepthShift(max_sample) : 8;
    const std::span<const int32_t> samples = GetChannelSamples(channel);
    std::ranges::transform(samples, planes.emplace_back(samples.size()).begin(),
                           [=](uint32_t sample) { return (sample + offset) * factor >> shift; });
  }
  return planes;
}

}  // namespace

absl::StatusOr<print::Image> DecodeJpeg2000(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const OpenJpegImage source, DecodeJpeg2000Channels(bytes));
  const std::span<const opj_image_comp_t> channels(source->comps, source->numcomps);
  const auto has_full_size = [&](const opj_image_comp_t& channel) {
    return channel.data != nullptr && channel.w == channels[0].w && channel.h == channels[0].h;
  };
  if (!has_full_size(channels[0]) || GetChannelSamples(channels[0]).empty() ||
      source->color_space == OPJ_CLRSPC_CMYK) {
    return MakeDecodingError("JPEG 2000", "it is empty or CMYK");
  }
  // Otherwise the first channel is gray or luma. Only chroma channels are subsampled.
  const bool is_rgb = channels.size() >= 3 && source->color_space != OPJ_CLRSPC_SYCC &&
                      source->color_space != OPJ_CLRSPC_EYCC &&
                      std::ranges::all_of(channels.first(3), has_full_size);
  std::vector<std::vector<uint8_t>> planes = ScaleChannelsTo8Bits(channels.first(is_rgb ? 3 : 1));
  std::vector<uint8_t>& gray = planes[0];
  for (size_t i = 0; is_rgb && i < gray.size(); ++i) {
    gray[i] = ComputeLuma(planes[0][i], planes[1][i], planes[2][i]);
  }
  if (channels.size() % 2 == 0 && has_full_size(channels.back())) {
    MergeAlpha(ScaleChannelsTo8Bits(channels.last(1))[0], gray);
  }
  const Resolution resolution = ReadJpeg2000Resolution(bytes);
  return print::Image{static_cast<int>(channels[0].w), static_cast<int>(channels[0].h),
                      std::move(gray), resolution.x, resolution.y};
}

}  // namespace whorl::formats
