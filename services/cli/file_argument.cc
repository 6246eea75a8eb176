#include "services/cli/file_argument.h"

#include <absl/strings/str_cat.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "matcher/formats/limits.h"
#include "matcher/formats/position_code.h"
#include "services/common/base/errors.h"

namespace whorl::command_line {
namespace {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using FileHandle = std::unique_ptr<std::FILE, FileCloser>;

}  // namespace

absl::StatusOr<FileArgument> ParseFileArgument(std::string_view argument) {
  const size_t separator_index = argument.find('=');
  std::error_code error;
  if (separator_index == std::string_view::npos || argument.find('/') < separator_index ||
      std::filesystem::exists(argument, error)) {
    return FileArgument{argument, formats::ParsePositionCodeFromFileStem(
                                      std::filesystem::path(argument).stem().string())};
  }
  const std::string_view position_name = argument.substr(0, separator_index);
  const std::optional<int> position_code = formats::ParsePositionCode(position_name);
  if (!position_code) {
    return absl::InvalidArgumentError(
        absl::StrCat(argument, ": no such file, and \"", position_name,
                     "\" is not a position such as right-index, left-thumb or right-slap"));
  }
  return FileArgument{.path = argument.substr(separator_index + 1),
                      .position_code = *position_code};
}

absl::StatusOr<std::string> ReadSampleFile(const std::filesystem::path& path) {
  const FileHandle file(std::fopen(path.c_str(), "rb"));
  if (file == nullptr) return absl::ErrnoToStatus(errno, path.string());
  std::error_code size_error;  // Set for a pipe, which has no size.
  const uintmax_t file_size = std::filesystem::file_size(path, size_error);
  std::string contents;
  std::array<char, 1 << 16> buffer;
  while (const size_t byte_count = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    contents.append(buffer.data(), byte_count);
    if (contents.size() > formats::kMaxSampleBytes ||
        (!size_error && file_size > formats::kMaxSampleBytes)) {
      return absl::InvalidArgumentError(absl::StrCat(path.string(),
                                                     ": exceeds the maximum sample size of ",
                                                     formats::kMaxSampleBytes >> 20, " MiB"));
    }
  }
  if (std::ferror(file.get()) != 0) return absl::ErrnoToStatus(errno, path.string());
  return contents;
}

absl::Status WriteOutputFile(const std::filesystem::path& path, std::string_view contents) {
  const FileHandle file(std::fopen(path.c_str(), "wb"));
  if (file == nullptr ||
      std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size() ||
      std::fflush(file.get()) != 0) {
    return absl::ErrnoToStatus(errno, path.string());
  }
  return absl::OkStatus();
}

absl::Status PrependFileName(std::string_view file_name, const absl::Status& status) {
  return base::WithMessage(status, absl::StrCat(file_name, ": ", status.message()));
}

}  // namespace whorl::command_line
