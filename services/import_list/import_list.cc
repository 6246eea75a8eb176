#include "services/import_list/import_list.h"

#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "matcher/formats/parse_file.h"
#include "matcher/formats/position_code.h"
#include "services/import_list/import_csv.h"
#include "services/import_list/list_file.h"

namespace whorl::import_list {
namespace {

using formats::HasKnownSignature;
using formats::kSignatureBytes;
using formats::ParsePositionCodeFromFileStem;

namespace fs = std::filesystem;

// A file with one of these extensions is never ignored, so invalid content is reported as an error.
constexpr std::string_view kSampleExtensions[] = {
    ".an2", ".an2k", ".ansi", ".bmp",  ".eft", ".fir", ".fmr", ".gray", ".iso",  ".ist", ".j2k",
    ".jp2", ".jpeg", ".jpg",  ".nist", ".pgm", ".png", ".raw", ".tif",  ".tiff", ".wsq"};

bool IsDirectory(const fs::directory_entry& entry) {
  std::error_code error;
  return entry.is_directory(error);
}

void ReportIgnoredEntry(const fs::path& path, ImportList& list) {
  list.diagnostics.push_back({path.string(), "not a fingerprint file", /*is_ignored_entry=*/true});
}

absl::Status ReadSubjectDirectory(const fs::path& directory, ImportSubject& subject,
                                  ImportList& list) {
  ABSL_ASSIGN_OR_RETURN(const auto entries, ListDirectory(directory));
  for (const fs::directory_entry& entry : entries) {
    if (IsIgnoredEntry(entry)) {
      ReportIgnoredEntry(entry.path(), list);
    } else if (IsDirectory(entry)) {
      // A subdirectory is ambiguous: it could be a hand, a capture session or another subject.
      return absl::InvalidArgumentError(
          absl::StrCat("contains the subdirectory ", entry.path().filename().string(),
                       ", but a subject's directory may contain only files: import this directory "
                       "instead, or use a CSV list"));
    } else {
      subject.files.push_back(
          {entry.path(), ParsePositionCodeFromFileStem(entry.path().stem().string())});
    }
  }
  if (subject.files.empty()) return absl::InvalidArgumentError("contains no fingerprint file");
  return absl::OkStatus();
}

absl::StatusOr<ImportList> ReadImportDirectory(const fs::path& directory) {
  ABSL_ASSIGN_OR_RETURN(const auto entries, ListDirectory(directory));
  ImportList list;
  std::map<std::string, ImportSubject> subjects_by_id;
  for (const fs::directory_entry& entry : entries) {
    const fs::path& path = entry.path();
    if (IsIgnoredEntry(entry)) {
      ReportIgnoredEntry(path, list);
      continue;
    }
    ImportSubject entry_subject{.id = (IsDirectory(entry) ? path.filename() : path.stem()).string(),
                                .source_location = path.string()};
    if (!IsDirectory(entry)) {
      entry_subject.files = {{path}};
    } else if (const absl::Status status = ReadSubjectDirectory(path, entry_subject, list);
               !status.ok()) {
      list.diagnostics.push_back({entry_subject.source_location, std::string(status.message())});
      continue;
    }
    const auto [subject, inserted] = subjects_by_id.try_emplace(entry_subject.id, entry_subject);
    if (!inserted) {
      std::ranges::move(entry_subject.files, std::back_inserter(subject->second.files));
    }
  }
  for (auto& [id, subject] : subjects_by_id) list.subjects.push_back(std::move(subject));
  return list;
}

}  // namespace

absl::StatusOr<std::vector<fs::directory_entry>> ListDirectory(const fs::path& directory) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(*entry);
  }
  if (error) return absl::ErrnoToStatus(error.value(), directory.string());
  std::ranges::sort(entries);
  return entries;
}

bool IsIgnoredEntry(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename().string();
  if (name.starts_with('.') || name == "__MACOSX") return true;
  std::error_code error;
  if (entry.is_other(error)) return true;  // Opening a FIFO would block indefinitely.
  const std::string extension = absl::AsciiStrToLower(entry.path().extension().string());
  if (IsDirectory(entry) || std::ranges::contains(kSampleExtensions, extension)) return false;
  const absl::StatusOr<std::string> prefix = ReadFilePrefix(entry.path(), kSignatureBytes);
  return prefix.ok() && !HasKnownSignature(*prefix);
}

absl::StatusOr<ImportList> ReadImportList(const fs::path& source_path) {
  std::error_code error;
  if (fs::is_directory(source_path, error)) return ReadImportDirectory(source_path);
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadListFile(source_path));
  if (text.contains('\0') && HasKnownSignature(text)) {
    return absl::InvalidArgumentError(absl::StrCat(
        source_path.string(), " is one sample: enroll it, or import a directory or a CSV list"));
  }
  return ParseImportCsv(text, source_path);
}

}  // namespace whorl::import_list
