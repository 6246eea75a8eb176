#include "services/import_list/id_list.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace whorl::import_list {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::StartsWith;

TEST(IdListTest, AcceptsAnyLineEndingAndSkipsBlankLines) {
  EXPECT_THAT(
      ParseIdList("\uFEFFa\r\n\r\nb\r \t\n\uFEFFc d", "ids").value(),
      ElementsAre(FieldsAre(1, "a", "a"), FieldsAre(3, "b", "b"), FieldsAre(5, "c d", "c d")));
}

TEST(IdListTest, RemovesPaddingAndQuotingFromIdButNotFromLine) {
  for (const std::string line :
       {"007 ", "007;;", "\"007\",", "\t007\t", "007\u00A0", "\"007\"", "=\"007\""}) {
    EXPECT_THAT(ParseIdList(line, "ids").value(), ElementsAre(FieldsAre(1, line, "007")));
  }
}

TEST(IdListTest, ErrorsNameTheLine) {
  EXPECT_THAT(ParseIdList("a\r\rJos\xE9\r", "ids").status().message(),
              StartsWith("ids:3: the line is not UTF-8"));
  EXPECT_THAT(ParseIdList("a\nb\tc\n", "ids").status().message(),
              StartsWith("ids:2: the line has 2 tab-separated cells"));
}

}  // namespace
}  // namespace whorl::import_list
