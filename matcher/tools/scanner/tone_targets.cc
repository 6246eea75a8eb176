#include "matcher/tools/scanner/tone_targets.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <string_view>
#include <vector>

#include "matcher/tools/scanner/image_util.h"
#include "matcher/tools/scanner/statistics.h"

namespace whorl::scanner {
namespace {

using print::Image;

// The standard deviation of the error from rounding to integer gray levels.
constexpr double kRoundingNoise = 0.29;
// Clipping suppresses noise, which would inflate the signal-to-noise ratio.
constexpr double kMaxClippedFraction = 0.01;
// With fewer steps, the residuals of a linear fit are small for any response.
constexpr size_t kMinStepCount = 5;

struct RegionStatistics {
  double mean = 0;
  double standard_deviation = 0;
};

// Collects the gray level statistics of the regions of one image.
class UniformityAnalyzer {
 public:
  // Regions are `width` by `height` pixels, and overlap as needed to cover the entire image.
  UniformityAnalyzer(const Image& image, int width, int height) {
    const int column_count = (image.width + width - 1) / width;
    const int row_count = (image.height + height - 1) / height;
    for (int row = 0; row < row_count; ++row) {
      for (int column = 0; column < column_count; ++column) {
        AddRegion(CropImage(image, (image.width - width) * column / std::max(column_count - 1, 1),
                            (image.height - height) * row / std::max(row_count - 1, 1), width,
                            height));
      }
    }
  }

  const std::vector<RegionStatistics>& regions() const { return regions_; }

  Uniformity ComputeUniformity(std::span<const double> signals) const {
    const auto [darkest, lightest] = std::ranges::minmax(regions_, {}, &RegionStatistics::mean);
    double min_signal_to_noise = std::numeric_limits<double>::infinity();
    for (size_t i = 0; i < regions_.size(); ++i) {
      min_signal_to_noise =
          std::min(min_signal_to_noise,
                   signals[i] / std::max(regions_[i].standard_deviation, kRoundingNoise));
    }
    return Uniformity(ComputeQuantile(line_differences_, 0.99),
                      ComputeQuantile(pixel_deviations_, 0.99),
                      ComputeQuantile(pixel_deviations_, 0.999), lightest.mean - darkest.mean,
                      min_signal_to_noise);
  }

 private:
  void AddRegion(const Image& region) {
    const double mean = ComputeMeanGray(region);
    std::vector<double> row_means(region.height), column_means(region.width);
    double sum_of_squares = 0;
    for (int y = 0; y < region.height; ++y) {
      for (int x = 0; x < region.width; ++x) {
        const double deviation = region.at(x, y) - mean;
        row_means[y] += deviation / region.width;
        column_means[x] += deviation / region.height;
        sum_of_squares += deviation * deviation;
        pixel_deviations_.push_back(std::abs(deviation));
      }
    }
    for (const std::vector<double>& line_means : {row_means, column_means}) {
      for (size_t i = 1; i < line_means.size(); ++i) {
        line_differences_.push_back(std::abs(line_means[i] - line_means[i - 1]));
      }
    }
    regions_.push_back({mean, std::sqrt(sum_of_squares / region.pixels.size())});
  }

  std::vector<RegionStatistics> regions_;
  std::vector<float> line_differences_;
  std::vector<float> pixel_deviations_;
};

absl::Status CheckUnclipped(const Image& image, std::string_view target_name) {
  const GrayHistogram histogram = ComputeGrayHistogram(image);
  const int clipped_pixel_count = histogram.front() + histogram.back();
  if (clipped_pixel_count <= kMaxClippedFraction * image.pixels.size()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the ", target_name, " target is clipped: ", clipped_pixel_count, " of ", image.pixels.size(),
      " pixels are 0 or 255, which suppresses noise; the maximum is ", 100 * kMaxClippedFraction,
      "%, so use a target closer to mid-gray"));
}

}  // namespace

absl::StatusOr<FlatFields> MeasureFlatFields(const Image& dark, const Image& light) {
  if (dark.width != light.width || dark.height != light.height) {
    return absl::InvalidArgumentError(
        absl::StrCat("the images of the dark and light targets differ in size: ", dark.width, "x",
                     dark.height, " and ", light.width, "x", light.height, " pixels"));
  }
  const int width = kRegionInches * dark.ppi_x, height = kRegionInches * dark.ppi_y;
  if (dark.width < width || dark.height < height) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the gray target images are ", dark.width, "x", dark.height, " pixels; the minimum is ",
        width, "x", height, " (", kRegionInches, " inches square)"));
  }
  const double dark_mean = ComputeMeanGray(dark), light_mean = ComputeMeanGray(light);
  if (dark_mean >= light_mean) {
    return absl::InvalidArgumentError(absl::StrCat("the dark target (mean gray level ", dark_mean,
                                                   ") is no darker than the light target (",
                                                   light_mean, ")"));
  }
  ABSL_RETURN_IF_ERROR(CheckUnclipped(dark, "dark"));
  ABSL_RETURN_IF_ERROR(CheckUnclipped(light, "light"));
  const UniformityAnalyzer dark_analyzer(dark, width, height), light_analyzer(light, width, height);
  std::vector<double> signals(dark_analyzer.regions().size());
  for (size_t i = 0; i < signals.size(); ++i) {
    signals[i] = light_analyzer.regions()[i].mean - dark_analyzer.regions()[i].mean;
  }
  return FlatFields{dark_analyzer.ComputeUniformity(signals),
                    light_analyzer.ComputeUniformity(signals)};
}

absl::StatusOr<float> MeasureLinearity(std::span<const GrayStep> steps) {
  std::vector<RegressionLine::Point> points;
  std::set<double> reflectances;
  for (const GrayStep& step : steps) {
    points.push_back({step.reflectance, step.mean_gray});
    reflectances.insert(step.reflectance);
  }
  if (reflectances.size() < kMinStepCount) {
    return absl::InvalidArgumentError(
        absl::StrCat("linearity requires gray steps with ", kMinStepCount,
                     " or more distinct reflectances; got ", reflectances.size()));
  }
  const RegressionLine line = RegressionLine::FitPoints(points);
  if (line.slope * (*reflectances.rbegin() - *reflectances.begin()) < 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("the gray level of the steps must increase by at least 1 over their "
                     "reflectance range; the fitted slope is ",
                     line.slope));
  }
  double max_residual = 0;
  for (const RegressionLine::Point point : points) {
    max_residual = std::max(max_residual, std::abs(line.ComputeResidual(point)));
  }
  return max_residual;
}

}  // namespace whorl::scanner
