#include "matcher/tools/fit/regression.h"

#include <Eigen/Cholesky>
#include <cmath>

namespace whorl::fit {

void Regression::AddExample(std::span<const float> features, float target, float example_weight) {
  features_.append_range(features);
  targets_.push_back(target);
  example_weights_.push_back(example_weight);
}

std::vector<float> Regression::FitWeights(LinkFunction link) const {
  constexpr int kIterationCount = 20;
  constexpr double kPenaltyPerVariance = 0.3;
  constexpr double kMinPenalty = 1e-6;  // Gives a feature that is always 0 a weight of 0.
  const size_t example_count = targets_.size();
  const auto get_features = [&](size_t example_index) {
    return std::span(features_).subspan(example_index * feature_count_, feature_count_);
  };

  Eigen::VectorXd penalties(feature_count_);
  for (int i = 0; i < feature_count_; ++i) {
    double mean = 0, mean_square = 0;
    for (size_t example_index = 0; example_index < example_count; ++example_index) {
      const float feature = get_features(example_index)[i];
      mean += feature / static_cast<double>(example_count);
      mean_square += feature * feature / static_cast<double>(example_count);
    }
    penalties[i] = kPenaltyPerVariance * (mean_square - mean * mean) + kMinPenalty;
  }

  std::vector<float> weights(feature_count_);
  Eigen::VectorXd gradient(feature_count_);
  for (int iteration = 0; iteration < kIterationCount; ++iteration) {
    Eigen::MatrixXd hessian = penalties.asDiagonal();
    for (int i = 0; i < feature_count_; ++i) gradient[i] = penalties[i] * weights[i];
    for (size_t example_index = 0; example_index < example_count; ++example_index) {
      const std::span<const float> features = get_features(example_index);
      const double sum = ComputeWeightedSum(weights, features);
      const double prediction = link == LinkFunction::kIdentity ? sum : 1 / (1 + std::exp(-sum));
      const double curvature = link == LinkFunction::kIdentity ? 1 : prediction * (1 - prediction);
      for (int i = 0; i < feature_count_; ++i) {
        const double weighted_feature = example_weights_[example_index] * features[i];
        for (int j = 0; j <= i; ++j) hessian(i, j) += weighted_feature * curvature * features[j];
        gradient[i] += weighted_feature * (prediction - targets_[example_index]);
      }
    }
    // The Hessian is positive definite, and LDLT reads only its lower triangle.
    const Eigen::VectorXd step = hessian.ldlt().solve(gradient);
    for (int i = 0; i < feature_count_; ++i) weights[i] -= step[i];
  }
  return weights;
}

}  // namespace whorl::fit
