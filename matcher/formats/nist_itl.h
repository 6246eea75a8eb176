#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"

namespace whorl::formats {

// Returns whether `bytes` starts like an ANSI/NIST-ITL transaction in the traditional encoding.
bool IsNistItl(std::string_view bytes);

// Returns whether a record of `type` starts with a binary length instead of tagged fields.
inline bool IsBinaryRecordType(int type) { return type >= 3 && type <= 8; }

// Returns the resolution of the type-4 records that declare the native one, from fields 1.011 and
// 1.012 in pixels per millimeter.
Resolution ParseNativeResolution(std::string_view scanning_density,
                                 std::string_view transmitting_density);

// Returns INVALID_ARGUMENT if `record_count` exceeds kMaxTransactionRecords.
absl::Status CheckTransactionRecordCount(int record_count);

// Returns the images (record types 4, 13 and 14) and minutiae (type 9) of a transaction, and skips
// other records. The result points into `bytes`. Returns INVALID_ARGUMENT if the transaction is
// corrupt, exceeds a limit or has no such record; in the last case the message lists its types.
absl::StatusOr<FileContents> ParseNistItl(std::string_view bytes);

}  // namespace whorl::formats
