#pragma once

#include <memory>
#include <string_view>

#include "matcher/index/pose_model.h"
#include "matcher/print/print.h"

namespace whorl::index {

// The short codes of one print. Copies share their data. Thread-safe.
class FingerCodes {
 public:
  // Constructs a placeholder, which must be assigned before any other method is called.
  FingerCodes() = default;
  // Encodes `features` with its lengths multiplied by `scale`.
  explicit FingerCodes(const print::FingerprintFeatures& features, float scale = 1);

  // Returns true if the pair passes geometric verification, at any rotation, with the thresholds
  // of a small gallery. Nearly all pairs that score 60 do. Takes 1/30 of a full comparison's time.
  bool MayMatch(const FingerCodes& other) const;

  int minutia_count() const;
  PoseError pose_error() const;
  // Returns the codes in the layout of CodedPrint.
  std::string_view bytes() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace whorl::index
