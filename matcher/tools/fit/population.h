#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "matcher/tools/fit/print_set.h"

namespace whorl::fit {

// A pair of prints of one set, with the result of their minutia comparison.
struct PairSample {
  const compare::FingerTemplate* first = nullptr;
  const compare::FingerTemplate* second = nullptr;
  float log_odds = 0;
  float effective_minutia_count = 0;
};

// All pairs within one set of prints. Not copyable, because the pairs point into it.
class ComparedSet {
 public:
  // Compares the prints of `set` with `weights`. If that leaves fewer than `max_non_mated_count`
  // non-mated pairs, adds those with one print mirrored; if more, keeps a uniform sample.
  ComparedSet(PrintSet set, const compare::FeatureWeights& weights, int64_t max_non_mated_count);
  ComparedSet(const ComparedSet&) = delete;
  ComparedSet(ComparedSet&&) = default;

  const PrintSet& set() const { return set_; }
  std::span<const PairSample> mated() const { return mated_; }
  std::span<const PairSample> non_mated() const { return non_mated_; }

  // Returns the name of `finger`, which must belong to a pair, or an empty string if it is
  // mirrored.
  std::string_view GetPrintName(const compare::FingerTemplate* finger) const;

 private:
  PrintSet set_;
  std::vector<compare::FingerTemplate> mirrored_fingers_;
  std::vector<PairSample> mated_, non_mated_;
};

// One kind of print, such as inked or small, for which the calibration must hold.
struct Population {
  std::string name;
  std::vector<ComparedSet> sets;
};

// Returns one population per large set, one for all small sets together, and one per size of crop.
// A set with more than `max_non_mated_count` non-mated pairs is sampled.
std::vector<Population> BuildPopulations(std::span<const PrintSet> sets,
                                         const compare::FeatureWeights& weights,
                                         int64_t max_non_mated_count);

}  // namespace whorl::fit
