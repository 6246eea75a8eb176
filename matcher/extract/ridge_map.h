#pragma once

#include <array>
#include <cstdint>

#include "matcher/extract/contrast.h"
#include "matcher/print/image.h"
#include "matcher/print/plane.h"

namespace whorl::extract {

// The output of the ridge network, with one cell per 4x4 pixels.
struct RidgeMap {
  static constexpr int kCellSize = 4;

  // The output channels, in order. Vectors have y pointing down, and their length is the
  // confidence.
  struct Cell {
    float minutia_logit;                 // Heatmap: a Gaussian of height 1 at each minutia.
    float offset_x, offset_y;            // From the cell's center to that minutia, in cells.
    float direction_x, direction_y;      // The direction of that minutia.
    float bifurcation_logit;             // Bifurcation versus ridge ending.
    float foreground_logit;              // Finger versus background.
    float orientation_x, orientation_y;  // Ridge orientation, as a doubled-angle vector.
    float log_period;                    // Log of the ridge period over kReferencePeriod.
    std::array<float, 4> ridge_signal;   // Per quadrant: 1 on a ridge, -1 in a valley.
    std::array<float, 2> unused;

    // Returns the normalized power of `ridge_signal`, from 0 to about 1.
    float ComputeClarity() const;
  };

  static constexpr float kReferencePeriod = 9;  // In pixels at 500 ppi.

  Region region;  // The part of the image that `cells` covers.
  print::Plane<Cell> cells;
  print::Plane<uint8_t> foreground;  // 1 on the finger; small components are removed.

  // Return the image coordinates of a cell's center.
  float GetCenterX(int column) const { return region.left + (column + 0.5F) * kCellSize - 0.5F; }
  float GetCenterY(int row) const { return region.top + (row + 0.5F) * kCellSize - 0.5F; }

  // Returns the foreground area in square millimeters, assuming 500 ppi.
  float ComputeFingerArea() const;

  // Returns the global orientation coherence: 1 for parallel ridges, near 0 for isotropic ones.
  float ComputeCoherence() const;

  // Returns the median foreground ridge period in pixels, or 0 if no ridges are detected.
  float ComputeMedianPeriod() const;
};

// How much computation to spend on an image. kHigh takes about four times as long.
enum class Effort : uint8_t { kNormal, kHigh };

// Runs the ridge network on `image`. It is most accurate near 500 ppi, and underestimates periods
// above 12 pixels. Thread-safe.
RidgeMap ComputeRidgeMap(const print::Image& image, Effort effort = Effort::kNormal);

}  // namespace whorl::extract
