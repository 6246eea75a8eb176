#pragma once

#include <absl/status/statusor.h>

#include "matcher/extract/extractor.h"
#include "matcher/print/image.h"

namespace whorl::sample {

// Calls extract::ExtractPrint, and returns extract::NoFingerError if the result is not that of one
// finger: for example a palm, a whole hand or a photograph.
absl::StatusOr<extract::ExtractionResult> ExtractSingleFinger(const print::Image& image,
                                                              float default_ppi = print::kPrintPpi);

}  // namespace whorl::sample
