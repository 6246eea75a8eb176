#pragma once

#include <array>
#include <span>
#include <vector>

#include "matcher/index/stage_features.h"
#include "matcher/tools/fit/print_set.h"

namespace whorl::fit {

// The contents of matcher/index/fitted.h.
struct CascadeParameters {
  index::StageWeights ridge_map_weights, minutiae_weights;
  // Indexed by index::PairKind.
  std::array<std::vector<index::ThresholdSetting>, index::kPairKindCount> threshold_settings;
};

// Fits the weights of the search stages, and thresholds that reject a fixed fraction of the mated
// pairs of `sets`. Prints the pass rates on `sets` and on `test_sets` to standard output.
CascadeParameters FitCascade(std::span<const PrintSet> sets, std::span<const PrintSet> test_sets);

}  // namespace whorl::fit
