#include "matcher/tools/synth/ridge_growth.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>

#include "matcher/print/angle.h"

namespace whorl::synth {
namespace {

using print::kPi;
using print::Plane;
using Complex = std::complex<float>;

constexpr int kPatchSize = 4;  // In pixels; less than half a ridge period.
constexpr std::array<std::array<int, 2>, 8> kNeighborOffsets = {
    {{-1, -1}, {0, -1}, {1, -1}, {-1, 0}, {1, 0}, {-1, 1}, {0, 1}, {1, 1}}};

float ComputeDotProduct(Complex a, Complex b) { return a.real() * b.real() + a.imag() * b.imag(); }

struct Patch {
  Complex wave_vector;  // Normal to the ridges, in radians per pixel. Its sign is arbitrary.
  Complex phasor;       // The wave's phase at the patch's center.
  // For each neighbor, the factor that maps its phasor to a prediction of `phasor`.
  std::array<Complex, kNeighborOffsets.size()> couplings;
  // For each neighbor, true if its wave vector has the opposite sign.
  std::array<bool, kNeighborOffsets.size()> is_reversed{};
  float total_coupling = 0;  // The sum of the magnitudes of `couplings`.
};

Plane<Patch> InitializePatches(const RidgeFlow& flow, RandomGenerator& random) {
  Plane<Patch> patches(kPadWidth / kPatchSize + 1, kPadHeight / kPatchSize + 1);
  for (int y = 0; y < patches.height; ++y) {
    for (int x = 0; x < patches.width; ++x) {
      const float pixel_x = x * kPatchSize, pixel_y = y * kPatchSize;
      patches.at(x, y).wave_vector =
          std::polar(2 * kPi / flow.ComputePeriod(pixel_x, pixel_y),
                     kPi / 2 - flow.ComputeOrientation(pixel_x, pixel_y));
      patches.at(x, y).phasor = std::polar(1.0F, random.SampleUniform(0, 2 * kPi));
    }
  }
  return patches;
}

void CouplePatches(Plane<Patch>& patches, float stiffness) {
  for (int y = 0; y < patches.height; ++y) {
    for (int x = 0; x < patches.width; ++x) {
      Patch& patch = patches.at(x, y);
      for (size_t i = 0; i < kNeighborOffsets.size(); ++i) {
        const auto [dx, dy] = kNeighborOffsets[i];
        if (!patches.contains(x + dx, y + dy)) continue;
        const Complex step(-dx * kPatchSize, -dy * kPatchSize);
        const Complex neighbor_wave = patches.at(x + dx, y + dy).wave_vector;
        patch.is_reversed[i] = ComputeDotProduct(patch.wave_vector, neighbor_wave) < 0;
        const Complex mean_wave =
            (patch.wave_vector + (patch.is_reversed[i] ? -neighbor_wave : neighbor_wave)) / 2.0F;
        const float phase_shift = ComputeDotProduct(mean_wave, step);
        const float squared_cosine =
            std::pow(phase_shift, 2) / (std::norm(mean_wave) * std::norm(step));
        const float weight = (1 + stiffness * (1 - squared_cosine)) / (dx * dx + dy * dy);
        patch.couplings[i] = std::polar(weight, phase_shift);
        patch.total_coupling += std::sqrt(std::norm(patch.couplings[i]));
      }
    }
  }
}

// Sets each phasor to the prediction of its neighbors. A `normalization` of 1 keeps unit amplitude.
// Below 1, the amplitude falls where predictions disagree, which rounds the ridge endings.
void SynchronizePhases(Plane<Patch>& patches, float normalization) {
  for (int y = 0; y < patches.height; ++y) {
    for (int x = 0; x < patches.width; ++x) {
      Patch& patch = patches.at(x, y);
      const bool is_interior = patches.contains(x - 1, y - 1) && patches.contains(x + 1, y + 1);
      Complex sum;
      for (size_t i = 0; i < kNeighborOffsets.size(); ++i) {
        const auto [dx, dy] = kNeighborOffsets[i];
        if (!is_interior && !patches.contains(x + dx, y + dy)) continue;
        const Complex phasor = patches.at(x + dx, y + dy).phasor;
        sum += patch.couplings[i] *
               Complex(phasor.real(), phasor.imag() * (1 - 2 * patch.is_reversed[i]));
      }
      patch.phasor =
          sum / std::lerp(patch.total_coupling, std::sqrt(std::norm(sum)) + 1e-6F, normalization);
    }
  }
}

// Adds two adjacent minutiae of opposite direction: an island, a lake, a spur or a crossover.
void AddMinutiaPair(Plane<Patch>& patches, RandomGenerator& random) {
  constexpr int kRadius = 20;  // In patches.
  const int center_x = random.SampleUniform(0, patches.width - 1);
  const int center_y = random.SampleUniform(0, patches.height - 1);
  const Complex wave_vector = patches.at(center_x, center_y).wave_vector;
  const float half_length = random.SampleUniform(1.3F, 4.5F);
  const Complex half_offset =
      std::polar(half_length, std::arg(wave_vector) + kPi / 2 + random.SampleNormal(0.5F));
  const float sign = random.SampleBernoulli(0.5F) ? 1 : -1;
  for (int dy = -kRadius; dy <= kRadius; ++dy) {
    for (int dx = -kRadius; dx <= kRadius; ++dx) {
      if (!patches.contains(center_x + dx, center_y + dy)) continue;
      Patch& patch = patches.at(center_x + dx, center_y + dy);
      const Complex z(dx + 0.3F, dy + 0.3F);
      const float falloff = std::clamp(1.5F * (1 - std::abs(z) / kRadius), 0.0F, 1.0F);
      const float phase_shift = sign * falloff * std::arg((z - half_offset) / (z + half_offset));
      const bool is_reversed = ComputeDotProduct(patch.wave_vector, wave_vector) < 0;
      patch.phasor *= std::polar(1.0F, is_reversed ? -phase_shift : phase_shift);
    }
  }
}

Plane<float> RenderRelief(const Plane<Patch>& patches) {
  Plane<float> relief(kPadWidth, kPadHeight);
  for (int y = 0; y < patches.height; ++y) {
    for (int x = 0; x < patches.width; ++x) {
      const Patch& patch = patches.at(x, y);
      const Complex column_step = std::polar(1.0F, patch.wave_vector.real());
      for (int dy = 1 - kPatchSize; dy < kPatchSize; ++dy) {
        const float start_phase = ComputeDotProduct(patch.wave_vector, Complex(-kPatchSize, dy));
        Complex value = patch.phasor * std::polar(1.0F, start_phase);
        for (int dx = 1 - kPatchSize; dx < kPatchSize; ++dx) {
          value *= column_step;
          if (!relief.contains(x * kPatchSize + dx, y * kPatchSize + dy)) continue;
          const float weight = (kPatchSize - std::abs(dx)) * (kPatchSize - std::abs(dy));
          relief.at(x * kPatchSize + dx, y * kPatchSize + dy) +=
              weight / (kPatchSize * kPatchSize) * value.real();
        }
      }
    }
  }
  return relief;
}

}  // namespace

Plane<float> GrowRidges(const RidgeFlow& flow, RandomGenerator& random) {
  Plane<Patch> patches = InitializePatches(flow, random);
  CouplePatches(patches, random.SampleUniform(0, 2));
  // Each iteration cancels more opposite minutiae. These ranges give realistic minutia counts.
  const int iteration_count = random.SampleUniform(18, 70);
  for (int i = 0; i < iteration_count; ++i) SynchronizePhases(patches, 1);
  const int pair_count = random.SampleUniform(2, 22);
  for (int i = 0; i < pair_count; ++i) AddMinutiaPair(patches, random);
  SynchronizePhases(patches, random.SampleUniform(0.4F, 1));
  return RenderRelief(patches);
}

}  // namespace whorl::synth
