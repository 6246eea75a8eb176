#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/print/image.h"
#include "matcher/tools/evaluation/experiment.h"
#include "matcher/tools/scanner/degrade.h"

// Simulates the effect of scanner degradations on the equal error rate (EER), as in Ferrara's
// thesis, sections 2.3 to 2.5.

namespace whorl::scanner {

// One field of `Degradation` and the values at which to simulate it.
struct QualityParameter {
  std::string_view key;
  std::string_view title;  // Includes the unit of `steps`.
  float Degradation::* field = nullptr;
  float step_scale = 1;                // Multiplies a step to give the value of `field`.
  std::span<const float> steps;        // The values in the thesis, in order of increasing severity.
  std::span<const float> quick_steps;  // Four of `steps`, including the PIV limit.
};

std::span<const QualityParameter> ListQualityParameters();

// Evaluates degradations on a set of labeled single-finger images.
class ScannerSimulation {
 public:
  // Returns the image called `name`, which must have a resolution. Must be thread-safe. It is
  // called again for each degradation, so that the images need not fit in memory.
  using ImageReader = std::function<absl::StatusOr<print::Image>(const std::string& name)>;

  // Runs the baseline experiment on the undegraded images. Returns the errors of `RunExperiment`.
  static absl::StatusOr<ScannerSimulation> Create(std::vector<std::string> image_names,
                                                  evaluation::PairingProtocol protocol,
                                                  ImageReader read_image);

  const evaluation::Experiment& baseline() const { return baseline_; }
  double ComputeBaselineEer() const;

  // Returns the EER when the first image of each pair is degraded for enrollment and the second
  // for verification. A pair scores 0 if either image fails to enroll. Deterministic; runs in
  // parallel with oneTBB.
  double ComputeEer(const Degradation& degradation) const;

 private:
  ImageReader read_image_;
  evaluation::Experiment baseline_;
};

}  // namespace whorl::scanner
