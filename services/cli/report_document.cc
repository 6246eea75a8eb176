#include "services/cli/report_document.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <google/protobuf/struct.pb.h>

#include <cmath>
#include <iostream>
#include <utility>

#include "matcher/tools/report/metrics.h"
#include "matcher/tools/report/page.h"
#include "services/cli/file_argument.h"
#include "services/cli/output.h"

namespace whorl::command_line {
namespace {

using JsonValue = google::protobuf::Value;

JsonValue& GetOrAddJsonMember(JsonValue& object, const std::string& key) {
  return (*object.mutable_struct_value()->mutable_fields())[key];
}

void ConvertCellToJson(const TableCell& cell, JsonValue& json) {
  if (cell.number && std::isfinite(*cell.number)) {
    json.set_number_value(*cell.number);
  } else if (cell.number || cell.text == TableCell().text) {
    json.set_null_value(google::protobuf::NULL_VALUE);
  } else {
    json.set_string_value(EscapeText(cell.text));
  }
}

void ConvertTableToJson(const ReportTable& table, JsonValue& json) {
  for (const ReportTable::Row& row : table.rows) {
    const bool is_keyed = !row.json_key.empty();
    JsonValue& row_json = is_keyed ? GetOrAddJsonMember(json, row.json_key)
                                   : *json.mutable_list_value()->add_values();
    for (size_t i = is_keyed ? 1 : 0; i < row.cells.size(); ++i) {
      const std::string& key = table.columns[i].json_key;
      ConvertCellToJson(row.cells[i], key.empty() ? row_json : GetOrAddJsonMember(row_json, key));
    }
  }
}

// Returns an empty vector if `table` has no header.
std::vector<std::string> GetColumnTitles(const ReportTable& table) {
  std::vector<std::string> titles;
  if (table.columns.back().title.empty()) return titles;
  for (const ReportTable::Column& column : table.columns) titles.push_back(column.title);
  return titles;
}

TextRows GetCellTexts(const ReportTable& table) {
  TextRows text_rows;
  for (const ReportTable::Row& row : table.rows) {
    std::vector<std::string>& texts = text_rows.emplace_back();
    for (const TableCell& cell : row.cells) texts.push_back(cell.text);
  }
  return text_rows;
}

std::string FormatTableAsText(const ReportTable& table) {
  TextRows rows = GetCellTexts(table);
  if (auto titles = GetColumnTitles(table); !titles.empty())
    rows.insert(rows.begin(), std::move(titles));
  // An empty first column indents the table.
  for (std::vector<std::string>& row : rows) row.emplace(row.begin());
  std::string text = absl::StrCat(EscapeText(table.title), "\n", FormatTable(rows));
  if (!table.note.empty()) absl::StrAppend(&text, "  ", EscapeText(table.note), "\n");
  return text;
}

}  // namespace

TableCell TableCell::FromCount(int64_t count) { return {absl::StrCat(count), count}; }

TableCell TableCell::FromNumber(double number, int significant_digits) {
  return {absl::StrFormat("%.*g", significant_digits, number), number};
}

TableCell TableCell::FromRate(double rate) {
  return rate < 1e-4 ? FromNumber(rate, 2) : TableCell{report::FormatPercent(rate), rate};
}

TableCell TableCell::FromLog10(double log10_probability) {
  if (!std::isfinite(log10_probability)) return {"0", log10_probability};
  // A mantissa that would round to 10.00 is written as 1.00 with the next exponent.
  const double exponent = std::floor(log10_probability - std::log10(0.9995));
  return {absl::StrFormat("%.2fe%.0f", std::pow(10, log10_probability - exponent), exponent),
          log10_probability};
}

void ReportTable::AddKeyedRow(std::string row_key, std::string label,
                              std::vector<TableCell> cells) {
  cells.insert(cells.begin(), TableCell::FromText(std::move(label)));
  rows.push_back({std::move(row_key), std::move(cells)});
}

ReportTable MakeKeyValueTable(std::string json_key, std::string title) {
  return {std::move(json_key), std::move(title), std::vector<ReportTable::Column>(2)};
}

std::string FormatReportAsText(const ReportDocument& document) {
  std::string text;
  for (const ReportTable& table : document.tables) {
    if (table.rows.empty()) continue;
    absl::StrAppend(&text, text.empty() ? "" : "\n", FormatTableAsText(table));
  }
  return text;
}

std::string FormatReportAsJson(const ReportDocument& document) {
  JsonValue root;
  for (const ReportTable& table : document.tables) {
    if (!table.rows.empty()) ConvertTableToJson(table, GetOrAddJsonMember(root, table.json_key));
  }
  return ToJson(root.struct_value());
}

std::string FormatReportAsHtml(const ReportDocument& document) {
  std::vector<report::TextTable> tables;
  tables.reserve(document.tables.size());
  for (const ReportTable& table : document.tables) {
    tables.push_back({table.title, table.note, GetColumnTitles(table), GetCellTexts(table)});
  }
  return report::RenderTablePage(document.title, document.charts, tables);
}

void ReportOptions::DeclareOptions(Command command) {
  command.AddOption("--json", &print_json, "Print the tables as one line of JSON");
  command.AddOption("--report", &html_file, "Write an HTML report with the tables and charts")
      .SetValueName("OUT.html");
}

absl::Status ReportOptions::WriteReport(const ReportDocument& document) const {
  std::cout << (print_json ? FormatReportAsJson(document) + "\n" : FormatReportAsText(document))
            << std::flush;
  return html_file.empty() ? absl::OkStatus()
                           : WriteOutputFile(html_file, FormatReportAsHtml(document));
}

}  // namespace whorl::command_line
