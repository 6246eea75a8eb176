#include "matcher/tools/report/html_renderer.h"

#include <inja/inja.hpp>

#include "matcher/tools/report/templates.h"

namespace whorl::report {

std::string RenderHtml(std::string_view page_template, const nlohmann::json& variables) {
  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.set_trim_blocks(true);
  environment.set_search_included_templates_in_files(false);
  environment.include_template("header", environment.parse(kHeaderTemplate));
  environment.include_template("charts", environment.parse(kChartsTemplate));
  environment.include_template("curves", environment.parse(kCurvesTemplate));
  return environment.render(page_template, variables);
}

}  // namespace whorl::report
