#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace whorl::report {

// Renders `page_template`, one of templates.h, with `variables`. HTML-escapes every string value.
// An invalid template or a missing variable is a programming error and throws inja::InjaError.
std::string RenderHtml(std::string_view page_template, const nlohmann::json& variables);

}  // namespace whorl::report
