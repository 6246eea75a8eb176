#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::import_list {

// One nonblank line of a list of IDs.
struct IdListEntry {
  int64_t line_number = 0;  // Counted from 1.
  std::string line;         // Verbatim, without its line ending.
  std::string id;  // `line` without surrounding spaces, CSV quoting and trailing separators.
};

// Parses UTF-8 text with one ID per line, with any line ending and optional byte-order marks. It
// does not validate the IDs. Returns INVALID_ARGUMENT, naming `path` and the line, if a line is not
// UTF-8 or has several tab-separated cells.
absl::StatusOr<std::vector<IdListEntry>> ParseIdList(std::string_view text,
                                                     const std::filesystem::path& path);

// Reads the file or pipe at `path`, and parses it with ParseIdList.
absl::StatusOr<std::vector<IdListEntry>> ReadIdList(const std::filesystem::path& path);

}  // namespace whorl::import_list
