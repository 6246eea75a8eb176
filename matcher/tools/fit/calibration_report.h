#pragma once

#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>

namespace whorl::fit {

// Counts the false matches of one population at several thresholds.
struct CalibrationReport {
  static constexpr std::array kThresholds = {20, 30, 40, 50, 60};

  // Adds a non-mated score. The caller counts it, and any omitted lower scores, in `pair_count`.
  void AddScore(double score) {
    max_score = std::max(max_score, score);
    for (size_t i = 0; i < kThresholds.size(); ++i) match_counts[i] += score >= kThresholds[i];
  }

  // Prints the observed and the nominal counts to standard output.
  void Print(std::string_view name) const {
    absl::PrintF("%-20s highest score %4.1f; observed/nominal false matches at", name, max_score);
    for (size_t i = 0; i < kThresholds.size(); ++i) {
      absl::PrintF("  %d: %d/%.1f", kThresholds[i], match_counts[i],
                   pair_count * std::pow(10, -kThresholds[i] / 10.0));
    }
    absl::PrintF("\n");
  }

  int64_t pair_count = 0;
  double max_score = 0;
  std::array<int64_t, kThresholds.size()> match_counts{};
};

}  // namespace whorl::fit
