#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "matcher/print/print_codec.h"
#include "matcher/tools/synth/finger_image.h"
#include "matcher/tools/synth/ridge_flow.h"
#include "matcher/tools/synth/sweat_glands.h"
#include "matcher/tools/synth/synthetic_print.h"
#include "matcher/tools/synth/variation.h"

namespace whorl::synth {
namespace {

using print::FingerprintFeatures;

// The seed of subject synth-1-0000001. The expected hashes below are those of `whorl synth` 0.1.0.
constexpr uint64_t kReleaseSeed = 0xa954fee492564b0b;

uint64_t ComputeFnv1aHash(const auto& bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const uint8_t byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

TEST(SyntheticFingerTest, ImagesMatchRelease) {
  constexpr uint64_t kExpectedHashes[] = {0x8a717124528bee1c, 0xed25e0605c311e9b,
                                          0xe4885f549818f2f5, 0x9f8849abfda968e0,
                                          0x9a6408491680494,  0x7d958579324b4b67};
  for (size_t i = 0; i < std::size(kExpectedHashes); ++i) {
    const print::Image image = SyntheticFinger(kReleaseSeed + i).RenderImpression(1);
    EXPECT_EQ(ComputeFnv1aHash(image.pixels), kExpectedHashes[i]) << "finger " << i;
  }
}

TEST(SyntheticFingerTest, ImageWithPoresMatchesRelease) {
  const print::Image image = SyntheticFinger(kReleaseSeed).RenderImpression(1, {.ppi = 1000});
  EXPECT_EQ(ComputeFnv1aHash(image.pixels), 0x246a8a7e343b4fba);
}

TEST(SyntheticFingerTest, SeedsDetermineImage) {
  const SyntheticFinger finger(7);
  EXPECT_EQ(finger.RenderImpression(1).pixels, SyntheticFinger(7).RenderImpression(1).pixels);
  EXPECT_NE(finger.RenderImpression(1).pixels, finger.RenderImpression(2).pixels);
}

TEST(SyntheticPrintTest, PrintsMatchRelease) {
  constexpr uint64_t kExpectedHashes[print::kFingerCount] = {
      0x4f9d860c9fa2d6d8, 0x3c48e6a2ab308cbf, 0xa31058efd4afeb61, 0x3cb9a4bfa4123cef,
      0xe76a107186842242, 0xdb7d37b9b5aab53e, 0x5d037862640502bd, 0x2e95aa6082b0bf13,
      0xa9419b6e0e3cfa8e, 0xf5efb7dd0b3a3ad2};
  for (int i = 0; i < print::kFingerCount; ++i) {
    std::string bytes;
    EncodePrint(GenerateSyntheticPrint(kReleaseSeed, print::ToFingerPosition(i + 1), 1), bytes);
    EXPECT_EQ(ComputeFnv1aHash(bytes), kExpectedHashes[i]) << "position " << i + 1;
  }
}

TEST(SyntheticPrintTest, MatedImpressionsShareMinutiaIds) {
  std::vector<int> first_ids, second_ids;
  const FingerprintFeatures first = GenerateSyntheticPrint(1, 0, first_ids);
  GenerateSyntheticPrint(1, 1, second_ids);
  EXPECT_LE(first_ids.size(), first.minutiae.size());
  const int shared_count = std::ranges::count_if(
      first_ids, [&](int id) { return std::ranges::contains(second_ids, id); });
  EXPECT_GT(shared_count, 10);
}

TEST(VariationTest, DistortPrintWithZeroForceOnlyScales) {
  const FingerprintFeatures original = GenerateSyntheticPrint(1, 0);
  FingerprintFeatures features = original;
  RandomGenerator random(1);
  DistortPrint(features, /*scale=*/1.5F, /*force=*/0, random);
  ASSERT_EQ(features.minutiae.size(), original.minutiae.size());
  for (size_t i = 0; i < original.minutiae.size(); ++i) {
    EXPECT_NEAR(features.minutiae[i].x - features.minutiae[0].x,
                1.5 * (original.minutiae[i].x - original.minutiae[0].x), 1);
    EXPECT_EQ(features.minutiae[i].angle, original.minutiae[i].angle);
  }
}

TEST(SweatGlandTest, DistributionMatchesRoddyStoszModel2) {
  // Horizontal ridges with a period of 10 pixels and crests at y = 5, 15 and so on.
  print::Plane<float> relief(kPadWidth, kPadHeight);
  for (int y = 0; y < relief.height; ++y) {
    std::fill_n(&relief.at(0, y), relief.width, std::cos(2 * print::kPi * (y - 5) / 10));
  }
  RandomGenerator random(1);
  const std::vector<SweatGland> glands = GenerateSweatGlands(relief, random);
  const double gland_count = glands.size();
  const double cell_count = kPadHeight / 10.0 * kPadWidth / (13 * 500 / 1100.0);
  EXPECT_NEAR(gland_count / cell_count, 1 - 0.083, 0.02);
  const print::Plane<float> depths = RenderPoreDepths(glands, 3, random);
  int middle_third_count = 0, visible_count = 0;
  for (const SweatGland& gland : glands) {
    middle_third_count += std::abs(std::fmod(gland.center.imag(), 10) - 5) < 5 / 6.0;
    visible_count += depths.Interpolate(3 * gland.center.real(), 3 * gland.center.imag()) > 0.9;
    EXPECT_GE(gland.visibility, 0.75);
  }
  EXPECT_NEAR(middle_third_count / gland_count, 0.7, 0.02);
  EXPECT_NEAR(visible_count / gland_count, 0.91, 0.015);
}

}  // namespace
}  // namespace whorl::synth
