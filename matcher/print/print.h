#pragma once

#include <cstdint>
#include <vector>

#include "matcher/print/angle.h"
#include "matcher/print/finger_position.h"

namespace whorl::print {

// Every length in FingerprintFeatures is in pixels at this resolution, regardless of the source's.
inline constexpr int kPrintPpi = 500;
// The maximum that the standard minutiae records can hold for one finger.
inline constexpr int kMaxMinutiae = 255;
// A rolled finger has about 3,000 pores.
inline constexpr int kMaxPores = 4096;
// Below this resolution a pore, about 0.1 mm in diameter, is indistinguishable from noise.
inline constexpr int kMinPorePpi = 800;
// The maximum width or height in pixels: 16 inches, larger than any platen or card.
inline constexpr int kMaxPrintSide = 8191;

enum class MinutiaType : uint8_t { kUnknown = 0, kEnding = 1, kBifurcation = 2 };

struct Minutia {
  int16_t x = 0;  // From the left edge; less than kMaxPrintSide.
  int16_t y = 0;  // From the top edge; less than kMaxPrintSide.
  Angle angle = 0;
  MinutiaType type = MinutiaType::kUnknown;
  uint8_t quality = 0;  // In [1, 100], or 0 if the source reports none.

  bool operator==(const Minutia&) const = default;
};

// The location of a sweat pore. Size and shape vary between impressions and are not stored.
struct Pore {
  // Pore coordinates are in pixels at kScale * kPrintPpi.
  static constexpr int kScale = 2;

  uint16_t x = 0;
  uint16_t y = 0;

  // Converts `coordinate` (x or y) to a column or row of a source image with resolution `ppi`.
  static int ToSourcePixel(int coordinate, float ppi) {
    return (coordinate + 0.5F) * ppi / (kScale * kPrintPpi);
  }

  auto operator<=>(const Pore&) const = default;
};

// Ridge orientation and period on a coarse grid. Empty unless extracted from an image.
struct RidgeField {
  static constexpr int kCellSize = 12;  // In pixels; slightly more than one ridge period.
  static constexpr int kMaxClarity = 7;
  static constexpr int kPhaseStep = kCellSize / 2;  // The spacing of `phases`, in pixels.
  static constexpr int kPhaseCount = 15;            // The quantization levels of a phase.

  struct Cell {
    uint8_t orientation = 0;  // An Angle less than 180 degrees.
    uint8_t period = 0;       // Distance between ridges, in quarter pixels; less than 64.
    uint8_t clarity = 0;      // 0 for background, otherwise from 1 (unreliable) to kMaxClarity.

    bool operator==(const Cell&) const = default;
  };

  int left = 0;  // The origin of the first cell, in print pixels.
  int top = 0;
  int column_count = 0;
  int row_count = 0;
  std::vector<Cell> cells;  // In row-major order.
  // The ridge map, which locates each ridge: four samples per cell, as a row-major grid of twice
  // the rows and columns. 0 is unknown, as in every background cell; ridge_wave.h defines the
  // values 1 to kPhaseCount. Empty if the print has no ridge map.
  std::vector<uint8_t> phases;

  bool empty() const { return cells.empty(); }

  // Returns the cell at (`column`, `row`), or a background cell if that is outside the grid.
  Cell GetCell(int column, int row) const {
    const bool in_bounds = column >= 0 && row >= 0 && column < column_count && row < row_count;
    return in_bounds ? cells[row * column_count + column] : Cell{};
  }

  // Returns the cell that contains the point (`x`, `y`), in print pixels, as GetCell does.
  Cell GetCellAt(float x, float y) const {
    const float column = (x - left) * (1.0F / kCellSize), row = (y - top) * (1.0F / kCellSize);
    const bool in_bounds = column >= 0 && row >= 0 && column < column_count && row < row_count;
    return in_bounds ? cells[static_cast<int>(row) * column_count + static_cast<int>(column)]
                     : Cell{};
  }

  // Returns whether the point (`x`, `y`), in print pixels, is on the finger.
  bool IsForeground(float x, float y) const { return GetCellAt(x, y).clarity > 0; }

  bool operator==(const RidgeField&) const = default;
};

// The finger's orientation. Coordinates are not rotated; a search subtracts `rotation` from every
// direction.
struct Pose {
  Angle rotation = 0;  // 0 when the fingertip points up.
  // The maximum absolute error of `rotation`, in Angle units; 128 means unknown. The default suits
  // standard minutiae records, which are captured approximately upright.
  uint8_t uncertainty = 32;

  bool operator==(const Pose&) const = default;
};

// The biometric feature set of one impression of one finger (a "print"). Images are not stored, so
// cylinders and search codes are all derived from this.
struct FingerprintFeatures {
  static constexpr int kSecondScaleUnit = 64;

  FingerPosition position = FingerPosition::kUnknown;
  int width = 0;
  int height = 0;
  // The source's resolution: x * source_ppi_x / kPrintPpi is a column of the source.
  float source_ppi_x = kPrintPpi;
  float source_ppi_y = kPrintPpi;
  bool ppi_assumed = false;  // The image's resolution was missing or implausible.
  // Nonzero if the ridge period is inconsistent with the resolution. The print is then also
  // compared with its lengths multiplied by second_scale / kSecondScaleUnit. Less than 128.
  int second_scale = 0;
  int quality = 0;            // In [0, 100].
  int extractor_version = 0;  // 0 if the minutiae came from a third-party record.
  Pose pose;
  std::vector<Minutia> minutiae;  // At most kMaxMinutiae.
  RidgeField field;
  std::vector<Pore> pores;  // At most kMaxPores; empty for sources below kMinPorePpi.

  bool operator==(const FingerprintFeatures&) const = default;
};

}  // namespace whorl::print
