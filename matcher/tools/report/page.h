#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/tools/report/chart.h"

namespace whorl::report {

struct TextTable {
  std::string title;
  std::string note = {};
  std::vector<std::string> column_titles = {};      // Empty for a table without a header row.
  std::vector<std::vector<std::string>> rows = {};  // The first cell of each row is its header.
};

// Returns a self-contained HTML page, without scripts, that shows `charts` and then `tables`.
// Omits tables without rows. All strings are plain text and are HTML-escaped.
std::string RenderTablePage(std::string_view title, std::span<const Chart> charts,
                            std::span<const TextTable> tables);

}  // namespace whorl::report
