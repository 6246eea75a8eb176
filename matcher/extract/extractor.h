#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string_view>
#include <vector>

#include "matcher/extract/quality.h"
#include "matcher/print/image.h"
#include "matcher/print/print.h"

namespace whorl::extract {

struct ExtractionResult {
  print::FingerprintFeatures print;
  std::vector<Defect> defects;     // Causes of low quality, most severe first; often empty.
  std::optional<float> sharpness;  // The Top Sharpening Index, measured at 500 ppi or less.
};

// Extracts the minutiae, ridge field, pose and quality of the single finger in `image`, at any
// rotation. Assumes `default_ppi` if the image has no resolution. A resolution that implies a ridge
// period that no finger has is corrected or rejected; an atypical period sets `second_scale`.
// Returns INVALID_ARGUMENT with the cause if the image has no matchable print. Deterministic and
// thread-safe.
absl::StatusOr<ExtractionResult> ExtractPrint(const print::Image& image,
                                              float default_ppi = print::kPrintPpi);

// Returns INVALID_ARGUMENT with the message "no finger: `detail`" and a payload that identifies it.
absl::Status NoFingerError(std::string_view detail);

// Returns whether `status` has the payload of NoFingerError.
bool IsNoFingerError(const absl::Status& status);

}  // namespace whorl::extract
