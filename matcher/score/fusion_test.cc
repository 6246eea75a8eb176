#include "matcher/score/fusion.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "matcher/compare/compare.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::score {
namespace {

using compare::CompareFingers;
using compare::FingerTemplate;
using compare::MakeTemplate;
using print::FingerPosition;
using print::MirrorFingerPosition;
using synth::GenerateSyntheticPrint;

using enum print::FingerPosition;

Encounter MakeEncounter(uint64_t subject_seed, uint64_t impression_index,
                        std::initializer_list<FingerPosition> positions) {
  Encounter encounter;
  for (const FingerPosition position : positions) {
    encounter.fingers.push_back(
        MakeTemplate(GenerateSyntheticPrint(subject_seed, position, impression_index)));
  }
  return encounter;
}

Encounter MakeRightHand(uint64_t subject_seed, uint64_t impression_index) {
  return MakeEncounter(subject_seed, impression_index,
                       {kRightIndex, kRightMiddle, kRightRing, kRightLittle});
}

double ComputeFusedScore(const Encounter& probe, const Encounter& reference) {
  return ScoreSubject(probe.fingers, {&reference, 1}).score;
}

TEST(FusionTest, FourFingersScoreHigherThanOne) {
  const Encounter reference = MakeRightHand(1, 0);
  EXPECT_GT(ComputeFusedScore(MakeRightHand(1, 1), reference),
            ComputeFusedScore(MakeEncounter(1, 1, {kRightIndex}), reference));
}

TEST(FusionTest, SwappedHandsHaveSmallPenalty) {
  const Encounter reference = MakeRightHand(1, 0);
  Encounter probe = MakeRightHand(1, 1);
  const double labeled_score = ComputeFusedScore(probe, reference);
  for (FingerTemplate& finger : probe.fingers) {
    finger.print.position = MirrorFingerPosition(finger.print.position);
  }
  EXPECT_NEAR(ComputeFusedScore(probe, reference), labeled_score, 20);
}

TEST(FusionTest, EveryPermutationMatchesAndReportsSequenceError) {
  const Encounter reference = MakeRightHand(1, 0);
  Encounter probe = MakeRightHand(1, 1);
  const SubjectScore labeled_score = ScoreSubject(probe.fingers, {&reference, 1});
  EXPECT_FALSE(labeled_score.has_sequence_error);
  std::vector labels = {kRightIndex, kRightMiddle, kRightRing, kRightLittle};
  while (std::ranges::next_permutation(labels).found) {
    for (size_t i = 0; i < labels.size(); ++i) probe.fingers[i].print.position = labels[i];
    const SubjectScore result = ScoreSubject(probe.fingers, {&reference, 1});
    EXPECT_NEAR(result.score, labeled_score.score, 35);
    EXPECT_TRUE(result.has_sequence_error);
  }
}

TEST(FusionTest, ReversedSlapHasSmallerPenaltyThanArbitraryOrder) {
  const Encounter reference = MakeRightHand(1, 0);
  Encounter probe = MakeRightHand(1, 1);
  const auto swap_labels = [&](int i, int j) {
    std::swap(probe.fingers[i].print.position, probe.fingers[j].print.position);
  };
  swap_labels(0, 3);
  const double arbitrary_score = ComputeFusedScore(probe, reference);
  swap_labels(1, 2);
  EXPECT_GT(ComputeFusedScore(probe, reference), arbitrary_score + 5);
}

TEST(FusionTest, NonMatedSubjectHasNoSequenceError) {
  const Encounter reference = MakeRightHand(1, 0);
  for (uint64_t subject_seed = 2; subject_seed < 12; ++subject_seed) {
    EXPECT_FALSE(
        ScoreSubject(MakeRightHand(subject_seed, 0).fingers, {&reference, 1}).has_sequence_error);
  }
}

TEST(FusionTest, MissingLabelsHaveSmallPenalty) {
  const Encounter reference = MakeRightHand(1, 0);
  Encounter probe = MakeRightHand(1, 1);
  const double labeled_score = ComputeFusedScore(probe, reference);
  for (FingerTemplate& finger : probe.fingers) finger.print.position = kUnknown;
  EXPECT_NEAR(ComputeFusedScore(probe, reference), labeled_score, 20);
}

TEST(FusionTest, MislabeledSingleFingerHasSmallPenalty) {
  const Encounter reference = MakeRightHand(1, 0);
  Encounter probe = MakeEncounter(1, 1, {kRightIndex});
  const double labeled_score = ComputeFusedScore(probe, reference);
  probe.fingers[0].print.position = kLeftThumb;
  EXPECT_NEAR(ComputeFusedScore(probe, reference), labeled_score, 20);
}

TEST(FusionTest, BestEncounterIsBonferroniCorrected) {
  const Encounter probe = MakeRightHand(1, 1), reference = MakeRightHand(1, 0);
  std::vector<Encounter> encounters(10, MakeRightHand(2, 0));
  encounters[6] = encounters[8] = reference;
  const SubjectScore result = ScoreSubject(probe.fingers, encounters);
  EXPECT_EQ(result.encounter_index, 6);
  EXPECT_NEAR(result.score, ComputeFusedScore(probe, reference) - 10, 1e-9);
}

TEST(FusionTest, TwoViewsOfOneFingerCountOnce) {
  const Encounter probe = MakeEncounter(1, 1, {kRightIndex, kRightIndex});
  const Encounter reference = MakeEncounter(1, 0, {kRightIndex, kRightIndex});
  EXPECT_LE(ComputeFusedScore(probe, reference),
            CompareFingers(probe.fingers[0], reference.fingers[0]));
}

}  // namespace
}  // namespace whorl::score
