#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "matcher/print/plane.h"
#include "matcher/tools/scanner/print_measurements.h"
#include "matcher/tools/scanner/specification.h"
#include "matcher/tools/scanner/tone_targets.h"
#include "matcher/tools/scanner/wave_targets.h"

namespace whorl::scanner {

// All measurements of one scanner. A field is empty if its input images were not supplied.
struct ScannerMeasurements {
  struct FrequencyResponse {
    double frequency = 0;  // In cycles/mm.
    float transfer = 0;
  };

  float nominal_ppi = 0;
  bool is_four_finger_scanner = false;
  std::optional<PlatenSize> platen_size;
  int gray_level_count = 0;  // The number of distinct levels over all images.
  std::vector<PrintMeasurements> prints;
  print::Plane<float> sharpness_by_region;
  std::optional<FlatFields> flat_fields;
  std::optional<float> linearity_error;
  std::vector<FrequencyResponse> mtf;
  std::vector<FrequencyResponse> ctf;
  std::vector<RulingGeometry> rulings;
};

enum class Compliance : uint8_t { kPass, kFail, kNotMeasured };

struct RequirementCheck {
  std::string parameter;
  std::string requirement;
  Compliance verdict = Compliance::kNotMeasured;
  std::string evidence;  // The measured value, or the input that is missing.
};

// Returns one result per requirement of `specification`. Requirements that cannot be measured from
// images are always `kNotMeasured`.
std::vector<RequirementCheck> CheckScanner(const Specification& specification,
                                           const ScannerMeasurements& measurements);

}  // namespace whorl::scanner
