#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace whorl::score {

inline constexpr double kDefaultFmr = 1e-4;
inline constexpr double kDefaultFpir = 1e-3;

// Returns the score that a non-mated comparison reaches with probability `fmr`, in (0, 1].
inline double ComputeFmrThreshold(double fmr) { return 10 * std::log10(1 / fmr); }

// Returns the score that the best of `subject_count` non-mated subjects reaches with probability at
// most `fpir`.
inline double ComputeFpirThreshold(double fpir, int64_t subject_count) {
  return ComputeFmrThreshold(fpir / std::max<int64_t>(subject_count, 1));
}

}  // namespace whorl::score
