#include "services/import_list/id_list.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <utf8_validity.h>

#include <optional>

#include "services/import_list/csv_reader.h"
#include "services/import_list/list_file.h"

namespace whorl::import_list {

absl::StatusOr<std::vector<IdListEntry>> ParseIdList(std::string_view text,
                                                     const std::filesystem::path& path) {
  const std::string normalized_text = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<IdListEntry> entries;
  int64_t line_number = 0;
  for (std::string_view line : absl::StrSplit(normalized_text, '\n')) {
    ++line_number;
    const auto make_line_error = [&](const auto&... parts) {
      return absl::InvalidArgumentError(
          absl::StrCat(path.string(), ":", line_number, ": ", parts...));
    };
    if (line.contains('\0') || !utf8_range::IsStructurallyValid(line)) {
      return make_line_error("the line is not UTF-8 text: save the list as UTF-8");
    }
    absl::ConsumePrefix(&line, "\uFEFF");  // Concatenated lists repeat the byte-order mark.
    // A spreadsheet writes a trailing separator for each empty column.
    const std::string_view cells = line.substr(0, line.find_last_not_of(",; ") + 1);
    std::optional<CsvRow> row = CsvReader(cells, '\t').ReadRow();
    if (!row) continue;
    std::erase(row->cells, "");
    if (row->cells.size() > 1) {
      return make_line_error("the line has ", row->cells.size(),
                             " tab-separated cells; expected one ID per line");
    }
    entries.push_back({line_number, std::string(line), std::string(UnwrapId(row->cells[0]))});
  }
  return entries;
}

absl::StatusOr<std::vector<IdListEntry>> ReadIdList(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadListFile(path));
  return ParseIdList(text, path);
}

}  // namespace whorl::import_list
