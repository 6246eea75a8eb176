#include "matcher/tools/synth/sweat_glands.h"

#include <algorithm>
#include <cmath>

#include "matcher/print/print.h"
#include "matcher/tools/synth/ridge_flow.h"

namespace whorl::synth {
namespace {

using print::Plane;
using Complex = std::complex<float>;

// Parameters from Roddy and Stosz, whose pixels are at 1100 ppi.
constexpr float kModelPixel = print::kPrintPpi / 1100.0F;
constexpr float kCellLength = 13 * kModelPixel;
constexpr float kMinSeparation = kModelPixel;
constexpr float kEmptyCellProbability = 0.083F;
constexpr float kMeanVisibility = 0.91F;
constexpr float kMinVisibility = 0.75F;
// Pore diameters range from 88 to 220 micrometers, and most are near 115.
constexpr float kMicrometer = print::kPrintPpi / 25400.0F;
constexpr float kMinPoreRadius = 44 * kMicrometer;
constexpr float kMeanPoreRadius = 58 * kMicrometer;
constexpr float kMaxPoreRadius = 110 * kMicrometer;

// The paper states only that the middle third of a ridge is the most probable. Its cells span a
// ridge and a valley; these cells span only the part that touches the sensor.
constexpr float kMiddleThirdProbability = 0.7F;
constexpr float kRidgeWidth = 5;

// The relief heights at which tracing starts and stops.
constexpr float kMinStartHeight = 0.8F;
constexpr float kMinCrestHeight = 0.3F;

// Samples a power-law distribution between `mode` and `extreme` that has the given `mean`.
float SampleSkewed(float mode, float mean, float extreme, RandomGenerator& random) {
  const float exponent = (extreme - mean) / (mean - mode);
  return std::lerp(mode, extreme, std::pow(random.SampleUniform(0, 1), exponent));
}

// Traces ridge crests in steps of one pixel, each crest at most once.
class CrestTracer {
 public:
  explicit CrestTracer(const Plane<float>& relief)
      : relief_(relief), visit_steps_(relief.width, relief.height) {}

  // Returns the complete crest through (`x`, `y`), or nothing if there is no untraced crest there.
  std::vector<Complex> TraceCrest(int x, int y) {
    if (relief_.at(x, y) < kMinStartHeight || visit_steps_.at(x, y) != 0) return {};
    const Complex start(x, y), tangent = ComputeTangent(start);
    std::vector<Complex> crest = TracePath(start, tangent);
    std::ranges::reverse(crest);
    const std::vector<Complex> backward_path = TracePath(start - tangent, -tangent);
    crest.insert(crest.end(), backward_path.begin(), backward_path.end());
    return crest;
  }

 private:
  static constexpr int kVisitRadius = 3;  // Each step marks the pixels within this distance.

  float GetHeight(Complex point) const { return relief_.Interpolate(point.real(), point.imag()); }

  // Returns the direction of minimum curvature of the relief.
  Complex ComputeTangent(Complex point) const {
    const auto sum_heights = [&](Complex step) {
      return GetHeight(point + step) + GetHeight(point - step);
    };
    const float diagonal = std::sqrt(2.0F);
    const Complex doubled_angle(
        sum_heights({2, 0}) - sum_heights({0, 2}),
        sum_heights({diagonal, diagonal}) - sum_heights({diagonal, -diagonal}));
    return std::polar(1.0F, std::arg(doubled_angle) / 2);
  }

  std::vector<Complex> TracePath(Complex point, Complex direction) {
    std::vector<Complex> path;
    const int first_step = step_count_;
    for (;; point += direction) {
      const Complex tangent = ComputeTangent(point);
      direction = (tangent * std::conj(direction)).real() < 0 ? -tangent : tangent;
      const Complex normal = direction * Complex(0, 1);
      point += normal * (GetHeight(point + normal) - GetHeight(point - normal)) / 2.0F;
      const int x = std::lrint(point.real()), y = std::lrint(point.imag());
      if (!visit_steps_.contains(x, y) || GetHeight(point) < kMinCrestHeight) return path;
      // Ignores the marks of the most recent steps and of the path in the opposite direction.
      const bool is_near_start = step_count_ - first_step <= kVisitRadius;
      const int visit_step = visit_steps_.at(x, y);
      if (!is_near_start && visit_step != 0 && step_count_ - visit_step > 2 * kVisitRadius) {
        return path;
      }
      MarkVisited(x, y);
      path.push_back(point);
    }
  }

  void MarkVisited(int x, int y) {
    ++step_count_;
    for (int dy = -kVisitRadius; dy <= kVisitRadius; ++dy) {
      for (int dx = -kVisitRadius; dx <= kVisitRadius; ++dx) {
        if (dx * dx + dy * dy > kVisitRadius * kVisitRadius) continue;
        if (!visit_steps_.contains(x + dx, y + dy)) continue;
        int& visit_step = visit_steps_.at(x + dx, y + dy);
        if (visit_step == 0) visit_step = step_count_;
      }
    }
  }

  const Plane<float>& relief_;
  Plane<int> visit_steps_;  // The step that first marked each pixel, or 0.
  int step_count_ = 0;
};

void AppendCrestGlands(const std::vector<Complex>& crest, RandomGenerator& random,
                       std::vector<SweatGland>& glands) {
  for (int cell = 0; (cell + 1) * kCellLength + 1 < crest.size(); ++cell) {
    if (random.SampleBernoulli(kEmptyCellProbability)) continue;
    const float distance = cell * kCellLength + random.SampleUniform(kMinSeparation, kCellLength);
    float side = 0;
    if (!random.SampleBernoulli(kMiddleThirdProbability)) {
      side = random.SampleBernoulli(0.5F) ? 1 : -1;
    }
    const float lateral_offset = (side + random.SampleUniform(-0.5F, 0.5F)) * kRidgeWidth / 3;
    const int step = distance;
    glands.push_back(
        {.center = crest[step] +
                   (crest[step + 1] - crest[step]) * Complex(distance - step, lateral_offset),
         .pore_radius = SampleSkewed(kMinPoreRadius, kMeanPoreRadius, kMaxPoreRadius, random),
         .visibility = SampleSkewed(1, kMeanVisibility, kMinVisibility, random)});
  }
}

}  // namespace

std::vector<SweatGland> GenerateSweatGlands(const Plane<float>& relief, RandomGenerator& random) {
  std::vector<SweatGland> glands;
  CrestTracer tracer(relief);
  for (int y = 0; y < relief.height; ++y) {
    for (int x = 0; x < relief.width; ++x) {
      AppendCrestGlands(tracer.TraceCrest(x, y), random, glands);
    }
  }
  return glands;
}

Plane<float> RenderPoreDepths(const std::vector<SweatGland>& glands, int scale,
                              RandomGenerator& random) {
  Plane<float> depths(kPadWidth * scale, kPadHeight * scale);
  for (const SweatGland& gland : glands) {
    if (!random.SampleBernoulli(gland.visibility)) continue;
    const Complex center = gland.center * static_cast<float>(scale);
    const float radius = gland.pore_radius * scale * random.SampleUniform(0.8F, 1.2F);
    const int extent = 2 * radius + 1;
    for (int y = center.imag() - extent; y <= center.imag() + extent; ++y) {
      for (int x = center.real() - extent; x <= center.real() + extent; ++x) {
        if (!depths.contains(x, y)) continue;
        // The depth is 0.5 at `radius`.
        const float depth = std::exp2(-std::norm(Complex(x, y) - center) / (radius * radius));
        depths.at(x, y) = std::max(depths.at(x, y), depth);
      }
    }
  }
  return depths;
}

}  // namespace whorl::synth
