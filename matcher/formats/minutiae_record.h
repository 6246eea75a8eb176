#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "matcher/formats/records.h"
#include "matcher/print/print.h"

namespace whorl::formats {

// The editions of ISO/IEC 19794-2 and ANSI INCITS 378.
enum class MinutiaeFormat : uint8_t { kIso2005, kIso2011, kAnsi2004, kAnsi2009 };

inline constexpr std::string_view kMinutiaeRecordMagic{"FMR\0", 4};

// Returns the finger views of a record in any MinutiaeFormat or in the 2007 draft of ANSI
// 378-2009. The format is detected from the content. Returns INVALID_ARGUMENT if the record is
// truncated or has an unknown version or too many views.
absl::StatusOr<FileContents> ParseMinutiaeRecord(std::string_view bytes);

// Encodes `prints` as the finger views of one record, at 500 ppi. Returns INVALID_ARGUMENT if
// `prints` is empty or exceeds the capacity of `format`.
absl::StatusOr<std::string> EncodeMinutiaeRecord(std::span<const print::FingerprintFeatures> prints,
                                                 MinutiaeFormat format);

}  // namespace whorl::formats
