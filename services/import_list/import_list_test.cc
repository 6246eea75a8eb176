#include "services/import_list/import_list.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "services/import_list/import_csv.h"

namespace whorl::import_list {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Formats each subject as "id file/position/ppi key=value", followed by each diagnostic.
std::vector<std::string> FormatImportList(const absl::StatusOr<ImportList>& list) {
  if (!list.ok()) return {std::string(list.status().message())};
  std::vector<std::string> lines;
  for (const ImportSubject& subject : list->subjects) {
    std::string& line = lines.emplace_back(subject.id);
    for (const ImportFile& file : subject.files) {
      absl::StrAppend(&line, " ", file.path.string(), "/", file.position_code, "/", file.ppi);
    }
    for (const auto& [key, value] : subject.attributes) {
      absl::StrAppend(&line, " ", key, "=", value);
    }
  }
  for (const ImportDiagnostic& diagnostic : list->diagnostics) {
    lines.push_back(absl::StrCat(diagnostic.is_ignored_entry ? "ignored " : "",
                                 diagnostic.source_location, ": ", diagnostic.message));
  }
  return lines;
}

std::vector<std::string> ParseAndFormat(std::string_view text) {
  return FormatImportList(ParseImportCsv(text, "in/list.csv"));
}

TEST(ImportCsvTest, AllCsvDialectsParseToSameList) {
  for (const std::string_view text : {
           "subject,file,position,ppi\n007,a/1.png,right-index,500\n7,b.wsq,13,\n007,c.iso,,\n",
           "\uFEFFSubject ID;File Name;Finger;DPI;;\r\n007;a\\1.png;Right Index;500,0;;\r\n;;;\r\n"
           "7;b.wsq;RIGHT_SLAP\r\n\r\n007;c.iso",
           "sep=\t\rPeople, 3 March\r\rfile\tid\tppi\tposition\ra/1.png\t007\t500\t2.0\r"
           "b.wsq\t7\t\t13\rfile\tid\tppi\tposition\rc.iso\t007\r",
           "\"subject\", \"file\", position, ppi\n=\"007\", \"a/1.png\" ,02,500\n"
           "7\u00A0,b.wsq,13\n\"=\"\"007\"\"\",c.iso\n",
           "007,a/1.png,2,500\n7,b.wsq,13\n007,c.iso\n",
       }) {
    EXPECT_THAT(ParseAndFormat(text),
                ElementsAre("007 in/a/1.png/2/500 in/c.iso/0/0", "7 in/b.wsq/13/0"))
        << text;
  }
}

TEST(ImportCsvTest, ParsesPositionColumnsAndAttributeColumns) {
  EXPECT_THAT(ParseAndFormat("id,Left Thumb,right-slap,Home Town\nx,/a.png,b.png,\"Oslo, NO\"\n"),
              ElementsAre("x /a.png/6/0 in/b.png/13/0 home_town=Oslo, NO"));
}

TEST(ImportCsvTest, PositionDefaultsToFileStem) {
  EXPECT_THAT(ParseAndFormat("id,file,position\nx,left-ring.png\nx,left-ring.wsq,2\nx,3.png\n"),
              ElementsAre("x in/left-ring.png/9/0 in/left-ring.wsq/2/0 in/3.png/0/0"));
}

TEST(ImportCsvTest, QuotedCellsRoundTrip) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::string value = "<";
    for (int i = random() % 8; i > 0; --i) value += ",;\t|\"\n a"[random() % 8];
    value += ">";
    const std::string cell = absl::StrReplaceAll(value, {{"\"", "\"\""}});
    EXPECT_THAT(ParseAndFormat(absl::StrCat("id;note;file\n1;\"", cell, "\";a\n")),
                ElementsAre("1 in/a/0/0 note=" + value));
  }
}

TEST(ImportCsvTest, InvalidRowSkipsOnlyItsSubjectAndReportsLineNumber) {
  const std::pair<std::string_view, std::string_view> invalid_rows[] = {
      {"2,b.png,pinky", "unknown position \"pinky\""},
      {"2,b.png,,\"1,000\"", "resolution \"1,000\""},
      {"2,,2", "has no file name"},
      {"2,\"b.png", "not closed"},
      {"2,b.png,,,x,y", "6 cells"},
      {"2,b\xE9.png", "not UTF-8"},
      {"2,b.png,,,other", "earlier row"},
  };
  for (const auto& [row, expected_message] : invalid_rows) {
    EXPECT_THAT(
        ParseAndFormat(absl::StrCat("id,file,finger,ppi,k\n2,a.png,,,v\n", row, "\n3,\"c.png\"\n")),
        ElementsAre("3 in/c.png/0/0", AllOf(HasSubstr("list.csv:3: "), HasSubstr(expected_message),
                                            HasSubstr("subject 2 is skipped"))));
  }
}

TEST(ImportCsvTest, RejectsEmptyOrRoundedSubjectId) {
  EXPECT_THAT(ParseAndFormat("id,file\n,a.png\n1.23457E+11,b.png\n"),
              ElementsAre(HasSubstr("no subject id"), HasSubstr("rounded")));
}

TEST(ImportCsvTest, RejectsMissingHeaderDuplicateColumnsAndUtf16) {
  EXPECT_THAT(ParseAndFormat("who,what\n1,a.png\n"), ElementsAre(HasSubstr("no header row")));
  EXPECT_THAT(ParseAndFormat("id,subject,file\n"), ElementsAre(HasSubstr("rename one")));
  EXPECT_THAT(ParseAndFormat({"\xFF\xFEi\0d\0", 6}), ElementsAre(HasSubstr("UTF-16")));
}

TEST(ImportListTest, MissingFileIsNotFound) {
  EXPECT_EQ(ReadImportList("absent.csv").status().code(), absl::StatusCode::kNotFound);
}

TEST(ImportListTest, RejectsSampleFileAsList) {
  const std::string image_path = testing::TempDir() + "/one.tif";
  std::ofstream(image_path) << std::string_view("II*\0", 4);
  EXPECT_THAT(ReadImportList(image_path).status().message(), HasSubstr("is one sample"));
}

TEST(ImportListTest, DirectoryEntriesBecomeSubjectsAndIgnoredEntriesAreReported) {
  std::filesystem::current_path(testing::TempDir());
  for (const std::filesystem::path path :
       {"in/007.PNG", "in/007.iso", "in/a.b/Left Index.wsq", "in/a.b/2.wsq", "in/a.b/Thumbs.db",
        "in/._007.PNG", "in/notes.txt", "in/nested/more/x.png", "in/scan"}) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << (path == "in/scan" ? "P5\n1 1" : "text");
  }
  EXPECT_THAT(FormatImportList(ReadImportList("in")),
              ElementsAre("007 in/007.PNG/0/0 in/007.iso/0/0",
                          "a.b in/a.b/2.wsq/0/0 in/a.b/Left Index.wsq/7/0", "scan in/scan/0/0",
                          HasSubstr("ignored in/._007.PNG"), HasSubstr("ignored in/a.b/Thumbs.db"),
                          testing::StartsWith("in/nested: contains the subdirectory"),
                          HasSubstr("ignored in/notes.txt")));
}

}  // namespace
}  // namespace whorl::import_list
