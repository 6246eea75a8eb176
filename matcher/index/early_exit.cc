#include "matcher/index/early_exit.h"

#include <algorithm>

#include "matcher/compare/compare.h"

namespace whorl::index {
namespace {

using compare::FingerTemplate;

// If a subject matches, its best pair has at least this fraction of the decision threshold from its
// minutiae alone. Higher thresholds than that of a million subjects do not raise this minimum.
constexpr double kMinutiaeScoreFraction = 0.3;
constexpr double kMaxRequiredMinutiaeScore = 27;

FingerTemplate RemoveRidgeMap(FingerTemplate finger) {
  finger.print.field.phases.clear();
  for (FingerTemplate& rescaled : finger.rescaled) rescaled.print.field.phases.clear();
  return finger;
}

}  // namespace

bool MayReachScore(const Probe& probe, const PreselectedSubject& subject,
                   std::span<const score::Encounter> encounters, double min_score) {
  if (subject.passing_pairs.empty() || min_score <= 0) return true;
  const double min_minutiae_score =
      std::min(kMinutiaeScoreFraction * min_score, kMaxRequiredMinutiaeScore);
  for (const auto& [finger_index, position] : subject.passing_pairs) {
    const FingerTemplate& finger = probe.fingers()[finger_index];
    for (const score::Encounter& encounter : encounters) {
      for (const FingerTemplate& reference : encounter.fingers) {
        if (position != print::FingerPosition::kUnknown && reference.print.position != position) {
          continue;
        }
        if (compare::CompareFingers(finger, RemoveRidgeMap(reference)) < min_minutiae_score) {
          continue;
        }
        // With one pair, a further comparison would only repeat the full score.
        if (probe.fingers().size() * encounter.fingers.size() == 1) return true;
        const double min_pair_score =
            std::max(min_minutiae_score, min_score / probe.fingers().size());
        if (compare::CompareFingers(finger, reference) >= min_pair_score) return true;
      }
    }
  }
  return false;
}

}  // namespace whorl::index
