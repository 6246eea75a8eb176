#include "matcher/extract/working_scale.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "matcher/extract/resample.h"
#include "matcher/print/print.h"

namespace whorl::extract {
namespace {

// The network's accurate range of periods, in pixels. It biases other periods toward this range.
constexpr float kMinAccuratePeriod = 6.6F;
constexpr float kMaxAccuratePeriod = 11;
// Up to this period, rescaling does not improve the minutiae.
constexpr float kMaxUnscaledPeriod = 11.5F;

constexpr int kMaxRescaleCount = 3;
// Limits the memory and time that an enlarged image takes.
constexpr float kMaxEnlargedPixelCount = 2048 * 2048;

bool IsAccuratePeriod(float period) {
  return period >= kMinAccuratePeriod && period <= kMaxAccuratePeriod;
}

WorkingImage MeasureAtScale(const print::Image& source, int width, int height, float scale) {
  WorkingImage working{.scale = scale,
                       .image = ResampleImage(source, std::max(1L, std::lrint(width * scale)),
                                              std::max(1L, std::lrint(height * scale)))};
  working.map = ComputeRidgeMap(working.image);
  working.period = working.map.ComputeMedianPeriod() / scale;
  return working;
}

// Returns nullopt if `scale` exceeds the size limits or no ridges are detected at it.
std::optional<WorkingImage> FindRidgesAtScale(const print::Image& source, int width, int height,
                                              float scale) {
  if (scale > 1 && (scale * scale * width * height > kMaxEnlargedPixelCount ||
                    scale * std::max(width, height) >= print::kMaxPrintSide / 2.0F)) {
    return std::nullopt;
  }
  WorkingImage working = MeasureAtScale(source, width, height, scale);
  if (working.period == 0) return std::nullopt;
  return working;
}

// Searches for ridges that are too coarse or too fine to be detected at the nominal size.
std::optional<WorkingImage> FindUndetectedRidges(const print::Image& source, int width,
                                                 int height) {
  for (const float scale : {0.5F, 2.5F}) {
    std::optional<WorkingImage> working = FindRidgesAtScale(source, width, height, scale);
    if (working &&
        (scale < 1 ? working->period > kMaxUnscaledPeriod : working->period < kMinAccuratePeriod)) {
      return working;
    }
  }
  return std::nullopt;
}

}  // namespace

WorkingImage ComputeWorkingImage(const print::Image& source, int width, int height) {
  WorkingImage nominal = MeasureAtScale(source, width, height, 1);
  std::optional<WorkingImage> rescaled;
  if (nominal.period == 0) rescaled = FindUndetectedRidges(source, width, height);
  for (int i = 0; i < kMaxRescaleCount; ++i) {
    const WorkingImage& current = rescaled ? *rescaled : nominal;
    if (current.period == 0 || IsAccuratePeriod(current.period * current.scale)) break;
    std::optional<WorkingImage> next =
        FindRidgesAtScale(source, width, height, kMedianPeriod / current.period);
    if (!next) break;
    rescaled = std::move(next);
  }
  if (!rescaled) return nominal;
  if (nominal.period > 0 && rescaled->period >= kMinAccuratePeriod &&
      rescaled->period <= kMaxUnscaledPeriod) {
    return nominal;
  }
  return std::move(*rescaled);
}

}  // namespace whorl::extract
