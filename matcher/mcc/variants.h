#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/print/print.h"

namespace whorl::mcc {

// One of the twelve matchers in chapter 3 of M. Ferrara, "Biometric Fingerprint Recognition
// Systems", with the parameters of its table 3.2. These are evaluation baselines; the server does
// not use them.
class MccVariant {
 public:
  // The valid cylinders of a print. Only the variant that created a template can compare it.
  struct Template {
    struct Cylinder {
      std::vector<uint64_t> valid_cells;  // One bit per base cell.
      std::vector<uint64_t> bits;         // Bit-based variants: one such mask per section.
      std::vector<float> values;          // MCC16: indexed by base cell, then by section.
    };
    std::vector<print::Minutia> minutiae;
    std::vector<Cylinder> cylinders;

    size_t GetByteCount() const;
  };

  // Returns "mcc16", "mcc16b" and "mcc8b", each with the suffixes "-lss", "-lsa", "-lss-r" and
  // "-lsa-r".
  static std::vector<std::string> ListNames();
  static std::optional<MccVariant> FromName(std::string_view name);

  Template MakeTemplate(std::span<const print::Minutia> minutiae) const;

  // Returns the uncalibrated global score, in [0, 1]. Thread-safe.
  double CompareTemplates(const Template& a, const Template& b) const;

 private:
  MccVariant() = default;

  int cells_per_side_ = 0;
  bool bit_based_ = false;
  bool uses_assignment_ = false;  // LSA if true, otherwise LSS.
  bool uses_relaxation_ = false;
};

}  // namespace whorl::mcc
