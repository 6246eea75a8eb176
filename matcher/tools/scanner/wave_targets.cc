#include "matcher/tools/scanner/wave_targets.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>

#include <Eigen/Core>
#include <Eigen/LU>
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>

#include "matcher/print/plane.h"
#include "matcher/tools/scanner/image_util.h"
#include "matcher/tools/scanner/spectrum.h"
#include "matcher/tools/scanner/statistics.h"

namespace whorl::scanner {
namespace {

using print::Image;
using print::Plane;

using WaveVector = std::complex<double>;  // x + iy cycles per pixel.

constexpr double kTwoPi = 2 * std::numbers::pi;
constexpr int kMinTargetSize = 16;  // Pixels.
// The maximum relative difference between the measured and the specified frequency.
constexpr double kFrequencyTolerance = 0.12;
constexpr double kMinStripeCount = 3;
// The sinusoid is fitted per tile of this size, within which phase drift from distortion is small.
constexpr int kTilePixels = 64;
constexpr int kPhaseBinCount = 16;

// The length along the bars over which a profile is averaged.
constexpr float kStripInches = 1.0F / 32;
constexpr float kMaxBarLengthInches = 1.5F;
constexpr double kMinRulingPeriod = 8;  // In pixels.
constexpr double kMinDetectedBarFraction = 0.7;

absl::StatusOr<WaveVector> FindWaveVector(const Image& image, double frequency) {
  if (std::min(image.width, image.height) < kMinTargetSize) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the target image is too small: %dx%d pixels; the minimum width and height is %d",
        image.width, image.height, kMinTargetSize));
  }
  const WaveVector wave_vector = FindDominantFrequency(image);
  const double stripe_count =
      std::abs(wave_vector.real()) * image.width + std::abs(wave_vector.imag()) * image.height;
  if (stripe_count < kMinStripeCount) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the target image has %.1f stripes; the minimum is %g", stripe_count, kMinStripeCount));
  }
  const double pixels_per_mm = image.ppi_x / kMillimetersPerInch;
  const double measured_frequency =
      std::hypot(wave_vector.real() * image.ppi_x, wave_vector.imag() * image.ppi_y) /
      kMillimetersPerInch;
  // Frequencies above the Nyquist limit alias to lower ones.
  const double expected = std::min(frequency, pixels_per_mm - frequency);
  if (expected > 0 && std::abs(measured_frequency / expected - 1) <= kFrequencyTolerance) {
    return wave_vector;
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("at %.0f ppi the dominant frequency is %.2f cycles/mm; expected %g",
                      image.ppi_x, measured_frequency, frequency));
}

struct PhaseProfile {
  double mean = 0;
  double amplitude = 0;
  std::array<double, kPhaseBinCount> gray_sums{};
  std::array<int, kPhaseBinCount> pixel_counts{};
};

// Fits mean + a cos + b sin to `tile` by least squares, which remains accurate near the Nyquist
// limit, and adds the result to `phase_profile`.
void AccumulateTile(const Image& tile, WaveVector wave_vector, double weight,
                    PhaseProfile& phase_profile) {
  const auto compute_phase = [&](int i) {
    const int x = i % tile.width, y = i / tile.width;
    return kTwoPi * (wave_vector.real() * x + wave_vector.imag() * y);
  };
  const int pixel_count = tile.pixels.size();
  std::complex<double> mean_phasor;
  for (int i = 0; i < pixel_count; ++i) {
    mean_phasor += std::polar(1.0 / pixel_count, compute_phase(i));
  }
  // Regularization keeps the normal equations solvable for a period of exactly two pixels.
  constexpr double kRegularization = 1e-3;
  Eigen::Matrix2d normal_matrix = kRegularization * Eigen::Matrix2d::Identity();
  Eigen::Vector2d projection = Eigen::Vector2d::Zero();
  for (int i = 0; i < pixel_count; ++i) {
    const std::complex<double> phasor = std::polar(1.0, compute_phase(i)) - mean_phasor;
    const Eigen::Vector2d basis(phasor.real(), phasor.imag());
    normal_matrix.noalias() += basis * basis.transpose();
    projection += basis * static_cast<double>(tile.pixels[i]);
  }
  const Eigen::Vector2d solution = normal_matrix.inverse() * projection;
  const std::complex<double> coefficients(solution.x(), solution.y());
  phase_profile.mean +=
      weight * (ComputeMeanGray(tile) - (coefficients * std::conj(mean_phasor)).real());
  phase_profile.amplitude += weight * std::abs(coefficients);
  const double peak_phase = std::arg(coefficients);
  for (int i = 0; i < pixel_count; ++i) {
    const int bin = std::lrint((compute_phase(i) - peak_phase) / kTwoPi * kPhaseBinCount) &
                    (kPhaseBinCount - 1);
    phase_profile.gray_sums[bin] += tile.pixels[i];
    ++phase_profile.pixel_counts[bin];
  }
}

absl::StatusOr<PhaseProfile> ComputePhaseProfile(const Image& image, double frequency) {
  ABSL_ASSIGN_OR_RETURN(const WaveVector wave_vector, FindWaveVector(image, frequency));
  const int tile_size = std::max<int>(kTilePixels, kMinStripeCount / std::abs(wave_vector));
  const int column_count = std::max(image.width / tile_size, 1);
  const int row_count = std::max(image.height / tile_size, 1);
  const int width = image.width / column_count, height = image.height / row_count;
  PhaseProfile phase_profile;
  for (int row = 0; row < row_count; ++row) {
    for (int column = 0; column < column_count; ++column) {
      AccumulateTile(CropImage(image, column * width, row * height, width, height), wave_vector,
                     1.0 / (column_count * row_count), phase_profile);
    }
  }
  return phase_profile;
}

// Returns the gray profile across vertical bars, summed over `height` rows from `top`. `slope` is
// the horizontal shift of the bars in pixels per row.
std::vector<float> ComputeStripProfile(const Plane<float>& gray_plane, int top, int height,
                                       double slope) {
  std::vector<float> profile(gray_plane.width);
  for (int y = 0; y < height; ++y) {
    const float shift = slope * (y - (height - 1) / 2.0);
    for (int x = 0; x < gray_plane.width; ++x) {
      profile[x] += gray_plane.Interpolate(x + shift, top + y);
    }
  }
  return profile;
}

// Returns the centers of the dark bars, with edges located at half the local contrast. Omits bars
// at the ends of `profile`, where the local contrast is unknown.
std::vector<double> FindBarCenters(std::span<const float> profile, double period) {
  const int radius = std::ceil(period / 2);
  std::vector<double> centers;
  double start_x = -period;
  float previous_level = 0;
  for (int x = radius; x + radius < std::ssize(profile); ++x) {
    const auto [low, high] = std::ranges::minmax(profile.subspan(x - radius, 2 * radius + 1));
    const float relative_level = profile[x] - (low + high) / 2;
    if (x > radius && (relative_level < 0) != (previous_level < 0)) {
      const double edge = x - relative_level / (relative_level - previous_level);
      if (relative_level < 0) start_x = edge;
      if (std::abs((edge - start_x) / period - 0.5) < 0.25) centers.push_back((start_x + edge) / 2);
    }
    previous_level = relative_level;
  }
  return centers;
}

// Returns the distances in pixels between bars `cycle_count` apart with no undetected bar between.
std::vector<double> MeasureBarDistances(const std::vector<std::vector<double>>& strips,
                                        int cycle_count, double period) {
  std::vector<double> distances;
  for (const std::vector<double>& centers : strips) {
    for (size_t i = 1, consecutive_count = 0; i < centers.size(); ++i) {
      consecutive_count = centers[i] - centers[i - 1] < 1.5 * period ? consecutive_count + 1 : 0;
      if (std::cmp_greater_equal(consecutive_count, cycle_count)) {
        distances.push_back(centers[i] - centers[i - cycle_count]);
      }
    }
  }
  return distances;
}

// Tracks each bar of the first strip through `strips`, and appends its peak-to-peak deviation from
// a straight line, in pixels, to `bend_errors`.
void AppendBendErrors(std::span<const std::vector<double>> strips, double shift_per_strip,
                      double period, std::vector<float>& bend_errors) {
  for (const double start_x : strips[0]) {
    std::vector<RegressionLine::Point> track;
    double expected = start_x;
    for (size_t strip_index = 0; strip_index < strips.size();
         ++strip_index, expected += shift_per_strip) {
      const auto match = std::ranges::lower_bound(strips[strip_index], expected - period / 3);
      if (match == strips[strip_index].end() || *match > expected + period / 3) continue;
      track.emplace_back(strip_index, expected = *match);
    }
    if (track.size() < std::max<size_t>(3, strips.size() / 2)) continue;
    const RegressionLine line = RegressionLine::FitPoints(track);
    const auto compute_residual = [&](RegressionLine::Point point) {
      return line.ComputeResidual(point);
    };
    const auto [left, right] = std::ranges::minmax(track, {}, compute_residual);
    bend_errors.push_back(compute_residual(right) - compute_residual(left));
  }
}

Plane<float> ToVerticalBarPlane(const Image& image, bool has_vertical_bars) {
  Plane<float> gray_plane(has_vertical_bars ? image.width : image.height,
                          has_vertical_bars ? image.height : image.width);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      (has_vertical_bars ? gray_plane.at(x, y) : gray_plane.at(y, x)) = image.at(x, y);
    }
  }
  return gray_plane;
}

}  // namespace

absl::StatusOr<float> MeasureSineModulation(const Image& image, double frequency) {
  ABSL_ASSIGN_OR_RETURN(const PhaseProfile phase_profile, ComputePhaseProfile(image, frequency));
  return phase_profile.amplitude / phase_profile.mean;
}

absl::StatusOr<float> MeasureBarModulation(const Image& image, double frequency) {
  ABSL_ASSIGN_OR_RETURN(const PhaseProfile phase_profile, ComputePhaseProfile(image, frequency));
  std::vector<double> profile;
  for (int bin = 0; bin < kPhaseBinCount; ++bin) {
    // Skips bins with under a quarter of the mean pixel count, which noise dominates.
    if (4 * kPhaseBinCount * phase_profile.pixel_counts[bin] < std::ssize(image.pixels)) continue;
    profile.push_back(phase_profile.gray_sums[bin] / phase_profile.pixel_counts[bin]);
  }
  const auto [low, high] = std::ranges::minmax(profile);
  return (high - low) / (high + low);
}

float RulingGeometry::ComputeMaxRelativeError() const {
  float max_error = 0;
  for (const auto [actual, measured] : across_distances) {
    max_error = std::max(max_error, std::abs(actual / measured - 1));
  }
  return max_error;
}

absl::StatusOr<RulingGeometry> MeasureGeometry(const Image& ruling, double frequency) {
  ABSL_ASSIGN_OR_RETURN(WaveVector wave_vector, FindWaveVector(ruling, frequency));
  RulingGeometry geometry{.has_vertical_bars =
                              std::abs(wave_vector.real()) >= std::abs(wave_vector.imag())};
  if (!geometry.has_vertical_bars) wave_vector = {wave_vector.imag(), wave_vector.real()};
  const double period = 1 / std::abs(wave_vector.real());
  const double slope = -wave_vector.imag() / wave_vector.real();
  if (period < kMinRulingPeriod) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the ruling is too fine: its period is %.1f pixels; the minimum is %g (1 "
                        "cycle/mm is typical)",
                        period, kMinRulingPeriod));
  }
  const Plane<float> gray_plane = ToVerticalBarPlane(ruling, geometry.has_vertical_bars);
  const int height = std::ceil(kStripInches * ruling.ppi_x);
  std::vector<std::vector<double>> strips;
  for (int top = 0; top + height <= gray_plane.height; top += height) {
    strips.push_back(FindBarCenters(ComputeStripProfile(gray_plane, top, height, slope), period));
  }

  const double cycle_inches = 1 / (frequency * kMillimetersPerInch);
  const int region_cycle_count = std::max<int>(2, std::lrint(kRegionInches / cycle_inches));
  const std::vector<double> pitches = MeasureBarDistances(strips, 1, period);
  const std::vector<double> distances = MeasureBarDistances(strips, region_cycle_count, period);
  const size_t strips_per_segment =
      std::min<size_t>(strips.size(), kMaxBarLengthInches / kStripInches);
  for (size_t first_strip_index = 0; first_strip_index < strips.size();
       first_strip_index += strips_per_segment) {
    AppendBendErrors(
        std::span(strips).subspan(std::min(first_strip_index, strips.size() - strips_per_segment),
                                  strips_per_segment),
        slope * height, period, geometry.along_errors);
  }
  if (distances.empty() || geometry.along_errors.empty() ||
      pitches.size() < kMinDetectedBarFraction * strips.size() * (gray_plane.width / period - 3)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("too few bars were detected (%d adjacent pairs in %d strips); the ruling "
                        "must fill the image and span more than 1/3 inch",
                        pitches.size(), strips.size()));
  }

  const double pixels_per_inch =
      (geometry.has_vertical_bars ? ruling.ppi_x : ruling.ppi_y) * std::hypot(1, slope);
  geometry.ppi = std::reduce(pitches.begin(), pitches.end()) / pitches.size() / cycle_inches /
                 std::hypot(1, slope);
  for (const double pitch : pitches) {
    geometry.across_distances.emplace_back(cycle_inches, pitch / pixels_per_inch);
  }
  for (const double distance : distances) {
    geometry.across_distances.emplace_back(region_cycle_count * cycle_inches,
                                           distance / pixels_per_inch);
  }
  for (float& bend_error : geometry.along_errors) bend_error /= pixels_per_inch;
  return geometry;
}

}  // namespace whorl::scanner
