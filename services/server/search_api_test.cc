// SearchService, through gRPC, against an in-process node.

#include <cmath>

#include "services/server/test_node.h"

namespace whorl::server {
namespace {

using test_support::FailsWith;
using test_support::MakeEnrollRequest;
using test_support::MakeIdentifyRequest;
using test_support::MakeSyntheticSamples;
using testing::ElementsAre;
using testing::IsEmpty;

// The default gallery has ten subjects, which were loaded from disk.
class SearchApiTest : public StandaloneNodeTest {
 protected:
  void SetUp() override {
    EnrollPeople(10);
    RestartNode();
  }

  absl::StatusOr<v1::IdentifyResponse> Identify() const {
    return client_.CallUnary(&rpc::SearchStub::Identify, request_);
  }

  absl::StatusOr<v1::VerifyResponse> Verify(std::string_view subject_id) const {
    v1::VerifyRequest request;
    request.set_subject_id(subject_id);
    *request.mutable_samples() = request_.samples();
    return client_.CallUnary(&rpc::SearchStub::Verify, request);
  }

  v1::IdentifyRequest request_ = MakeIdentifyRequest(MakeSyntheticSamples(3, 2));
};

TEST_F(SearchApiTest, IdentifyReturnsOnlyMatedSubject) {
  const auto response = Identify().value();
  ASSERT_EQ(response.candidates_size(), 1);
  EXPECT_EQ(response.candidates(0).subject_id(), "p3");
  EXPECT_EQ(response.prints_searched(), 40);
  EXPECT_DOUBLE_EQ(response.threshold(), 70);  // An FPIR of 1e-6, divided among ten subjects.
  EXPECT_THAT(IdentifyPerson(11), IsEmpty());
}

TEST_F(SearchApiTest, IdentifyVerifyAndCompareReturnSameScore) {
  const auto response = Identify().value();
  ASSERT_EQ(response.candidates_size(), 1);
  EXPECT_EQ(Verify("p3").value().score(), response.candidates(0).score());
  v1::CompareRequest request;
  *request.mutable_probe_samples() = request_.samples();
  *request.mutable_reference_samples() = MakeSyntheticSamples(3);
  EXPECT_EQ(client_.CallUnary(&rpc::SearchStub::Compare, request).value().score(),
            response.candidates(0).score());
}

TEST_F(SearchApiTest, VerifyDistinguishesNonMatchFromUnknownSubject) {
  EXPECT_FALSE(Verify("p4").value().matched());
  EXPECT_THAT(Verify("unknown"), FailsWith("SUBJECT_NOT_FOUND"));
}

TEST_F(SearchApiTest, BlankProbeIsRejected) {
  request_.clear_samples();
  *request_.add_samples() = MakeBlankImageSample();
  EXPECT_THAT(Identify(), FailsWith("NO_USABLE_FINGER"));
}

TEST_F(SearchApiTest, GalleryIsValidatedBeforeFpir) {
  request_.set_fpir(std::nan(""));
  EXPECT_THAT(Identify(), FailsWith("INVALID_FIELD"));
  request_.add_galleries("defualt");
  EXPECT_THAT(Identify(), FailsWith("GALLERY_NOT_FOUND"));
}

using ListDuplicatesApiTest = StandaloneNodeTest;

TEST_F(ListDuplicatesApiTest, PageTokenIsValidAcrossRestarts) {
  EnrollPeople(5);
  ASSERT_OK(client_.Enroll(MakeEnrollRequest("later", MakeSyntheticSamples(1, 3))));
  ASSERT_OK(client_.Enroll(MakeEnrollRequest("duplicate", MakeSyntheticSamples(1, 2))));
  v1::ListDuplicatesRequest request;
  request.set_page_size(3);
  request.set_fpir(1e-6);
  std::vector<std::string> subject_ids;
  do {
    const auto page = client_.CallUnary(&rpc::SearchStub::ListDuplicates, request).value();
    for (const auto& duplicate : page.duplicates()) subject_ids.push_back(duplicate.subject_id());
    request.set_page_token(page.next_page_token());
    RestartNode();
  } while (!request.page_token().empty());
  EXPECT_THAT(subject_ids, ElementsAre("duplicate", "later", "p1"));
}

// The gallery "register" has one person as three subjects, which differ in the attribute "sex".
class SearchFilterApiTest : public StandaloneNodeTest {
 protected:
  void SetUp() override {
    v1::Gallery gallery;
    gallery.set_name("register");
    gallery.add_filter_attributes("sex");
    ASSERT_OK(CreateGallery(gallery));
    for (const std::string sex : {"f", "m", ""}) {
      v1::EnrollRequest request = MakeEnrollRequest("sex-" + sex, MakeSyntheticSamples(1));
      request.set_gallery("register");
      if (!sex.empty()) (*request.mutable_attributes())["sex"] = sex;
      ASSERT_OK(client_.Enroll(request));
    }
    request_.add_galleries("register");
    request_.set_max_candidates(2);
  }

  v1::IdentifyRequest request_ = MakeIdentifyRequest(MakeSyntheticSamples(1, 2));
};

TEST_F(SearchFilterApiTest, OtherGalleriesAreNotSearched) {
  EXPECT_THAT(IdentifyPerson(1), IsEmpty());
}

TEST_F(SearchFilterApiTest, MatchesBeyondMaxCandidatesSetTruncated) {
  EXPECT_TRUE(client_.CallUnary(&rpc::SearchStub::Identify, request_).value().truncated());
}

TEST_F(SearchFilterApiTest, FilterIncludesSubjectsWithoutAttribute) {
  (*request_.mutable_attribute_filter())["sex"] = "f";
  EXPECT_THAT(client_.FindMatchingIds(request_).value(), ElementsAre("sex-", "sex-f"));
}

TEST_F(SearchFilterApiTest, SubjectIdsRestrictFilteredSearch) {
  (*request_.mutable_attribute_filter())["sex"] = "f";
  request_.add_subject_ids("sex-f");
  EXPECT_THAT(client_.FindMatchingIds(request_).value(), ElementsAre("sex-f"));
}

TEST_F(SearchFilterApiTest, EveryGalleryMustDeclareFilterAttribute) {
  (*request_.mutable_attribute_filter())["sex"] = "f";
  request_.add_galleries("default");
  EXPECT_THAT(client_.FindMatchingIds(request_), FailsWith("UNDECLARED_ATTRIBUTE"));
}

TEST_F(SearchFilterApiTest, SubjectIdsMustIncludeOneExistingSubject) {
  request_.add_galleries("default");
  request_.add_subject_ids("mistyped");
  EXPECT_THAT(client_.FindMatchingIds(request_), FailsWith("SUBJECT_NOT_FOUND"));
  request_.add_subject_ids("sex-f");
  request_.add_subject_ids("sex-f");
  EXPECT_EQ(client_.CallUnary(&rpc::SearchStub::Identify, request_).value().subjects_searched(), 1);
}

}  // namespace
}  // namespace whorl::server
