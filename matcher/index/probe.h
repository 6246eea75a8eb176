#pragma once

#include <memory>
#include <span>
#include <vector>

#include "matcher/compare/finger_template.h"
#include "matcher/index/scales.h"

namespace whorl::index {

struct ProbeFinger;

// One finger of a probe at one scale. Thread-safe.
struct ProbeView {
  struct LazyTables;

  // Returns the finger's lookup tables, which are built on first use.
  const ProbeFinger& GetTables() const;

  int finger_index = 0;  // Into Probe::fingers().
  int rank = 0;  // 0 for the probe's best finger. Impressions of one position have the same rank.
  print::FingerPosition position = print::FingerPosition::kUnknown;
  ProbeScale scale;
  std::shared_ptr<LazyTables> lazy_tables;
};

// One subject's fingers, preprocessed for searching. Construct it once for all shards and
// galleries. Thread-safe.
class Probe {
 public:
  explicit Probe(std::vector<compare::FingerTemplate> fingers);
  Probe(Probe&&) noexcept = default;
  Probe& operator=(Probe&&) noexcept = default;

  std::span<const compare::FingerTemplate> fingers() const { return fingers_; }
  // Sorted by finger index. A finger's first view is at its stated scale.
  std::span<const ProbeView> views() const { return views_; }
  // The number of distinct ranks.
  int rank_count() const { return rank_count_; }

 private:
  std::vector<compare::FingerTemplate> fingers_;
  std::vector<ProbeView> views_;  // They point into `fingers_`.
  int rank_count_ = 0;
};

}  // namespace whorl::index
