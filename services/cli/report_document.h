#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "matcher/tools/report/chart.h"
#include "services/cli/command.h"

// A result made of tables and charts, which can be formatted as text, JSON or HTML.
namespace whorl::command_line {

// In JSON, a cell with a finite `number` is that number. A default-constructed cell, or one whose
// `number` is not finite, is null. Any other cell is its `text`.
struct TableCell {
  static TableCell FromText(std::string text) { return {std::move(text)}; }
  static TableCell FromCount(int64_t count);
  static TableCell FromNumber(double number, int significant_digits = 3);
  static TableCell FromRate(double rate);
  // The text shows the probability, and `number` is its base-10 logarithm.
  static TableCell FromLog10(double log10_probability);

  std::string text = "-";
  std::optional<double> number = {};
};

struct ReportTable {
  struct Column {
    std::string json_key;  // If empty, the cell is the JSON value of its whole row.
    std::string title;
  };
  struct Row {
    std::string json_key;
    std::vector<TableCell> cells;
  };

  // Adds a row whose first cell is `label`. In JSON, a table of such rows is an object that is
  // indexed by `row_key` and omits the labels.
  void AddKeyedRow(std::string row_key, std::string label, std::vector<TableCell> cells);
  // In JSON, a table of such rows is an array.
  void AddRow(std::vector<TableCell> cells) { rows.push_back({"", std::move(cells)}); }

  std::string json_key;
  std::string title;
  std::vector<Column> columns;
  std::string note = {};
  std::vector<Row> rows = {};
};

// Returns a table without a header, for keyed rows that have one value each.
ReportTable MakeKeyValueTable(std::string json_key, std::string title);

struct ReportDocument {
  std::string title;
  std::vector<ReportTable> tables = {};    // Tables without rows are omitted from the output.
  std::vector<report::Chart> charts = {};  // Only the HTML output includes charts.
};

std::string FormatReportAsText(const ReportDocument& document);
std::string FormatReportAsJson(const ReportDocument& document);
std::string FormatReportAsHtml(const ReportDocument& document);

// The options that select the output formats of a `ReportDocument`.
struct ReportOptions {
  bool print_json = false;
  std::string html_file;

  // Declares --json and --report.
  void DeclareOptions(Command command);
  // Prints `document` to standard output, and writes `html_file` if it is set.
  absl::Status WriteReport(const ReportDocument& document) const;
};

}  // namespace whorl::command_line
