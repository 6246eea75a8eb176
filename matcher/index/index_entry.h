#pragma once

#include <span>
#include <string>
#include <string_view>

#include "matcher/compare/finger_template.h"
#include "matcher/index/finger_codes.h"

namespace whorl::index {

// Returns the serialized index data of one encounter: short codes and geometry, about 500 bytes per
// print. It is stored separately from the templates, so that a restart reads nothing else. `codes`
// is empty or has the precomputed codes of each of `fingers`, which saves most of the work.
std::string MakeIndexEntry(std::span<const compare::FingerTemplate> fingers,
                           std::span<const FingerCodes> codes = {});

// Returns false if `entry` has another format version and must be rebuilt from its templates.
bool IsCurrentIndexEntry(std::string_view entry);

}  // namespace whorl::index
