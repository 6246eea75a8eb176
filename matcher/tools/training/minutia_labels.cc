#include "matcher/tools/training/minutia_labels.h"

#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>

namespace whorl::training {
namespace {

using print::Plane;
using Bitmap = Plane<uint8_t>;

constexpr int kPruneLength = 4;  // In pixels.
// Clockwise, starting at the top.
constexpr std::array<std::array<int, 2>, 8> kNeighborOffsets = {
    {{0, -1}, {1, -1}, {1, 0}, {1, 1}, {0, 1}, {-1, 1}, {-1, 0}, {-1, -1}}};

struct NeighborCounts {
  int pixel_count = 0;
  int branch_count = 0;  // The crossing number.
};

NeighborCounts CountNeighbors(const Bitmap& bitmap, int x, int y) {
  NeighborCounts counts;
  std::array<bool, kNeighborOffsets.size()> is_set{};
  for (size_t i = 0; i < is_set.size(); ++i) {
    is_set[i] = bitmap.GetClamped(x + kNeighborOffsets[i][0], y + kNeighborOffsets[i][1]);
    counts.pixel_count += is_set[i];
  }
  for (size_t i = 0; i < is_set.size(); ++i) {
    counts.branch_count += is_set[i] && !is_set[(i + 1) % is_set.size()];
  }
  return counts;
}

// Erodes `bitmap` from each side in turn, until its lines are one pixel wide.
void ThinLines(Bitmap& bitmap) {
  constexpr int kIterationCount = 5;  // More than half the width of a ridge.
  for (int pass = 0; pass < 4 * kIterationCount; ++pass) {
    const auto [dx, dy] = kNeighborOffsets[std::array{0, 4, 2, 6}[pass % 4]];
    const Bitmap previous = bitmap;
    for (int y = 1; y + 1 < bitmap.height; ++y) {
      for (int x = 1; x + 1 < bitmap.width; ++x) {
        if (!previous.at(x, y) || previous.at(x + dx, y + dy)) continue;
        const NeighborCounts counts = CountNeighbors(bitmap, x, y);
        if (counts.branch_count == 1 && counts.pixel_count > 2) bitmap.at(x, y) = 0;
      }
    }
  }
}

// Shortens every line by kPruneLength, which removes the spurs that thinning leaves at wide ends.
void PruneSpurs(Bitmap& skeleton) {
  for (int iteration = 0; iteration < kPruneLength; ++iteration) {
    const Bitmap previous = skeleton;
    for (int y = 1; y + 1 < skeleton.height; ++y) {
      for (int x = 1; x + 1 < skeleton.width; ++x) {
        if (previous.at(x, y) && CountNeighbors(previous, x, y).branch_count == 1) {
          skeleton.at(x, y) = 0;
        }
      }
    }
  }
}

// Returns the unit vector from the endpoint (`x`, `y`) along its line, or 0 if that is too short.
std::complex<float> TraceDirection(const Bitmap& skeleton, int x, int y) {
  constexpr int kMaxSteps = 16, kMinLineLength = 3;
  std::vector<std::array<int, 2>> path = {{x, y}};
  while (path.size() <= kMaxSteps) {
    const auto [last_x, last_y] = path.back();
    if (CountNeighbors(skeleton, last_x, last_y).branch_count >= 3) break;
    const size_t previous_length = path.size();
    for (const int i : {0, 2, 4, 6, 1, 3, 5, 7}) {
      const std::array next = {last_x + kNeighborOffsets[i][0], last_y + kNeighborOffsets[i][1]};
      if (skeleton.contains(next[0], next[1]) && skeleton.at(next[0], next[1]) &&
          !std::ranges::contains(path, next)) {
        path.push_back(next);
        break;
      }
    }
    if (path.size() == previous_length) break;
  }
  const std::complex<float> offset(path.back()[0] - x, path.back()[1] - y);
  return std::abs(offset) < kMinLineLength ? 0 : offset / std::abs(offset);
}

// Labels the endpoints of the valleys, which are bifurcations, or else those of the ridges.
void AppendEndpointLabels(const Plane<float>& relief, bool use_valleys,
                          std::vector<MinutiaLabel>& labels) {
  constexpr int kMargin = 8;
  Bitmap skeleton(relief.width, relief.height);
  std::ranges::transform(relief.values, skeleton.values.begin(),
                         [&](float height) { return (height < 0) == use_valleys; });
  ThinLines(skeleton);
  PruneSpurs(skeleton);
  for (int y = kMargin; y < skeleton.height - kMargin; ++y) {
    for (int x = kMargin; x < skeleton.width - kMargin; ++x) {
      if (!skeleton.at(x, y) || CountNeighbors(skeleton, x, y).branch_count != 1) continue;
      const std::complex<float> direction = TraceDirection(skeleton, x, y);
      if (direction == 0.0F) continue;
      // Thinning and pruning shortened the line, so extend it to the relief's zero crossing.
      std::complex<float> endpoint(x, y);
      for (int step = 0; step < 5 * kPruneLength; ++step, endpoint -= direction / 2.0F) {
        if ((relief.Interpolate(endpoint.real(), endpoint.imag()) < 0) != use_valleys) break;
      }
      labels.push_back(
          {endpoint.real(), endpoint.imag(), std::arg(direction), use_valleys ? 2.0F : 1.0F});
    }
  }
}

}  // namespace

std::vector<MinutiaLabel> LabelMinutiae(const Plane<float>& relief) {
  std::vector<MinutiaLabel> labels;
  AppendEndpointLabels(relief, /*use_valleys=*/false, labels);
  AppendEndpointLabels(relief, /*use_valleys=*/true, labels);
  return labels;
}

}  // namespace whorl::training
