// EnrollmentService and GalleryService, through gRPC, against an in-process node.

#include "matcher/formats/limits.h"
#include "matcher/formats/minutiae_record.h"
#include "matcher/tools/synth/synthetic_print.h"
#include "services/common/base/errors.h"
#include "services/server/test_node.h"

namespace whorl::server {
namespace {

using storage_testing::WaitUntil;
using test_support::FailsWith;
using test_support::MakeEnrollRequest;
using test_support::MakeEraseRequest;
using test_support::MakeIdentifyRequest;
using test_support::MakeSyntheticSamples;
using test_support::TestClient;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class EnrollmentApiTest : public StandaloneNodeTest {
 protected:
  int64_t GetPrintCount() const {
    return client_.CallUnary(&rpc::GalleryStub::GetGallery, {}).value().gallery().print_count();
  }

  // Expects that `request` fails with `reason` and that none of its data is stored.
  void ExpectRejected(const v1::EnrollRequest& request, const char* reason) const {
    EXPECT_THAT(client_.Enroll(request), FailsWith(reason));
    EXPECT_THAT(client_.ListSubjectIds().value(), IsEmpty());
    EXPECT_FALSE(IsStoredOnDisk(MakeSyntheticSamples(1)[1]));
  }

  // Enrolls `request` and returns the subjects that block it as duplicates.
  TestClient::SubjectIds EnrollAndGetDuplicates(const v1::EnrollRequest& request) const {
    const v1::EnrollResponse response = client_.Enroll(request).value();
    TestClient::SubjectIds subject_ids;
    for (const v1::Candidate& duplicate : response.duplicates())
      subject_ids.insert(duplicate.subject_id());
    EXPECT_EQ(response.outcome() == v1::EnrollResponse::OUTCOME_ENROLLED, subject_ids.empty());
    return subject_ids;
  }

  // Sends `message` as a stream. Returns each result's index, then its error reason, "OK", or the
  // subjects that block it with their attribute values.
  std::vector<std::string> EnrollInBulk(const v1::BulkEnrollRequest& message) const {
    grpc::ClientContext context;
    rpc::EnrollmentStub stub(client_.channel());
    const auto stream = stub.BulkEnroll(&context);
    stream->WriteLast(message, {});
    std::vector<std::string> results;
    for (v1::BulkEnrollResponse response; stream->Read(&response);) {
      for (const auto& result : response.results()) {
        std::string& text = results.emplace_back(absl::StrCat(result.index()));
        for (const v1::Candidate& duplicate : result.response().duplicates()) {
          absl::StrAppend(&text, " ", duplicate.subject_id());
          for (const auto& [name, value] : duplicate.attributes())
            absl::StrAppend(&text, "/", value);
        }
        if (result.response().outcome() == v1::EnrollResponse::OUTCOME_DUPLICATE) continue;
        absl::StrAppend(&text, " ", base::GetErrorReasonName(base::FromErrorProto(result.error())));
      }
    }
    EXPECT_TRUE(stream->Finish().ok());
    return results;
  }

  static v1::EnrollRequest& AddDeduplicatingRequest(v1::BulkEnrollRequest& message,
                                                    std::string_view subject_id, int person,
                                                    int impression) {
    v1::EnrollRequest& request = *message.add_requests();
    request = MakeEnrollRequest(subject_id, MakeSyntheticSamples(person, impression));
    request.set_deduplicate(true);
    return request;
  }

  // Returns a request that adds the encounter "second", with another person's fingers, to "p1".
  static v1::EnrollRequest MakeMismatchedEncounterRequest(bool allow_mismatch) {
    v1::EnrollRequest request = MakeEnrollRequest("p1", MakeSyntheticSamples(2));
    request.set_mode(v1::EnrollRequest::MODE_ADD);
    request.set_encounter_id("second");
    request.set_allow_mismatch(allow_mismatch);
    return request;
  }

  v1::EnrollRequest request_ = MakeEnrollRequest("a", MakeSyntheticSamples(1));
};

TEST_F(EnrollmentApiTest, UnknownGalleryIsRejected) {
  request_.set_gallery("defualt");
  ExpectRejected(request_, "GALLERY_NOT_FOUND");
}

TEST_F(EnrollmentApiTest, InvalidSubjectIdIsRejected) {
  for (const std::string& subject_id :
       {std::string(), std::string("a\nb"), std::string(257, 'a')}) {
    request_.set_subject_id(subject_id);
    ExpectRejected(request_, "INVALID_FIELD");
  }
}

TEST_F(EnrollmentApiTest, RequestWithoutSamplesIsRejected) {
  request_.clear_samples();
  ExpectRejected(request_, "INVALID_FIELD");
}

TEST_F(EnrollmentApiTest, UnreadableSampleIsRejectedWithItsIndex) {
  request_.add_samples()->set_data("no image");
  ExpectRejected(request_, "UNREADABLE_SAMPLE");
  EXPECT_EQ(base::GetSampleIndex(client_.Enroll(request_).status()), 4);
}

TEST_F(EnrollmentApiTest, TruncatedTemplateIsRejected) {
  request_.mutable_samples(0)->mutable_whorl_template()->resize(30);
  ExpectRejected(request_, "UNREADABLE_SAMPLE");
}

TEST_F(EnrollmentApiTest, BlankImageAloneIsRejected) {
  request_.clear_samples();
  *request_.add_samples() = MakeBlankImageSample();
  ExpectRejected(request_, "NO_USABLE_FINGER");
}

TEST_F(EnrollmentApiTest, SamplesOverByteLimitAreRejected) {
  request_.add_samples()->mutable_data()->resize(formats::kMaxSampleBytes);
  ExpectRejected(request_, "INVALID_FIELD");
}

TEST_F(EnrollmentApiTest, SamplesOverPixelLimitAreRejected) {
  // Each image is within the limit, and only its header is read.
  const std::string image = "P4 6000 6000\n" + std::string(6000 * 6000 / 8, '\0');
  for (int i = 0; i < 3; ++i) request_.add_samples()->set_data(image);
  ExpectRejected(request_, "INVALID_FIELD");
}

TEST_F(EnrollmentApiTest, MessageOverTransportLimitIsRejected) {
  request_.add_samples()->mutable_data()->resize(rpc::kMaxMessageBytes);
  ExpectRejected(request_, "RESOURCE_EXHAUSTED");
}

TEST_F(EnrollmentApiTest, UnusableAndRepeatedFingersAreExcludedIndividually) {
  using v1::FingerReport;
  v1::EnrollRequest request = MakeEnrollRequest("a", MakeSyntheticSamples(1, 1, 2));
  *request.add_samples() = MakeBlankImageSample();
  *request.add_samples() = request.samples(0);
  request.mutable_samples(3)->set_position(v1::FINGER_POSITION_LEFT_RING);
  const auto response = client_.Enroll(request).value();
  std::vector<FingerReport::Outcome> outcomes;
  for (const FingerReport& finger : response.fingers()) outcomes.push_back(finger.outcome());
  ASSERT_THAT(outcomes,
              ElementsAre(FingerReport::OUTCOME_USED, FingerReport::OUTCOME_USED,
                          FingerReport::OUTCOME_UNUSABLE, FingerReport::OUTCOME_REPEATED));
  EXPECT_THAT(response.fingers(3).advice(), HasSubstr("the same finger as right-thumb"));
  EXPECT_EQ(GetPrintCount(), 2);
}

TEST_F(EnrollmentApiTest, TwoViewsOfOneFingerInOneFileAreBothStored) {
  const auto view = synth::GenerateSyntheticPrint(1, print::FingerPosition::kRightIndex, 1);
  request_.clear_samples();
  request_.add_samples()->set_data(
      formats::EncodeMinutiaeRecord({{view, view}}, formats::MinutiaeFormat::kIso2005).value());
  ASSERT_OK(client_.Enroll(request_));
  EXPECT_EQ(GetPrintCount(), 2);
}

TEST_F(EnrollmentApiTest, RetryReturnsFirstResultEvenAfterErasure) {
  request_.set_request_id("first");
  const std::string encounter_id = client_.Enroll(request_).value().encounter_id();
  EXPECT_EQ(client_.Enroll(request_).value().encounter_id(), encounter_id);
  ASSERT_OK(client_.EraseSubject(MakeEraseRequest("a")));
  EXPECT_EQ(client_.Enroll(request_).value().encounter_id(), encounter_id);
  EXPECT_THAT(IdentifyPerson(1), IsEmpty());
  EXPECT_THAT(client_.EraseSubject(MakeEraseRequest("a")), FailsWith("SUBJECT_NOT_FOUND"));
}

TEST_F(EnrollmentApiTest, ConflictWithExistingSubjectHasSpecificReason) {
  request_.set_request_id("first");
  ASSERT_OK(client_.Enroll(request_));
  EXPECT_THAT(client_.Enroll(MakeEnrollRequest("a", MakeSyntheticSamples(1))),
              FailsWith("ALREADY_ENROLLED"));
  v1::EnrollRequest other_request = MakeEnrollRequest("a", MakeSyntheticSamples(2));
  EXPECT_THAT(client_.Enroll(other_request), FailsWith("SUBJECT_EXISTS"));
  other_request.set_request_id("first");
  EXPECT_THAT(client_.Enroll(other_request), FailsWith("REQUEST_ID_REUSED"));
}

TEST_F(EnrollmentApiTest, RetriedErasureDoesNotEraseLaterEnrollment) {
  ASSERT_OK(client_.Enroll(request_));
  v1::EraseSubjectRequest erase_request = MakeEraseRequest("a");
  erase_request.set_request_id("erase");
  ASSERT_OK(client_.EraseSubject(erase_request));
  ASSERT_OK(client_.Enroll(MakeEnrollRequest("a", MakeSyntheticSamples(2))));
  EXPECT_OK(client_.EraseSubject(erase_request));
  EXPECT_THAT(IdentifyPerson(2), ElementsAre("a"));
}

TEST_F(EnrollmentApiTest, AddedEncounterMustMatchSubjectUnlessOverridden) {
  EnrollPeople(1);
  EXPECT_THAT(client_.Enroll(MakeMismatchedEncounterRequest(/*allow_mismatch=*/false)),
              FailsWith("SUBJECT_MISMATCH"));
  ASSERT_OK(client_.Enroll(MakeMismatchedEncounterRequest(/*allow_mismatch=*/true)));
  EXPECT_THAT(IdentifyPerson(2), ElementsAre("p1"));
}

TEST_F(EnrollmentApiTest, ReplacedEncounterIsNoLongerSearched) {
  EnrollPeople(1);
  ASSERT_OK(client_.Enroll(MakeMismatchedEncounterRequest(/*allow_mismatch=*/true)));
  v1::EnrollRequest request = MakeEnrollRequest("p1", MakeSyntheticSamples(1, 3));
  request.set_mode(v1::EnrollRequest::MODE_REPLACE);
  request.set_encounter_id("second");
  ASSERT_OK(client_.Enroll(request));
  EXPECT_THAT(IdentifyPerson(2), IsEmpty());
}

TEST_F(EnrollmentApiTest, ErasingOneEncounterKeepsTheOthers) {
  EnrollPeople(1);
  ASSERT_OK(client_.Enroll(MakeMismatchedEncounterRequest(/*allow_mismatch=*/true)));
  v1::EraseEncounterRequest request;
  request.set_subject_id("p1");
  request.set_encounter_id("second");
  ASSERT_OK(client_.CallUnary(&rpc::EnrollmentStub::EraseEncounter, request));
  EXPECT_THAT(client_.CallUnary(&rpc::EnrollmentStub::EraseEncounter, request),
              FailsWith("ENCOUNTER_NOT_FOUND"));
  EXPECT_THAT(IdentifyPerson(1), ElementsAre("p1"));
  EXPECT_THAT(IdentifyPerson(2), IsEmpty());
}

TEST_F(EnrollmentApiTest, RejectedDuplicateIsNotSearchableAndIsPurged) {
  EnrollPeople(5);
  v1::EnrollRequest request = MakeEnrollRequest("duplicate", MakeSyntheticSamples(1, 2));
  request.set_deduplicate(true);
  EXPECT_THAT(EnrollAndGetDuplicates(request), ElementsAre("p1"));
  EXPECT_THAT(IdentifyPerson(1), ElementsAre("p1"));
  EXPECT_TRUE(WaitUntil([&] { return !IsStoredOnDisk(request.samples(0)); }));
}

TEST_F(EnrollmentApiTest, DuplicateIsRejectedUntilEveryMatchIsReviewed) {
  EnrollPeople(5);
  v1::EnrollRequest request = MakeEnrollRequest("duplicate", MakeSyntheticSamples(1, 2));
  request.set_deduplicate(true);
  EXPECT_THAT(EnrollAndGetDuplicates(request), ElementsAre("p1"));
  ASSERT_OK(client_.Enroll(MakeEnrollRequest("later", MakeSyntheticSamples(1, 3))));
  request.add_reviewed_subject_ids("p1");
  EXPECT_THAT(EnrollAndGetDuplicates(request), ElementsAre("later"));
  request.add_reviewed_subject_ids("later");
  EXPECT_THAT(EnrollAndGetDuplicates(request), IsEmpty());
  EXPECT_THAT(IdentifyPerson(1), ElementsAre("duplicate", "later", "p1"));
}

TEST_F(EnrollmentApiTest, TimedOutDeduplicationDoesNotBlockNextEnrollment) {
  EnrollPeople(1);
  v1::EnrollRequest request = MakeEnrollRequest("", MakeSyntheticSamples(1, 2));
  for (int step = 1; step <= 100; ++step) {
    request.set_subject_id(absl::StrCat("duplicate", step));
    request.set_deduplicate(true);
    client_.WithTimeout(step * absl::Microseconds(150)).Enroll(request).IgnoreError();
    request.set_deduplicate(false);
    ASSERT_OK(client_.Enroll(request)) << step;
    ASSERT_OK(client_.EraseSubject(MakeEraseRequest(request.subject_id())));
  }
}

TEST_F(EnrollmentApiTest, BulkItemsSucceedOrFailIndependentlyInOrder) {
  v1::BulkEnrollRequest batch;
  for (int person = 1; const char* subject_id : {"a", "", "a", "b"}) {
    *batch.add_requests() = MakeEnrollRequest(subject_id, MakeSyntheticSamples(person++));
  }
  const std::vector<std::string> results = EnrollInBulk(batch);
  EXPECT_THAT(results, ElementsAre("0 OK", "1 INVALID_FIELD", "2 SUBJECT_EXISTS", "3 OK"));
  EXPECT_THAT(IdentifyPerson(1), ElementsAre("a"));
}

TEST_F(EnrollmentApiTest, BulkDeduplicationAcceptsEarlierOfMatchingItems) {
  EnrollPeople(3);
  v1::BulkEnrollRequest message;
  (*AddDeduplicatingRequest(message, "z", 4, 1).mutable_attributes())["region"] = "north";
  AddDeduplicatingRequest(message, "a", 4, 2);
  AddDeduplicatingRequest(message, "b", 1, 2);
  AddDeduplicatingRequest(message, "c", 4, 3).add_reviewed_subject_ids("z");
  AddDeduplicatingRequest(message, "a", 5, 1);
  AddDeduplicatingRequest(message, "a", 6, 1);
  AddDeduplicatingRequest(message, "d", 6, 2).set_deduplicate(false);
  AddDeduplicatingRequest(message, "e", 6, 3);
  EXPECT_THAT(EnrollInBulk(message), ElementsAre("0 OK", "1 z/north", "2 p1", "3 OK", "4 OK",
                                                 "5 SUBJECT_EXISTS", "6 OK", "7 d"));
  EXPECT_THAT(IdentifyPerson(4), ElementsAre("c", "z"));
}

TEST_F(EnrollmentApiTest, ConcurrentBulkDeduplicationsEnrollEachPersonOnce) {
  constexpr int kPersonCount = 20;
  {
    std::vector<std::jthread> streams;
    // The first two streams have the same IDs, and the last has other IDs and the reverse order.
    for (const bool is_reversed : {false, false, true}) {
      v1::BulkEnrollRequest message;
      for (int i = 1; i <= kPersonCount; ++i) {
        AddDeduplicatingRequest(message, absl::StrCat(is_reversed, "-", i),
                                is_reversed ? kPersonCount + 1 - i : i, /*impression=*/1);
      }
      streams.emplace_back([this, message] {
        EXPECT_THAT(EnrollInBulk(message),
                    testing::Each(testing::ContainsRegex("OK|ALREADY_ENROLLED|-")));
      });
    }
  }
  EXPECT_EQ(client_.ListSubjectIds()->size(), size_t{kPersonCount});
  for (int person = 1; person <= kPersonCount; ++person)
    EXPECT_EQ(IdentifyPerson(person).size(), 1u);
}

TEST_F(EnrollmentApiTest, ListSubjectsPaginatesAfterRestart) {
  EnrollPeople(10);
  RestartNode();
  EXPECT_EQ(client_.ListSubjectIds(/*page_size=*/3).value().size(), 10u);
}

TEST_F(EnrollmentApiTest, PageOfLargeSubjectsFitsDefaultClientMessageLimit) {
  constexpr int kSubjectCount = 140;
  v1::EnrollRequest request = MakeEnrollRequest("", MakeSyntheticSamples(1, 1, 1));
  for (int i = 0; i < 32; ++i) (*request.mutable_attributes())[absl::StrCat(i)].resize(1024, 'x');
  for (int i = 0; i < kSubjectCount; ++i) {
    request.set_subject_id(absl::StrCat(i));
    ASSERT_OK(client_.Enroll(request));
  }
  const TestClient default_client(
      grpc::CreateChannel(node_->address(), grpc::InsecureChannelCredentials()));
  EXPECT_THAT(default_client.ListSubjectIds().value(), testing::SizeIs(kSubjectCount));
}

TEST_F(EnrollmentApiTest, WorkerAtMemoryLimitRejectsOnlyEnrollments) {
  EnrollPeople(2);
  options_.memory_limit_bytes = 1;
  RestartNode();
  EXPECT_THAT(client_.Enroll(MakeEnrollRequest("p3", MakeSyntheticSamples(3))),
              FailsWith("MEMORY_FULL"));
  EXPECT_OK(client_.EraseSubject(MakeEraseRequest("p2")));
  EXPECT_THAT(IdentifyPerson(1), ElementsAre("p1"));
}

class GalleryApiTest : public StandaloneNodeTest {
 protected:
  // Creates the gallery "visa" with one subject.
  void SetUp() override {
    gallery_.set_name("visa");
    ASSERT_OK(CreateGallery(gallery_));
    enroll_request_.set_gallery("visa");
    ASSERT_OK(client_.Enroll(enroll_request_));
  }

  absl::Status DeleteGallery(bool force) const {
    v1::DeleteGalleryRequest request;
    request.set_name("visa");
    request.set_force(force);
    return client_.CallUnary(&rpc::GalleryStub::DeleteGallery, request).status();
  }

  v1::Gallery gallery_;
  v1::EnrollRequest enroll_request_ = MakeEnrollRequest("a", MakeSyntheticSamples(1));
};

TEST_F(GalleryApiTest, ExistingNameIsRejected) {
  EXPECT_THAT(CreateGallery(gallery_), FailsWith("GALLERY_EXISTS"));
}

TEST_F(GalleryApiTest, DeletingNonEmptyGalleryRequiresForce) {
  EXPECT_THAT(DeleteGallery(/*force=*/false), FailsWith("GALLERY_NOT_EMPTY"));
  EXPECT_OK(DeleteGallery(/*force=*/true));
}

TEST_F(GalleryApiTest, RecreatedGalleryIsEmptyAndDeletedDataIsPurged) {
  ASSERT_TRUE(IsStoredOnDisk(enroll_request_.samples(0)));
  ASSERT_OK(DeleteGallery(/*force=*/true));
  ASSERT_OK(CreateGallery(gallery_));
  v1::IdentifyRequest request = MakeIdentifyRequest(MakeSyntheticSamples(1));
  request.add_galleries("visa");
  EXPECT_THAT(client_.FindMatchingIds(request).value(), IsEmpty());
  EXPECT_TRUE(WaitUntil([&] { return !IsStoredOnDisk(enroll_request_.samples(0)); }));
}

TEST_F(GalleryApiTest, TotalConfigurationSizeIsLimitedForEtcd) {
  gallery_.mutable_description()->resize(1024, 'x');
  for (int i = 0; i < 32; ++i) gallery_.add_filter_attributes(std::string(64, 'A' + i));
  absl::Status status;
  for (int i = 0; status.ok(); ++i) {
    gallery_.set_name(absl::StrCat("g", i));
    status = CreateGallery(gallery_);
  }
  EXPECT_THAT(status.message(), HasSubstr("KiB; the maximum is"));
}

}  // namespace
}  // namespace whorl::server
