#include "matcher/tools/synth/synthetic_print.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>

#include "matcher/print/geometry.h"
#include "matcher/print/plane.h"
#include "matcher/tools/synth/ridge_flow.h"
#include "matcher/tools/synth/ridge_pattern.h"
#include "matcher/tools/synth/skin_warp.h"
#include "matcher/tools/synth/smooth_noise.h"

// Lengths are in pixels at 500 ppi. The rates and standard deviations make minutia counts and mated
// and non-mated scores resemble those of real prints; see docs/search.md.
namespace whorl::synth {
namespace {

using print::Angle;
using print::FingerprintFeatures;
using print::GetUnitVector;
using print::kFullCircle;
using print::Minutia;
using print::MinutiaType;
using print::Plane;
using print::Point;
using print::RidgeField;
using print::ToAngle;

constexpr int kImageWidth = 480;
constexpr int kImageHeight = 600;

// Evaluating a ridge flow would dominate the run time, so each finger mirrors, scales and bends one
// of a fixed set of tabulated flows. Sharing flows raises non-mated scores; it cannot lower them.
constexpr int kFlowCount = 512;
constexpr int kFlowGridSpacing = 10;

// Minutiae are generated per square tile: single ones where diverging ridges need a new ridge
// between them, and opposite pairs anywhere.
constexpr int kTileSize = 16;
// The fraction of the space created by divergence that new ridges fill.
constexpr float kNewRidgeFraction = 0.9F;
constexpr float kMaxSingleProbability = 0.75F;  // Per tile.
constexpr float kPairProbability = 8.2F;        // Per tile, in units of 1/256.

// Combines `a` and `b` with the finalizer of SplitMix64.
uint64_t MixSeeds(uint64_t a, uint64_t b) {
  uint64_t z = a * 0x9e3779b97f4a7c15 + b * 0xd1b54a32d192ed03 + 1;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

int MakeTileId(int column, int row) { return row * 1024 + column; }

struct FlowCell {
  Angle direction = 0;             // The ridge direction in which the ridges diverge.
  uint8_t period = 0;              // In quarter pixels.
  uint8_t single_probability = 0;  // Of a new ridge per tile, in units of 1/256.
};

Plane<FlowCell> TabulateFlow(int flow_index) {
  RandomGenerator random(MixSeeds(flow_index, kFlowCount));
  const RidgePattern pattern((flow_index + 0.5F) / kFlowCount, random);
  const SmoothNoise orientation_noise(kPadWidth, kPadHeight, 110, 0.082F, random);
  const auto to_point = [](int x, int y) {
    return Point{x * kFlowGridSpacing - kPadWidth / 2.0F, y * kFlowGridSpacing - kPadHeight / 2.0F};
  };
  Plane<float> orientations(kPadWidth / kFlowGridSpacing, kPadHeight / kFlowGridSpacing);
  for (int y = 0; y < orientations.height; ++y) {
    for (int x = 0; x < orientations.width; ++x) {
      orientations.at(x, y) = pattern.ComputeOrientation(to_point(x, y)) +
                              orientation_noise(x * kFlowGridSpacing, y * kFlowGridSpacing);
    }
  }
  Plane<FlowCell> cells(orientations.width, orientations.height);
  for (int y = 0; y < cells.height; ++y) {
    for (int x = 0; x < cells.width; ++x) {
      const auto compute_derivative = [&](int dx, int dy) {
        const float difference =
            orientations.GetClamped(x + dx, y + dy) - orientations.GetClamped(x - dx, y - dy);
        return std::remainder(difference, print::kPi) / (2 * kFlowGridSpacing);
      };
      const Angle angle = ToAngle(orientations.at(x, y));
      const Point tangent = GetUnitVector(angle), normal = GetUnitVector(angle + kFullCircle / 4);
      const Point residual = pattern.ComputeResidualDensity(to_point(x, y));
      const float period = RidgePattern::ComputePeriod(to_point(x, y));
      const float divergence =
          normal.x * compute_derivative(1, 0) + normal.y * compute_derivative(0, 1);
      const float density =
          kNewRidgeFraction * divergence / period + tangent.x * residual.x + tangent.y * residual.y;
      cells.at(x, y) = FlowCell(
          density < 0 ? angle + kFullCircle / 2 : angle, 4 * period,
          256 * std::min(kMaxSingleProbability, std::abs(density) * kTileSize * kTileSize));
    }
  }
  return cells;
}

const Plane<FlowCell>& GetCachedFlow(int flow_index) {
  static std::array<std::once_flag, kFlowCount> once_flags;
  static std::array<Plane<FlowCell>, kFlowCount> flows;
  std::call_once(once_flags[flow_index], [&] { flows[flow_index] = TabulateFlow(flow_index); });
  return flows[flow_index];
}

// The ridges and minutiae of one finger. Coordinates are relative to the core, with y down.
class FingerModel {
 public:
  explicit FingerModel(uint64_t seed) : FingerModel(seed, RandomGenerator(seed)) {}

  FlowCell GetFlow(Point point) const {
    FlowCell cell = flow_.GetClamped(
        std::lrint((kPadWidth / 2.0F + mirror_sign_ * scale_ * point.x) / kFlowGridSpacing),
        std::lrint((kPadHeight / 2.0F + scale_ * point.y) / kFlowGridSpacing));
    if (mirror_sign_ < 0) cell.direction = kFullCircle / 2 - cell.direction;
    cell.direction += static_cast<int>(angle_gradient_.x * point.x + angle_gradient_.y * point.y);
    return cell;
  }

  // Writes the minutiae of one tile to `minutiae` and returns their count: none, the start of a new
  // ridge, or both ends of a short ridge.
  int GenerateTileMinutiae(int column, int row, std::array<Minutia, 2>& minutiae) const {
    const uint64_t hash = MixSeeds(seed_, MakeTileId(column, row));
    const auto get_byte = [&](int index) { return static_cast<int>(hash >> (8 * index) & 255); };
    const auto set_minutia = [&](int index, Point point, int direction) {
      minutiae[index] =
          Minutia(point.x, point.y, direction + get_byte(4 + index) % 9 - 4,
                  get_byte(6 + index) < 140 ? MinutiaType::kEnding : MinutiaType::kBifurcation);
    };
    const Point center{(column + get_byte(0) / 256.0F) * kTileSize,
                       (row + get_byte(1) / 256.0F) * kTileSize};
    const FlowCell flow = GetFlow(center);
    const float sample = GetStratifiedSample(column, row) / density_scale_;
    if (sample >= flow.single_probability + kPairProbability) return 0;
    if (sample < flow.single_probability) {
      set_minutia(0, center, flow.direction);
      return 1;
    }
    const float tangent_offset = 3.4F + 26 * (get_byte(2) / 256.0F) * (get_byte(2) / 256.0F);
    const float normal_offset = (get_byte(3) / 128.0F - 1) * (1.3F + 0.11F * tangent_offset);
    const Point offset =
        print::FromLocal(GetUnitVector(flow.direction), {tangent_offset, normal_offset});
    for (int i = 0; i < 2; ++i) {
      const int sign = 2 * i - 1;
      const Point point{center.x + sign * offset.x, center.y + sign * offset.y};
      const Angle direction = GetFlow(point).direction;
      const bool is_reversed =
          std::abs(print::SubtractAngles(direction, flow.direction)) > kFullCircle / 4;
      set_minutia(i, point, direction + (is_reversed == (i == 1) ? 0 : kFullCircle / 2));
    }
    return 2;
  }

 private:
  FingerModel(uint64_t seed, RandomGenerator random)
      : seed_(seed),
        flow_(GetCachedFlow(random.GenerateSeed() % kFlowCount)),
        mirror_sign_(random.SampleBernoulli(0.5F) ? -1 : 1),
        scale_(random.SampleUniform(0.77F, 0.94F)),
        angle_gradient_{random.SampleNormal(0.019F), random.SampleNormal(0.019F)},
        density_scale_(std::exp(random.SampleNormal(0.16F))) {}

  // Returns a value from 0 to 255. Real ridges begin at regular intervals as space permits, so the
  // values of each group of 3 by 3 tiles are evenly spaced instead of independent.
  int GetStratifiedSample(int column, int row) const {
    constexpr std::array kStrides = {1, 2, 4, 5, 7, 8};  // Coprime to 9.
    const int x = column + 300, y = row + 300;           // Non-negative.
    const uint64_t hash = MixSeeds(~seed_, MakeTileId(x / 3, y / 3));
    const int rank = (y % 3 * 3 + x % 3) * kStrides[(hash >> 8) % kStrides.size()];
    return (hash + rank * 256 / 9) % 256;
  }

  uint64_t seed_;
  const Plane<FlowCell>& flow_;
  float mirror_sign_;
  float scale_;
  Point angle_gradient_;  // In Angle units per pixel.
  float density_scale_;
};

// The elliptical contact area of one impression, and its mapping from the finger to the image.
class ContactArea {
 public:
  explicit ContactArea(RandomGenerator& random)
      : center_{random.SampleNormal(20), random.SampleNormal(38)},
        half_size_{random.SampleUniform(105, 155), random.SampleUniform(160, 255)},
        rotation_(ToAngle(random.SampleNormal(0.16F))),
        axis_(GetUnitVector(rotation_)),
        warp_(1, random) {}

  Angle rotation() const { return rotation_; }
  Point center() const { return center_; }
  Point half_size() const { return half_size_; }

  // Returns 0 at the center of the area and 1 on its boundary.
  float ComputeSquaredRadius(Point point) const {
    const float x = (point.x - center_.x) / half_size_.x, y = (point.y - center_.y) / half_size_.y;
    return x * x + y * y;
  }

  Point ToImage(Point point) const {
    const Point offset = print::FromLocal(axis_, warp_({point.x - center_.x, point.y - center_.y}));
    return {kImageWidth / 2.0F + offset.x, kImageHeight / 2.0F + offset.y};
  }

  // Ignores the distortion, which is smaller than a cell of the ridge field.
  Point ToFinger(Point pixel) const {
    const Point offset =
        print::ToLocal(axis_, {pixel.x - kImageWidth / 2.0F, pixel.y - kImageHeight / 2.0F});
    return {center_.x + offset.x, center_.y + offset.y};
  }

 private:
  Point center_;
  Point half_size_;
  Angle rotation_;
  Point axis_;
  SkinWarp warp_;
};

// `noise` ranges from 0 for the best impression to 1 for the worst.
std::vector<Minutia> ObserveMinutiae(const FingerModel& finger, const ContactArea& contact,
                                     float noise, RandomGenerator& random,
                                     std::vector<int>& minutia_ids) {
  std::vector<Minutia> minutiae;
  minutiae.reserve(64);
  const auto append_observation = [&](Minutia minutia, float mean_quality) {
    const Point pixel = contact.ToImage(Point(minutia.x, minutia.y));
    const Point tangent = GetUnitVector(minutia.angle + contact.rotation());
    // Pressure displaces a minutia more along its ridge than across it.
    const float tangent_error = random.SampleNormal(2 + 1.5F * noise);
    const float normal_error = random.SampleNormal(1.2F + noise);
    const Point error = print::FromLocal(tangent, {tangent_error, normal_error});
    minutia.x = std::clamp<float>(pixel.x + error.x, 0, kImageWidth - 1);
    minutia.y = std::clamp<float>(pixel.y + error.y, 0, kImageHeight - 1);
    minutia.angle += contact.rotation() + ToAngle(random.SampleNormal(0.06F + 0.05F * noise));
    if (random.SampleBernoulli(0.2F)) {
      minutia.type = static_cast<MinutiaType>(3 - static_cast<int>(minutia.type));
    }
    minutia.quality = std::clamp(mean_quality + random.SampleUniform(-30, 30), 1.0F, 100.0F);
    minutiae.push_back(minutia);
  };

  const Point center = contact.center(), half_size = contact.half_size();
  const auto to_tile = [](float value) { return static_cast<int>(std::floor(value / kTileSize)); };
  const int last_row = to_tile(center.y + half_size.y);
  const int last_column = to_tile(center.x + half_size.x);
  for (int row = to_tile(center.y - half_size.y); row <= last_row; ++row) {
    for (int column = to_tile(center.x - half_size.x); column <= last_column; ++column) {
      std::array<Minutia, 2> tile_minutiae;
      for (int i = finger.GenerateTileMinutiae(column, row, tile_minutiae) - 1; i >= 0; --i) {
        const Minutia& minutia = tile_minutiae[i];
        const float squared_radius = contact.ComputeSquaredRadius(Point(minutia.x, minutia.y));
        const float miss_probability = 0.04F + 0.2F * noise + 0.1F * squared_radius;
        if (squared_radius > 1 || random.SampleBernoulli(miss_probability)) continue;
        append_observation(minutia, 112 - 45 * noise - 40 * squared_radius);
        minutia_ids.push_back(2 * MakeTileId(column, row) + i);
      }
    }
  }
  const int spurious_count = random.SampleUniform(0.5F, 1.5F) * (2 + 12 * noise);
  for (int i = 0; i < spurious_count; ++i) {
    const float radius = std::sqrt(random.SampleUniform(0, 1));
    const Point direction = GetUnitVector(random.GenerateSeed());
    const Point point{center.x + radius * half_size.x * direction.x,
                      center.y + radius * half_size.y * direction.y};
    const Angle angle =
        finger.GetFlow(point).direction + (random.SampleBernoulli(0.5F) ? kFullCircle / 2 : 0);
    append_observation(Minutia(point.x, point.y, angle, MinutiaType::kEnding), 35);
  }
  return minutiae;
}

RidgeField ObserveRidgeField(const FingerModel& finger, const ContactArea& contact, float noise) {
  constexpr int kCellSize = RidgeField::kCellSize;
  RidgeField field{.column_count = kImageWidth / kCellSize, .row_count = kImageHeight / kCellSize};
  field.cells.resize(field.column_count * field.row_count);
  for (int row = 0; row < field.row_count; ++row) {
    for (int column = 0; column < field.column_count; ++column) {
      const Point point = contact.ToFinger({(column + 0.5F) * kCellSize, (row + 0.5F) * kCellSize});
      const float squared_radius = contact.ComputeSquaredRadius(point);
      if (squared_radius > 1) continue;
      const FlowCell flow = finger.GetFlow(point);
      field.cells[row * field.column_count + column] =
          RidgeField::Cell((flow.direction + contact.rotation()) % (kFullCircle / 2), flow.period,
                           RidgeField::kMaxClarity + 0.9F - 3 * noise - 2 * squared_radius);
    }
  }
  return field;
}

// Models the extractor's pose estimate, whose uncertainty is small for 7 of 8 real prints.
print::Pose ObservePose(const ContactArea& contact, RandomGenerator& random) {
  const Angle rotation = contact.rotation() + ToAngle(random.SampleNormal(0.08F));
  const uint8_t uncertainty = random.SampleBernoulli(0.125F)
                                  ? random.SampleUniform(50, 120)
                                  : 13 + std::abs(random.SampleNormal(3.5F));
  return {rotation, uncertainty};
}

}  // namespace

FingerprintFeatures GenerateSyntheticPrint(uint64_t finger_seed, uint64_t impression_index) {
  std::vector<int> minutia_ids;
  return GenerateSyntheticPrint(finger_seed, impression_index, minutia_ids);
}

FingerprintFeatures GenerateSyntheticPrint(uint64_t finger_seed, uint64_t impression_index,
                                           std::vector<int>& minutia_ids) {
  minutia_ids.clear();
  const FingerModel finger(MixSeeds(finger_seed, 0));
  RandomGenerator random(MixSeeds(MixSeeds(finger_seed, 1), impression_index));
  const ContactArea contact(random);
  const float noise = std::pow(random.SampleUniform(0, 1), 2.0F);
  const print::Pose pose = ObservePose(contact, random);
  return {.width = kImageWidth,
          .height = kImageHeight,
          .quality = static_cast<int>(90 - 55 * noise),
          .pose = pose,
          .minutiae = ObserveMinutiae(finger, contact, noise, random, minutia_ids),
          .field = ObserveRidgeField(finger, contact, noise)};
}

FingerprintFeatures GenerateSyntheticPrint(uint64_t subject_seed, print::FingerPosition position,
                                           uint64_t impression_index) {
  FingerprintFeatures features = GenerateSyntheticPrint(
      MixSeeds(subject_seed, 2 + static_cast<int>(position)), impression_index);
  features.position = position;
  return features;
}

}  // namespace whorl::synth
