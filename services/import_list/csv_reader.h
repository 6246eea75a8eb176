#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::import_list {

struct CsvRow {
  int64_t line_number = 0;         // Of the row's first line, counted from 1.
  std::vector<std::string> cells;  // Trimmed, and without trailing empty cells.
  std::string_view syntax_error;   // A string literal; empty if the row is well formed.
};

// Removes the ="007" wrapper with which exporters make spreadsheets preserve leading zeros.
std::string_view UnwrapId(std::string_view cell);

// Reads RFC 4180 rows with any separator and line ending. A syntax error affects only its own row.
// `text` must outlive the reader.
class CsvReader {
 public:
  CsvReader(std::string_view text, char separator)
      : remaining_(text), delimiters_{separator, '\r', '\n'} {}

  // Returns the next row that is not blank, or nullopt at the end of the text.
  std::optional<CsvRow> ReadRow();

 private:
  std::string ReadCell(CsvRow& row);
  // Returns nullopt, and consumes nothing, if the quoted cell is not properly closed.
  std::optional<std::string> ReadQuotedCell();

  std::string_view remaining_;
  std::string delimiters_;  // The separator, then the line ending characters.
  int64_t line_number_ = 1;
};

}  // namespace whorl::import_list
