#include "services/samples/non_match.h"

#include <gtest/gtest.h>

#include "matcher/print/reflection.h"
#include "services/common/base/errors.h"
#include "services/samples/test_util.h"
#include "storage/testing/status_matchers.h"

namespace whorl::samples {
namespace {

using enum print::FingerPosition;

// Returns the correction that matches finger 1, after `apply_fault`, with `reference_seed`.
v1::ProbeCorrection FindCorrectionOfFault(void (*apply_fault)(print::FingerprintFeatures&),
                                          uint64_t reference_seed) {
  print::FingerprintFeatures features = synth::GenerateSyntheticPrint(1, /*impression_index=*/1);
  features.field = {};
  apply_fault(features);
  const compare::FingerTemplate probe = compare::MakeTemplate(features);
  const score::Encounter reference = {.fingers = {MakeTestTemplate(reference_seed, kUnknown)}};
  return FindMatchingCorrection({&probe, 1}, {&reference, 1}, /*threshold=*/40);
}

TEST(FindMatchingCorrectionTest, NamesTheFaultOfMatedProbe) {
  EXPECT_EQ(FindCorrectionOfFault(print::MirrorPrint, 1), v1::PROBE_CORRECTION_MIRROR);
  EXPECT_EQ(FindCorrectionOfFault(print::ReverseDirections, 1),
            v1::PROBE_CORRECTION_REVERSE_DIRECTIONS);
  EXPECT_EQ(FindCorrectionOfFault(print::NegateDirections, 1),
            v1::PROBE_CORRECTION_NEGATE_DIRECTIONS);
}

TEST(FindMatchingCorrectionTest, NonMatedProbeHasNoCorrection) {
  EXPECT_EQ(FindCorrectionOfFault(print::MirrorPrint, 2), v1::PROBE_CORRECTION_UNSPECIFIED);
}

TEST(CheckConclusiveTest, OneFingerAtMinQualitySuffices) {
  const FingerSet probe =
      SelectLatestFingers({{.fingers = {compare::MakeTemplate(MakeTestPrint(1, kLeftIndex, 10)),
                                        compare::MakeTemplate(MakeTestPrint(2, kLeftRing, 50))}}});
  EXPECT_OK(CheckConclusive(probe, /*threshold=*/40, /*min_quality=*/50));
  const absl::Status status = CheckConclusive(probe, /*threshold=*/40, /*min_quality=*/51);
  EXPECT_EQ(base::GetErrorReason(status), v1::ERROR_REASON_INCONCLUSIVE_PROBE);
  EXPECT_EQ(base::GetFingerReports(status).at(1).outcome(), v1::FingerReport::OUTCOME_LOW_QUALITY);
}

TEST(CheckConclusiveTest, RequiredQualityDependsOnThresholdAndFingerCount) {
  score::Encounter encounter = {
      .fingers = {compare::MakeTemplate(MakeTestPrint(1, kLeftIndex, 30))}};
  const FingerSet one_finger = SelectLatestFingers({encounter});
  EXPECT_OK(CheckConclusive(one_finger, /*threshold=*/40, /*min_quality=*/0));
  EXPECT_EQ(base::GetErrorReason(CheckConclusive(one_finger, /*threshold=*/70, /*min_quality=*/0)),
            v1::ERROR_REASON_INCONCLUSIVE_PROBE);
  encounter.fingers.push_back(compare::MakeTemplate(MakeTestPrint(2, kLeftRing, 30)));
  EXPECT_OK(CheckConclusive(SelectLatestFingers({encounter}), /*threshold=*/70, /*min_quality=*/0));
}

}  // namespace
}  // namespace whorl::samples
