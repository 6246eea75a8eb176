#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/extract/extractor.h"
#include "matcher/formats/records.h"
#include "matcher/print/finger_position.h"
#include "matcher/print/image.h"

namespace whorl::sample {

// A file in any supported format, with the caller's optional metadata.
struct Sample {
  std::string_view bytes;  // Not owned.
  // If either is nonzero, `bytes` holds headerless 8-bit grayscale pixels in row-major order.
  int raw_width = 0;
  int raw_height = 0;
  // A finger or a slap, as in matcher/formats/position_code.h. It overrides the position of a file
  // with one record, and filters a file with several labeled records. 0 uses the file's positions.
  int position_code = 0;
  // Pixels per inch. It overrides the file's resolution unless it is 0.
  float ppi = 0;
  // Fingers that are absent from a slap, in addition to those that the file declares.
  // One whose print is visible is still read, with a warning.
  std::vector<print::FingerPosition> missing_fingers;
  // Whether `bytes` is an ISO 19794-2 compact card template, to which `ppi` does not apply.
  bool is_compact_card = false;
};

// The result for one finger of a sample.
struct SampleFinger {
  print::FingerPosition position = print::FingerPosition::kUnknown;  // Equals the print's position.
  // The features, or the error that makes the finger unusable. For a finger of a slap or card,
  // coordinates are relative to the whole image.
  absl::StatusOr<extract::ExtractionResult> extraction;
  // A message for the operator, such as a wrong hand or an implausible resolution. Usually empty.
  std::string warning;
  // The whole source image. Null for a minutiae record and for an undecodable or blank image.
  std::shared_ptr<const print::Image> image;
};

// The class of an error in SampleFinger::extraction.
enum class UnusableCause : uint8_t {
  kNoFinger,    // The image is blank or has no fingerprint ridges. The message states this.
  kUnreadable,  // The image data is truncated, corrupt or unsupported.
  kOther,       // For example a wrong resolution or too few minutiae.
};

// Returns the class of `extraction_error` from its payload, independently of its message.
UnusableCause GetUnusableCause(const absl::Status& extraction_error);

// Returns every finger of `sample`: those of its images, with slaps and cards segmented, and then
// those of its minutiae records, each in file order. The result is not empty, but all of its
// fingers may be unusable. A position can repeat, because a ten-print card has rolled and plain
// impressions. Returns INVALID_ARGUMENT if the file cannot be parsed or exceeds
// matcher/formats/limits.h. Thread-safe; extracts the fingers in parallel with oneTBB.
absl::StatusOr<std::vector<SampleFinger>> ReadSample(const Sample& sample);

// Returns the records of `sample` with its metadata applied, without decoding any image. This is
// the first step of ReadSample. The result points into `sample.bytes`.
absl::StatusOr<formats::FileContents> ParseSample(const Sample& sample);

// Returns the sum of the pixel counts in the image headers. An invalid header counts as 0.
int64_t CountTotalPixels(const formats::FileContents& contents);

// Returns OK if any of `fingers` is usable, otherwise INVALID_ARGUMENT with each distinct error.
absl::Status CheckAnyUsable(const std::vector<SampleFinger>& fingers);

}  // namespace whorl::sample
