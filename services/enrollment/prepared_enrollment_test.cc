#include "services/enrollment/prepared_enrollment.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "services/testing/test_requests.h"
#include "storage/testing/status_matchers.h"

namespace whorl::enrollment {
namespace {

using ::testing::HasSubstr;

class PreparedEnrollmentTest : public ::testing::Test {
 protected:
  absl::StatusOr<PreparedEnrollment> Prepare() const {
    return PreparedEnrollment::Create(request_, gallery_);
  }
  std::string GetContentDigest() const {
    return Prepare().value().enrollment().request().content_digest();
  }

  v1::EnrollRequest request_ =
      test_support::MakeEnrollRequest("alice", test_support::MakeSyntheticSamples(1));
  pb::GalleryRecord gallery_;
};

TEST_F(PreparedEnrollmentTest, OperationHasOneTemplatePerSample) {
  PreparedEnrollment prepared = Prepare().value();
  ASSERT_OK(prepared.ExtractFingers());
  EXPECT_EQ(prepared.operation.key().subject_id(), "alice");
  EXPECT_EQ(prepared.operation.enroll().data().templates_size(), request_.samples_size());
}

TEST_F(PreparedEnrollmentTest, ReplaceRequiresEncounterId) {
  request_.set_mode(v1::EnrollRequest::MODE_REPLACE);
  EXPECT_THAT(Prepare().status().message(), HasSubstr("encounter_id"));
}

TEST_F(PreparedEnrollmentTest, C1ControlCharacterIsRejectedOnlyInNewIds) {
  request_.set_subject_id("a\u0085");
  EXPECT_THAT(Prepare().status().message(), HasSubstr("subject_id contains the control"));
  request_.set_mode(v1::EnrollRequest::MODE_ADD);
  request_.set_encounter_id("b\u0085");
  EXPECT_THAT(Prepare().status().message(), HasSubstr("encounter_id contains the control"));
  request_.set_mode(v1::EnrollRequest::MODE_REPLACE);
  EXPECT_TRUE(Prepare().ok());
}

TEST_F(PreparedEnrollmentTest, EmptyAttributeNameIsRejected) {
  (*request_.mutable_attributes())[""] = "value";
  EXPECT_THAT(Prepare().status().message(), HasSubstr("attribute name is empty"));
}

TEST_F(PreparedEnrollmentTest, GalleryPolicyForcesDeduplication) {
  EXPECT_FALSE(Prepare().value().requires_deduplication());
  gallery_.set_deduplicate(true);
  EXPECT_TRUE(Prepare().value().requires_deduplication());
}

TEST_F(PreparedEnrollmentTest, ContentDigestIgnoresReviewedSubjects) {
  const std::string digest = GetContentDigest();
  request_.add_reviewed_subject_ids("bob");
  EXPECT_EQ(GetContentDigest(), digest);
}

TEST_F(PreparedEnrollmentTest, ContentDigestCoversAttributes) {
  const std::string digest = GetContentDigest();
  (*request_.mutable_attributes())["region"] = "north";
  EXPECT_NE(GetContentDigest(), digest);
}

}  // namespace
}  // namespace whorl::enrollment
