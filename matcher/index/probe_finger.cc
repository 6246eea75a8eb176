#include "matcher/index/probe_finger.h"

#include <cmath>
#include <numeric>

namespace whorl::index {
namespace {

using print::Point;

// Returns `value`, clamped to a byte, in all four bytes.
uint32_t RepeatByte(int value) { return std::clamp(value, 0, UINT8_MAX) * 0x01010101U; }

uint32_t ToRepeatedSimilarity(float log_odds) {
  return RepeatByte(std::floor(log_odds * kOddsScale + 0.5F));
}

ProbeFinger::CodeTable MakeCodeTable(const BitOdds<kCodeBits>& odds, int minutia_index) {
  ProbeFinger::CodeTable table{.minutia_index = RepeatByte(minutia_index)};
  float max_log_odds = odds.bias - ProbeFinger::kMinCodeLogOdds;
  for (int byte = 0; byte < CodedPrint::kCodeBytes; ++byte) {
    max_log_odds += FillCodePenalties(&odds.weights[8 * byte], table.low_nibbles[byte]);
    max_log_odds += FillCodePenalties(&odds.weights[8 * byte + 4], table.high_nibbles[byte]);
  }
  table.max_similarity = ToRepeatedSimilarity(max_log_odds);
  return table;
}

// Returns the minimum and maximum x of `hull` at `y`, or an inverted range if `y` is outside it.
std::pair<float, float> ComputeHullChord(std::span<const Point> hull, float y) {
  std::pair<float, float> chord{INFINITY, -INFINITY};
  for (size_t i = 0; i < hull.size(); ++i) {
    const Point a = hull[i], b = hull[i + 1 < hull.size() ? i + 1 : 0];
    if ((a.y <= y) == (b.y <= y)) continue;
    const float x = std::lerp(a.x, b.x, (y - a.y) / (b.y - a.y));
    chord = {std::min(chord.first, x), std::max(chord.second, x)};
  }
  return chord;
}

}  // namespace

ProbeFinger::ProbeFinger(CodedFinger finger)
    : minutia_count(finger.minutiae.size()), finger_(std::move(finger)) {
  code_tables.reserve(minutia_count);
  std::vector<print::Minutia> locations;
  for (int i = 0; i < minutia_count; ++i) {
    const CodedMinutia& minutia = finger_.minutiae[i];
    code_tables.push_back(MakeCodeTable(minutia.odds.code, i));
    x[i] = minutia.x;
    y[i] = minutia.y;
    angles[i] = minutia.angle;
    ++angle_offsets[minutia.angle + 1];
    ++angle_offsets[print::kFullCircle + minutia.angle + 1];
    locations.emplace_back(minutia.x, minutia.y);
  }
  std::partial_sum(angle_offsets.begin(), angle_offsets.end(), angle_offsets.begin());

  const std::vector<Point> hull = print::ComputeConvexHull(locations);
  for (int row = 0; row < kHullRowCount; ++row) {
    hull_rows[row] = ComputeHullChord(hull, (row + 0.5F) * kHullRowHeight - 128);
  }
}

const ScanPlan& ProbeFinger::GetScanPlan(int pose_level, ScanDensity density) const {
  // With an unknown pose, all levels have the same plan.
  if (std::isinf(finger_.pose_error.rotation)) pose_level = kUnknownPoseLevel;
  LazyPlan& lazy = plans_[pose_level][std::to_underlying(density)];
  std::call_once(lazy.once, [&] {
    lazy.plan = std::make_unique<ScanPlan>(
        finger_.minutiae, PoseModel(finger_.pose_error, kPoseLevels[pose_level]), density);
  });
  return *lazy.plan;
}

int ProbeFinger::ComputeCodeSimilarity(int minutia_index, CodedPrint reference,
                                       int reference_index) const {
  const CodeTable& table = code_tables[minutia_index];
  int similarity = static_cast<uint8_t>(table.max_similarity);
  for (int byte = 0; byte < CodedPrint::kCodeBytes; ++byte) {
    const uint8_t nibbles = reference.code_bytes(byte)[reference_index];
    similarity -= table.low_nibbles[byte][nibbles & 15] + table.high_nibbles[byte][nibbles >> 4];
  }
  return similarity;
}

}  // namespace whorl::index
