#include "matcher/index/center.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "matcher/network/network.h"

namespace whorl::index {
namespace {

using print::Point;
using print::RidgeField;

// Trained by matcher/tools/training/train_center.py. New weights require a new kEntryVersion.
constexpr uint8_t kCenterNetworkWeights[] = {
#include "matcher/index/center.weights.inc"
};

// These must match train_center.py. Lengths are in input cells.
constexpr int kCenterInputSize = 32;
constexpr int kCenterOutputStride = 4;
constexpr float kCenterOffsetUnit = 4;
constexpr float kCenterRotationUnit = 0.2F;  // In radians.
constexpr float kPixelsPerInputCell = 16;

// The outputs at each location of a coarse grid. Their weighted mean is the result.
enum VoteChannel : uint8_t {
  kLogWeight,
  kOffsetX,
  kOffsetY,
  kRotationOffset,
  kLogLocationError,
  kLogRotationError,
  kVoteChannelCount,
};

struct FieldSummary {
  Point centroid;
  float mean_period = 0;
};

FieldSummary SummarizeField(const RidgeField& field) {
  int64_t cell_count = 0, column_sum = 0, row_sum = 0, period_sum = 0;
  for (int row = 0; row < field.row_count; ++row) {
    for (int column = 0; column < field.column_count; ++column) {
      const RidgeField::Cell cell = field.cells[row * field.column_count + column];
      if (cell.clarity == 0) continue;
      ++cell_count;
      column_sum += column;
      row_sum += row;
      period_sum += cell.period;
    }
  }
  const float divisor = std::max<int64_t>(cell_count, 1);
  return {{field.left + (column_sum / divisor + 0.5F) * RidgeField::kCellSize,
           field.top + (row_sum / divisor + 0.5F) * RidgeField::kCellSize},
          std::max(period_sum / divisor, 1.0F)};
}

}  // namespace

FingerCenter EstimateCenter(const RidgeField& field, print::Angle rotation, float scale) {
  static const network::Network kNetwork(kCenterNetworkWeights);
  const FieldSummary summary = SummarizeField(field);
  const Point axis = print::GetUnitVector(rotation);
  const auto to_print_point = [&](float x, float y) {
    const float factor = kPixelsPerInputCell / scale;
    const Point offset = print::FromLocal(
        axis, {(x - kCenterInputSize / 2.0F) * factor, (y - kCenterInputSize / 2.0F) * factor});
    return Point{summary.centroid.x + offset.x, summary.centroid.y + offset.y};
  };
  // The encoding of `encode_field` in train_pose.py.
  network::Activations input(kCenterInputSize, kCenterInputSize, 4);
  for (int y = 0; y < kCenterInputSize; ++y) {
    for (int x = 0; x < kCenterInputSize; ++x) {
      const Point point = to_print_point(x + 0.5F, y + 0.5F);
      const RidgeField::Cell cell = field.GetCellAt(point.x, point.y);
      std::array<float, 4> values{};
      if (cell.clarity > 0) {
        const Point doubled = print::GetUnitVector(2 * (cell.orientation - rotation));
        values = {doubled.x, -doubled.y,
                  std::clamp(3 * (cell.period / summary.mean_period - 1), -1.0F, 1.0F), 1};
      }
      std::ranges::transform(values, input.at(x, y),
                             [](float value) { return static_cast<uint8_t>(64.5F + 63 * value); });
    }
  }

  const print::Plane<float> votes = kNetwork.RunInference(std::move(input));
  constexpr int kGridSize = kCenterInputSize / kCenterOutputStride;
  const int channel_count = votes.width / kGridSize;
  float max_log_weight = -INFINITY;
  for (size_t i = 0; i < votes.values.size(); i += channel_count) {
    max_log_weight = std::max(max_log_weight, votes.values[i + kLogWeight]);
  }
  std::array<float, kVoteChannelCount> means{};
  float weight_sum = 0;
  for (int y = 0; y < kGridSize; ++y) {
    for (int x = 0; x < kGridSize; ++x) {
      std::array<float, kVoteChannelCount> vote;
      std::copy_n(&votes.at(x * channel_count, y), vote.size(), vote.begin());
      vote[kOffsetX] = vote[kOffsetX] * kCenterOffsetUnit + (x + 0.5F) * kCenterOutputStride;
      vote[kOffsetY] = vote[kOffsetY] * kCenterOffsetUnit + (y + 0.5F) * kCenterOutputStride;
      const float weight = std::exp(vote[kLogWeight] - max_log_weight);
      weight_sum += weight;
      for (size_t i = 0; i < vote.size(); ++i) means[i] += weight * vote[i];
    }
  }
  for (float& mean : means) mean /= weight_sum;
  return {.location = to_print_point(means[kOffsetX], means[kOffsetY]),
          .rotation = static_cast<print::Angle>(
              rotation + print::ToAngle(kCenterRotationUnit * means[kRotationOffset])),
          .location_error = kPixelsPerInputCell * std::exp(means[kLogLocationError]),
          .rotation_error =
              kCenterRotationUnit * std::exp(means[kLogRotationError]) / print::ToRadians(1)};
}

}  // namespace whorl::index
