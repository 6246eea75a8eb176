#include "matcher/index/scan_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "matcher/print/geometry.h"

namespace whorl::index {
namespace {

using NibbleLogOdds = std::array<float, 16>;

// Returns the log odds of each nibble value under the four bit weights at `weights`.
NibbleLogOdds ComputeNibbleLogOdds(const float* weights) {
  static constexpr auto kSigns = [] {
    std::array<NibbleLogOdds, 4> signs{};
    for (int bit = 0; bit < 4; ++bit) {
      for (int nibble = 0; nibble < 16; ++nibble) signs[bit][nibble] = nibble >> bit & 1 ? 1 : -1;
    }
    return signs;
  }();
  NibbleLogOdds log_odds{};
  for (int bit = 0; bit < 4; ++bit) {
    for (int nibble = 0; nibble < 16; ++nibble) {
      log_odds[nibble] += kSigns[bit][nibble] * weights[bit];
    }
  }
  return log_odds;
}

// Fills `penalties` from `log_odds`, and returns their maximum.
float FillPenalties(const NibbleLogOdds& log_odds, Penalties& penalties) {
  const float max_log_odds = std::ranges::max(log_odds);
  std::ranges::transform(log_odds, penalties.begin(), [&](float value) {
    return std::min<float>((max_log_odds - value) * kOddsScale + 0.5F, kMaxPenalty);
  });
  return max_log_odds;
}

// Returns the log odds of each of `kCount` equal intervals of a location's range, for the mate of
// a minutia at `coordinate`.
template <int kCount>
std::array<float, kCount> ComputeLocationLogOdds(const OffsetModel& model, int coordinate) {
  constexpr float kWidth = 1.0F * kLocationStep * kLocationStepCount / kCount;
  constexpr float kOutermostCenter = kWidth * (kCount - 1) / 2;
  const float clamped = std::clamp<float>(coordinate, -kOutermostCenter, kOutermostCenter);
  std::array<float, kCount> log_odds;
  for (int i = 0; i < kCount; ++i) {
    log_odds[i] = model.ComputeLogOdds(i * kWidth - kOutermostCenter - clamped);
  }
  return log_odds;
}

// Fills the code penalties of `table`. Returns the log odds of the best code with each prefix.
NibbleLogOdds FillCodeTable(const BitOdds<kScanBits>& odds, ScanPlan::Table& table) {
  float max_log_odds = odds.bias;
  for (int i = 0; i < 2 * Segment::kCodePlaneCount; ++i) {
    max_log_odds += FillCodePenalties(&odds.weights[kPrefixBits + 4 * i], table.nibbles[i]);
  }
  // The bits that postings omit contribute their mean odds, the hyperbolic cosine of their weights.
  for (int bit = kPostedBits; bit < kScanBits; ++bit) {
    max_log_odds += std::sqrt(1 + print::Square(odds.weights[bit])) - 1;
  }
  NibbleLogOdds log_odds = ComputeNibbleLogOdds(odds.weights.data());
  for (float& value : log_odds) value += max_log_odds;
  return log_odds;
}

void AddMinutia(const CodedMinutia& minutia, const PoseModel& pose_model, ScanDensity density,
                ScanPlan& plan) {
  // The standard errors of one minutia's quantized location and direction, as hyperbolic scales.
  constexpr float kStepNoise = 2, kCellNoise = 3.5F, kBinNoise = 4;
  // A key is read if its log odds reach a threshold, and a posting adds evidence above a floor.
  // Both rise with the information in the poses, so that certain poses read and find less noise.
  struct LinearFunction {
    float intercept, slope;
  };
  constexpr LinearFunction kThresholds[kScanDensityCount] = {
      {-0.3F, 1.05F}, {0.7F, 1}, {1.3F, 1.05F}};
  constexpr LinearFunction kFloor{3.7F, 0.9F};

  const uint8_t minutia_index = plan.tables.size();
  ScanPlan::Table& table = plan.tables.emplace_back();
  const NibbleLogOdds max_code_log_odds = FillCodeTable(minutia.odds.scan, table);
  const float radius = std::sqrt(print::Square(minutia.x) + print::Square(minutia.y));
  const OffsetModel step_model = pose_model.MakeLocationModel(radius, kStepNoise);
  const OffsetModel cell_model = pose_model.MakeLocationModel(radius, kCellNoise);
  const OffsetModel bin_model = pose_model.MakeDirectionModel(kBinNoise);
  const float max_location_log_odds =
      FillPenalties(ComputeLocationLogOdds<kLocationStepCount>(step_model, minutia.x),
                    table.nibbles[2 * Segment::kCodePlaneCount]) +
      FillPenalties(ComputeLocationLogOdds<kLocationStepCount>(step_model, minutia.y),
                    table.nibbles[2 * Segment::kCodePlaneCount + 1]);
  const float information = 2 * cell_model.information() + bin_model.information();
  const auto [intercept, slope] = kThresholds[std::to_underlying(density)];
  const float threshold = intercept + slope * information;
  const float floor = kFloor.intercept + kFloor.slope * information;

  const auto column_log_odds = ComputeLocationLogOdds<kGridSide>(cell_model, minutia.x);
  const auto row_log_odds = ComputeLocationLogOdds<kGridSide>(cell_model, minutia.y);
  const float max_column_log_odds = std::ranges::max(column_log_odds);
  const float max_cell_log_odds = max_column_log_odds + std::ranges::max(row_log_odds);
  const float min_cell_log_odds =
      std::ranges::min(column_log_odds) + std::ranges::min(row_log_odds);
  const NibbleLogOdds prefix_log_odds = ComputeNibbleLogOdds(minutia.odds.prefix.weights.data());
  const float max_prefix_log_odds = std::ranges::max(prefix_log_odds);
  for (int bin = 0; bin < kDirectionBinCount; ++bin) {
    const float bin_log_odds = bin_model.ComputeLogOdds(
        print::SubtractAngles(bin * kDirectionBinWidth + kDirectionBinWidth / 2, minutia.angle));
    const float bin_deficit = threshold - bin_log_odds - minutia.odds.prefix.bias;
    if (max_prefix_log_odds + max_cell_log_odds < bin_deficit) continue;
    for (int prefix = 0; prefix < kPrefixCount; ++prefix) {
      const float deficit = bin_deficit - prefix_log_odds[prefix];
      if (max_cell_log_odds < deficit) continue;
      const float max_log_odds = max_code_log_odds[prefix] + max_location_log_odds + bin_log_odds;
      const uint8_t max_evidence =
          std::clamp<float>((max_log_odds - floor) * kOddsScale + 0.5F, 0, UINT8_MAX);
      if (max_evidence == 0) continue;
      const auto add_range = [&](int first_cell, int last_cell) {
        const int base = MakeKey(bin, prefix, 0, 0);
        plan.key_ranges.emplace_back(base + first_cell, base + last_cell, minutia_index,
                                     max_evidence);
      };
      if (min_cell_log_odds >= deficit) {
        add_range(0, kGridCellCount - 1);
        continue;
      }
      for (int row = 0; row < kGridSide; ++row) {
        const float row_deficit = deficit - row_log_odds[row];
        if (max_column_log_odds < row_deficit) continue;
        int first = 0, last = kGridSide - 1;
        while (column_log_odds[first] < row_deficit) ++first;
        while (column_log_odds[last] < row_deficit) --last;
        add_range(row * kGridSide + first, row * kGridSide + last);
      }
    }
  }
}

// Sorts `key_ranges` by direction bin and prefix, with a counting sort.
void SortKeyRanges(std::vector<ScanPlan::KeyRange>& key_ranges) {
  std::array<int, kKeyCount / kGridCellCount + 1> offsets{};
  for (const auto& range : key_ranges) ++offsets[range.first_key / kGridCellCount + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<ScanPlan::KeyRange> sorted(key_ranges.size());
  for (const auto& range : key_ranges) sorted[offsets[range.first_key / kGridCellCount]++] = range;
  key_ranges = std::move(sorted);
}

}  // namespace

float FillCodePenalties(const float* weights, Penalties& penalties) {
  return FillPenalties(ComputeNibbleLogOdds(weights), penalties);
}

ScanPlan::ScanPlan(std::span<const CodedMinutia> minutiae, const PoseModel& pose_model,
                   ScanDensity density)
    : tolerance(pose_model.MakeTolerance()) {
  tables.reserve(minutiae.size());
  for (const CodedMinutia& minutia : minutiae) AddMinutia(minutia, pose_model, density, *this);
  SortKeyRanges(key_ranges);
}

}  // namespace whorl::index
