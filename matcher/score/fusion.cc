#include "matcher/score/fusion.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "matcher/compare/compare.h"
#include "matcher/score/multiple_testing.h"

namespace whorl::score {
namespace {

using compare::CompareFingers;
using compare::FingerTemplate;
using print::FingerPosition;
using print::MirrorFingerPosition;

// Returns the position `offset` fingers toward the little finger of the same hand, or kUnknown.
constexpr FingerPosition ShiftPosition(FingerPosition position, int offset) {
  const int code = static_cast<int>(position), index_in_hand = (code - 1) % 5 + offset;
  return index_in_hand >= 0 && index_in_hand < 5 ? print::ToFingerPosition(code + offset)
                                                 : FingerPosition::kUnknown;
}

// Reverses the order of the four fingers of a slap. A thumb maps to itself.
constexpr FingerPosition ReversePosition(FingerPosition position) {
  const int index_in_hand = (static_cast<int>(position) - 1) % 5;
  return index_in_hand == 0 ? position : ShiftPosition(position, 5 - 2 * index_in_hand);
}

// A way in which a probe's labels may be wrong, with its Bonferroni weight.
struct SequenceError {
  FingerPosition (*get_actual_position)(FingerPosition label);
  double weight;
};

// The weights sum to 1. Common capture errors cost a subject 14 to 20 points; any other order costs
// 10 points, and each finger is also corrected for the number of fingers that it is compared with.
constexpr double kAsLabeledWeight = 0.8;
constexpr SequenceError kCommonSequenceErrors[] = {
    {MirrorFingerPosition, 0.04},
    {ReversePosition, 0.02},
    // One hand's slap captured as the other's.
    {[](FingerPosition label) { return ReversePosition(MirrorFingerPosition(label)); }, 0.02},
    {[](FingerPosition label) { return ShiftPosition(label, 1); }, 0.01},
    {[](FingerPosition label) { return ShiftPosition(label, -1); }, 0.01},
};
constexpr double kAnyPositionWeight = 0.1;

// The score at which a comparison establishes which finger a print shows: an FMR of 0.0001.
constexpr double kConclusiveScore = 40;

bool IsLabeled(const FingerTemplate& finger) {
  return finger.print.position != FingerPosition::kUnknown;
}

// Returns the index of the first print with the same label as `prints[index]`. Such prints are
// views of one finger, such as its rolled and plain impressions.
int FindFirstView(std::span<const FingerTemplate> prints, int index) {
  if (!IsLabeled(prints[index])) return index;
  const auto get_position = [](const FingerTemplate& finger) { return finger.print.position; };
  return std::ranges::find(prints, get_position(prints[index]), get_position) - prints.begin();
}

// Compares a probe with one encounter, caching the score of each pair of prints.
class EncounterComparison {
 public:
  EncounterComparison(std::span<const FingerTemplate> probe, std::span<const Encounter> encounters,
                      int encounter_index)
      : probe_(probe),
        references_(encounters[encounter_index].fingers),
        encounter_index_(encounter_index),
        scores_(probe.size() * references_.size(), -1) {}

  // Fuses the pairs whose positions satisfy `is_comparable`. An unlabeled print pairs with any
  // print.
  template <typename Predicate>
  SubjectScore FusePairs(Predicate is_comparable) {
    std::vector<FingerScore> compared_pairs;
    for (size_t probe_index = 0; probe_index < probe_.size(); ++probe_index) {
      for (size_t reference_index = 0; reference_index < references_.size(); ++reference_index) {
        if (IsLabeled(probe_[probe_index]) && IsLabeled(references_[reference_index]) &&
            !is_comparable(probe_[probe_index].print.position,
                           references_[reference_index].print.position)) {
          continue;
        }
        double& score = scores_[probe_index * references_.size() + reference_index];
        if (score < 0) score = CompareFingers(probe_[probe_index], references_[reference_index]);
        compared_pairs.emplace_back(probe_index, encounter_index_, reference_index, score);
      }
    }
    std::ranges::stable_sort(compared_pairs, std::greater(), &FingerScore::score);

    SubjectScore fused_score{.encounter_index = encounter_index_};
    std::vector<double> corrected_scores;
    for (const FingerScore& pair : compared_pairs) {
      const auto has_same_probe = [&](const FingerScore& other) {
        return FindFirstView(probe_, other.probe_finger_index) ==
               FindFirstView(probe_, pair.probe_finger_index);
      };
      const auto has_same_reference = [&](const FingerScore& other) {
        return FindFirstView(references_, other.reference_finger_index) ==
               FindFirstView(references_, pair.reference_finger_index);
      };
      if (std::ranges::any_of(fused_score.fingers, has_same_probe) ||
          std::ranges::any_of(fused_score.fingers, has_same_reference)) {
        continue;
      }
      fused_score.fingers.push_back(pair);
      // Each finger of the smaller set selects the best among the fingers of the larger set.
      const int comparison_count =
          std::max(std::ranges::count_if(compared_pairs, has_same_probe),
                   std::ranges::count_if(compared_pairs, has_same_reference));
      corrected_scores.push_back(ApplyBonferroniCorrection(pair.score, comparison_count));
    }
    fused_score.score = FuseFingerScores(corrected_scores);
    return fused_score;
  }

 private:
  std::span<const FingerTemplate> probe_, references_;
  int encounter_index_;
  std::vector<double> scores_;
};

SubjectScore ScoreEncounter(std::span<const FingerTemplate> probe,
                            std::span<const Encounter> encounters, int encounter_index) {
  const std::span<const FingerTemplate> references = encounters[encounter_index].fingers;
  EncounterComparison comparison(probe, encounters, encounter_index);
  SubjectScore best_score = comparison.FusePairs(std::equal_to());
  if (std::ranges::none_of(probe, IsLabeled) || std::ranges::none_of(references, IsLabeled)) {
    return best_score;
  }
  best_score.score = ApplyWeightedBonferroni(best_score.score, kAsLabeledWeight);
  const auto is_conclusive = [](const FingerScore& pair) { return pair.score >= kConclusiveScore; };
  if (!best_score.fingers.empty() && std::ranges::all_of(best_score.fingers, is_conclusive)) {
    return best_score;  // The labels are confirmed, so the other pairs need no comparison.
  }

  const auto try_hypothesis = [&](SubjectScore hypothesis_score, double weight) {
    hypothesis_score.score = ApplyWeightedBonferroni(hypothesis_score.score, weight);
    if (hypothesis_score.score > best_score.score || best_score.fingers.empty())
      best_score = std::move(hypothesis_score);
  };
  for (const SequenceError& error : kCommonSequenceErrors) {
    try_hypothesis(comparison.FusePairs([&](FingerPosition label, FingerPosition reference) {
      return error.get_actual_position(label) == reference;
    }),
                   error.weight);
  }
  const SubjectScore any_position_score = comparison.FusePairs([](auto, auto) { return true; });
  try_hypothesis(any_position_score, kAnyPositionWeight);

  const auto has_different_labels = [&](const FingerScore& pair) {
    const FingerTemplate& probe_finger = probe[pair.probe_finger_index];
    const FingerTemplate& reference = references[pair.reference_finger_index];
    return IsLabeled(probe_finger) && IsLabeled(reference) &&
           probe_finger.print.position != reference.print.position;
  };
  // The second case is a few swapped fingers among many that match as labeled.
  const int pair_count = probe.size() * references.size();
  best_score.has_sequence_error =
      (best_score.score >= kConclusiveScore &&
       std::ranges::any_of(best_score.fingers, has_different_labels)) ||
      std::ranges::any_of(any_position_score.fingers, [&](const FingerScore& pair) {
        return has_different_labels(pair) &&
               ApplyBonferroniCorrection(pair.score, pair_count) >= kConclusiveScore;
      });
  return best_score;
}

}  // namespace

SubjectScore ScoreSubject(std::span<const FingerTemplate> probe,
                          std::span<const Encounter> encounters,
                          const std::function<bool()>& should_stop) {
  SubjectScore best_score;
  for (size_t encounter_index = 0; encounter_index < encounters.size(); ++encounter_index) {
    if (should_stop && should_stop()) break;
    SubjectScore encounter_score = ScoreEncounter(probe, encounters, encounter_index);
    if (best_score.fingers.empty() || encounter_score.score > best_score.score)
      best_score = std::move(encounter_score);
  }
  best_score.score = ApplyBonferroniCorrection(best_score.score, encounters.size());
  std::ranges::sort(best_score.fingers, {}, &FingerScore::probe_finger_index);
  return best_score;
}

}  // namespace whorl::score
