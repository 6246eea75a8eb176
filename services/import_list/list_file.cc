#include "services/import_list/list_file.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

namespace whorl::import_list {

absl::StatusOr<std::string> ReadFilePrefix(const std::filesystem::path& path, size_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, path.string());
  std::string bytes;
  while (file && bytes.size() < max_bytes) {
    const size_t size = bytes.size();
    bytes.resize(std::min(max_bytes, size + (1 << 20)));
    file.read(&bytes[size], bytes.size() - size);
    bytes.resize(size + file.gcount());
  }
  if (file.bad()) return absl::ErrnoToStatus(errno, path.string());
  return bytes;
}

absl::StatusOr<std::string> ReadListFile(const std::filesystem::path& path) {
  // Allows ten rows of 100 bytes for each of a million subjects.
  constexpr size_t kMaxListBytes = size_t{1} << 30;
  ABSL_ASSIGN_OR_RETURN(std::string text, ReadFilePrefix(path, kMaxListBytes + 1));
  if (text.size() > kMaxListBytes) {
    return absl::InvalidArgumentError(absl::StrCat(path.string(), " exceeds the limit of ",
                                                   kMaxListBytes >> 20, " MiB: split it"));
  }
  return text;
}

}  // namespace whorl::import_list
