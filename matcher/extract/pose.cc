#include "matcher/extract/pose.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numeric>
#include <utility>

#include "matcher/network/network.h"

namespace whorl::extract {
namespace {

using network::Activations;
using network::Network;
using print::Angle;
using print::kFullCircle;
using print::Pose;
using print::RidgeField;
using print::ToAngle;
using print::ToRadians;

constexpr uint8_t kPoseWeights[] = {
#include "matcher/extract/pose.weights.inc"
};

// The side of the network's input in cells, centered on the field.
constexpr int kPoseInputSize = 48;
constexpr int kDirectionCount = 32;  // The output bins, counterclockwise from upright.
constexpr int kDirectionStep = kFullCircle / kDirectionCount;
// The probability mass that Pose::uncertainty covers.
constexpr float kCoverage = 0.98F;

using DirectionWeights = std::array<float, kDirectionCount>;

// Returns the network input for `field` rotated by `quarter_turn_count` times 90 degrees. Must
// match `encode_field` in matcher/tools/training/train_pose.py.
Activations EncodeField(const RidgeField& field, int quarter_turn_count) {
  float period_sum = 0, foreground_count = 0;
  for (const RidgeField::Cell& cell : field.cells) {
    period_sum += cell.period;
    foreground_count += cell.clarity > 0;
  }
  const auto quantize_value = [](float value) {
    return std::lrint(64 + 63 * std::clamp(value, -1.0F, 1.0F));
  };
  Activations input(kPoseInputSize, kPoseInputSize, 4);
  for (int y = 0; y < kPoseInputSize; ++y) {
    for (int x = 0; x < kPoseInputSize; ++x) {
      int column = x, row = y;
      for (int i = 0; i < quarter_turn_count; ++i)
        row = std::exchange(column, kPoseInputSize - 1 - row);
      const RidgeField::Cell cell =
          field.GetCell(column + (field.column_count - kPoseInputSize) / 2,
                        row + (field.row_count - kPoseInputSize) / 2);
      std::array<float, 4> values{};
      if (cell.clarity > 0) {
        const float doubled_angle =
            ToRadians(2 * cell.orientation + quarter_turn_count * kFullCircle / 2);
        values = {std::cos(doubled_angle), std::sin(doubled_angle),
                  3 * (cell.period * foreground_count / period_sum - 1), 1};
      }
      std::ranges::transform(values, input.at(x, y), quantize_value);
    }
  }
  return input;
}

// Returns the unnormalized probability of each direction. Averaging the logits over four rotations
// of 90 degrees reduces the network's error and makes the result equivariant to such rotations.
DirectionWeights ComputeDirectionWeights(const RidgeField& field) {
  static const Network kNetwork(kPoseWeights);
  DirectionWeights weights{};
  for (const int quarter_turn_count : {0, 1, 2, 3}) {
    const std::vector<float> logits =
        kNetwork.RunInference(EncodeField(field, quarter_turn_count)).values;
    for (size_t i = 0; i < logits.size(); ++i) {
      weights[(i + (4 - quarter_turn_count) * kDirectionCount / 4) % kDirectionCount] +=
          logits[i] * kDirectionCount / (4 * logits.size());
    }
  }
  const float max_logit = std::ranges::max(weights);
  for (float& value : weights) value = std::exp(value - max_logit);
  return weights;
}

}  // namespace

Pose EstimatePose(const RidgeField& field) {
  const DirectionWeights weights = ComputeDirectionWeights(field);
  std::complex<float> mean;
  for (int i = 0; i < kDirectionCount; ++i)
    mean += std::polar(weights[i], ToRadians(i * kDirectionStep));
  Pose pose{.rotation = ToAngle(std::arg(mean)), .uncertainty = 0};

  const float required_mass = kCoverage * std::reduce(weights.begin(), weights.end());
  for (float covered_mass = 0; covered_mass < required_mass && pose.uncertainty < kFullCircle / 2;
       ++pose.uncertainty) {
    for (const int angle_offset : {pose.uncertainty + 0, -pose.uncertainty - 1}) {
      covered_mass +=
          weights[Angle(pose.rotation + angle_offset + kDirectionStep / 2) / kDirectionStep] /
          kDirectionStep;
    }
  }
  return pose;
}

}  // namespace whorl::extract
