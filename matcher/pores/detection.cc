#include "matcher/pores/detection.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "matcher/print/plane.h"

namespace whorl::pores {
namespace {

using print::Image;
using print::kMaxPores;
using print::kPi;
using print::Plane;
using print::Pore;
using print::RidgeField;

// Lengths are in pixels at 1000 ppi, and intensities in standard deviations from the local mean.
constexpr float kPoreSigma = 1.25F;     // A blob about 0.1 mm in diameter.
constexpr int kBlockSize = 4;           // The downsampling factor of smooth fields.
constexpr float kContrastSigma = 12;    // Spans a ridge and a valley.
constexpr float kOrientationSigma = 6;  // Small enough to track ridges around a core.
// In squared gray levels. Keeps the noise of blank areas from being amplified into pores.
constexpr float kMinVariance = 25;
// The distances from a pore at which its ridge is sampled: beyond the pore's rim, and closer than
// the second-nearest pore.
constexpr int kRidgeDistances[] = {3, 5, 7, 9};

// 3 by 3 inches: larger than any finger. Bounds memory use, which is 16 bytes per pixel.
constexpr int kMaxArea = 3000 * 3000;

// The weights and thresholds were tuned on every fourth image of the L3-SF sample.
constexpr float kMaxCurvatureWeight = 0.3F;
constexpr float kMinPeakResponse = 0.1F;
constexpr float kRoundnessWeight = 0.7F;
constexpr float kRidgeWeight = 0.08F;
constexpr float kMinStrength = 0.36F;

Plane<float> ApplyGaussianBlur(const Plane<float>& plane, float sigma) {
  const int radius = std::ceil(3 * sigma), width = plane.width;
  std::vector<float> taps;
  for (int i = -radius; i <= radius; ++i) taps.push_back(std::exp(-i * i / (2 * sigma * sigma)));
  const float sum = std::accumulate(taps.begin(), taps.end(), 0.0F);
  for (float& tap : taps) tap /= sum;
  const auto add_scaled = [width](const float* __restrict source, float weight,
                                  float* __restrict target) {
    for (int x = 0; x < width; ++x) target[x] += weight * source[x];
  };
  Plane<float> blurred(width, plane.height);
  std::vector<float> line;
  for (int y = 0; y < plane.height; ++y) {
    line.assign(width + 2 * radius, 0);
    for (int i = 0; i <= 2 * radius; ++i)
      add_scaled(&plane.GetClamped(0, y + i - radius), taps[i], &line[radius]);
    std::fill_n(line.begin(), radius, line[radius]);
    std::fill_n(line.rbegin(), radius, line[radius + width - 1]);
    for (int i = 0; i <= 2 * radius; ++i) add_scaled(&line[i], taps[i], &blurred.at(0, y));
  }
  return blurred;
}

// The Gaussian-weighted local mean of a per-pixel function.
class LocalMean {
 public:
  template <typename Function>
  LocalMean(const Plane<float>& plane, float sigma, const Function& function)
      : blocks_(plane.width / kBlockSize, plane.height / kBlockSize) {
    std::vector<float> column_sums;
    for (int row = 0; row < blocks_.height; ++row) {
      column_sums.assign(blocks_.width * kBlockSize, 0);
      for (int y = row * kBlockSize; y < (row + 1) * kBlockSize; ++y) {
        for (int x = 0; x < std::ssize(column_sums); ++x) column_sums[x] += function(x, y);
      }
      for (int x = 0; x < blocks_.width; ++x) {
        const auto block_start = column_sums.begin() + x * kBlockSize;
        blocks_.at(x, row) =
            std::reduce(block_start, block_start + kBlockSize) / (kBlockSize * kBlockSize);
      }
    }
    blocks_ = ApplyGaussianBlur(blocks_, sigma / kBlockSize);
  }

  float operator()(int x, int y) const {
    return blocks_.Interpolate((x + 0.5F) / kBlockSize - 0.5F, (y + 0.5F) / kBlockSize - 0.5F);
  }

  // Returns the means of row `y`, much faster than per pixel. The pointer is valid until the next
  // call.
  const float* InterpolateRow(int y) {
    // Each iteration fills the pixels between two block centers, so `row_` is offset by half a
    // block.
    row_.resize((blocks_.width + 2) * kBlockSize);
    const float block_y = std::max((y + 0.5F) / kBlockSize - 0.5F, 0.0F);
    const int upper_row = block_y;
    const auto interpolate_block = [&](int x) {
      const float upper = blocks_.GetClamped(x, upper_row);
      return upper + (blocks_.GetClamped(x, upper_row + 1) - upper) * (block_y - upper_row);
    };
    float start_value = interpolate_block(0);
    for (int x = 0; x < blocks_.width + 2; ++x) {
      const float end_value = interpolate_block(x);
      for (int i = 0; i < kBlockSize; ++i)
        row_[x * kBlockSize + i] =
            start_value + (end_value - start_value) * ((i + 0.5F) / kBlockSize);
      start_value = end_value;
    }
    return &row_[kBlockSize / 2];
  }

 private:
  Plane<float> blocks_;
  std::vector<float> row_;
};

// Returns `intensity` with normalized local contrast, smoothed at the scale of a pore.
Plane<float> NormalizeContrast(Plane<float> intensity) {
  LocalMean mean(intensity, kContrastSigma, [&](int x, int y) { return intensity.at(x, y); });
  for (int y = 0; y < intensity.height; ++y) {
    const float* means = mean.InterpolateRow(y);
    for (int x = 0; x < intensity.width; ++x) intensity.at(x, y) -= means[x];
  }
  LocalMean variance(intensity, kContrastSigma,
                     [&](int x, int y) { return intensity.at(x, y) * intensity.at(x, y); });
  for (int y = 0; y < intensity.height; ++y) {
    const float* variances = variance.InterpolateRow(y);
    for (int x = 0; x < intensity.width; ++x)
      intensity.at(x, y) /= std::sqrt(variances[x] + kMinVariance);
  }
  return ApplyGaussianBlur(intensity, kPoreSigma);
}

// The negated, scale-normalized Hessian of the intensity at a pixel.
struct Curvature {
  Curvature(const Plane<float>& intensity, int x, int y) {
    const auto get_value = [&](int dx, int dy) { return intensity.at(x + dx, y + dy); };
    const float scale = kPoreSigma * kPoreSigma / 2;
    const float xx = 2 * get_value(0, 0) - get_value(-1, 0) - get_value(1, 0);
    const float yy = 2 * get_value(0, 0) - get_value(0, -1) - get_value(0, 1);
    mean = scale * (xx + yy);
    anisotropy = {
        scale * (xx - yy),
        scale * (get_value(1, -1) + get_value(-1, 1) - get_value(1, 1) - get_value(-1, -1)) / 2};
  }

  float ComputeMin() const { return mean - std::sqrt(std::norm(anisotropy)); }
  float ComputeMax() const { return 2 * mean - ComputeMin(); }
  float ComputeDirectional(std::complex<float> unit) const {
    return mean + (std::conj(anisotropy) * unit * unit).real();
  }

  float mean;
  std::complex<float> anisotropy;  // Its argument is twice the angle of maximum curvature.
};

// Returns a response that peaks at the centers of bright blobs, including pores open to a valley.
Plane<float> ComputeBlobResponse(const Plane<float>& intensity) {
  Plane<float> responses(intensity.width, intensity.height);
  for (int y = 1; y < intensity.height - 1; ++y) {
    for (int x = 1; x < intensity.width - 1; ++x) {
      const Curvature curvature(intensity, x, y);
      responses.at(x, y) = curvature.ComputeMin() + kMaxCurvatureWeight * curvature.ComputeMax();
    }
  }
  return responses;
}

bool IsPeak(const Plane<float>& responses, int x, int y) {
  const float value = responses.at(x, y);
  if (value < kMinPeakResponse) return false;
  // Ties go to the first pixel in row-major order.
  for (const auto& [dx, dy] : {std::pair{1, 0}, {-1, 1}, {0, 1}, {1, 1}}) {
    if (responses.at(x + dx, y + dy) > value || responses.at(x - dx, y - dy) >= value) return false;
  }
  return true;
}

// The ridge orientation from intensity gradients. The print's RidgeField is too coarse near cores.
class OrientationField {
 public:
  explicit OrientationField(const Plane<float>& intensity)
      : cosine_(intensity, kOrientationSigma,
                [&](int x, int y) { return ComputeSquaredGradient(intensity, x, y).real(); }),
        sine_(intensity, kOrientationSigma,
              [&](int x, int y) { return ComputeSquaredGradient(intensity, x, y).imag(); }) {}

  std::complex<float> operator()(int x, int y) const {
    return std::polar(1.0F, (std::atan2(sine_(x, y), cosine_(x, y)) + kPi) / 2);
  }

 private:
  static std::complex<float> ComputeSquaredGradient(const Plane<float>& intensity, int x, int y) {
    const float dx = intensity.GetClamped(x + 1, y) - intensity.GetClamped(x - 1, y);
    const float dy = intensity.GetClamped(x, y + 1) - intensity.GetClamped(x, y - 1);
    return {dx * dx - dy * dy, 2 * dx * dy};
  }

  LocalMean cosine_;
  LocalMean sine_;
};

// Scores the candidate at (`x`, `y`). A pore is a maximum along the ridge (unlike a valley), is
// round (unlike a crease), and has dark ridge on both sides.
float ComputePoreStrength(const Plane<float>& intensity, int x, int y,
                          std::complex<float> ridge_direction) {
  const auto find_min_intensity = [&](std::complex<float> direction) {
    float min_intensity = intensity.at(x, y);
    for (const int distance : kRidgeDistances) {
      min_intensity = std::min(
          min_intensity,
          intensity.Interpolate(x + distance * direction.real(), y + distance * direction.imag()));
    }
    return min_intensity;
  };
  const Curvature curvature(intensity, x, y);
  return curvature.ComputeDirectional(ridge_direction) + kRoundnessWeight * curvature.ComputeMin() -
         kRidgeWeight *
             std::max(find_min_intensity(ridge_direction), find_min_intensity(-ridge_direction));
}

}  // namespace

std::vector<Pore> FindPores(const Image& image, const RidgeField& field) {
  // The field omits cells that the image border cuts, so one more is read at the right and bottom.
  constexpr int kScaledCellSize = RidgeField::kCellSize * Pore::kScale;
  const int left = field.left * Pore::kScale, top = field.top * Pore::kScale;
  const int width = std::min((field.column_count + 1) * kScaledCellSize, image.width - left);
  const int height = std::min((field.row_count + 1) * kScaledCellSize, image.height - top);
  if (field.empty() || std::min(width, height) < kBlockSize || width * height > kMaxArea) return {};
  Plane<float> intensity(width, height);
  for (int y = 0; y < height; ++y) {
    std::copy_n(&image.pixels[static_cast<size_t>(top + y) * image.width + left], width,
                &intensity.at(0, y));
  }
  intensity = NormalizeContrast(std::move(intensity));
  const Plane<float> responses = ComputeBlobResponse(intensity);
  const OrientationField orientations(intensity);

  std::vector<std::pair<float, Pore>> candidates;
  for (int y = 1; y < height - 1; ++y) {
    for (int x = 1; x < width - 1; ++x) {
      if (!IsPeak(responses, x, y)) continue;
      const int column = std::min(x / kScaledCellSize, field.column_count - 1);
      if (field.GetCell(column, std::min(y / kScaledCellSize, field.row_count - 1)).clarity == 0)
        continue;
      const float strength = ComputePoreStrength(intensity, x, y, orientations(x, y));
      if (strength >= kMinStrength) candidates.emplace_back(strength, Pore(left + x, top + y));
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &std::pair<float, Pore>::first);
  std::vector<Pore> pores(std::min<size_t>(candidates.size(), kMaxPores));
  for (size_t i = 0; i < pores.size(); ++i) pores[i] = candidates[i].second;
  return pores;
}

}  // namespace whorl::pores
