#include "matcher/tools/report/page.h"

#include <nlohmann/json.hpp>

#include "matcher/tools/report/chart_layout.h"
#include "matcher/tools/report/html_renderer.h"
#include "matcher/tools/report/templates.h"

namespace whorl::report {

std::string RenderTablePage(std::string_view title, std::span<const Chart> charts,
                            std::span<const TextTable> tables) {
  nlohmann::json table_array = nlohmann::json::array();
  for (const TextTable& table : tables) {
    if (table.rows.empty()) continue;
    table_array.push_back({{"title", table.title},
                           {"note", table.note},
                           {"column_titles", table.column_titles},
                           {"rows", table.rows}});
  }
  return RenderHtml(kTablePageTemplate,
                    {{"title", title}, {"charts", LayOutCharts(charts)}, {"tables", table_array}});
}

}  // namespace whorl::report
