#pragma once

#include <span>
#include <string>
#include <vector>

#include "matcher/compare/finger_model.h"

namespace whorl::fit {

// The non-mated pairs of one population.
class NonMatedDistribution {
 public:
  struct WeightedValue {
    float log_odds = 0;
    float weight = 0;
  };

  // The pairs' share of one row of the calibration table.
  struct Row {
    std::vector<WeightedValue> values;
    double total_weight = 0;  // Includes the pairs without a value.
  };

  void Add(float log_odds, float effective_minutia_count);
  // Adds a pair that is known to rank below every pair with a value.
  void AddUnscored(float effective_minutia_count);

  std::array<Row, compare::CalibrationTable::kRowCount> rows;
};

// Returns a table under which no population exceeds the nominal false match rate. Each knot is the
// highest quantile among the populations that have enough pairs to measure it. Deeper knots and the
// slope follow an exponential tail, fitted to the highest log odds; its slope is multiplied by
// `tail_safety_factor`.
compare::CalibrationTable FitCalibrations(std::vector<NonMatedDistribution> populations,
                                          double tail_safety_factor = 0.9);

}  // namespace whorl::fit
