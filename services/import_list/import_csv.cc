#include "services/import_list/import_csv.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <utf8_validity.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "matcher/formats/limits.h"
#include "matcher/formats/position_code.h"
#include "services/import_list/csv_reader.h"

namespace whorl::import_list {
namespace {

using formats::kMaxPpi;
using formats::kMinPpi;
using formats::ParsePositionCode;
using formats::ParsePositionCodeFromFileStem;

constexpr std::string_view kSeparators = ",;\t|";
constexpr int kMaxTitleRowCount = 20;

enum class ColumnType : uint8_t { kIgnored, kSubject, kFile, kPosition, kPpi, kAttribute };

struct Column {
  ColumnType type = ColumnType::kIgnored;
  std::string name;
  int position_code = 0;  // Nonzero for a file column whose name is a position.
};

constexpr std::pair<std::string_view, ColumnType> kColumnAliases[] = {
    {"subject", ColumnType::kSubject}, {"subjectid", ColumnType::kSubject},
    {"id", ColumnType::kSubject},      {"personid", ColumnType::kSubject},
    {"file", ColumnType::kFile},       {"filename", ColumnType::kFile},
    {"path", ColumnType::kFile},       {"filepath", ColumnType::kFile},
    {"image", ColumnType::kFile},      {"position", ColumnType::kPosition},
    {"finger", ColumnType::kPosition}, {"fingerposition", ColumnType::kPosition},
    {"ppi", ColumnType::kPpi},         {"dpi", ColumnType::kPpi},
    {"resolution", ColumnType::kPpi},
};

Column ParseColumnName(std::string_view heading) {
  const std::string name = absl::StrReplaceAll(absl::AsciiStrToLower(heading), {{" ", "_"}});
  if (name.empty()) return {};
  const std::string compact_name = absl::StrReplaceAll(name, {{"_", ""}, {"-", ""}});
  for (const auto& [alias, type] : kColumnAliases) {
    if (compact_name == alias) return {type, name};
  }
  const int position_code = absl::ascii_isalpha(name[0]) ? ParsePositionCode(name).value_or(0) : 0;
  return {position_code != 0 ? ColumnType::kFile : ColumnType::kAttribute, name, position_code};
}

struct CsvLayout {
  std::vector<Column> columns;
  std::vector<std::string> header;  // Empty if the list has none.
  CsvReader reader;                 // Positioned at the first data row.
};

// Finds the first row with a subject column and a file column, which also determines the separator.
std::optional<CsvLayout> FindHeaderLayout(std::string_view text) {
  for (const char separator : kSeparators) {
    CsvReader reader(text, separator);
    for (int skipped_row_count = 0; skipped_row_count <= kMaxTitleRowCount; ++skipped_row_count) {
      std::optional<CsvRow> row = reader.ReadRow();
      if (!row) break;
      std::vector<Column> columns;
      for (const std::string& cell : row->cells) columns.push_back(ParseColumnName(cell));
      if (std::ranges::contains(columns, ColumnType::kSubject, &Column::type) &&
          std::ranges::contains(columns, ColumnType::kFile, &Column::type)) {
        return CsvLayout{std::move(columns), std::move(row->cells), reader};
      }
    }
  }
  return std::nullopt;
}

// Returns the default columns of a list without a header, if its first row starts with an ID and a
// file name.
std::optional<CsvLayout> InferDefaultLayout(std::string_view text) {
  for (const char separator : kSeparators) {
    const std::optional<CsvRow> row = CsvReader(text, separator).ReadRow();
    if (row && row->cells.size() >= 2 && row->cells[1].contains('.')) {
      return CsvLayout{{ParseColumnName("subject"), ParseColumnName("file"),
                        ParseColumnName("position"), ParseColumnName("ppi")},
                       {},
                       CsvReader(text, separator)};
    }
  }
  return std::nullopt;
}

absl::Status CheckColumns(const std::vector<Column>& columns) {
  absl::flat_hash_map<std::pair<ColumnType, std::string_view>, std::string_view> names_by_key;
  for (const Column& column : columns) {
    if (!utf8_range::IsStructurallyValid(column.name)) {
      return absl::InvalidArgumentError("the header is not UTF-8: save the list as CSV UTF-8");
    }
    if (column.type == ColumnType::kIgnored || column.type == ColumnType::kFile) continue;
    const std::string_view key =
        column.type == ColumnType::kAttribute ? column.name : std::string_view();
    if (const auto [entry, inserted] = names_by_key.try_emplace({column.type, key}, column.name);
        !inserted) {
      return absl::InvalidArgumentError(absl::StrCat("the columns \"", entry->second, "\" and \"",
                                                     column.name, "\" are duplicates: rename one"));
    }
  }
  return absl::OkStatus();
}

// Detects IDs such as 1.23457E+11, to which a spreadsheet has rounded a long number.
bool IsRoundedNumber(std::string_view id) {
  return absl::StrContainsIgnoreCase(id, "E+") && absl::ascii_isdigit(id[0]) &&
         id.find_first_not_of("0123456789.,eE+") == std::string_view::npos;
}

class ImportListBuilder {
 public:
  ImportListBuilder(const std::filesystem::path& path, const std::vector<Column>& columns)
      : path_(path),
        columns_(columns),
        id_column_index_(std::ranges::find(columns, ColumnType::kSubject, &Column::type) -
                         columns.begin()) {}

  void AddRow(const CsvRow& row) {
    std::string source_location = absl::StrCat(path_.string(), ":", row.line_number);
    const std::string_view id =
        id_column_index_ < row.cells.size() ? UnwrapId(row.cells[id_column_index_]) : "";
    const auto [index_entry, inserted] =
        subject_index_by_id_.try_emplace(id, list_.subjects.size());
    if (inserted) {
      list_.subjects.push_back({.id = std::string(id), .source_location = source_location});
    }
    const absl::Status status = AddCells(row, list_.subjects[index_entry->second]);
    if (status.ok()) return;
    invalid_subject_ids_.emplace(id);
    const bool is_id_printable = !id.empty() && utf8_range::IsStructurallyValid(id);
    list_.diagnostics.push_back(
        {std::move(source_location),
         absl::StrCat(status.message(),
                      is_id_printable ? absl::StrCat("; subject ", id, " is skipped") : "")});
  }

  ImportList BuildList() {
    std::erase_if(list_.subjects,
                  [&](auto& subject) { return invalid_subject_ids_.contains(subject.id); });
    for (const Column& column : columns_) {
      if (column.type == ColumnType::kAttribute) list_.attribute_names.push_back(column.name);
    }
    return std::move(list_);
  }

 private:
  static absl::Status MakeRowError(const auto&... parts) {
    return absl::InvalidArgumentError(absl::StrCat(parts...));
  }

  absl::Status AddCells(const CsvRow& row, ImportSubject& subject) const {
    if (!row.syntax_error.empty()) return MakeRowError(row.syntax_error);
    if (!std::ranges::all_of(row.cells,
                             [](auto& cell) { return utf8_range::IsStructurallyValid(cell); })) {
      return MakeRowError("the row is not UTF-8: save the list as CSV UTF-8");
    }
    if (row.cells.size() > columns_.size()) {
      return MakeRowError("the row has ", row.cells.size(), " cells but the list has ",
                          columns_.size(), " columns: quote any cell that contains the separator");
    }
    if (subject.id.empty()) return MakeRowError("the row has no subject id");
    if (IsRoundedNumber(subject.id)) {
      return MakeRowError("a spreadsheet has rounded the id ", subject.id,
                          ": format the column as text");
    }
    ImportFile row_metadata;
    std::vector<ImportFile> files;
    for (size_t i = 0; i < row.cells.size(); ++i) {
      if (row.cells[i].empty()) continue;
      if (columns_[i].type == ColumnType::kFile) {
        files.push_back({path_.parent_path() / absl::StrReplaceAll(row.cells[i], {{"\\", "/"}}),
                         columns_[i].position_code});
      }
      ABSL_RETURN_IF_ERROR(ParseMetadataCell(columns_[i], row.cells[i], row_metadata, subject));
    }
    if (files.empty()) return MakeRowError("the row has no file name");
    for (ImportFile& file : files) {
      if (file.position_code == 0) file.position_code = row_metadata.position_code;
      if (file.position_code == 0) {
        file.position_code = ParsePositionCodeFromFileStem(file.path.stem().string());
      }
      file.ppi = row_metadata.ppi;
      subject.files.push_back(std::move(file));
    }
    return absl::OkStatus();
  }

  static absl::Status ParseMetadataCell(const Column& column, const std::string& cell,
                                        ImportFile& file, ImportSubject& subject) {
    if (column.type == ColumnType::kPosition) {
      // A numeric column with empty cells is often exported as floating point, such as 2.0.
      const std::optional<int> code = ParsePositionCode(absl::StripSuffix(cell, ".0"));
      if (!code) {
        return MakeRowError("unknown position \"", cell,
                            "\": expected a name such as right-index, left-slap or thumbs, or an "
                            "ISO position code");
      }
      file.position_code = *code;
    } else if (column.type == ColumnType::kPpi) {
      // "1,000" and "1.000" parse as 1, which is out of range, so neither is silently misread.
      if (!absl::SimpleAtof(absl::StrReplaceAll(cell, {{",", "."}}), &file.ppi) ||
          !(file.ppi >= kMinPpi && file.ppi <= kMaxPpi)) {
        return MakeRowError("the resolution \"", cell, "\" is not a number from ", kMinPpi, " to ",
                            kMaxPpi);
      }
    } else if (column.type == ColumnType::kAttribute) {
      const std::string& existing_value =
          subject.attributes.try_emplace(column.name, cell).first->second;
      if (existing_value != cell) {
        return MakeRowError(column.name, " is \"", cell, "\" here but \"", existing_value,
                            "\" in an earlier row");
      }
    }
    return absl::OkStatus();
  }

  const std::filesystem::path& path_;
  const std::vector<Column>& columns_;
  const size_t id_column_index_;
  ImportList list_;
  absl::flat_hash_map<std::string, size_t> subject_index_by_id_;
  absl::flat_hash_set<std::string> invalid_subject_ids_;
};

absl::StatusOr<CsvLayout> DetectLayout(std::string_view text) {
  if (text.contains('\0')) {
    return absl::InvalidArgumentError(
        "neither a directory nor UTF-8 text: save a spreadsheet or UTF-16 text as CSV UTF-8");
  }
  absl::ConsumePrefix(&text, "\uFEFF");
  std::optional<CsvLayout> layout = FindHeaderLayout(text);
  if (!layout) layout = InferDefaultLayout(text);
  if (!layout) {
    return absl::InvalidArgumentError(
        "no header row contains the columns \"subject\" and \"file\" (\"position\" and \"ppi\" are "
        "optional)");
  }
  ABSL_RETURN_IF_ERROR(CheckColumns(layout->columns));
  return *std::move(layout);
}

}  // namespace

absl::StatusOr<ImportList> ParseImportCsv(std::string_view text,
                                          const std::filesystem::path& path) {
  absl::StatusOr<CsvLayout> layout = DetectLayout(text);
  if (!layout.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(path.string(), ": ", layout.status().message()));
  }
  ImportListBuilder builder(path, layout->columns);
  while (const std::optional<CsvRow> row = layout->reader.ReadRow()) {
    if (row->cells != layout->header) {
      builder.AddRow(*row);  // Concatenated lists repeat the header.
    }
  }
  return builder.BuildList();
}

}  // namespace whorl::import_list
