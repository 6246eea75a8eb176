#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <atomic>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "matcher/index/cascade_thresholds.h"
#include "matcher/index/search.h"
#include "matcher/index/snapshot.h"

namespace whorl::index {

// A subject that passed pre-selection.
struct PreselectedSubject {
  uint32_t subject_index = 0;
  float evidence = 0;
  // For each pair that passed, the probe's finger index and the position of the PrintClass.
  absl::InlinedVector<std::pair<int, print::FingerPosition>, 2> passing_pairs;
};

// Runs pre-selection, the scan and geometric verification, for one search. Both sum the evidence of
// a subject's fingers before they reject it. Call ScanPrints for every segment, then VerifyGeometry
// for every segment, then SelectSubjects. Calls for different segments may be concurrent.
class Preselector {
 public:
  // `subject_mask` is nonzero at the index of each searched subject, or empty to search all. All
  // subject indexes are below `subject_count`. The arguments must outlive this object.
  Preselector(const Probe& probe, const CascadeThresholds& thresholds,
              std::span<const uint8_t> subject_mask, size_t subject_count,
              const SegmentVector& segments);

  size_t segment_count() const { return segments_.size(); }

  void ScanPrints(size_t segment_index);

  // Returns early if `should_stop`, which it polls several times per millisecond, returns true.
  void VerifyGeometry(size_t segment_index, absl::FunctionRef<bool()> should_stop);

  // Returns the subjects with sufficient evidence, in descending order of it, and adds the work of
  // all calls to `counters`.
  std::vector<PreselectedSubject> SelectSubjects(SearchCounters& counters) const;

 private:
  struct ScannedPair {
    uint32_t subject_index;
    uint16_t slot;
    uint16_t view_index;
  };
  struct VerifiedPair {
    uint32_t subject_index;
    int finger_index;
    float evidence;
    print::FingerPosition position;
  };
  struct alignas(64) SegmentResult {
    std::vector<ScannedPair> scanned_pairs;
    std::vector<VerifiedPair> verified_pairs;
    SearchCounters counters;
  };

  const Probe& probe_;
  const CascadeThresholds& thresholds_;
  const FusionMargins margins_;
  std::span<const uint8_t> subject_mask_;
  const SegmentVector& segments_;
  std::vector<SegmentResult> results_;
  // By subject index, the summed scan evidence. Empty for a probe of one finger.
  std::vector<std::atomic<uint16_t>> scan_evidence_;
};

}  // namespace whorl::index
