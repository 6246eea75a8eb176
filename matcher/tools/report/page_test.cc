#include "matcher/tools/report/page.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace whorl::report {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(TablePageTest, EscapesEveryString) {
  const std::string markup = "<script a=\"'&\">";
  const Chart chart = {markup, {markup}, {markup}, {{markup, markup, {{0, 0}}}}};
  const TextTable table = {markup, markup, {markup}, {{markup, markup}}};
  const std::string html = RenderTablePage(markup, {&chart, 1}, {&table, 1});
  EXPECT_THAT(html, HasSubstr("<h1>&lt;script a=&quot;&apos;&amp;&quot;&gt;</h1>"));
  EXPECT_THAT(html, Not(HasSubstr("<script")));
}

TEST(TablePageTest, DoesNotEvaluateTemplateSyntaxInValues) {
  EXPECT_THAT(RenderTablePage("{{ 1 + 1 }} {% if", {}, {}),
              HasSubstr("<h1>{{ 1 + 1 }} {% if</h1>"));
}

TEST(TablePageTest, AcceptsInvalidUtf8) {
  EXPECT_THAT(RenderTablePage("a\xff", {}, {}), HasSubstr("<h1>a\xff</h1>"));
}

TEST(TablePageTest, RendersFirstCellOfEachRowAsHeader) {
  const TextTable table = {.column_titles = {"Name", "Value"}, .rows = {{"a", "1"}, {"b", "2"}}};
  EXPECT_THAT(RenderTablePage("", {}, {&table, 1}),
              HasSubstr("<tr><th>Name<th>Value</thead>\n<tr><th>a<td>1\n<tr><th>b<td>2\n"));
}

TEST(TablePageTest, OmitsEmptyTablesAndHeaderRows) {
  const TextTable tables[] = {{.title = "Empty"}, {.title = "Headerless", .rows = {{"a"}}}};
  const std::string html = RenderTablePage("", {}, tables);
  EXPECT_THAT(html, HasSubstr("<h2>Headerless</h2>"));
  EXPECT_THAT(html, Not(HasSubstr("Empty")));
  EXPECT_THAT(html, Not(HasSubstr("<thead>")));
}

TEST(TablePageTest, ClampsChartPointsToPlotArea) {
  const Chart chart = {.series = {{.style = "guide", .points = {{-1, -1}, {0.5, 0.5}, {2, 2}}}}};
  EXPECT_THAT(
      RenderTablePage("", {&chart, 1}, {}),
      HasSubstr(R"(<polyline class="guide" points="68.0,312.0 284.0,172.0 500.0,32.0 "/>)"));
}

}  // namespace
}  // namespace whorl::report
