#include "matcher/compare/warp.h"

#include <Eigen/Core>
#include <cmath>
#include <utility>

#include "matcher/simd/with_avx2.h"

namespace whorl::compare {
namespace {

using print::Point;

// The prior standard deviations of the displacement components, tuned on the FVC 2002 and MINEX
// prints.
constexpr float kShiftSigma = 4;          // In pixels.
constexpr float kAffineSigma = 0.04F;     // Dimensionless.
constexpr float kLocalSigma = 5;          // In pixels.
constexpr float kLocalLengthScale = 120;  // In pixels.

// Adds to `sums` the prior covariance of the displacements at `origin` and at each of `points`,
// times `factor`.
void AddCovariances(Point origin, const PointArray& points, float factor, float* __restrict sums) {
  const float *x = points.x.data(), *y = points.y.data();
  for (int i = 0, point_count = points.size(); i < point_count; ++i) {
    const float dx = x[i] - origin.x, dy = y[i] - origin.y;
    const float local_correlation =
        1 / (1 + (dx * dx + dy * dy) * (1 / (kLocalLengthScale * kLocalLengthScale)));
    sums[i] += factor * (kShiftSigma * kShiftSigma +
                         kAffineSigma * kAffineSigma * (x[i] * origin.x + y[i] * origin.y) +
                         kLocalSigma * kLocalSigma * local_correlation);
  }
}

void AddScaled(const float* __restrict values, float factor, std::span<float> sums) {
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += factor * values[i];
}

}  // namespace

Warp::Warp(PointArray sites)
    : sites_(std::move(sites)), predicted_points_(sites_), variances_(sites_.size()) {
  for (int i = 0; i < sites_.size(); ++i) {
    const Point site = sites_[i];
    variances_[i] = kShiftSigma * kShiftSigma +
                    kAffineSigma * kAffineSigma * (site.x * site.x + site.y * site.y) +
                    kLocalSigma * kLocalSigma;
  }
  constexpr int kTypicalObservationCount = 16;
  observations_.reserve(kTypicalObservationCount);
  cholesky_factor_.reserve(kTypicalObservationCount * sites_.size());
}

void Warp::AddObservation(int site_index, Point observed_point, float noise_variance) {
  simd::RunWithAvx2([&] {
    const float deviation = std::sqrt(variances_[site_index] + noise_variance);
    const Point innovation{(observed_point.x - predicted_points_.x[site_index]) / deviation,
                           (observed_point.y - predicted_points_.y[site_index]) / deviation};
    cholesky_factor_.resize(cholesky_factor_.size() + sites_.size());
    const std::span<float> column = std::span(cholesky_factor_).last(sites_.size());
    AddCovariances(sites_[site_index], sites_, 1 / deviation, column.data());
    for (size_t j = 0; j < observations_.size(); ++j) {
      AddScaled(factor_column(j), -factor_column(j)[site_index] / deviation, column);
    }
    AddScaled(column.data(), innovation.x, predicted_points_.x);
    AddScaled(column.data(), innovation.y, predicted_points_.y);
    for (size_t i = 0; i < column.size(); ++i) variances_[i] -= column[i] * column[i];
    observations_.push_back({site_index, innovation, deviation});
  });
}

void Warp::DisplacePoints(PointArray& points, float direction) const {
  // The first `observation_count` columns hold the transposed Cholesky factor of the observations'
  // covariance. The last two hold the innovations, which the solver overwrites with the weights.
  // They share one matrix to save allocations.
  const Eigen::Index observation_count = std::ssize(observations_);
  Eigen::MatrixXf linear_system(observation_count, observation_count + 2);
  auto x_weights = linear_system.col(observation_count),
       y_weights = linear_system.col(observation_count + 1);
  for (Eigen::Index j = 0; j < observation_count; ++j) {
    const Observation& observation = observations_[j];
    for (Eigen::Index i = 0; i < j; ++i)
      linear_system(i, j) = factor_column(i)[observation.site_index];
    linear_system(j, j) = observation.deviation;
    x_weights[j] = observation.innovation.x;
    y_weights[j] = observation.innovation.y;
  }
  const auto upper_factor =
      linear_system.leftCols(observation_count).triangularView<Eigen::Upper>();
  upper_factor.solveInPlace(x_weights);
  upper_factor.solveInPlace(y_weights);

  simd::RunWithAvx2([&] {
    const PointArray original_points = points;
    std::vector<float> covariances;
    for (Eigen::Index j = observation_count - 1; j >= 0; --j) {
      covariances.assign(points.size(), 0);
      AddCovariances(sites_[observations_[j].site_index], original_points, direction,
                     covariances.data());
      AddScaled(covariances.data(), x_weights[j], points.x);
      AddScaled(covariances.data(), y_weights[j], points.y);
    }
  });
}

}  // namespace whorl::compare
