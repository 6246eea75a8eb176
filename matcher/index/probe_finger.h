#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "matcher/index/scan_plan.h"
#include "matcher/index/short_code.h"
#include "matcher/print/geometry.h"

namespace whorl::index {

// One finger of a probe, as the lookup tables that the kernels read. Its minutiae are sorted by
// direction. A cyclic index runs through them twice, so that every arc of directions is one Range.
// Thread-safe.
struct ProbeFinger {
  struct alignas(64) CodeTable {
    std::array<Penalties, CodedPrint::kCodeBytes> low_nibbles, high_nibbles;
    uint32_t max_similarity, minutia_index;  // Each is repeated in all four bytes.
  };
  // The log odds at which a full code's similarity is 0. Weaker pairs add more evidence to
  // non-mated prints than to mated ones.
  static constexpr float kMinCodeLogOdds = 1.5F;

  // A range of cyclic indexes.
  struct Range {
    int first = 0;
    int count = 0;
  };

  explicit ProbeFinger(CodedFinger finger);

  // Returns the plan for references of `pose_level`, which is built on first use.
  const ScanPlan& GetScanPlan(int pose_level, ScanDensity density) const;

  // Returns the minutiae with directions in [`min_angle`, `max_angle`], modulo kFullCircle.
  Range FindMinutiaeByAngle(int min_angle, int max_angle) const {
    const int start = min_angle & (print::kFullCircle - 1);
    const int end = start + std::min(max_angle - min_angle + 1, print::kFullCircle);
    return {angle_offsets[start], angle_offsets[end] - angle_offsets[start]};
  }

  int ToMinutiaIndex(int cyclic_index) const {
    return cyclic_index < minutia_count ? cyclic_index : cyclic_index - minutia_count;
  }

  // Returns the similarity of a probe minutia to a minutia of `reference`, not clamped at 0.
  int ComputeCodeSimilarity(int minutia_index, CodedPrint reference, int reference_index) const;

  // Returns true if `point`, in kCoordinateUnit, is inside the convex hull of the minutiae.
  bool ContainsPoint(print::Point point) const {
    const int row = (point.y + 128) / kHullRowHeight;
    return point.y >= -128 && row < kHullRowCount && point.x >= hull_rows[row].first &&
           point.x <= hull_rows[row].second;
  }

  int minutia_count = 0;
  std::vector<CodeTable> code_tables;
  std::array<float, kMaxCodedMinutiae> x{}, y{};
  std::array<int32_t, kMaxCodedMinutiae> angles{};
  // For each angle in two full rotations, the number of minutiae that precede it.
  std::array<uint8_t, 2 * print::kFullCircle + 1> angle_offsets{};

  // The minimum and maximum x of the convex hull in each row.
  static constexpr int kHullRowHeight = 8;
  static constexpr int kHullRowCount = 256 / kHullRowHeight;
  std::array<std::pair<float, float>, kHullRowCount> hull_rows;

 private:
  struct LazyPlan {
    std::once_flag once;
    std::unique_ptr<ScanPlan> plan;
  };

  CodedFinger finger_;
  mutable std::array<std::array<LazyPlan, kScanDensityCount>, kPoseLevelCount> plans_;
};

}  // namespace whorl::index
