#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace whorl::evaluation {

// One scored comparison with its ground truth.
struct Trial {
  float score = 0;
  bool is_genuine = false;
  // The two indexes are equal if the trial involves only one finger.
  int finger_index = 0;
  int other_finger_index = 0;
};

// The error rates when scores of at least `threshold` are matches. For searches, `fmr` and `fnmr`
// hold the FPIR and FNIR.
struct OperatingPoint {
  double threshold = 0;
  double fmr = 0;
  double fnmr = 0;
};

// The detection error trade-off (DET) curve over all thresholds.
class ErrorCurve {
 public:
  ErrorCurve() = default;
  // `trials` must be sorted by descending score. Finger f counts `weights[f]` times, or once if
  // `weights` is empty.
  explicit ErrorCurve(std::span<const Trial> trials, std::span<const int> weights = {});
  // `points` must be sorted by descending threshold and start with FMR 0 and FNMR 1.
  explicit ErrorCurve(std::vector<OperatingPoint> points) : points_(std::move(points)) {}

  // Returns the vertices by descending threshold. The curve is empty, and the functions below
  // return 0, unless there are both genuine and impostor trials.
  const std::vector<OperatingPoint>& points() const { return points_; }

  // Returns the rate at which FMR equals FNMR, interpolated between adjacent thresholds.
  double ComputeEqualErrorRate() const;
  // Returns the lowest FNMR among the points whose FMR is at most `fmr`.
  double GetFnmrAtFmr(double fmr) const;
  // Returns ZeroFNMR: the lowest FMR among the points whose FNMR is 0.
  double GetZeroFnmr() const;

 private:
  std::vector<OperatingPoint> points_;
};

// A rate from 0 to 1 with its 95% confidence interval.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

// Returns the Wilson score interval of a `rate` observed in `trial_count` independent trials.
Estimate EstimateProportion(double rate, int64_t trial_count);

// An error rate derived from a curve, and the number of trials in its denominator.
struct Statistic {
  std::function<double(const ErrorCurve&)> compute;
  int64_t trial_count = 0;
};

// Returns one estimate per element of `statistics`. The bootstrap resamples fingers, because trials
// that share a finger are dependent. Each interval contains the Wilson interval, because the
// bootstrap interval of an error-free sample is degenerate.
// `trials` must be sorted by descending score. Deterministic.
std::vector<Estimate> EstimateByBootstrap(std::span<const Trial> trials, int finger_count,
                                          std::span<const Statistic> statistics);

}  // namespace whorl::evaluation
