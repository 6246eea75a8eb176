#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "matcher/index/pose_model.h"
#include "matcher/index/segment.h"

namespace whorl::index {

// A similarity is log odds times kOddsScale. The similarity of a probe minutia to a reference
// minutia is its maximum similarity minus one penalty per nibble of the reference.
inline constexpr int kOddsScale = 8;
inline constexpr int kMaxPenalty = 63;  // The sum of four fits in a byte.
using Penalties = std::array<uint8_t, 16>;

// Fills `penalties` from the four bit weights at `weights`. Returns the log odds of the best
// nibble, whose penalty is 0.
float FillCodePenalties(const float* weights, Penalties& penalties);

// A sparser scan reads only the likeliest keys, and so finds fewer of the mated minutiae.
enum class ScanDensity : uint8_t { kDense, kMedium, kSparse };
inline constexpr int kScanDensityCount = 3;

// The posting lists that one probe finger reads in a class of segments, and how it scores them.
// Each minutia reads the keys that are likely to contain its mate.
struct ScanPlan {
  // The penalties of one minutia for the low and the high nibble of each plane.
  struct alignas(64) Table {
    std::array<Penalties, 2 * Segment::kPlaneCount> nibbles;
  };

  // Consecutive keys, of one direction bin and prefix, that one minutia reads.
  struct KeyRange {
    uint16_t first_key = 0;
    uint16_t last_key = 0;
    uint8_t minutia_index = 0;
    // A posting adds this minus its penalties, if positive, to the evidence of its print.
    uint8_t max_evidence = 0;
  };

  ScanPlan(std::span<const CodedMinutia> minutiae, const PoseModel& pose_model,
           ScanDensity density);

  std::vector<Table> tables;
  std::vector<KeyRange> key_ranges;  // Sorted by direction bin and prefix.
  PoseTolerance tolerance;
};

}  // namespace whorl::index
