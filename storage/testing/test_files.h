#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

// File helpers for tests. Setup failures abort the process.
namespace whorl::storage_testing {

// Creates a unique directory, and removes it with its content on destruction.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::filesystem::path& path() const { return path_; }
  // Returns the path of the entry `name`, without creating it.
  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Returns the content of `path`, or an empty string if it cannot be read.
std::string ReadFile(const std::filesystem::path& path);

// Creates or overwrites `path`.
void WriteFile(const std::filesystem::path& path, std::string_view bytes);

// Returns the content of each entry of `directory`, by path. Does not recurse.
std::map<std::filesystem::path, std::string> ReadAllFiles(const std::filesystem::path& directory);

// Returns whether any file in the tree at `directory` contains `bytes`.
bool AnyFileContains(const std::filesystem::path& directory, std::string_view bytes);

}  // namespace whorl::storage_testing
