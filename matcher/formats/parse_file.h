#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string_view>

#include "matcher/formats/records.h"

namespace whorl::formats {

// The number of leading bytes that HasKnownSignature needs. Comments can precede an XML root.
inline constexpr size_t kSignatureBytes = 16 << 10;

// Detects the format of a file from its content and returns its records, at least one. Decodes no
// image; the result may point into `bytes`. Returns INVALID_ARGUMENT if the format is unknown, the
// structure is corrupt or the file exceeds a limit in limits.h. Thread-safe.
absl::StatusOr<FileContents> ParseFile(std::string_view bytes);

// Returns whether a file that starts with `prefix` is in a format that ParseFile supports.
bool HasKnownSignature(std::string_view prefix);

// Returns the dimensions in a file name such as "left-329x503.gray", or nullopt if it has none
// whose product is `byte_count`.
std::optional<RawLayout> ParseRawLayoutFromFileName(std::string_view file_name, size_t byte_count);

}  // namespace whorl::formats
