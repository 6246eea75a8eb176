#include "matcher/print/reflection.h"

#include <algorithm>
#include <cmath>

#include "matcher/print/ridge_wave.h"

namespace whorl::print {
namespace {

constexpr int kHalfCircle = kFullCircle / 2;

// Requires that the cells are in mirrored order, with their original orientations.
void MirrorPhases(RidgeField& field) {
  const int column_count = 2 * field.column_count;
  for (auto row = field.phases.begin(); row != field.phases.end(); row += column_count) {
    std::reverse(row, row + column_count);
  }
  for (size_t i = 0; i < field.phases.size(); ++i) {
    // The new cell's normal opposes the mirrored normal, except for horizontal ridges.
    const bool is_reversed =
        field.GetCell(i % column_count / 2, i / column_count / 2).orientation != 0;
    uint8_t& phase = field.phases[i];
    if (phase != 0 && is_reversed) phase = EncodePhase(-std::lrint(DecodePhase(phase)));
  }
}

}  // namespace

void MirrorPrint(FingerprintFeatures& features) {
  RidgeField& field = features.field;
  const int field_end = field.left + field.column_count * RidgeField::kCellSize;
  features.width = std::max(features.width, field_end);
  features.pose.rotation = -features.pose.rotation;
  features.pores.clear();
  for (Minutia& minutia : features.minutiae) {
    minutia.x = features.width - 1 - minutia.x;
    minutia.angle = kHalfCircle - minutia.angle;
  }
  field.left = features.width - field_end;
  for (auto row = field.cells.begin(); row != field.cells.end(); row += field.column_count) {
    std::reverse(row, row + field.column_count);
  }
  MirrorPhases(field);
  for (RidgeField::Cell& cell : field.cells) {
    cell.orientation = (kHalfCircle - cell.orientation) % kHalfCircle;
  }
}

void ReverseDirections(FingerprintFeatures& features) {
  for (Minutia& minutia : features.minutiae) minutia.angle += kHalfCircle;
  features.pose = {.uncertainty = kHalfCircle};
}

void NegateDirections(FingerprintFeatures& features) {
  for (Minutia& minutia : features.minutiae) minutia.angle = -minutia.angle;
  features.pose = {.uncertainty = kHalfCircle};
}

}  // namespace whorl::print
