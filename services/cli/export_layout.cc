#include "services/cli/export_layout.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "storage/shard/subject_key.h"

namespace whorl::command_line {

std::string MakeSubjectDirectoryName(std::string_view subject_id) {
  constexpr size_t kMaxNameLength = 200;
  std::string name;
  const bool allow_dots = subject_id != kExportManifestName;
  for (const char c : subject_id) {
    const bool is_safe_punctuation = !name.empty() && (c == '-' || (c == '.' && allow_dots));
    if (absl::ascii_isalnum(c) || c == '_' || is_safe_punctuation) {
      name += c;
    } else {
      absl::StrAppendFormat(&name, "%%%02X", c);
    }
  }
  if (name.size() <= kMaxNameLength) return name;
  return absl::StrCat(name.substr(0, kMaxNameLength), "~",
                      absl::Hex(shard::ComputeStableHash(subject_id)));
}

std::string MakePrintFileName(int encounter_index, int print_index, std::string_view extension) {
  return absl::StrCat(encounter_index + 1, "-", print_index + 1, ".", extension);
}

}  // namespace whorl::command_line
