#include "matcher/tools/synth/variation.h"

#include <algorithm>
#include <cmath>

#include "matcher/print/geometry.h"
#include "matcher/tools/synth/skin_warp.h"

namespace whorl::synth {
namespace {

using print::FingerprintFeatures;
using print::Minutia;
using print::Point;
using print::RidgeField;

// Pixels added on each side of a distorted print, so that displaced minutiae stay inside it.
constexpr int kMargin = 20 * RidgeField::kCellSize;

}  // namespace

void DistortPrint(FingerprintFeatures& features, float scale, float force,
                  RandomGenerator& random) {
  const SkinWarp warp(force, random);
  const Point center = print::ComputeMedianPoint(features.minutiae);
  features.width += 2 * kMargin;
  features.height += 2 * kMargin;
  // The ridge field is coarse, so it is only translated.
  features.field.left += kMargin;
  features.field.top += kMargin;
  features.field.phases.clear();
  features.pores.clear();
  for (Minutia& minutia : features.minutiae) {
    const Point source{scale * (minutia.x - center.x), scale * (minutia.y - center.y)};
    const Point direction = print::GetUnitVector(minutia.angle);
    const Point target = warp(source);
    const Point direction_target = warp({source.x + direction.x, source.y + direction.y});
    minutia.x = std::clamp<int>(std::lrint(kMargin + center.x + target.x), 0, features.width - 1);
    minutia.y = std::clamp<int>(std::lrint(kMargin + center.y + target.y), 0, features.height - 1);
    minutia.angle =
        print::ToAngle(std::atan2(target.y - direction_target.y, direction_target.x - target.x));
  }
}

}  // namespace whorl::synth
