#pragma once

#include <span>
#include <vector>

#include "matcher/print/geometry.h"

namespace whorl::compare {

// Points as a structure of arrays, so that loops over them vectorize.
struct PointArray {
  explicit PointArray(int point_count) : x(point_count), y(point_count) {}

  int size() const { return x.size(); }
  print::Point operator[](int i) const { return {x[i], y[i]}; }
  void Set(int i, print::Point point) {
    x[i] = point.x;
    y[i] = point.y;
  }

  std::vector<float> x;
  std::vector<float> y;
};

// The elastic skin distortion between two rigidly aligned impressions.
//
// The displacement field is a Gaussian process with an affine and a smooth local component. Each
// observed minutia pair constrains it nearby, which gives a predicted location and a variance for
// the next pair.
class Warp {
 public:
  // `sites` are the points that can be observed, in the common frame of the rigid transform.
  explicit Warp(PointArray sites);

  // The posterior mean of a site's displaced location.
  print::Point predicted_point(int site_index) const { return predicted_points_[site_index]; }
  // The posterior variance per axis, in square pixels, excluding measurement noise.
  float variance(int site_index) const { return variances_[site_index]; }

  // Conditions the process on site `site_index` being at `observed_point`, with `noise_variance` in
  // square pixels.
  void AddObservation(int site_index, print::Point observed_point, float noise_variance);

  // Adds `direction` times the posterior mean displacement to each of `points`. `direction` is 1,
  // or -1 to approximate the inverse.
  void DisplacePoints(PointArray& points, float direction) const;

 private:
  struct Observation {
    int site_index;
    print::Point innovation;  // Observed minus predicted location, divided by `deviation`.
    float deviation;
  };

  const float* factor_column(size_t observation_index) const {
    return &cholesky_factor_[observation_index * sites_.size()];
  }

  PointArray sites_;
  PointArray predicted_points_;
  std::vector<float> variances_;
  std::vector<Observation> observations_;
  // One Cholesky column per observation: each site's displacement per unit of innovation.
  std::vector<float> cholesky_factor_;
};

}  // namespace whorl::compare
