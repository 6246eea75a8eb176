// Inconclusive and mirrored probes, through gRPC, against an in-process node.

#include "matcher/print/print_codec.h"
#include "matcher/print/reflection.h"
#include "services/common/base/errors.h"
#include "services/server/test_node.h"

namespace whorl::server {
namespace {

using test_support::FailsWith;
using test_support::MakeEnrollRequest;
using test_support::MakeIdentifyRequest;
using test_support::MakeSyntheticSamples;
using test_support::TestSamples;
using testing::Contains;
using testing::ElementsAre;

// Returns one finger of the second impression of `person`, after `modify_print`.
TestSamples MakeModifiedSamples(int person, void (*modify_print)(print::FingerprintFeatures&)) {
  TestSamples samples = MakeSyntheticSamples(person, 2, /*finger_count=*/1);
  std::string_view bytes = samples[0].whorl_template();
  print::FingerprintFeatures features = print::DecodePrint(bytes).value();
  modify_print(features);
  samples[0].clear_whorl_template();
  print::EncodePrint(features, *samples[0].mutable_whorl_template());
  return samples;
}

void KeepFewMinutiae(print::FingerprintFeatures& features) {
  features.minutiae.resize(6);
  features.quality = 15;
}

class NonMatchApiTest : public StandaloneNodeTest {
 protected:
  void SetUp() override { EnrollPeople(3); }

  absl::StatusOr<v1::IdentifyResponse> Identify(const TestSamples& samples) const {
    return client_.CallUnary(&rpc::SearchStub::Identify, MakeIdentifyRequest(samples));
  }

  absl::StatusOr<v1::VerifyResponse> VerifyFirstSubject(const TestSamples& samples) const {
    v1::VerifyRequest request;
    request.set_subject_id("p1");
    *request.mutable_samples() = samples;
    return client_.CallUnary(&rpc::SearchStub::Verify, request);
  }

  const TestSamples sparse_samples_ = MakeModifiedSamples(9, KeepFewMinutiae);
  const TestSamples mirrored_samples_ = MakeModifiedSamples(1, print::MirrorPrint);
};

TEST_F(NonMatchApiTest, SparseProbeIsInconclusiveAndHasReports) {
  const auto response = Identify(sparse_samples_);
  ASSERT_THAT(response, FailsWith("INCONCLUSIVE_PROBE"));
  const base::FingerReports reports = base::GetFingerReports(response.status());
  ASSERT_EQ(reports.size(), 1);
  EXPECT_THAT(reports[0].defects(), Contains(v1::FingerReport::DEFECT_INSUFFICIENT_DETAIL));
}

TEST_F(NonMatchApiTest, ProbeBelowMinQualityIsInconclusiveUnlessItMatches) {
  v1::UpdateGalleryRequest request;
  request.mutable_gallery()->set_name("default");
  request.mutable_gallery()->set_min_quality(60);
  request.mutable_update_mask()->add_paths("min_quality");
  ASSERT_OK(client_.CallUnary(&rpc::GalleryStub::UpdateGallery, request));
  const auto lower_quality = [](print::FingerprintFeatures& features) { features.quality = 59; };
  EXPECT_THAT(Identify(MakeModifiedSamples(9, lower_quality)), FailsWith("INCONCLUSIVE_PROBE"));
  EXPECT_THAT(VerifyFirstSubject(MakeModifiedSamples(9, lower_quality)),
              FailsWith("INCONCLUSIVE_PROBE"));
  EXPECT_EQ(Identify(MakeModifiedSamples(1, lower_quality)).value().candidates_size(), 1);
}

TEST_F(NonMatchApiTest, InconclusiveDeduplicationStoresNothing) {
  v1::EnrollRequest request = MakeEnrollRequest("sparse", sparse_samples_);
  request.set_deduplicate(true);
  EXPECT_THAT(client_.Enroll(request), FailsWith("INCONCLUSIVE_PROBE"));
  EXPECT_THAT(client_.ListSubjectIds().value(), ElementsAre("p1", "p2", "p3"));
  *request.mutable_samples() = MakeSyntheticSamples(9);
  EXPECT_OK(client_.Enroll(request));
}

TEST_F(NonMatchApiTest, ListDuplicatesListsInconclusiveSubjectAndContinues) {
  ASSERT_OK(client_.Enroll(MakeEnrollRequest("a-sparse", sparse_samples_)));
  ASSERT_OK_AND_ASSIGN(const auto page, client_.CallUnary(&rpc::SearchStub::ListDuplicates, {}));
  EXPECT_THAT(page.inconclusive_subject_ids(), ElementsAre("a-sparse"));
  EXPECT_EQ(page.subjects_checked(), 4);
}

TEST_F(NonMatchApiTest, IdentifyReportsMirroredProbeWithoutCandidates) {
  const auto response = Identify(mirrored_samples_).value();
  EXPECT_EQ(response.candidates_size(), 0);
  EXPECT_EQ(response.matching_correction(), v1::PROBE_CORRECTION_MIRROR);
  EXPECT_EQ(Identify(MakeSyntheticSamples(9)).value().matching_correction(),
            v1::PROBE_CORRECTION_UNSPECIFIED);
}

TEST_F(NonMatchApiTest, VerifyAndCompareReportMirroredProbeAsNonMatch) {
  const auto verification = VerifyFirstSubject(mirrored_samples_).value();
  EXPECT_FALSE(verification.matched());
  EXPECT_EQ(verification.matching_correction(), v1::PROBE_CORRECTION_MIRROR);
  v1::CompareRequest request;
  *request.mutable_probe_samples() = mirrored_samples_;
  *request.mutable_reference_samples() = MakeSyntheticSamples(1);
  const auto comparison = client_.CallUnary(&rpc::SearchStub::Compare, request).value();
  EXPECT_FALSE(comparison.matched());
  EXPECT_EQ(comparison.matching_correction(), v1::PROBE_CORRECTION_MIRROR);
}

}  // namespace
}  // namespace whorl::server
