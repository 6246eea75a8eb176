#include "services/samples/finger_set.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "matcher/formats/image_codec.h"
#include "matcher/print/print_codec.h"
#include "services/common/base/errors.h"
#include "services/samples/test_util.h"
#include "storage/testing/status_matchers.h"

namespace whorl::samples {
namespace {

using enum print::FingerPosition;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

v1::Sample MakeTemplateSample(const print::FingerprintFeatures& features) {
  v1::Sample message;
  print::EncodePrint(features, *message.mutable_whorl_template());
  return message;
}

v1::Sample MakeBlankSample() {
  v1::Sample message;
  message.mutable_raw_image()->set_width(100);
  message.mutable_raw_image()->set_height(100);
  message.mutable_raw_image()->set_pixels(std::string(size_t{100} * 100, '\xFF'));
  return message;
}

v1::Sample MakeFileSample(const std::string& bytes) {
  v1::Sample message;
  message.set_data(bytes);
  return message;
}

absl::StatusOr<FingerSet> ReadSampleVector(const std::vector<v1::Sample>& messages,
                                           int min_quality = 0) {
  return ReadFingers(SampleList(messages.begin(), messages.end()), min_quality);
}

std::vector<v1::FingerReport::Outcome> GetOutcomes(const FingerSet& fingers) {
  std::vector<v1::FingerReport::Outcome> outcomes;
  for (const v1::FingerReport& report : fingers.reports) outcomes.push_back(report.outcome());
  return outcomes;
}

TEST(ReadFingersTest, ReportsPositionQualityAndMinutiaCount) {
  const print::FingerprintFeatures features = MakeTestPrint(1, kLeftIndex, 70);
  ASSERT_OK_AND_ASSIGN(const FingerSet fingers, ReadSampleVector({MakeTemplateSample(features)}));
  ASSERT_THAT(GetOutcomes(fingers), ElementsAre(v1::FingerReport::OUTCOME_USED));
  EXPECT_EQ(fingers.reports[0].position(), v1::FINGER_POSITION_LEFT_INDEX);
  EXPECT_EQ(fingers.reports[0].quality(), 70);
  EXPECT_EQ(fingers.reports[0].minutia_count(), std::ssize(features.minutiae));
  EXPECT_EQ(fingers.templates.size(), 1);
  EXPECT_TRUE(fingers.codes.empty());
}

TEST(ReadFingersTest, RejectsInvalidSampleCountAndEmptyContent) {
  for (const std::vector<v1::Sample>& messages :
       {std::vector<v1::Sample>(), std::vector(kMaxRequestSamples + 1, MakeBlankSample()),
        std::vector<v1::Sample>(1)}) {
    EXPECT_EQ(base::GetErrorReason(ReadSampleVector(messages).status()),
              v1::ERROR_REASON_INVALID_FIELD)
        << messages.size();
  }
}

TEST(ReadFingersTest, UnreadableSampleErrorCarriesItsIndex) {
  const absl::Status status =
      ReadSampleVector({MakeBlankSample(), MakeFileSample("text")}).status();
  EXPECT_EQ(base::GetErrorReason(status), v1::ERROR_REASON_UNREADABLE_SAMPLE);
  EXPECT_EQ(base::GetSampleIndex(status), 1);
  EXPECT_THAT(status.message(), StartsWith("unknown format"));
}

TEST(ReadFingersTest, RejectsTemplateWithSlapPosition) {
  v1::Sample message = MakeTemplateSample(MakeTestPrint(1, kUnknown));
  message.set_position(static_cast<v1::FingerPosition>(13));
  const absl::Status status = ReadSampleVector({message}).status();
  EXPECT_EQ(base::GetErrorReason(status), v1::ERROR_REASON_UNREADABLE_SAMPLE);
  EXPECT_THAT(status.message(), HasSubstr("position 13 is not a single finger"));
}

TEST(ReadFingersTest, BlankImageErrorHasIndexAndNoPrefix) {
  const absl::Status status = ReadSampleVector({MakeBlankSample()}).status();
  EXPECT_EQ(base::GetErrorReason(status), v1::ERROR_REASON_NO_USABLE_FINGER);
  EXPECT_EQ(base::GetSampleIndex(status), 0);
  EXPECT_EQ(status.message(), "no finger: the image is blank");
}

TEST(ReadFingersTest, NoUsableFingerErrorListsEverySample) {
  const absl::Status status =
      ReadSampleVector({MakeBlankSample(), MakeTemplateSample(MakeTestPrint(1, kLeftIndex, 10))},
                       /*min_quality=*/20)
          .status();
  EXPECT_EQ(base::GetErrorReason(status), v1::ERROR_REASON_NO_USABLE_FINGER);
  EXPECT_EQ(base::GetSampleIndex(status), std::nullopt);
  EXPECT_EQ(status.message(),
            "no usable finger: sample 1: no finger: the image is blank; left-index of sample 2: "
            "quality 10 is below the gallery's minimum of 20");
}

TEST(ReadFingersTest, RejectionHasDefectOfEachFinger) {
  print::FingerprintFeatures sparse_print = MakeTestPrint(2, kLeftRing);
  sparse_print.minutiae.resize(3);
  const base::FingerReports reports = base::GetFingerReports(
      ReadSampleVector({MakeBlankSample(), MakeTemplateSample(MakeTestPrint(1, kLeftIndex, 10)),
                        MakeTemplateSample(sparse_print)},
                       /*min_quality=*/20)
          .status());
  ASSERT_EQ(reports.size(), 3);
  EXPECT_THAT(reports[0].defects(), ElementsAre(v1::FingerReport::DEFECT_NO_FINGER));
  EXPECT_THAT(reports[1].defects(), ElementsAre(v1::FingerReport::DEFECT_INSUFFICIENT_DETAIL));
  EXPECT_THAT(reports[2].defects(), ElementsAre(v1::FingerReport::DEFECT_INSUFFICIENT_DETAIL));
}

TEST(ReadFingersTest, TruncatedImageIsUnreadableSample) {
  print::Image image = {200, 200, std::vector<uint8_t>(size_t{200} * 200)};
  for (size_t i = 0; i < image.pixels.size(); ++i) image.pixels[i] = i * i % 251;
  const std::string png = formats::EncodePng(image).value();
  for (const size_t byte_count : {size_t{20}, png.size() / 2}) {
    const absl::Status status = ReadSampleVector({MakeTemplateSample(MakeTestPrint(1, kLeftIndex)),
                                                  MakeFileSample(png.substr(0, byte_count))})
                                    .status();
    EXPECT_EQ(base::GetErrorReason(status), v1::ERROR_REASON_UNREADABLE_SAMPLE);
    EXPECT_EQ(base::GetSampleIndex(status), 1);
    const base::FingerReports reports = base::GetFingerReports(status);
    ASSERT_EQ(reports.size(), 2);
    EXPECT_THAT(reports[1].defects(), ElementsAre(v1::FingerReport::DEFECT_UNREADABLE));
  }
}

TEST(ReadFingersTest, ExcludesUnusableAndLowQualityFingers) {
  ASSERT_OK_AND_ASSIGN(
      const FingerSet fingers,
      ReadSampleVector({MakeBlankSample(), MakeTemplateSample(MakeTestPrint(1, kLeftIndex, 49)),
                        MakeTemplateSample(MakeTestPrint(2, kLeftRing, 50))},
                       /*min_quality=*/50));
  EXPECT_THAT(GetOutcomes(fingers),
              ElementsAre(v1::FingerReport::OUTCOME_UNUSABLE, v1::FingerReport::OUTCOME_LOW_QUALITY,
                          v1::FingerReport::OUTCOME_USED));
  ASSERT_EQ(fingers.templates.size(), 1);
  EXPECT_EQ(fingers.templates[0].print.position, kLeftRing);
  EXPECT_EQ(fingers.codes.size(), 1);
}

TEST(ReadFingersTest, DuplicateWithConflictingPositionIsExcludedAndClearsPosition) {
  ASSERT_OK_AND_ASSIGN(const FingerSet fingers,
                       ReadSampleVector({MakeTemplateSample(MakeTestPrint(1, kLeftIndex, 60)),
                                         MakeTemplateSample(MakeTestPrint(1, kLeftRing, 90))}));
  ASSERT_THAT(GetOutcomes(fingers),
              ElementsAre(v1::FingerReport::OUTCOME_REPEATED, v1::FingerReport::OUTCOME_USED));
  EXPECT_EQ(fingers.reports[0].advice(),
            "the same finger as left-ring of sample 2: capture both again");
  EXPECT_EQ(fingers.templates.at(0).print.position, kUnknown);
}

TEST(FingerSetTest, ConvertsTemplateIndexesToReportIndexes) {
  FingerSet fingers;
  fingers.reports.Add()->set_outcome(v1::FingerReport::OUTCOME_UNUSABLE);
  fingers.reports.Add()->set_outcome(v1::FingerReport::OUTCOME_USED);
  FingerScoreList scores;
  scores.Add()->set_finger_index(0);
  fingers.ConvertToReportIndexes(scores);
  EXPECT_EQ(scores[0].finger_index(), 1);
}

TEST(SelectLatestFingersTest, SelectsMostRecentTemplateOfEachPosition) {
  const compare::FingerTemplate old_index = MakeTestTemplate(1, kLeftIndex);
  const compare::FingerTemplate old_ring = MakeTestTemplate(2, kLeftRing);
  const compare::FingerTemplate new_index = MakeTestTemplate(3, kLeftIndex);
  const FingerSet fingers =
      SelectLatestFingers({{"old", {old_index, old_ring}}, {"new", {new_index}}});
  EXPECT_THAT(fingers.templates, ElementsAre(new_index, old_ring));
}

}  // namespace
}  // namespace whorl::samples
