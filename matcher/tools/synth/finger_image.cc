#include "matcher/tools/synth/finger_image.h"

#include <algorithm>
#include <cmath>
#include <complex>

#include "matcher/print/print.h"
#include "matcher/tools/synth/ridge_flow.h"
#include "matcher/tools/synth/ridge_growth.h"
#include "matcher/tools/synth/smooth_noise.h"
#include "matcher/tools/synth/sweat_glands.h"

namespace whorl::synth {
namespace {

using print::kPrintPpi;
using print::Plane;
using Complex = std::complex<float>;

constexpr int kPoreScale = 3;       // Pores are rendered at this multiple of the pad's resolution.
constexpr float kPoreDepth = 1.5F;  // In relief units, in which a crest is 2 above a valley.

// Lowers `relief` along a few straight creases, which appear in every impression.
void AddCreases(Plane<float>& relief, RandomGenerator& random) {
  const int crease_count = random.SampleUniform(0, 5);
  for (int i = 0; i < crease_count; ++i) {
    const Complex center{random.SampleUniform(0, kPadWidth), random.SampleUniform(0, kPadHeight)};
    const Complex rotation = std::polar(1.0F, random.SampleNormal(0.5F));
    const float half_length = random.SampleUniform(30, 130);
    const float half_width = random.SampleUniform(1.5F, 3.5F);
    for (int y = 0; y < relief.height; ++y) {
      for (int x = 0; x < relief.width; ++x) {
        const Complex z = (Complex(x, y) - center) * rotation;
        const float u = z.real() / half_length, v = z.imag() / half_width;
        relief.at(x, y) -= 2 * std::max(0.0F, 1 - u * u - v * v);
      }
    }
  }
}

// Uses separate random streams, so that rendering pores changes nothing else in an impression.
Plane<float> GeneratePoreDepths(const Plane<float>& relief, uint64_t finger_seed,
                                uint64_t impression_seed) {
  RandomGenerator gland_random(~finger_seed);
  RandomGenerator impression_random(RandomGenerator(~finger_seed).GenerateSeed() + impression_seed);
  return RenderPoreDepths(GenerateSweatGlands(relief, gland_random), kPoreScale, impression_random);
}

}  // namespace

SyntheticFinger::SyntheticFinger(uint64_t seed) : seed_(seed) {
  RandomGenerator random(seed);
  const RidgeFlow flow(random);
  relief_ = GrowRidges(flow, random);
  AddCreases(relief_, random);
}

print::Image SyntheticFinger::RenderImpression(uint64_t impression_seed,
                                               const SyntheticSensor& sensor) const {
  RandomGenerator random(RandomGenerator(seed_).GenerateSeed() + impression_seed);
  const auto make_noise = [&](float grid_spacing, float sigma) {
    return SmoothNoise(sensor.width, sensor.height, grid_spacing, sigma, random);
  };
  const Complex rotation = std::polar(1.0F, random.SampleUniform(-0.25F, 0.25F));
  // The center of the contact area, in the coordinates of the sensor and of the pad.
  const Complex sensor_center{sensor.width / 2.0F + random.SampleUniform(-25, 25),
                              sensor.height / 2.0F + random.SampleUniform(-25, 25)};
  const Complex pad_center{kPadWidth / 2.0F + random.SampleUniform(-30, 30),
                           kPadHeight / 2.0F + random.SampleUniform(-45, 25)};
  const float pressure = random.SampleUniform(-0.35F, 0.35F);
  const float half_width = 160 + 40 * pressure, half_height = 215 + 50 * pressure;
  const SmoothNoise distortion_x = make_noise(160, 2.5F);
  const SmoothNoise distortion_y = make_noise(160, 2.5F);
  const SmoothNoise moisture = make_noise(50, 0.18F);
  const SmoothNoise texture = make_noise(2.5F, random.SampleUniform(0.2F, 0.4F));
  const float background_level = random.SampleUniform(215, 250);
  const float ridge_level = random.SampleUniform(20, 80);
  const Plane<float> pore_depths = sensor.ppi >= print::kMinPorePpi
                                       ? GeneratePoreDepths(relief_, seed_, impression_seed)
                                       : Plane<float>(1, 1);

  print::Image image{.width = sensor.width * sensor.ppi / kPrintPpi,
                     .height = sensor.height * sensor.ppi / kPrintPpi};
  image.ppi_x = image.ppi_y = sensor.ppi;
  image.pixels.resize(static_cast<size_t>(image.width) * image.height);
  const float pixel_size = kPrintPpi / image.ppi_x;
  for (int row = 0; row < image.height; ++row) {
    for (int column = 0; column < image.width; ++column) {
      const float x = column * pixel_size, y = row * pixel_size;
      const Complex z = (Complex(x, y) - sensor_center) * rotation;
      const float squared_radius =
          std::norm(Complex(z.real() / half_width, z.imag() / half_height));
      const float air_gap = 6 * std::max(0.0F, squared_radius - 0.8F);
      float darkness = 0;
      if (air_gap < 3) {
        const Complex pad_point = pad_center + z + Complex(distortion_x(x, y), distortion_y(x, y));
        const float height = relief_.Interpolate(pad_point.real(), pad_point.imag()) -
                             kPoreDepth * pore_depths.Interpolate(kPoreScale * pad_point.real(),
                                                                  kPoreScale * pad_point.imag());
        const float contact = height + pressure + moisture(x, y) + texture(x, y) - air_gap;
        darkness = std::clamp(0.5F + 0.8F * contact, 0.0F, 1.0F);
      }
      image.at(column, row) =
          std::clamp(std::lerp(background_level, ridge_level, darkness) + random.SampleNormal(3),
                     0.0F, 255.0F);
    }
  }
  return image;
}

}  // namespace whorl::synth
