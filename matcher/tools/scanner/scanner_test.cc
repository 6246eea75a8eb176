#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <random>

#include "matcher/print/angle.h"
#include "matcher/tools/scanner/compliance.h"
#include "matcher/tools/scanner/image_util.h"
#include "matcher/tools/scanner/simulation.h"
#include "matcher/tools/scanner/specification.h"
#include "matcher/tools/scanner/spectrum.h"
#include "matcher/tools/scanner/statistics.h"
#include "matcher/tools/synth/finger_image.h"

namespace whorl::scanner {
namespace {

using print::Image;
using print::kPi;
using print::Plane;
using synth::SyntheticFinger;

using ::testing::HasSubstr;

constexpr float kPpi = 500;

Image RenderImage(int size, const std::function<double(int, int)>& compute_gray, float ppi = kPpi) {
  Image image{size, size, std::vector<uint8_t>(size * size), ppi, ppi};
  for (int y = 0; y < size; ++y) {
    for (int x = 0; x < size; ++x) image.at(x, y) = std::lrint(compute_gray(x, y));
  }
  return image;
}

Image MakeFlatField(double gray) {
  return RenderImage(256, [=](int, int) { return gray; });
}

// Returns vertical bars whose edges are full steps between adjacent pixels.
Image MakeIdealBars(int period, int dark = 20, int light = 235, float ppi = kPpi) {
  return RenderImage(256, [=](int x, int) { return x % period < period / 2 ? dark : light; }, ppi);
}

double ComputePhaseInCycles(int x, int y, double frequency, double rotation) {
  return (x * std::cos(rotation) + y * std::sin(rotation)) * frequency * kMillimetersPerInch / kPpi;
}

Image MakeSineTarget(double frequency, double rotation = 0.03) {
  return RenderImage(256, [=](int x, int y) {
    return 128 * (1 + 0.6 * std::sin(2 * kPi * ComputePhaseInCycles(x, y, frequency, rotation)));
  });
}

// Returns a square wave without harmonics above the Nyquist limit, with each harmonic weighted by
// `compute_gain` of its frequency.
double EvaluateSquareWave(double cycles, double frequency,
                          const std::function<double(double)>& compute_gain) {
  double sum = 0;
  for (int k = 1; k * frequency < kPpi / kMillimetersPerInch / 2; k += 2) {
    sum += 4 / (kPi * k) * compute_gain(k * frequency) * std::sin(2 * kPi * k * cycles);
  }
  return sum;
}

Image MakeRuling(double rotation) {
  return RenderImage(512, [=](int x, int y) {
    return 128 + 100 * std::clamp(4 * std::sin(2 * kPi * ComputePhaseInCycles(x, y, 1, rotation)),
                                  -1.0, 1.0);
  });
}

Image DegradeProbe(const Image& image, const Degradation& degradation, uint64_t seed = 1) {
  return DegradeImage(image, degradation, ScannerRole::kVerification, seed);
}

float ComputeTsi(const Image& image) {
  return extract::ComputeTopSharpeningIndex(image).value_or(0);
}

double ComputeFilterGain(double frequency, double cutoff_frequency) {
  return 1 / (1 + std::pow(frequency / cutoff_frequency, 1.65));
}

TEST(SpectrumTest, RoundTripMultipliesByElementCount) {
  for (const int width : {1, 2, 8}) {
    ComplexPlane plane(width, 4);
    plane.at(0, 1) = {1, 2};
    ApplyFourierTransform(plane);
    // An impulse at y = 1 rotates by -90 degrees per bin.
    EXPECT_NEAR(std::abs(plane.at(width - 1, 1) - std::complex<float>(2, -1)), 0, 1e-5) << width;
    ApplyInverseFourierTransform(plane);
    EXPECT_NEAR(plane.at(0, 1).real(), 4 * width, 1e-4) << width;
    EXPECT_NEAR(std::abs(plane.at(0, 2)), 0, 1e-4) << width;
  }
}

TEST(StatisticsTest, QuantileUsesNearestRank) {
  EXPECT_EQ(ComputeQuantile({4, 1, 3, 2}, 0.5), 2);
  EXPECT_EQ(ComputeQuantile({4, 1, 3, 2}, 0.51), 3);
}

TEST(SharpnessTest, TsiIsInvariantToFrequencyAndContrast) {
  for (const int period : {20, 14, 10, 8, 6}) {  // From 1 to 3.3 cycles/mm.
    for (const int contrast : {20, 100, 255}) {
      EXPECT_NEAR(ComputeTsi(MakeIdealBars(period, 0, contrast)), 0.375, 0.01)
          << period << " " << contrast;
      EXPECT_NEAR(ComputeTsi(MakeIdealBars(2 * period, 0, contrast, 1000)), 0.375, 0.01) << period;
    }
  }
}

TEST(SharpnessTest, TsiAndIqmDecreaseWithBlur) {
  for (const Image& image : {MakeIdealBars(10), SyntheticFinger(1).RenderImpression(1)}) {
    PrintMeasurements previous = MeasurePrint(image);
    for (const float cutoff_frequency : {15, 7, 4, 2}) {
      const PrintMeasurements blurred =
          MeasurePrint(DegradeProbe(image, {.cutoff_frequency = cutoff_frequency}));
      EXPECT_LT(blurred.sharpness.ComputeMean(), previous.sharpness.ComputeMean())
          << cutoff_frequency;
      EXPECT_LT(blurred.iqm, previous.iqm) << cutoff_frequency;
      previous = blurred;
    }
  }
}

TEST(SharpnessTest, IsUndefinedWithoutRidges) {
  EXPECT_EQ(
      extract::ComputeTopSharpeningIndex(DegradeProbe(MakeFlatField(200), {.signal_to_noise = 70})),
      std::nullopt);
  EXPECT_EQ(MeasurePrint(CropImage(MakeIdealBars(10), 0, 0, 1, 1)).iqm, std::nullopt);
}

TEST(SharpnessTest, RegionMeansLocalizeBlur) {
  Image image = MakeIdealBars(10);
  const Image blurred = DegradeProbe(image, {.cutoff_frequency = 3});
  std::copy(blurred.pixels.begin() + 128 * 256, blurred.pixels.end(), &image.at(0, 128));
  const Plane<float> regions = ComputeRegionSharpness({{MeasurePrint(image)}}, kPpi);
  ASSERT_EQ(regions.values.size(), 4);
  EXPECT_NEAR(regions.at(1, 0), 0.375, 0.01);
  EXPECT_NEAR(regions.at(1, 1), ComputeTsi(blurred), 0.01);
}

TEST(SharpnessTest, WorstCaseCutoffsYieldCnipaMinimumTsi) {
  for (const Specification& specification : ListSpecifications()) {
    if (specification.fidelity) continue;
    EXPECT_NEAR(
        ComputeTsi(DegradeProbe(MakeIdealBars(10),
                                {.cutoff_frequency = specification.worst_case.cutoff_frequency})),
        specification.min_sharpness, 0.005);
  }
}

TEST(TargetTest, MtfMatchesFilterGain) {
  for (const double rotation : {0.0, 0.03, kPi / 2 - 0.05}) {
    for (const double frequency : {1, 2, 4, 6, 8, 10}) {
      const Image image = DegradeProbe(MakeSineTarget(frequency, rotation),
                                       {.cutoff_frequency = 5, .signal_to_noise = 70});
      EXPECT_NEAR(*MeasureSineModulation(image, frequency) / 0.6, ComputeFilterGain(frequency, 5),
                  0.015)
          << frequency << " " << rotation;
    }
  }
}

TEST(TargetTest, CtfMatchesFilteredSquareWave) {
  for (const double frequency : {1, 2, 4, 8}) {
    const Image bars = RenderImage(256, [&](int x, int y) {
      return 128 + 80 * EvaluateSquareWave(ComputePhaseInCycles(x, y, frequency, 0.03), frequency,
                                           [](double) { return 1; });
    });
    const double peak =
        EvaluateSquareWave(0.25, frequency, [](double f) { return ComputeFilterGain(f, 3); });
    EXPECT_NEAR(*MeasureBarModulation(
                    DegradeProbe(bars, {.cutoff_frequency = 3, .signal_to_noise = 70}), frequency),
                80 * peak / 128, 0.015)
        << frequency;
  }
}

TEST(TargetTest, FlatFieldsMeasureNoise) {
  for (const float signal_to_noise : {125, 70, 30}) {
    const FlatFields fields = *MeasureFlatFields(
        DegradeProbe(MakeFlatField(40), {.signal_to_noise = signal_to_noise}, 1),
        DegradeProbe(MakeFlatField(210), {.signal_to_noise = signal_to_noise}, 2));
    EXPECT_NEAR(fields.dark.signal_to_noise / (signal_to_noise * 170 / 247), 1, 0.03);
    EXPECT_NEAR(fields.light.pixel_deviation_p99, 2.576 * 247 / signal_to_noise, 0.6);
  }
}

TEST(TargetTest, FlatFieldsMeasureStripesAndShading) {
  const FlatFields fields =
      *MeasureFlatFields(RenderImage(256, [](int x, int) { return 20 + 3 * (x % 2); }),
                         RenderImage(256, [](int, int y) { return 200 + y / 10.0; }));
  EXPECT_NEAR(fields.dark.line_difference_p99, 3, 0.01);
  EXPECT_NEAR(fields.light.max_region_difference, (256 - 125) / 10.0, 0.1);
}

TEST(TargetTest, LinearityMeasuresQuadraticResidual) {
  std::vector<GrayStep> steps;
  for (const double x : {-2, -1, 0, 1, 2}) steps.push_back({50 + 20 * x, 120 + 50 * x + 3 * x * x});
  EXPECT_NEAR(*MeasureLinearity(steps), 6, 1e-3);
  steps.pop_back();
  EXPECT_THAT(MeasureLinearity(steps).status().message(), HasSubstr("5 or more"));
}

TEST(TargetTest, RulingMeasuresResolution) {
  for (const double rotation : {0.0, 0.06, kPi / 2 + 0.02}) {
    const RulingGeometry geometry = *MeasureGeometry(
        DegradeProbe(MakeRuling(rotation), {.resolution_error = 0.02F, .signal_to_noise = 70}), 1);
    EXPECT_EQ(geometry.has_vertical_bars, rotation < 1);
    EXPECT_NEAR(geometry.ppi, 510, 0.2);
    EXPECT_NEAR(geometry.ComputeMaxRelativeError(), 0.02, 0.005);
    EXPECT_LT(std::ranges::max(geometry.along_errors), 0.0005);
  }
}

TEST(TargetTest, RulingMeasuresBarrelDistortion) {
  for (const double distortion : {0.025, 0.06}) {
    const RulingGeometry geometry =
        *MeasureGeometry(DegradeProbe(MakeRuling(0.01), Degradation(0, 0, distortion)), 1);
    // In a square image the scale across the bars ranges from 1 + k at the center to 1 - k at a
    // corner, and the outer bars bend by k / 2 times their distance from the center.
    const double k = 0.65 * distortion;
    EXPECT_NEAR(geometry.ComputeMaxRelativeError(), k, 0.004);
    EXPECT_NEAR(std::ranges::max(geometry.along_errors) * kPpi / (k / 2 * 256), 0.9, 0.15);
  }
}

TEST(TargetTest, RejectsImagesWithoutExpectedStripes) {
  EXPECT_THAT(MeasureSineModulation(MakeSineTarget(2), 3).status().message(),
              HasSubstr("2.00 cycles"));
  EXPECT_FALSE(MeasureBarModulation(MakeFlatField(100), 1).ok());
  EXPECT_FALSE(MeasureGeometry(SyntheticFinger(1).RenderImpression(1), 2).ok());
}

TEST(TargetTest, RejectsClippedOrSwappedFlatFields) {
  EXPECT_THAT(MeasureFlatFields(MakeFlatField(0), MakeFlatField(200)).status().message(),
              HasSubstr("clipped"));
  EXPECT_THAT(MeasureFlatFields(MakeFlatField(200), MakeFlatField(9)).status().message(),
              HasSubstr("no darker"));
}

TEST(DegradeTest, ProducesRequestedAreaAndGrayLevelCount) {
  const Image image = SyntheticFinger(1).RenderImpression(1);
  EXPECT_EQ(DegradeProbe(image, {}).pixels, image.pixels);
  const Image cropped = DegradeProbe(image, {.area_mm2 = 211});
  EXPECT_NEAR(cropped.pixels.size() * std::pow(kMillimetersPerInch / kPpi, 2), 211, 1);
  for (const float level_count : {150, 16, 2}) {
    EXPECT_EQ(MeasurePrint(DegradeProbe(image, {.gray_level_count = level_count})).gray_level_count,
              level_count);
  }
}

TEST(DegradeTest, EnrollmentRoleShrinksImageAndOmitsDistortion) {
  const Image image = SyntheticFinger(1).RenderImpression(1);
  EXPECT_EQ(DegradeImage(image, {.resolution_error = 0.05F}, ScannerRole::kEnrollment, 1).width,
            380);
  EXPECT_EQ(DegradeImage(image, {.distortion = 0.1F}, ScannerRole::kEnrollment, 1).pixels,
            image.pixels);
}

TEST(DegradeTest, TwoGrayLevelsSeparateRidgesFromValleysOnWhiteBackground) {
  const Image image = {10, 1, {255, 255, 255, 255, 255, 255, 20, 230, 30, 240}};
  const Image degraded = DegradeProbe(image, {.gray_level_count = 2});
  EXPECT_EQ(degraded.pixels[7], degraded.pixels[0]);
  EXPECT_LT(degraded.pixels[8], degraded.pixels[7]);
}

TEST(DegradeTest, AcceptsArbitraryImageDimensions) {
  const Image source = MakeSineTarget(2);
  std::mt19937 generator(1);
  for (int i = 0; i < 40; ++i) {
    const int width = 1 + generator() % 70;
    const int height = 1 + generator() % 70;
    const Image image = CropImage(source, 0, 0, width, height);
    const Image degraded =
        DegradeProbe(image, ListSpecifications()[i % ListSpecifications().size()].worst_case);
    EXPECT_EQ(degraded.pixels.size(), degraded.width * degraded.height);
    EXPECT_GT(MeasurePrint(degraded).gray_level_count, 0);
    EXPECT_FALSE(MeasureGeometry(degraded, 2).ok());
  }
}

std::map<std::string, Compliance> ComputeVerdicts(std::string_view key,
                                                  const ScannerMeasurements& measurements) {
  std::map<std::string, Compliance> verdicts;
  const Specification& specification =
      *std::ranges::find(ListSpecifications(), key, &Specification::key);
  for (const RequirementCheck& check : CheckScanner(specification, measurements)) {
    verdicts[check.parameter] = check.verdict;
  }
  return verdicts;
}

TEST(ComplianceTest, AllRequirementsAreNotMeasuredWithoutImages) {
  for (const Specification& specification : ListSpecifications()) {
    EXPECT_THAT(ComputeVerdicts(specification.key, {.nominal_ppi = kPpi}),
                testing::Each(testing::Pair(testing::_, Compliance::kNotMeasured)));
  }
}

TEST(ComplianceTest, ModerateDegradationPassesPivAndFailsIafis) {
  const Degradation degradation = {.resolution_error = 0.014F, .signal_to_noise = 100};
  ScannerMeasurements measurements = {
      .nominal_ppi = kPpi,
      .platen_size = {{15, 20}},
      .flat_fields = *MeasureFlatFields(DegradeProbe(MakeFlatField(15), degradation),
                                        DegradeProbe(MakeFlatField(240), degradation)),
      .mtf = {{1, 1.08F}, {10, 0.3F}},
      .rulings = {*MeasureGeometry(DegradeProbe(MakeRuling(0.01), degradation), 1)}};
  EXPECT_EQ(ComputeVerdicts("piv", measurements)["Output resolution"], Compliance::kNotMeasured);
  EXPECT_EQ(ComputeVerdicts("iafis", measurements)["Output resolution"], Compliance::kFail);
  measurements.rulings.push_back(
      *MeasureGeometry(DegradeProbe(MakeRuling(kPi / 2), degradation), 1));
  for (const char* parameter :
       {"Area", "Output resolution", "Geometry across bars", "Greatest MTF", "Signal to noise"}) {
    EXPECT_EQ(ComputeVerdicts("piv", measurements)[parameter], Compliance::kPass) << parameter;
    EXPECT_EQ(ComputeVerdicts("passdeuv", measurements)[parameter], Compliance::kFail) << parameter;
  }
  EXPECT_EQ(ComputeVerdicts("piv", measurements)["Least MTF"], Compliance::kNotMeasured);
  EXPECT_EQ(ComputeVerdicts("iafis", measurements)["Area"], Compliance::kNotMeasured);
  measurements.is_four_finger_scanner = true;
  EXPECT_EQ(ComputeVerdicts("iafis", measurements)["Area"], Compliance::kFail);
}

TEST(ComplianceTest, DistortionThresholdsMatchThesis) {
  const auto fails_geometry = [](std::string_view key, float distortion) {
    const Image platen =
        DegradeProbe(CropImage(MakeRuling(0.01), 0, 0, 352, 492), {.distortion = distortion});
    return ComputeVerdicts(key,
                           {.rulings = {*MeasureGeometry(platen, 1)}})["Geometry across bars"] ==
           Compliance::kFail;
  };
  EXPECT_FALSE(fails_geometry("iafis", 0.015F));
  EXPECT_TRUE(fails_geometry("iafis", 0.02F));
  EXPECT_FALSE(fails_geometry("piv", 0.025F));
  EXPECT_TRUE(fails_geometry("piv", 0.03F));
}

TEST(ComplianceTest, UncoveredRegionPreventsSharpnessPass) {
  ScannerMeasurements measurements = {.sharpness_by_region = Plane<float>(2, 2, 0.17F)};
  EXPECT_EQ(ComputeVerdicts("cnipa-b", measurements)["Sharpness (TSI)"], Compliance::kPass);
  measurements.sharpness_by_region.at(0, 0) = 0;
  EXPECT_EQ(ComputeVerdicts("cnipa-b", measurements)["Sharpness (TSI)"], Compliance::kNotMeasured);
  EXPECT_EQ(ComputeVerdicts("cnipa-a", measurements)["Sharpness (TSI)"], Compliance::kFail);
}

TEST(SimulationTest, EerIsUnchangedWithoutDegradationAndIncreasesWithSmallArea) {
  std::map<std::string, Image> images;
  std::vector<std::string> image_names;
  for (int finger_index = 0; finger_index < 4; ++finger_index) {
    const SyntheticFinger finger(finger_index);
    for (int impression_index = 0; impression_index < 3; ++impression_index) {
      image_names.push_back(absl::StrCat(finger_index, "_", impression_index, ".png"));
      images[image_names.back()] = finger.RenderImpression(impression_index);
    }
  }
  const ScannerSimulation simulation =
      *ScannerSimulation::Create(image_names, evaluation::PairingProtocol::kAll,
                                 [&](const std::string& name) { return images.at(name); });
  EXPECT_EQ(simulation.ComputeEer({}), simulation.ComputeBaselineEer());
  EXPECT_GT(simulation.ComputeEer({.area_mm2 = 12}), simulation.ComputeBaselineEer() + 0.1);
}

}  // namespace
}  // namespace whorl::scanner
