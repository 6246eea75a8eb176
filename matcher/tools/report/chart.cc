#include "matcher/tools/report/chart.h"

#include <absl/strings/str_cat.h>

namespace whorl::report {

std::string GetSeriesStyle(int index) { return absl::StrCat("c", index % 8); }

}  // namespace whorl::report
