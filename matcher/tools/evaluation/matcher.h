#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/mcc/variants.h"
#include "matcher/print/print.h"
#include "matcher/score/fusion.h"

namespace whorl::evaluation {

// A built-in matcher: the server's, or a baseline MCC variant from the thesis. Thread-safe.
class Matcher {
 public:
  // The usable fingers of one file.
  struct Template {
    score::Encounter encounter;                            // For the default matcher.
    std::vector<mcc::MccVariant::Template> mcc_templates;  // For the MCC variants.

    bool empty() const { return encounter.fingers.empty() && mcc_templates.empty(); }
    size_t GetByteCount() const;
  };

  static constexpr std::string_view kDefaultName = "default";
  // The default matcher with pores disabled, which measures their contribution.
  static constexpr std::string_view kNoPoresName = "no-pores";

  static std::vector<std::string> ListNames();
  // Returns INVALID_ARGUMENT unless `name` is in ListNames().
  static absl::StatusOr<Matcher> FromName(std::string_view name);

  // Returns whether scores are -10 log10 of a false match rate.
  bool is_calibrated() const { return !variant_; }

  Template MakeTemplate(std::vector<print::FingerprintFeatures> prints) const;

  // Returns the score, or 0 if either template is empty. For multiple fingers, the default matcher
  // fuses the scores and an MCC variant returns the maximum over all pairs.
  double Compare(const Template& probe, const Template& reference) const;

 private:
  std::optional<mcc::MccVariant> variant_;
  bool uses_pores_ = true;
};

}  // namespace whorl::evaluation
