#include "matcher/extract/ridge_network.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "matcher/network/network.h"

namespace whorl::extract {
namespace {

using network::Activations;
using print::Plane;
using CellValues = std::array<float, sizeof(RidgeMap::Cell) / sizeof(float)>;

constexpr uint8_t kRidgeWeights[] = {
#include "matcher/extract/ridges.weights.inc"
};

// A mirroring of an image. The same mirroring inverts it.
struct Mirroring {
  bool reverses_x = false;
  bool reverses_y = false;

  // Maps the index of a quadrant of a 2 by 2 block, in row-major order.
  int MapQuadrant(int quadrant) const {
    return quadrant ^ (reverses_x ? 1 : 0) ^ (reverses_y ? 2 : 0);
  }
  int MapColumn(int x, int width) const { return reverses_x ? width - 1 - x : x; }
  int MapRow(int y, int height) const { return reverses_y ? height - 1 - y : y; }
};

Activations MirrorInput(const Activations& input, Mirroring mirroring) {
  const int width = input.width(), height = input.height();
  Activations mirrored(width, height, input.channel_count());
  for (int y = 0; y < height; ++y) {
    const int row = mirroring.MapRow(y, height);
    const auto [begin, end] = input.span(y);
    mirrored.span(row) = mirroring.reverses_x && begin < end
                             ? Activations::Span{width - end, width - begin}
                             : Activations::Span{begin, end};
    for (int x = 0; x < width; ++x) {
      for (int quadrant = 0; quadrant < 4; ++quadrant) {
        mirrored.at(mirroring.MapColumn(x, width), row)[mirroring.MapQuadrant(quadrant)] =
            input.at(x, y)[quadrant];
      }
    }
  }
  return mirrored;
}

RidgeMap::Cell MirrorCell(RidgeMap::Cell cell, Mirroring mirroring) {
  const float x_sign = mirroring.reverses_x ? -1 : 1, y_sign = mirroring.reverses_y ? -1 : 1;
  cell.offset_x *= x_sign;
  cell.offset_y *= y_sign;
  cell.direction_x *= x_sign;
  cell.direction_y *= y_sign;
  cell.orientation_y *= x_sign * y_sign;
  const std::array<float, 4> signal = cell.ridge_signal;
  for (int quadrant = 0; quadrant < 4; ++quadrant) {
    cell.ridge_signal[mirroring.MapQuadrant(quadrant)] = signal[quadrant];
  }
  return cell;
}

Plane<RidgeMap::Cell> RunOnce(Activations input) {
  static const network::Network kNetwork(kRidgeWeights);
  const Plane<float> output = kNetwork.RunInference(std::move(input));
  Plane<RidgeMap::Cell> cells(output.width / std::tuple_size_v<CellValues>, output.height);
  std::memcpy(cells.values.data(), output.values.data(), output.values.size() * sizeof(float));
  return cells;
}

}  // namespace

Plane<RidgeMap::Cell> RunRidgeNetwork(const Activations& input, Effort effort) {
  Plane<RidgeMap::Cell> means = RunOnce(input);
  if (effort == Effort::kNormal) return means;
  // The network is not equivariant, so the errors of its mirrored runs partly cancel.
  int run_count = 1;
  for (const Mirroring mirroring : {Mirroring{true, false}, {false, true}, {true, true}}) {
    const Plane<RidgeMap::Cell> cells = RunOnce(MirrorInput(input, mirroring));
    const float weight = 1.0F / ++run_count;
    for (int y = 0; y < means.height; ++y) {
      for (int x = 0; x < means.width; ++x) {
        const auto values = std::bit_cast<CellValues>(MirrorCell(
            cells.at(mirroring.MapColumn(x, means.width), mirroring.MapRow(y, means.height)),
            mirroring));
        auto mean_values = std::bit_cast<CellValues>(means.at(x, y));
        for (size_t i = 0; i < values.size(); ++i)
          mean_values[i] += weight * (values[i] - mean_values[i]);
        means.at(x, y) = std::bit_cast<RidgeMap::Cell>(mean_values);
      }
    }
  }
  return means;
}

}  // namespace whorl::extract
