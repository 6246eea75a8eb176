#include "matcher/extract/ridge_phases.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "matcher/print/ridge_wave.h"

namespace whorl::extract {
namespace {

using print::Plane;
using print::Point;
using print::RidgeField;

constexpr int kSignalStep = RidgeMap::kCellSize / 2;  // Pixels per value of the ridge signal.
// The window's side in signal values. It spans more than a ridge period, which cancels the negative
// frequency.
constexpr int kTapCount = 6;
// The network predicts the mean over the plausible ridge patterns, so below this amplitude it
// cannot locate the ridges.
constexpr float kMinAmplitude = 0.2F;

// Returns the ridge signal of `map`, with a margin of kTapCount zeros on each side.
Plane<float> UnpackRidgeSignal(const RidgeMap& map) {
  Plane<float> signal(2 * (map.cells.width + kTapCount), 2 * (map.cells.height + kTapCount));
  for (int y = 0; y < 2 * map.cells.height; ++y) {
    for (int x = 0; x < 2 * map.cells.width; ++x) {
      signal.at(x + kTapCount, y + kTapCount) =
          map.cells.at(x / 2, y / 2).ridge_signal[y % 2 * 2 + x % 2];
    }
  }
  return signal;
}

// A windowed complex exponential along one axis of the signal. The window sums to 1.
struct DemodulationTaps {
  // `center` is in signal values, and `frequency` in Angle units per signal value.
  DemodulationTaps(float center, float frequency)
      : first_index(static_cast<int>(center) - kTapCount / 2 + 1) {
    constexpr float kRadius = kTapCount / 2.0F + 0.25F, kWindowSum = 16 * kRadius / 15;
    for (int i = 0; i < kTapCount; ++i) {
      const float offset = first_index + i - center;
      const float weight = print::Square(1 - print::Square(offset / kRadius)) / kWindowSum;
      const Point phasor = print::GetUnitVector(static_cast<int>(frequency * offset));
      real[i] = weight * phasor.x;
      imaginary[i] = weight * phasor.y;
    }
  }

  int first_index;
  std::array<float, kTapCount> real{}, imaginary{};
};

// Returns the stored phase at `center` of the wave with `wave_vector`, both in signal values.
uint8_t MeasurePhase(const Plane<float>& signal, Point center, Point wave_vector) {
  const DemodulationTaps columns(center.x, wave_vector.x), rows(center.y, wave_vector.y);
  if (!signal.contains(columns.first_index, rows.first_index) ||
      !signal.contains(columns.first_index + kTapCount, rows.first_index + kTapCount)) {
    return 0;
  }
  float real = 0, imaginary = 0;
  for (int i = 0; i < kTapCount; ++i) {
    const float* values = &signal.at(columns.first_index, rows.first_index + i);
    float row_real = 0, row_imaginary = 0;
    for (int j = 0; j < kTapCount; ++j) {
      row_real += values[j] * columns.real[j];
      row_imaginary += values[j] * columns.imaginary[j];
    }
    real += row_real * rows.real[i] - row_imaginary * rows.imaginary[i];
    imaginary += row_real * rows.imaginary[i] + row_imaginary * rows.real[i];
  }
  if (real * real + imaginary * imaginary < print::Square(kMinAmplitude / 2)) return 0;
  return print::EncodePhase(print::ToAngle(std::atan2(imaginary, real)));
}

}  // namespace

std::vector<uint8_t> ComputeRidgePhases(const RidgeMap& map, float map_scale,
                                        const RidgeField& field) {
  const Plane<float> signal = UnpackRidgeSignal(map);
  const auto to_signal_coordinate = [&](float coordinate, int region_origin) {
    return ((coordinate + 0.5F) * map_scale - region_origin) / kSignalStep - 0.5F + kTapCount;
  };
  Plane<uint8_t> phases(2 * field.column_count, 2 * field.row_count);
  for (int row = 0; row < phases.height; ++row) {
    for (int column = 0; column < phases.width; ++column) {
      const RidgeField::Cell cell = field.GetCell(column / 2, row / 2);
      if (cell.clarity == 0) continue;
      const Point point = print::GetPhasePoint(field, column, row);
      const Point normal = print::GetRidgeNormal(cell);
      const float frequency = print::GetWaveNumber(cell) * kSignalStep / map_scale;
      phases.at(column, row) = MeasurePhase(signal,
                                            {to_signal_coordinate(point.x, map.region.left),
                                             to_signal_coordinate(point.y, map.region.top)},
                                            {frequency * normal.x, frequency * normal.y});
    }
  }
  return std::move(phases.values);
}

}  // namespace whorl::extract
