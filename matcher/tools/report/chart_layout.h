#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>

#include "matcher/tools/report/chart.h"

namespace whorl::report {

// Returns the SVG geometry and labels of `charts`, as the `charts` variable of kChartsTemplate.
nlohmann::json LayOutCharts(std::span<const Chart> charts);

}  // namespace whorl::report
