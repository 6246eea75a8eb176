#pragma once

#include <absl/status/statusor.h>

#include <pugixml.hpp>
#include <string_view>

#include "matcher/formats/records.h"

namespace whorl::formats {

inline constexpr std::string_view kNistItlXmlRootName = "NISTBiometricInformationExchangePackage";

// Like ParseNistItl, for the root element of a transaction in the XML encoding. `root` must come
// from ParseXml; the result does not point into it.
absl::StatusOr<FileContents> ParseNistItlXml(pugi::xml_node root);

}  // namespace whorl::formats
