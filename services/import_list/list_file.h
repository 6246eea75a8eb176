#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <filesystem>
#include <string>

namespace whorl::import_list {

// Returns up to `max_bytes` from the start of the file or pipe at `path`.
absl::StatusOr<std::string> ReadFilePrefix(const std::filesystem::path& path, size_t max_bytes);

// Returns the contents of the file or pipe at `path`, or INVALID_ARGUMENT if they exceed 1 GiB.
absl::StatusOr<std::string> ReadListFile(const std::filesystem::path& path);

}  // namespace whorl::import_list
