#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace whorl::import_list {

struct ImportFile {
  std::filesystem::path path;
  int position_code = 0;  // As in matcher/formats/position_code.h; 0 if unspecified.
  float ppi = 0;          // 0 if unspecified.
};

struct ImportSubject {
  std::string id;
  std::vector<ImportFile> files;  // Not empty. Their existence and content are not validated.
  std::map<std::string, std::string> attributes;
  std::string source_location;  // A path, or "PATH:LINE" of the subject's first CSV row.
};

// Describes a CSV row or a directory entry that was skipped.
struct ImportDiagnostic {
  std::string source_location;  // A path, or "PATH:LINE".
  std::string message;
  bool is_ignored_entry = false;  // If true, this is not an error: see IsIgnoredEntry.
};

struct ImportList {
  std::vector<ImportSubject> subjects;  // In row order for a CSV file, by ID for a directory.
  std::vector<ImportDiagnostic> diagnostics;
  std::vector<std::string> attribute_names;  // The attribute columns of a CSV file.
};

// Returns the subjects of a directory or a CSV file, as specified in docs/formats.md. A subject
// with an invalid row is skipped entirely, so the corrected file can be imported again. Returns an
// error only if `source_path` as a whole cannot be read or parsed.
absl::StatusOr<ImportList> ReadImportList(const std::filesystem::path& source_path);

// Returns whether `entry` is hidden, is a special file, or is a file with neither the extension nor
// the signature of a sample. May read the first bytes of the file.
bool IsIgnoredEntry(const std::filesystem::directory_entry& entry);

// Returns the entries of `directory`, sorted by name.
absl::StatusOr<std::vector<std::filesystem::directory_entry>> ListDirectory(
    const std::filesystem::path& directory);

}  // namespace whorl::import_list
