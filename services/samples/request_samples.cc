#include "services/samples/request_samples.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <utility>

#include "matcher/extract/quality.h"
#include "matcher/formats/limits.h"
#include "matcher/print/print_codec.h"
#include "services/common/base/errors.h"

namespace whorl::samples {
namespace {

using formats::kMaxSampleBytes;
using formats::kMaxSamplePixels;
using print::DecodePrint;
using print::FingerPosition;
using print::FingerprintFeatures;
using print::ToFingerPosition;
using sample::CountTotalPixels;
using sample::ParseSample;
using sample::ReadSample;
using sample::Sample;
using sample::SampleFinger;

absl::StatusOr<std::vector<SampleFinger>> ReadWhorlTemplate(const v1::Sample& sample) {
  std::string_view bytes = sample.whorl_template();
  ABSL_ASSIGN_OR_RETURN(FingerprintFeatures print, DecodePrint(bytes));
  if (sample.position() != v1::FINGER_POSITION_UNSPECIFIED) {
    print.position = ToFingerPosition(sample.position());
    if (print.position == FingerPosition::kUnknown) {
      return absl::InvalidArgumentError(absl::StrCat(
          "position ", sample.position(), " is not a single finger, as a template requires"));
    }
  }
  std::vector<SampleFinger> fingers = {
      {.position = print.position, .extraction = extract::ExtractionResult()}};
  if (const absl::Status status = extract::CheckMatchable(print); status.ok()) {
    fingers[0].extraction->print = std::move(print);
  } else {
    fingers[0].extraction = status;
  }
  return fingers;
}

// The result points into `message`.
Sample ToSample(const v1::Sample& message) {
  Sample sample{.bytes = message.data(), .position_code = message.position(), .ppi = message.ppi()};
  sample.is_compact_card = message.format() == v1::SAMPLE_FORMAT_ISO_19794_2_COMPACT_CARD;
  if (message.has_raw_image()) {
    sample.bytes = message.raw_image().pixels();
    sample.raw_width = message.raw_image().width();
    sample.raw_height = message.raw_image().height();
  }
  for (const int code : message.missing_fingers()) {
    sample.missing_fingers.push_back(ToFingerPosition(code));
  }
  return sample;
}

absl::Status CheckCountAndBytes(const SampleList& samples) {
  if (samples.empty() || samples.size() > kMaxRequestSamples) {
    return base::InvalidFieldError("a request requires 1 to ", kMaxRequestSamples, " samples; got ",
                                   samples.size());
  }
  size_t byte_count = 0;
  for (const v1::Sample& sample : samples) {
    if (sample.content_case() == v1::Sample::CONTENT_NOT_SET) {
      return base::InvalidFieldError("a sample has no content");
    }
    if (!v1::SampleFormat_IsValid(sample.format())) {
      return base::InvalidFieldError("format ", sample.format(), " is not a value of SampleFormat");
    }
    byte_count +=
        sample.data().size() + sample.raw_image().pixels().size() + sample.whorl_template().size();
  }
  if (byte_count <= kMaxSampleBytes) return absl::OkStatus();
  return base::InvalidFieldError("the total size of the samples exceeds ", kMaxSampleBytes >> 20,
                                 " MiB");
}

// Skips a sample that cannot be parsed, which is reported later with its index.
absl::Status CheckTotalPixels(const SampleList& samples) {
  if (samples.size() == 1) return absl::OkStatus();
  int64_t pixel_count = 0;
  for (const v1::Sample& sample : samples) {
    if (sample.has_whorl_template()) continue;
    if (const auto contents = ParseSample(ToSample(sample)); contents.ok()) {
      pixel_count += CountTotalPixels(*contents);
    }
  }
  if (pixel_count <= kMaxSamplePixels) return absl::OkStatus();
  return base::InvalidFieldError("the total size of the samples exceeds ",
                                 kMaxSamplePixels / 1'000'000, " million pixels");
}

}  // namespace

absl::Status ValidateSamples(const SampleList& samples) {
  ABSL_RETURN_IF_ERROR(CheckCountAndBytes(samples));
  return CheckTotalPixels(samples);
}

absl::StatusOr<std::vector<SampleFinger>> ReadSampleProto(const v1::Sample& message) {
  if (message.has_whorl_template()) return ReadWhorlTemplate(message);
  const Sample sample = ToSample(message);
  if (message.has_raw_image() && (sample.raw_width <= 0 || sample.raw_height <= 0)) {
    return absl::InvalidArgumentError(
        absl::StrCat("raw_image.width and raw_image.height must be positive; got ",
                     sample.raw_width, " x ", sample.raw_height));
  }
  return ReadSample(sample);
}

}  // namespace whorl::samples
