#include "matcher/tools/evaluation/matcher.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "matcher/compare/compare.h"
#include "matcher/compare/finger_template.h"

namespace whorl::evaluation {

size_t Matcher::Template::GetByteCount() const {
  size_t byte_count = 0;
  for (const compare::FingerTemplate& finger : encounter.fingers)
    byte_count += compare::EncodeTemplate(finger).size();
  for (const mcc::MccVariant::Template& finger : mcc_templates) byte_count += finger.GetByteCount();
  return byte_count;
}

std::vector<std::string> Matcher::ListNames() {
  std::vector<std::string> names = mcc::MccVariant::ListNames();
  names.insert(names.begin(), {std::string(kDefaultName), std::string(kNoPoresName)});
  return names;
}

absl::StatusOr<Matcher> Matcher::FromName(std::string_view name) {
  Matcher matcher;
  matcher.variant_ = mcc::MccVariant::FromName(name);
  matcher.uses_pores_ = name != kNoPoresName;
  if (matcher.variant_ || name == kDefaultName || name == kNoPoresName) return matcher;
  return absl::InvalidArgumentError(absl::StrCat("unknown matcher ", name));
}

Matcher::Template Matcher::MakeTemplate(std::vector<print::FingerprintFeatures> prints) const {
  Template result;
  for (print::FingerprintFeatures& features : prints) {
    if (!uses_pores_) features.pores.clear();
    if (variant_) {
      result.mcc_templates.push_back(variant_->MakeTemplate(features.minutiae));
    } else {
      result.encounter.fingers.push_back(compare::MakeTemplate(std::move(features)));
    }
  }
  return result;
}

double Matcher::Compare(const Template& probe, const Template& reference) const {
  if (probe.empty() || reference.empty()) return 0;
  if (variant_) {
    double max_score = 0;
    for (const mcc::MccVariant::Template& probe_finger : probe.mcc_templates) {
      for (const mcc::MccVariant::Template& reference_finger : reference.mcc_templates) {
        max_score = std::max(max_score, variant_->CompareTemplates(probe_finger, reference_finger));
      }
    }
    return max_score;
  }
  if (probe.encounter.fingers.size() == 1 && reference.encounter.fingers.size() == 1) {
    return compare::CompareFingers(probe.encounter.fingers[0], reference.encounter.fingers[0]);
  }
  return score::ScoreSubject(probe.encounter.fingers, {&reference.encounter, 1}).score;
}

}  // namespace whorl::evaluation
