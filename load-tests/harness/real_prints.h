#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <span>
#include <string>
#include <vector>

#include "matcher/compare/finger_template.h"

namespace whorl::load_harness {

struct RealPrint {
  std::string set_name;  // Such as "fvc2002-db1b".
  std::string id;        // The set and the file's name.
  std::string finger_name;
  compare::FingerTemplate features;  // With no position.
};

// Extracts the prints of $WHORL_DATA/prints, except unusable ones and FVC's synthetic sets.
// Returns NOT_FOUND if that directory has no sets.tsv.
absl::StatusOr<std::vector<RealPrint>> ReadRealPrints();

// Returns `prints` and those of $WHORL_DATA/non-mated, if it exists. Distractors that derive from
// more fingers cluster less.
absl::StatusOr<std::vector<RealPrint>> ReadDistractorOriginals(std::vector<RealPrint> prints);

// Returns whether two prints are known to be of different fingers. The FVC sets may share fingers.
bool AreNonMated(const RealPrint& a, const RealPrint& b);

// Returns a randomly distorted mirror image of one of `prints`. It passes pre-selection as often
// as a real non-mated print, which generated prints do not.
print::FingerprintFeatures MakeDistractor(std::span<const RealPrint> prints, uint64_t seed);

// Returns each person's prints of one `impression`, with positions. Covers the sets whose files
// are named person_position_impression.
std::map<std::string, std::vector<print::FingerprintFeatures>> GroupPrintsByPerson(
    std::span<const RealPrint> prints, std::string_view impression);

struct MatedPrint {
  const RealPrint* print = nullptr;
  double score = 0;  // Equal to the score of Verify.
};

// Returns the other impressions of the probe's finger, with their scores.
std::vector<MatedPrint> ScoreMatedPrints(const RealPrint& probe, std::span<const RealPrint> prints);

}  // namespace whorl::load_harness
