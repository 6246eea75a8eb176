#include "services/import_list/csv_reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <utility>

namespace whorl::import_list {
namespace {

constexpr size_t kMaxColumnCount = 16'384;  // The column limit of spreadsheet programs.
constexpr size_t kMaxQuotedCellBytes = 32'768;

// Removes ASCII whitespace and no-break spaces, which spreadsheets leave around cells.
std::string_view TrimSpaces(std::string_view text) {
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, "\u00A0") || absl::ConsumeSuffix(&text, "\u00A0"));
  return text;
}

}  // namespace

std::string_view UnwrapId(std::string_view cell) {
  const bool is_wrapped = cell.size() >= 3 && cell.starts_with("=\"") && cell.ends_with('"');
  return is_wrapped ? cell.substr(2, cell.size() - 3) : cell;
}

std::optional<CsvRow> CsvReader::ReadRow() {
  while (!remaining_.empty()) {
    CsvRow row{.line_number = line_number_};
    do {
      std::string cell = ReadCell(row);
      if (row.cells.size() < kMaxColumnCount) {
        row.cells.push_back(std::move(cell));
      } else {
        row.syntax_error = "the row has too many cells";
      }
    } while (absl::ConsumePrefix(&remaining_, {delimiters_.data(), 1}));
    absl::ConsumePrefix(&remaining_, "\r");
    absl::ConsumePrefix(&remaining_, "\n");
    ++line_number_;
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty()) return row;
  }
  return std::nullopt;
}

std::string CsvReader::ReadCell(CsvRow& row) {
  while (absl::ConsumePrefix(&remaining_, " ")) {
  }
  if (remaining_.starts_with('"')) {
    if (std::optional<std::string> cell = ReadQuotedCell()) return *std::move(cell);
    row.syntax_error = "a quotation mark is not closed";
  }
  const std::string_view cell = remaining_.substr(0, remaining_.find_first_of(delimiters_));
  remaining_.remove_prefix(cell.size());
  return std::string(TrimSpaces(cell));
}

std::optional<std::string> CsvReader::ReadQuotedCell() {
  const std::string_view window = remaining_.substr(0, kMaxQuotedCellBytes);
  size_t closing_quote = window.find('"', 1);
  while (closing_quote != std::string_view::npos &&
         window.substr(closing_quote).starts_with("\"\"")) {
    closing_quote = window.find('"', closing_quote + 2);
  }
  if (closing_quote == std::string_view::npos) return std::nullopt;
  const size_t cell_end =
      std::min(remaining_.find_first_not_of(' ', closing_quote + 1), remaining_.size());
  if (cell_end < remaining_.size() && !delimiters_.contains(remaining_[cell_end])) {
    return std::nullopt;
  }
  const std::string_view content = remaining_.substr(1, closing_quote - 1);
  line_number_ += std::ranges::count(content, '\n');
  remaining_.remove_prefix(cell_end);
  return absl::StrReplaceAll(TrimSpaces(content), {{"\"\"", "\""}, {"\r\n", "\n"}});
}

}  // namespace whorl::import_list
