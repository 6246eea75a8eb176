#include "storage/testing/test_files.h"

#include <absl/log/check.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace whorl::storage_testing {

TemporaryDirectory::TemporaryDirectory() {
  const char* test_tmpdir = std::getenv("TEST_TMPDIR");
  std::string path_template =
      (test_tmpdir != nullptr ? test_tmpdir : std::filesystem::temp_directory_path()) /
      "whorl-XXXXXX";
  PCHECK(mkdtemp(path_template.data()) != nullptr) << path_template;
  path_ = path_template;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code error;
  std::filesystem::remove_all(path_, error);
}

std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(content).str();
}

void WriteFile(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream stream(path, std::ios::binary);
  PCHECK((stream << bytes).flush().good()) << "cannot write " << path;
}

std::map<std::filesystem::path, std::string> ReadAllFiles(const std::filesystem::path& directory) {
  std::map<std::filesystem::path, std::string> contents;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    contents[entry.path()] = ReadFile(entry.path());
  }
  return contents;
}

bool AnyFileContains(const std::filesystem::path& directory, std::string_view bytes) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (entry.is_regular_file() && ReadFile(entry.path()).contains(bytes)) return true;
  }
  return false;
}

}  // namespace whorl::storage_testing
