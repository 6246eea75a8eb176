#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string_view>

#include "services/import_list/import_list.h"

namespace whorl::import_list {

// Implements ReadImportList for `text`, the content of the CSV file at `path`. Relative file names
// are resolved against the parent of `path`. Returns INVALID_ARGUMENT if the columns cannot be
// determined. Performs no I/O.
absl::StatusOr<ImportList> ParseImportCsv(std::string_view text, const std::filesystem::path& path);

}  // namespace whorl::import_list
