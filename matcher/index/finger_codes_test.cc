#include "matcher/index/finger_codes.h"

#include <gtest/gtest.h>

#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::index {
namespace {

// Returns how many of 100 pairs pass MayMatch, if their finger seeds differ by `seed_offset`.
int CountPassingPairs(int seed_offset) {
  int passing_count = 0;
  for (int i = 0; i < 100; ++i) {
    const FingerCodes codes(synth::GenerateSyntheticPrint(i, 0));
    passing_count += codes.MayMatch(FingerCodes(synth::GenerateSyntheticPrint(i + seed_offset, 1)));
  }
  return passing_count;
}

TEST(FingerCodesTest, MayMatchAcceptsMatedPairs) { EXPECT_GE(CountPassingPairs(0), 97); }

TEST(FingerCodesTest, MayMatchRejectsNonMatedPairs) { EXPECT_LE(CountPassingPairs(1), 5); }

}  // namespace
}  // namespace whorl::index
