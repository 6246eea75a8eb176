#include "matcher/compare/ridge_waves.h"

#include <algorithm>

#include "matcher/compare/finger_template.h"

namespace whorl::compare {

using print::RidgeField;

RidgeWaves::RidgeWaves(const RidgeField& field)
    : field_(field), waves_(field.column_count, field.row_count) {
  // Limits the weight of a malformed template's cells.
  constexpr float kMaxWaveNumber = print::kFullCircle / 3.0F;
  std::ranges::transform(field.cells, waves_.values.begin(), [&](RidgeField::Cell cell) {
    if (cell.clarity == 0) return Wave{};
    const float wave_number = std::min(print::GetWaveNumber(cell), kMaxWaveNumber);
    const float ridge_density = wave_number * (kMedianRidgePeriod / print::kFullCircle);
    return Wave{print::GetRidgeNormal(cell), wave_number,
                ridge_density * cell.clarity * (1.0F / RidgeField::kMaxClarity)};
  });
}

std::vector<uint8_t> ScaleRidgePhases(const RidgeField& source, float factor,
                                      const RidgeField& scaled) {
  if (source.phases.empty()) return {};
  const RidgeWaves waves(source);
  print::Plane<uint8_t> phases(2 * scaled.column_count, 2 * scaled.row_count);
  for (int row = 0; row < phases.height; ++row) {
    for (int column = 0; column < phases.width; ++column) {
      const RidgeField::Cell cell = scaled.GetCell(column / 2, row / 2);
      if (cell.clarity == 0) continue;
      const print::Point point = print::GetPhasePoint(scaled, column, row);
      const std::optional<RidgeWaves::Sample> sample =
          waves.GetSample({source.left + point.x / factor, source.top + point.y / factor},
                          print::GetRidgeNormal(cell));
      if (sample) phases.at(column, row) = print::EncodePhase(std::lrint(sample->phase));
    }
  }
  return std::move(phases.values);
}

}  // namespace whorl::compare
