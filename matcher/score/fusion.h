#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "matcher/compare/finger_template.h"

namespace whorl::score {

// The prints from one capture session of one person.
struct Encounter {
  std::string id;
  std::vector<compare::FingerTemplate> fingers;
};

struct FingerScore {
  int probe_finger_index = 0;
  int encounter_index = 0;
  int reference_finger_index = 0;  // Into the fingers of that encounter.
  double score = 0;                // From CompareFingers.
};

struct SubjectScore {
  // -10 log10 of the nominal false match rate for a non-mated subject with the same numbers of
  // fingers and encounters.
  double score = 0;
  int encounter_index = 0;           // The best-matching encounter.
  std::vector<FingerScore> fingers;  // The paired fingers, sorted by `probe_finger_index`.
  // True if a labeled probe finger matches a reference that has another label.
  bool has_sequence_error = false;
};

// Returns the fused score of `probe` against all `encounters` of one subject. Position labels are a
// prior: fingers match in any order, and the score is reduced more the less likely that order is.
// Identification and verification both report this score. Deterministic and thread-safe.
// `should_stop`, if set, is polled before each encounter; once it is true, the result is invalid.
SubjectScore ScoreSubject(std::span<const compare::FingerTemplate> probe,
                          std::span<const Encounter> encounters,
                          const std::function<bool()>& should_stop = nullptr);

}  // namespace whorl::score
