#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/tools/scanner/degrade.h"

// The image quality specifications of Ferrara's thesis, tables 2.1 and 2.2.

namespace whorl::scanner {

struct PlatenSize {
  float width_mm = 0;
  float height_mm = 0;
};

struct Specification {
  // The limits that the FBI and BSI specifications define and the CNIPA specifications do not.
  struct FidelityLimits {
    // The maximum distance error across bars is the larger of these absolute and relative limits.
    float max_across_error_inches = 0;
    float max_across_error_fraction = 0;
    float max_along_error_inches = 0;
    float max_linearity_error = 0;  // In gray levels; 0 for no requirement.
    float max_mtf = 0;
    float max_dark_line_difference = 0;  // In gray levels; doubled for the light target.
    bool has_strict_uniformity = false;  // Whether the pixel limits apply to 99.9% instead of 99%.
    int min_gray_range = 0;              // For 99% of the prints; 0 for no requirement.
  };

  std::string_view key;  // The value of the `--spec` option.
  std::string_view name;
  PlatenSize min_platen_size;
  bool applies_to_all_scanners = false;  // If false, only to 500 ppi single-finger scanners.
  // The limits on resolution, noise and gray range, and degradations equivalent to the others.
  Degradation worst_case;
  std::optional<FidelityLimits> fidelity;
  float min_sharpness = 0;  // Applies only if `fidelity` is nullopt.
};

std::span<const Specification> ListSpecifications();
std::vector<std::string> ListSpecificationKeys();

}  // namespace whorl::scanner
