#include "matcher/index/kernels.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <random>

#include "matcher/simd/targets.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::index {
namespace {

using print::kFullCircle;
using print::Point;
using print::SubtractAngles;
using simd::ForEachTarget;
using simd::GetTargetName;
using synth::GenerateSyntheticPrint;

class KernelTest : public testing::Test {
 protected:
  // Slot 1 of the result has no minutiae, and slot 2 has the maximum number.
  std::shared_ptr<const Block> MakeBlock(int print_count) {
    std::vector<Block::Member> members;
    for (int i = 0; i < print_count; ++i) {
      print::FingerprintFeatures features = GenerateSyntheticPrint(i, 0);
      if (i == 1) features.minutiae.clear();
      for (int impression = 1; i == 2 && impression < 4; ++impression) {
        features.minutiae.append_range(GenerateSyntheticPrint(i, impression).minutiae);
      }
      const std::vector<CodedMinutia> minutiae = EncodeFinger(features, 1).minutiae;
      std::string& buffer = buffers_.emplace_back();
      CodedPrint::AppendMinutiae(minutiae, buffer);
      members.emplace_back(
          i, CodedPrint(reinterpret_cast<const uint8_t*>(buffer.data()), minutiae.size()));
    }
    return std::make_shared<Block>(PrintClass(), members);
  }

  // Returns an integer in [-`radius`, `radius`).
  int SampleOffset(int radius) { return static_cast<int>(random_() % (2 * radius)) - radius; }

  std::deque<std::string> buffers_;
  const ProbeFinger probe_{EncodeFinger(GenerateSyntheticPrint(0, 1), 1)};
  std::mt19937 random_{1};
};

int ScanPrintScalar(CodedPrint reference, const ScanPlan& plan) {
  int evidence = 0;
  for (int i = 0; i < reference.minutia_count; ++i) {
    const int x = QuantizeCoordinate(reference.x()[i]), y = QuantizeCoordinate(reference.y()[i]);
    const int key = MakeKey(reference.angles()[i] / kDirectionBinWidth,
                            reference.code_bytes(0)[i] % kPrefixCount, y / 2, x / 2);
    for (const ScanPlan::KeyRange& range : plan.key_ranges) {
      if (key < range.first_key || key > range.last_key) continue;
      const auto& tables = plan.tables[range.minutia_index].nibbles;
      int value = range.max_evidence - tables[6][x] - tables[7][y];
      for (int k = 1; k < kPostedBits / 4; ++k) {
        value -= tables[k - 1][reference.code_bytes(k / 2)[i] >> k % 2 * 4 & 15];
      }
      evidence += std::max(0, value);
    }
  }
  return evidence;
}

TEST_F(KernelTest, ScanSegmentMatchesScalarCodeOnEveryTarget) {
  const std::shared_ptr<const Block> block = MakeBlock(101);
  for (const int block_count : {1, 70}) {
    const Segment segment(Segment::Blocks(block_count, block));
    ASSERT_EQ(segment.has_grid_lists(), block_count > 1);
    for (const int pose_level : {0, 2, kUnknownPoseLevel}) {
      const ScanPlan& plan = probe_.GetScanPlan(pose_level, ScanDensity::kDense);
      std::vector<int> expected(segment.size());
      for (int i = 0; i < segment.size(); ++i) {
        expected[i] = i < block->size() ? ScanPrintScalar(block->coded_print(i), plan)
                                        : expected[i - block->size()];
      }
      ASSERT_GT(expected[0], 0);
      ForEachTarget([&] {
        ScanEvidence evidence;
        ScanSegment(segment, plan, evidence);
        EXPECT_EQ(std::vector<int>(evidence.begin(), evidence.begin() + segment.size()), expected)
            << GetTargetName() << ", pose_level " << pose_level;
      });
    }
  }
}

TEST_F(KernelTest, FindPassingSlotsMatchesScalarCodeOnEveryTarget) {
  const Segment segment({MakeBlock(70)});
  constexpr MinEvidenceRoot kMinRoot{.intercept = -2, .slope = 0.25F};
  ScanEvidence evidence{};
  std::vector<uint16_t> expected;
  for (int slot = 0; slot < segment.size(); ++slot) {
    evidence[slot] = random_() % 200;
    const float root =
        std::max(0.0F, kMinRoot.intercept + kMinRoot.slope * segment.minutia_counts()[slot]);
    if (evidence[slot] >= root * root) expected.push_back(slot);
  }
  ForEachTarget([&] {
    std::vector<uint16_t> slots;
    FindPassingSlots(segment, evidence, kMinRoot, slots);
    EXPECT_EQ(slots, expected) << GetTargetName();
  });
}

TEST_F(KernelTest, FindMostSimilarCodesMatchesScalarCodeOnEveryTarget) {
  const Block block = *MakeBlock(20);
  for (int slot = 0; slot < block.size(); ++slot) {
    const CodedPrint reference = block.coded_print(slot);
    const int angle_tolerance = 20 + slot * 5;
    std::vector<std::pair<int, int>> expected(reference.minutia_count);
    for (int i = 0; i < reference.minutia_count; ++i) {
      const int first = i / kGroupSize * kGroupSize;
      const int last = std::min(first + kGroupSize, reference.minutia_count) - 1;
      const ProbeFinger::Range range = probe_.FindMinutiaeByAngle(
          reference.angles()[first] - angle_tolerance, reference.angles()[last] + angle_tolerance);
      for (int j = range.first; j < range.first + range.count; ++j) {
        const int probe_index = probe_.ToMinutiaIndex(j);
        const int similarity = probe_.ComputeCodeSimilarity(probe_index, reference, i);
        if (similarity > expected[i].first) expected[i] = {similarity, probe_index};
      }
    }
    ForEachTarget([&] {
      BestCodeMatches matches;
      FindMostSimilarCodes(reference, probe_, angle_tolerance, matches);
      for (int i = 0; i < reference.minutia_count; ++i) {
        const std::pair<int, int> actual(matches.similarities[i], matches.probe_indexes[i]);
        ASSERT_EQ(actual, expected[i]) << GetTargetName();
      }
    });
  }
}

ConsistentPairs FindConsistentPairsScalar(const CandidatePairs& pairs) {
  ConsistentPairs best;
  const int min_weight = kMinAnchorWeightFraction * std::ranges::max(pairs.weight);
  for (int anchor = 0; anchor < pairs.size; ++anchor) {
    if (pairs.weight[anchor] < min_weight) continue;
    ConsistentPairs current;
    for (int i = 0; i < pairs.size; ++i) {
      const Point offset{pairs.x[i] - pairs.x[anchor], pairs.y[i] - pairs.y[anchor]};
      const Point rotated = print::FromLocal(print::GetUnitVector(pairs.rotation[anchor]), offset);
      const float dx = rotated.x - (pairs.probe_x[i] - pairs.probe_x[anchor]);
      const float dy = rotated.y - (pairs.probe_y[i] - pairs.probe_y[anchor]);
      const float max_squared_error =
          kBaseSquaredError + kRelativeSquaredError * (offset.x * offset.x + offset.y * offset.y);
      const int rotation_error = SubtractAngles(pairs.rotation[i], pairs.rotation[anchor]);
      if (dx * dx + dy * dy <= max_squared_error &&
          std::abs(rotation_error) <= kRotationTolerance) {
        current = {current.weight + pairs.weight[i], current.pair_mask | 1U << i};
      }
    }
    if (current.weight > best.weight) best = current;
  }
  return best;
}

TEST_F(KernelTest, FindConsistentPairsMatchesScalarCodeOnEveryTarget) {
  for (int size = 0; size <= CandidatePairs::kCapacity; ++size) {
    CandidatePairs pairs{.size = size};
    for (int i = 0; i < size; ++i) {
      pairs.x[i] = SampleOffset(50);
      pairs.probe_x[i] = pairs.x[i] + SampleOffset(12);
      pairs.y[i] = SampleOffset(50);
      pairs.probe_y[i] = pairs.y[i] + SampleOffset(12);
      pairs.rotation[i] = SampleOffset(14);
      pairs.rotation[i] += kFullCircle * SampleOffset(1);
      pairs.weight[i] = 24 + SampleOffset(20);
    }
    const ConsistentPairs expected = FindConsistentPairsScalar(pairs);
    ForEachTarget([&] {
      const ConsistentPairs actual = FindConsistentPairs(pairs);
      EXPECT_EQ(actual.weight, expected.weight) << GetTargetName();
      EXPECT_EQ(actual.pair_mask, expected.pair_mask) << GetTargetName();
    });
  }
}

TEST_F(KernelTest, FindNearestMinutiaeMatchesScalarCodeOnEveryTarget) {
  AlignedMinutiae aligned{.size = kMaxCodedMinutiae};
  NearestMinutiae expected;
  for (int i = 0; i < aligned.size; ++i) {
    aligned.x[i] = random_() % 1000 / 7.0F - 70;
    aligned.y[i] = random_() % 1000 / 7.0F - 70;
    aligned.angles[i] = random_() % 600;
    expected[i] = kNoNearestMinutia;
    for (int j = 0; j < probe_.minutia_count; ++j) {
      const float dx = aligned.x[i] - probe_.x[j], dy = aligned.y[i] - probe_.y[j];
      const float angle_distance =
          SubtractAngles(aligned.angles[i], probe_.angles[j]) * kDistancePerAngle;
      const auto bits =
          std::bit_cast<uint32_t>(dx * dx + dy * dy + angle_distance * angle_distance);
      expected[i] = std::min(expected[i], bits >> kIndexBits << kIndexBits | j);
    }
  }
  ForEachTarget([&] {
    NearestMinutiae nearest;
    FindNearestMinutiae(aligned, probe_, nearest);
    EXPECT_EQ(nearest, expected) << GetTargetName();
  });
}

}  // namespace
}  // namespace whorl::index
