#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/formats/resolution.h"
#include "matcher/print/print.h"

namespace whorl::formats {

// The layout of headerless grayscale pixels in row-major order.
struct RawLayout {
  int width = 0;
  int height = 0;
  int bit_depth = 8;       // From 1 to 16.
  bool is_packed = false;  // If false, each pixel is padded to whole bytes.
};

// The header fields that determine the cost of decoding an image.
struct ImageHeader {
  int width = 0;
  int height = 0;
  bool is_bilevel = false;  // One bit per pixel.
};

// An encoded image and its container's metadata.
struct ImageRecord {
  std::string_view bytes;               // Points into the parsed file or its decoded_buffers.
  std::optional<RawLayout> raw_layout;  // If unset, `bytes` is an image file.
  int page_index = 0;                   // Nonzero only for TIFF.
  Resolution resolution;                // If known, overrides the image's own tag.
  int position_code = 0;
  std::vector<print::FingerPosition> missing_fingers;
  // Fingers that are declared partly or wholly amputated, which the image may or may not show.
  std::vector<print::FingerPosition> partial_fingers;
};

// The minutiae of one finger, in the pixel coordinates of their source image.
struct MinutiaeRecord {
  int position_code = 0;
  int width = 0;
  int height = 0;
  Resolution resolution;
  print::Pose pose;
  std::vector<print::Minutia> minutiae;
};

// The records of one file, each kind in file order.
struct FileContents {
  std::string_view format;  // A string literal, such as "ISO 19794-2:2005".
  std::vector<ImageRecord> image_records;
  std::vector<MinutiaeRecord> minutiae_records;
  // Owns the bytes of the images that the file holds as base64.
  std::vector<std::shared_ptr<const std::string>> decoded_buffers;

  size_t record_count() const { return image_records.size() + minutiae_records.size(); }
};

// Scales `record` to kPrintPpi, which is also the default for an unknown resolution, and keeps the
// kMaxMinutiae minutiae of highest quality. The print's quality is 0. Returns INVALID_ARGUMENT if a
// scaled coordinate is outside [0, kMaxPrintSide).
absl::StatusOr<print::FingerprintFeatures> ToPrint(const MinutiaeRecord& record);

}  // namespace whorl::formats
