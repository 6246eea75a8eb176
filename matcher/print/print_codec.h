#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "matcher/print/print.h"

namespace whorl::print {

// Appends the compact, versioned, lossless encoding of `print` to `output`.
void EncodePrint(const FingerprintFeatures& print, std::string& output);

// Decodes one print from the start of `bytes` and advances `bytes` past it. Returns DATA_LOSS if
// the encoding is truncated or corrupt, and FAILED_PRECONDITION if a newer release wrote it.
absl::StatusOr<FingerprintFeatures> DecodePrint(std::string_view& bytes);

}  // namespace whorl::print
