#pragma once

#include <string>
#include <string_view>

// The names of the files that `export` writes and `import` reads.
namespace whorl::command_line {

inline constexpr std::string_view kExportManifestName = "subjects.jsonl";

// Returns the name of the directory for `subject_id`. Percent-encodes the characters that could
// traverse out of the export, hide the directory, require shell quoting or collide with
// `kExportManifestName`. A name over 200 bytes is truncated and suffixed with a hash of
// `subject_id`.
std::string MakeSubjectDirectoryName(std::string_view subject_id);

// Returns a name such as "1-2.iso", in which both indexes are written 1-based.
std::string MakePrintFileName(int encounter_index, int print_index, std::string_view extension);

}  // namespace whorl::command_line
