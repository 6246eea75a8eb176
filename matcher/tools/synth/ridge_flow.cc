#include "matcher/tools/synth/ridge_flow.h"

#include <algorithm>
#include <cmath>

#include "matcher/print/angle.h"

namespace whorl::synth {
namespace {

using print::kPi;

constexpr float kCenterRow = 290;

// Approximates the class frequencies in the population, with extra arches for test coverage.
PatternClass SamplePatternClass(RandomGenerator& random) {
  const float quantile = random.SampleUniform(0, 1);
  if (quantile < 0.06F) return PatternClass::kArch;
  if (quantile < 0.10F) return PatternClass::kTentedArch;
  if (quantile < 0.39F) return PatternClass::kLeftLoop;
  if (quantile < 0.68F) return PatternClass::kRightLoop;
  return PatternClass::kWhorl;
}

float EvaluateGaussian(float distance, float sigma) {
  return std::exp(-distance * distance / (2 * sigma * sigma));
}

}  // namespace

RidgeFlow::RidgeFlow(RandomGenerator& random)
    : pattern_(SamplePatternClass(random)),
      center_height_(random.SampleUniform(170, 270)),
      arch_half_width_(random.SampleUniform(290, 420)),
      arch_steepness_(random.SampleUniform(0.9F, 1.6F)),
      period_(random.SampleUniform(7.8F, 10.2F)),
      orientation_noise_(kPadWidth, kPadHeight, 110, 0.07F, random),
      period_noise_(kPadWidth, kPadHeight, 70, 0.06F, random) {
  GenerateSingularPoints(random);
}

void RidgeFlow::GenerateSingularPoints(RandomGenerator& random) {
  const Point center(random.SampleNormal(12), center_height_);
  const auto sample_delta = [&](float side, float min_distance) {
    const float distance = random.SampleUniform(min_distance, 210);
    const float angle = -kPi / 2 + side * random.SampleUniform(0.45F, 1.0F);
    const Point delta = center + std::polar(distance, angle);
    return Point(delta.real(), std::max(delta.imag(), 45.0F));
  };
  switch (pattern_) {
    case PatternClass::kArch:
      peak_sharpness_ = random.SampleUniform(0.3F, 1.2F);
      break;
    case PatternClass::kTentedArch:
      cores_ = {center};
      deltas_ = {center + Point{random.SampleNormal(8), -random.SampleUniform(30, 100)}};
      break;
    case PatternClass::kLeftLoop:
    case PatternClass::kRightLoop:
      cores_ = {center};
      deltas_ = {sample_delta(pattern_ == PatternClass::kLeftLoop ? 1 : -1, 50)};
      break;
    case PatternClass::kWhorl: {
      const float core_distance = random.SampleUniform(4, 50);
      const Point core_offset = std::polar(core_distance, kPi / 2 + random.SampleNormal(0.5F));
      cores_ = {center + core_offset, center - core_offset};
      deltas_ = {sample_delta(1.15F, 140), sample_delta(-1.15F, 140)};
      spiral_angle_ = random.SampleNormal(0.3F);
      break;
    }
  }
}

float RidgeFlow::ComputeOrientation(float x, float y) const {
  const Point z(x - kPadWidth / 2.0F, std::max(0.0F, kCenterRow + center_height_ - y));
  const Point center_offset = z - Point(0, center_height_);
  float angle = arch_steepness_ * std::arg(arch_half_width_ * arch_half_width_ - z * z);
  angle -= peak_sharpness_ * std::tanh(z.real() / 40) * EvaluateGaussian(z.real(), 110) *
           EvaluateGaussian(center_offset.imag(), 90);
  angle += spiral_angle_ * EvaluateGaussian(std::abs(center_offset), 60);
  for (const Point core : cores_) angle += std::arg((z - core) * (z - std::conj(core))) / 2;
  for (const Point delta : deltas_) angle -= std::arg((z - delta) * (z - std::conj(delta))) / 2;
  return angle + orientation_noise_(x, y);
}

float RidgeFlow::ComputePeriod(float x, float y) const {
  // The period is smallest at the fingertip and largest near the crease.
  const float relative_increase = 0.13F * std::tanh((y - kCenterRow - 40) / 130);
  return period_ * (1 + relative_increase + period_noise_(x, y));
}

}  // namespace whorl::synth
