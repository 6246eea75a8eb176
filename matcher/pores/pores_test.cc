#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "matcher/pores/detection.h"
#include "matcher/pores/matching.h"
#include "matcher/tools/synth/random_generator.h"

namespace whorl::pores {
namespace {

using mcc::ScoredPair;
using print::Angle;
using print::FingerprintFeatures;
using print::Image;
using print::kFullCircle;
using print::kPi;
using print::Minutia;
using print::Pore;
using print::RidgeField;
using synth::RandomGenerator;

constexpr int kPrintSize = 120;

RidgeField MakeFullField() {
  constexpr int kCellsPerSide = kPrintSize / RidgeField::kCellSize;
  return {.column_count = kCellsPerSide,
          .row_count = kCellsPerSide,
          .cells = std::vector(kCellsPerSide * kCellsPerSide, RidgeField::Cell{.clarity = 1})};
}

// Returns an image of horizontal ridges centered on multiples of 18 pixels, with `pores`.
Image RenderRidges(const std::vector<Pore>& pores) {
  Image image{.width = kPrintSize * Pore::kScale, .height = kPrintSize * Pore::kScale};
  std::mt19937 random(1);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      float gray = 128 - 60 * std::clamp(2 * std::cos(2 * kPi * y / 18), -1.0F, 1.0F);
      for (const Pore& pore : pores) {
        gray += 90 * std::exp(-std::norm(ComplexPoint(x - pore.x, y - pore.y)) / 5);
      }
      image.pixels.push_back(std::min(gray + random() % 5, 255.0F));
    }
  }
  return image;
}

std::vector<Pore> MakeTestPores() { return {{30, 36}, {42, 37}, {100, 90}, {200, 215}}; }

TEST(PoreDetectionTest, FindsExactlyTheRenderedPores) {
  std::vector<Pore> detected_pores = FindPores(RenderRidges(MakeTestPores()), MakeFullField());
  std::ranges::sort(detected_pores);
  EXPECT_EQ(detected_pores, MakeTestPores());
}

TEST(PoreDetectionTest, IgnoresBackgroundCells) {
  RidgeField field = MakeFullField();
  field.cells[1 * field.column_count + 1].clarity = 0;
  EXPECT_EQ(FindPores(RenderRidges(MakeTestPores()), field).size(), 2);
}

TEST(PoreDetectionTest, FindsNothingOnRidgesWithoutPores) {
  EXPECT_TRUE(FindPores(RenderRidges({}), MakeFullField()).empty());
}

TEST(PoreDetectionTest, DetectionsStayInBoundsForAnyImageSizeAndFieldOffset) {
  std::mt19937 random(1);
  for (int i = 0; i < 100; ++i) {
    Image image{.width = static_cast<int>(1 + random() % 60),
                .height = static_cast<int>(1 + random() % 60)};
    image.pixels.resize(image.width * image.height);
    for (uint8_t& pixel : image.pixels) pixel = random();
    RidgeField field = MakeFullField();
    field.left = random() % 20;
    field.top = random() % 20;
    for (const Pore& pore : FindPores(image, field)) {
      EXPECT_TRUE(pore.x < image.width && pore.y < image.height &&
                  field.IsForeground(pore.x / 2.0F, pore.y / 2.0F));
    }
  }
}

// Returns a print with one minutia at its center and a pore at each of `offsets` from it.
FingerprintFeatures MakePrintWithPores(const std::vector<ComplexPoint>& offsets, Angle angle = 0) {
  FingerprintFeatures print{.minutiae = {Minutia(kPrintSize / 2, kPrintSize / 2, angle)},
                            .field = MakeFullField()};
  for (const ComplexPoint offset : offsets) {
    const ComplexPoint point =
        (offset + ComplexPoint(kPrintSize, kPrintSize) / 2.0F) * float{Pore::kScale};
    print.pores.emplace_back(std::lrint(point.real()), std::lrint(point.imag()));
  }
  return print;
}

PoreMatch MatchAtCenter(const FingerprintFeatures& a, const FingerprintFeatures& b) {
  return MatchPores(a, b, {{ScoredPair{}}});
}

std::vector<ComplexPoint> SampleDiskPoints(int point_count, RandomGenerator& random) {
  std::vector<ComplexPoint> points(point_count);
  for (ComplexPoint& point : points) {
    const float radius = 38 * std::sqrt(random.SampleUniform(0, 1));
    point = std::polar(radius, random.SampleUniform(0, 2 * kPi));
  }
  return points;
}

// Returns a print with random pores on horizontal ridges that are the same in every call.
FingerprintFeatures MakePrintWithFixedRidges(int pore_count, RandomGenerator& random) {
  std::vector<ComplexPoint> offsets = SampleDiskPoints(pore_count, random);
  for (ComplexPoint& offset : offsets) {
    offset.imag(9 * std::round(offset.imag() / 9) + random.SampleNormal(0.5F));
  }
  return MakePrintWithPores(offsets);
}

TEST(PoreMatchingTest, ComputesAgreementDespiteMinutiaError) {
  RandomGenerator random(1);
  const std::vector<ComplexPoint> reference = SampleDiskPoints(40, random);
  std::vector<ComplexPoint> probe(reference.begin(), reference.begin() + 30);
  // Rotates by 90 degrees counterclockwise, then translates.
  for (ComplexPoint& offset : probe) offset = offset * ComplexPoint(0, -1) + ComplexPoint(4, -3);
  const PoreMatch match =
      MatchAtCenter(MakePrintWithPores(reference), MakePrintWithPores(probe, kFullCircle / 4 + 6));
  EXPECT_EQ(match.matched_pair_count, 30);
  EXPECT_EQ(match.total_pore_count, 70);
  EXPECT_FLOAT_EQ(match.ComputeAgreement(), (4.0F * 30 - 70) / 70);
  EXPECT_LT(std::abs(match.control_points[0].b - match.control_points[0].a - ComplexPoint(4, -3)),
            1.5);
  EXPECT_GT(match.score, 60);
}

// A halftone screen or a sensor grid adds the same lattice to the images of all fingers.
TEST(PoreMatchingTest, RegularLatticeScoresLow) {
  for (const int step : {1, 4, 6, 7}) {
    std::vector<ComplexPoint> lattice;
    for (int y = -28; y <= 28; y += step) {
      for (int x = -56; x <= 56; x += step) lattice.emplace_back(x, y);
    }
    const FingerprintFeatures print = MakePrintWithPores(lattice);
    EXPECT_LT(MatchAtCenter(print, print).score, 20) << step;
  }
}

TEST(PoreMatchingTest, NonMatedPoresOnIdenticalRidgesDoNotExceedNominalFalseMatchRate) {
  RandomGenerator random(1);
  for (const int pore_count : {3, 20, 50, 80, 120, 400}) {
    std::vector<double> scores(2000);
    for (double& score : scores) {
      const FingerprintFeatures a = MakePrintWithFixedRidges(pore_count, random);
      score = MatchAtCenter(a, MakePrintWithFixedRidges(pore_count, random)).score;
    }
    const auto compute_fmr = [&](double threshold) {
      return std::ranges::count_if(scores, [&](double score) { return score >= threshold; }) /
             static_cast<double>(scores.size());
    };
    EXPECT_LE(compute_fmr(10), 0.1) << pore_count;
    EXPECT_LE(compute_fmr(20), 0.01) << pore_count;
    EXPECT_LE(compute_fmr(30), 0.001) << pore_count;
  }
}

}  // namespace
}  // namespace whorl::pores
