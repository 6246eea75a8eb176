#pragma once

#include <absl/strings/str_format.h>
#include <absl/time/time.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

namespace whorl::load_harness {

// Returns the nearest-rank percentile of `latencies` in milliseconds, or "-" if there are none.
inline std::string FormatPercentile(std::vector<absl::Duration> latencies, double percent) {
  if (latencies.empty()) return "-";
  const auto nth =
      latencies.begin() + (std::lrint(std::ceil(percent * latencies.size() / 100)) - 1);
  std::ranges::nth_element(latencies, nth);
  return absl::StrFormat("%.1f", absl::ToDoubleMilliseconds(*nth));
}

}  // namespace whorl::load_harness
