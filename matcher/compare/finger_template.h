#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/mcc/cylinder_set.h"
#include "matcher/print/print.h"

namespace whorl::compare {

// The median of ComputeRidgePeriod over adult fingers.
inline constexpr float kMedianRidgePeriod = 8.7F;

// A print with the derived data that comparison needs.
struct FingerTemplate {
  struct LazyCylinders {
    std::once_flag once;
    mcc::CylinderSet set;
  };

  // Returns the cylinders, which are computed on first use because most enrolled or loaded prints
  // are never compared. Copies of the template share them, so the minutiae must not be modified.
  // Thread-safe.
  const mcc::CylinderSet& cylinders() const;

  bool operator==(const FingerTemplate& other) const {
    return print == other.print && cylinders() == other.cylinders();
  }

  print::FingerprintFeatures print;
  // The template at `print.second_scale`, with minutiae in the same order; empty if that is 0.
  std::vector<FingerTemplate> rescaled;
  float ridge_period = kMedianRidgePeriod;  // As ComputeRidgePeriod returns it.
  std::shared_ptr<LazyCylinders> lazy_cylinders = std::make_shared<LazyCylinders>();
  // The cylinders at kMedianRidgePeriod; null if `lazy_cylinders` are close enough to that.
  std::shared_ptr<LazyCylinders> lazy_normalized_cylinders;
};

FingerTemplate MakeTemplate(print::FingerprintFeatures print);

// Returns `print` with its lengths multiplied by `factor` and without pores.
print::FingerprintFeatures ScalePrint(const print::FingerprintFeatures& print, float factor);

// Returns a template of ScalePrint's result that shares the cylinders of `finger`, which tolerate a
// scale error much better than alignment does. It has no ridge map, which is slow to resample.
FingerTemplate ScaleTemplate(const FingerTemplate& finger, float factor);

// Returns a copy of `finger` with the cylinders that it would have at kMedianRidgePeriod. They are
// computed once per template. Thread-safe.
FingerTemplate NormalizeCylinders(const FingerTemplate& finger);

// Returns the mean ridge period of `print` in pixels, or kMedianRidgePeriod without a ridge field.
float ComputeRidgePeriod(const print::FingerprintFeatures& print);

// Returns the storage encoding: the encoded print, the cylinder version, then the cylinders.
std::string EncodeTemplate(const FingerTemplate& finger);

// Inverts EncodeTemplate. Recomputes the cylinders if their version differs or `bytes` holds only
// an encoded print. Returns the errors of DecodePrint, or DATA_LOSS if the cylinders are corrupt.
absl::StatusOr<FingerTemplate> DecodeTemplate(std::string_view bytes);

}  // namespace whorl::compare
