#include "services/samples/proto_conversion.h"

#include <gtest/gtest.h>

#include <utility>
#include <vector>

#include "matcher/formats/parse_file.h"
#include "services/common/base/errors.h"
#include "storage/testing/status_matchers.h"

namespace whorl::samples {
namespace {

TEST(ToPrintProtoTest, OmitsTemplateIfFormatIsUnspecified) {
  ASSERT_OK_AND_ASSIGN(const v1::Print message,
                       ToPrintProto({.position = print::FingerPosition::kLeftIndex, .quality = 70},
                                    v1::TEMPLATE_FORMAT_UNSPECIFIED));
  EXPECT_EQ(message.position(), v1::FINGER_POSITION_LEFT_INDEX);
  EXPECT_EQ(message.quality(), 70);
  EXPECT_EQ(message.template_data(), "");
}

TEST(ToPrintProtoTest, EncodesRequestedStandardFormat) {
  for (const auto& [format, expected_name] :
       {std::pair(v1::TEMPLATE_FORMAT_ISO_19794_2_2005, "ISO 19794-2:2005"),
        {v1::TEMPLATE_FORMAT_ANSI_378_2004, "ANSI 378-2004"}}) {
    ASSERT_OK_AND_ASSIGN(
        const v1::Print message,
        ToPrintProto({.width = 400, .height = 500, .minutiae = {{10, 20}}}, format));
    EXPECT_EQ(formats::ParseFile(message.template_data()).value().format, expected_name);
  }
}

TEST(ToPrintProtoTest, RejectsUnknownFormat) {
  EXPECT_EQ(base::GetErrorReason(ToPrintProto({}, static_cast<v1::TemplateFormat>(99)).status()),
            v1::ERROR_REASON_INVALID_FIELD);
}

TEST(ToFingerScoreProtosTest, ReportsPositionOfReferenceFinger) {
  std::vector<score::Encounter> encounters(2);
  encounters[1].fingers.resize(3);
  encounters[1].fingers[2].print.position = print::FingerPosition::kLeftIndex;
  const FingerScoreList scores = ToFingerScoreProtos({.fingers = {{4, 1, 2, 55.5}}}, encounters);
  ASSERT_EQ(scores.size(), 1);
  EXPECT_EQ(scores[0].finger_index(), 4);
  EXPECT_EQ(scores[0].position(), v1::FINGER_POSITION_LEFT_INDEX);
  EXPECT_EQ(scores[0].score(), 55.5);
}

}  // namespace
}  // namespace whorl::samples
