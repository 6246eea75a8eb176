#include "matcher/compare/finger_template.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "matcher/print/print_codec.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::compare {
namespace {

using mcc::CylinderSet;
using print::EncodePrint;
using synth::GenerateSyntheticPrint;

TEST(FingerTemplateTest, EncodingRoundTrips) {
  const FingerTemplate finger = MakeTemplate(GenerateSyntheticPrint(3, 0));
  EXPECT_EQ(DecodeTemplate(EncodeTemplate(finger)).value(), finger);
}

TEST(FingerTemplateTest, DecodingRecomputesMissingOrOutdatedCylinders) {
  const FingerTemplate finger = MakeTemplate(GenerateSyntheticPrint(3, 0));
  std::string bytes;
  EncodePrint(finger.print, bytes);
  EXPECT_EQ(DecodeTemplate(bytes).value(), finger);
  bytes.push_back(CylinderSet::kVersion + 1);
  EXPECT_EQ(DecodeTemplate(bytes + "unknown layout").value(), finger);
}

TEST(FingerTemplateTest, TruncatedCylindersAreDataLoss) {
  std::string bytes = EncodeTemplate(MakeTemplate(GenerateSyntheticPrint(3, 0)));
  bytes.pop_back();
  const absl::Status status = DecodeTemplate(bytes).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kDataLoss);
  EXPECT_THAT(status.message(), ::testing::HasSubstr("cylinders are corrupt"));
}

TEST(FingerTemplateTest, ScalingKeepsOriginalCylinders) {
  const FingerTemplate finger = MakeTemplate(GenerateSyntheticPrint(3, 0));
  const FingerTemplate scaled = ScaleTemplate(finger, 2);
  EXPECT_EQ(scaled.print.width, 2 * finger.print.width);
  EXPECT_EQ(scaled.cylinders(), CylinderSet(finger.print.minutiae));
}

}  // namespace
}  // namespace whorl::compare
