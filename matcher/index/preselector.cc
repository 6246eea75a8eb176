#include "matcher/index/preselector.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <tuple>

#include "matcher/index/kernels.h"

namespace whorl::index {
namespace {

// Scan evidence is summed as integers, in this unit, so that the order does not matter.
constexpr float kScanEvidenceUnit = 1.0F / 16;

void PrefetchPrint(CodedPrint coded_print) {
  constexpr int kCacheLineBytes = 64;
  const int end = coded_print.byte_count() + kCacheLineBytes - 1;
  for (int offset = 0; offset < end; offset += kCacheLineBytes) {
    __builtin_prefetch(coded_print.data + offset);
  }
}

}  // namespace

Preselector::Preselector(const Probe& probe, const CascadeThresholds& thresholds,
                         std::span<const uint8_t> subject_mask, size_t subject_count,
                         const SegmentVector& segments)
    : probe_(probe),
      thresholds_(thresholds),
      margins_(CascadeThresholds::GetFusionMargins(probe)),
      subject_mask_(subject_mask),
      segments_(segments),
      results_(segments.size()),
      scan_evidence_(probe.rank_count() > 1 ? subject_count : 0) {}

void Preselector::ScanPrints(size_t segment_index) {
  const absl::Time start_time = absl::Now();
  const Segment& segment = *segments_[segment_index];
  const PrintClass print_class = segment.print_class();
  SegmentResult& result = results_[segment_index];
  ScanEvidence evidence;
  std::vector<uint16_t> slots;
  for (size_t view_index = 0; view_index < probe_.views().size(); ++view_index) {
    const ProbeView& view = probe_.views()[view_index];
    const std::optional<PairPolicy> policy = thresholds_.SelectPolicy(probe_, view, print_class);
    if (!policy) continue;
    const ScanPlan& plan = *policy->plan;
    const StageThresholds& thresholds = policy->thresholds;
    const int minutia_count = plan.tables.size();
    if (!view.scale.is_unlikely) result.counters.scanned_pair_count += segment.size();
    result.counters.posting_count += ScanSegment(segment, plan, evidence);
    FindPassingSlots(
        segment, evidence,
        thresholds.ComputeMinScanEvidence(minutia_count, plan.tolerance, margins_.scan), slots);
    for (const uint16_t slot : slots) {
      const uint32_t subject_index = segment.subject_index(slot);
      if (!subject_mask_.empty() && !subject_mask_[subject_index]) continue;
      result.scanned_pairs.emplace_back(subject_index, slot, view_index);
      if (scan_evidence_.empty()) continue;
      const float margin = thresholds.ComputeScanMargin(MakeScanFeatures(
          evidence[slot], minutia_count, segment.minutia_counts()[slot], plan.tolerance));
      // A saturating addition. The sum matters only up to the value that passes.
      const int addend =
          std::clamp<float>((margin - margins_.scan) / kScanEvidenceUnit, 0, UINT16_MAX);
      std::atomic<uint16_t>& sum = scan_evidence_[subject_index];
      uint16_t old_sum = sum.load(std::memory_order_relaxed);
      while (!sum.compare_exchange_weak(old_sum, std::min(old_sum + addend, UINT16_MAX),
                                        std::memory_order_relaxed)) {
      }
    }
  }
  result.counters.scan_time += absl::Now() - start_time;
}

void Preselector::VerifyGeometry(size_t segment_index, absl::FunctionRef<bool()> should_stop) {
  constexpr size_t kPrefetchDistance = 3, kPairsPerPoll = 128;
  const absl::Time start_time = absl::Now();
  const Segment& segment = *segments_[segment_index];
  const PrintClass print_class = segment.print_class();
  SegmentResult& result = results_[segment_index];
  std::vector<ScannedPair> pairs = std::move(result.scanned_pairs);
  if (!scan_evidence_.empty()) {
    const int min_sum = -margins_.scan / kScanEvidenceUnit;
    std::erase_if(pairs, [&](const ScannedPair& pair) {
      return scan_evidence_[pair.subject_index].load(std::memory_order_relaxed) < min_sum;
    });
  }
  std::vector<CodedPrint> references;
  references.reserve(pairs.size());
  for (const ScannedPair& pair : pairs) references.push_back(segment.GetCodedPrint(pair.slot));
  for (size_t i = 0; i < std::min(kPrefetchDistance, pairs.size()); ++i) {
    PrefetchPrint(references[i]);
  }
  std::optional<PairPolicy> policy;
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (i % kPairsPerPoll == 0 && should_stop()) return;
    if (i + kPrefetchDistance < pairs.size()) PrefetchPrint(references[i + kPrefetchDistance]);
    const ProbeView& view = probe_.views()[pairs[i].view_index];
    if (i == 0 || pairs[i].view_index != pairs[i - 1].view_index) {
      policy = thresholds_.SelectPolicy(probe_, view, print_class);
    }
    if (!policy) continue;
    const GeometricVerifier verifier(references[i], view.GetTables(), policy->plan->tolerance);
    const std::optional<float> margin =
        policy->thresholds.ComputeMargin(verifier, margins_.pair_consistency);
    if (!margin) continue;
    ++result.counters.consistent_pair_count;
    const float evidence = *margin - margins_.aligned_overlap;
    if (evidence > 0) {
      result.verified_pairs.emplace_back(pairs[i].subject_index, view.finger_index, evidence,
                                         print_class.position);
    }
  }
  result.counters.verified_pair_count += pairs.size();
  result.counters.geometry_time += absl::Now() - start_time;
}

std::vector<PreselectedSubject> Preselector::SelectSubjects(SearchCounters& counters) const {
  std::vector<VerifiedPair> pairs;
  for (const SegmentResult& result : results_) {
    pairs.append_range(result.verified_pairs);
    counters += result.counters;
  }
  std::ranges::sort(pairs, {}, [](const VerifiedPair& pair) {
    return std::tuple(pair.subject_index, pair.finger_index, -pair.evidence);
  });
  std::vector<PreselectedSubject> subjects;
  for (auto pair = pairs.begin(); pair != pairs.end();) {
    PreselectedSubject subject{.subject_index = pair->subject_index};
    int previous_finger_index = -1;
    for (; pair != pairs.end() && pair->subject_index == subject.subject_index; ++pair) {
      // Each probe finger contributes only its best pair, which is sorted first.
      if (pair->finger_index != previous_finger_index) subject.evidence += pair->evidence;
      previous_finger_index = pair->finger_index;
      subject.passing_pairs.emplace_back(pair->finger_index, pair->position);
    }
    if (subject.evidence >= -margins_.aligned_overlap) subjects.push_back(std::move(subject));
  }
  std::ranges::stable_sort(subjects, std::greater(), &PreselectedSubject::evidence);
  return subjects;
}

}  // namespace whorl::index
