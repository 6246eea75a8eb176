#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace whorl::fit {

enum class LinkFunction : uint8_t { kIdentity, kLogit };

// A weighted generalized linear regression with `feature_count` features.
class Regression {
 public:
  explicit Regression(int feature_count) : feature_count_(feature_count) {}

  // `features` must have `feature_count` elements, of which the first is the constant 1.
  void AddExample(std::span<const float> features, float target, float example_weight = 1);

  // Returns the weight of each feature, found by Newton's method. A small L2 penalty on all but the
  // first weight keeps them finite if the examples are linearly separable.
  std::vector<float> FitWeights(LinkFunction link) const;

  // As above, as a std::array of size `feature_count`.
  template <typename Array>
  Array FitWeightArray(LinkFunction link) const {
    Array weights{};
    std::ranges::copy(FitWeights(link), weights.begin());
    return weights;
  }

 private:
  int feature_count_;
  std::vector<float> features_;  // One row per example.
  std::vector<float> targets_;
  std::vector<float> example_weights_;
};

// Returns the dot product of `weights` and `features`, accumulated in double precision.
inline double ComputeWeightedSum(std::span<const float> weights, std::span<const float> features) {
  return std::inner_product(weights.begin(), weights.end(), features.begin(), 0.0);
}

}  // namespace whorl::fit
