#pragma once

#include <absl/status/statusor.h>

#include <pugixml.hpp>
#include <string_view>

#include "matcher/formats/records.h"

namespace whorl::formats {

inline constexpr std::string_view kCbeffXmlRootName = "BIR";

// Returns the finger records in the root element of a CBEFF XML document (ISO/IEC 19785-3), which
// may be none. Skips other biometric types and entries without data. `root` must come from
// ParseXml; the result does not point into it. Returns INVALID_ARGUMENT if a finger's data block is
// corrupt or encrypted, or the fingers exceed kMaxSampleFingers.
absl::StatusOr<FileContents> ParseCbeffXml(pugi::xml_node root);

}  // namespace whorl::formats
