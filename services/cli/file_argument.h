#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace whorl::command_line {

// A parsed command-line argument of the form FILE or POSITION=FILE.
struct FileArgument {
  std::filesystem::path path;
  int position_code = 0;  // See matcher/formats/position_code.h; 0 if unspecified.
};

// Parses `argument`. If it names an existing file, it is a path even if it contains "=". Without a
// POSITION prefix, the position is parsed from the file name. Returns INVALID_ARGUMENT if POSITION
// is unknown.
absl::StatusOr<FileArgument> ParseFileArgument(std::string_view argument);

// Returns the contents of the file or pipe at `path`, or INVALID_ARGUMENT if they exceed
// `formats::kMaxSampleBytes`. Error messages include `path`.
absl::StatusOr<std::string> ReadSampleFile(const std::filesystem::path& path);

// Creates or overwrites the file at `path`. Error messages include `path`.
absl::Status WriteOutputFile(const std::filesystem::path& path, std::string_view contents);

// Returns `status` with its message prefixed by "`file_name`: ". `status` must be an error.
absl::Status PrependFileName(std::string_view file_name, const absl::Status& status);

}  // namespace whorl::command_line
