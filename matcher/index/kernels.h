#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "matcher/index/probe_finger.h"
#include "matcher/index/segment.h"

// The inner loops of a search. They are dispatched at run time and give identical results on every
// SIMD target. `angle_tolerance` is the maximum absolute direction difference of compared minutiae.
namespace whorl::index {

// The evidence of each slot of a segment, modulo 2^16, which only duplicated minutiae can reach.
using ScanEvidence = std::array<uint16_t, Segment::kMaxPrints + Segment::kPaddingCount>;

// Sets the `evidence` of each print of `segment` to the sum over its postings in the key ranges of
// `plan`. Returns the number of postings that it read.
int64_t ScanSegment(const Segment& segment, const ScanPlan& plan, ScanEvidence& evidence);

// The square root of the evidence that passes the scan, as a function of the reference's minutia
// count.
struct MinEvidenceRoot {
  float intercept = 0;
  float slope = 0;
};

// Sets `slots` to those whose `evidence` reaches `min_root`, in ascending order.
void FindPassingSlots(const Segment& segment, const ScanEvidence& evidence,
                      MinEvidenceRoot min_root, std::vector<uint16_t>& slots);

// FindMostSimilarCodes processes reference minutiae in groups of this size. It compares all of a
// group with every probe minutia that is within the angle tolerance of the group's angle range.
inline constexpr int kGroupSize = 16;

// For each reference minutia, the first probe minutia with the most similar code.
struct BestCodeMatches {
  std::array<uint8_t, kMaxCodedMinutiae> similarities;
  std::array<uint8_t, kMaxCodedMinutiae> probe_indexes;  // 0 where the similarity is 0.
};

// Fills `matches`. `reference` must be followed by Block::kPaddingBytes readable bytes.
void FindMostSimilarCodes(CodedPrint reference, const ProbeFinger& probe, int angle_tolerance,
                          BestCodeMatches& matches);

// Pairs of minutiae with similar codes. Elements past `size` have weight 0.
struct CandidatePairs {
  static constexpr int kCapacity = 32;

  int size = 0;
  std::array<float, kCapacity> x{}, y{}, probe_x{}, probe_y{};
  std::array<int32_t, kCapacity> rotation{};  // The probe angle minus the reference angle.
  std::array<int32_t, kCapacity> weight{};
};

// A pair is consistent with an anchor pair if their rotations differ by at most kRotationTolerance
// and the anchor's rigid transform maps it with a squared error of at most
// kBaseSquaredError + kRelativeSquaredError * (its squared distance from the anchor).
inline constexpr int kRotationTolerance = 16;
inline constexpr float kBaseSquaredError = 16;
inline constexpr float kRelativeSquaredError = 0.05F;
// Only pairs with at least this fraction of the maximum weight are tried as anchors.
inline constexpr float kMinAnchorWeightFraction = 0.6F;

struct ConsistentPairs {
  int weight = 0;
  uint32_t pair_mask = 0;  // One bit per element of CandidatePairs.
};

// Returns the maximum-weight set of `pairs` that are consistent with one anchor. The first anchor
// wins a tie.
ConsistentPairs FindConsistentPairs(const CandidatePairs& pairs);

// The minutiae of a reference, transformed to the probe's coordinates.
struct AlignedMinutiae {
  int size = 0;
  std::array<float, kMaxCodedMinutiae> x{}, y{};
  std::array<int32_t, kMaxCodedMinutiae> angles{};
};

// The distance, in kCoordinateUnit, that is equivalent to one unit of angle difference.
inline constexpr float kDistancePerAngle = 0.3F;

// For each reference minutia, the bits of a float: the squared distance, in location and direction,
// to the nearest probe minutia. The low kIndexBits hold that minutia's index, and break ties.
using NearestMinutiae = std::array<uint32_t, kMaxCodedMinutiae>;
inline constexpr int kIndexBits = 8;
inline constexpr uint32_t kNoNearestMinutia = 0x7f000000;

void FindNearestMinutiae(const AlignedMinutiae& aligned, const ProbeFinger& probe,
                         NearestMinutiae& nearest);

}  // namespace whorl::index
