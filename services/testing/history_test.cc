#include "services/testing/history.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace whorl::test_support {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class HistoryTest : public testing::Test {
 protected:
  static constexpr int kPersonId = 1;

  void RecordEnrollment(const std::string& subject_id, bool deduplicate = false) {
    history_.RecordEnrollRequest(subject_id, kPersonId, deduplicate);
    history_.RecordEnrollSuccess(subject_id);
  }
  void RecordErasure(const std::string& subject_id) {
    history_.RecordEraseRequest(subject_id);
    history_.RecordEraseSuccess(subject_id);
  }
  void RecordSearch(History::SubjectIds result_ids, std::optional<int> person_id = kPersonId) {
    history_.RecordSearchResponse(history_.RecordSearchRequest(), person_id, std::move(result_ids));
  }

  History history_;
};

TEST_F(HistoryTest, SequentialHistoryHasNoViolations) {
  RecordEnrollment("a");
  RecordSearch({"a"});
  RecordSearch({}, kPersonId + 1);
  RecordErasure("a");
  RecordSearch({});
  EXPECT_THAT(history_.FindViolations({}), IsEmpty());
}

TEST_F(HistoryTest, SearchMustReturnAcknowledgedEnrollment) {
  RecordEnrollment("a");
  RecordSearch({});
  EXPECT_THAT(history_.FindViolations({"a"}), ElementsAre("enrolled but not found: a"));
}

TEST_F(HistoryTest, FinalStateMustContainAcknowledgedEnrollment) {
  RecordEnrollment("a");
  EXPECT_THAT(history_.FindViolations({}), ElementsAre("enrolled but not found: a"));
}

TEST_F(HistoryTest, ListingMustNotReturnErasedSubject) {
  RecordEnrollment("a");
  RecordErasure("a");
  RecordSearch({"a"}, std::nullopt);
  EXPECT_THAT(history_.FindViolations({}), ElementsAre("erased but found: a"));
}

TEST_F(HistoryTest, SearchMustNotReturnSubjectBeforeEnrollRequest) {
  RecordSearch({"a"});
  RecordEnrollment("a");
  EXPECT_THAT(history_.FindViolations({"a"}), ElementsAre("found but never enrolled: a"));
}

TEST_F(HistoryTest, SearchMayMissConcurrentEnrollment) {
  const History::LogicalTime request_time = history_.RecordSearchRequest();
  RecordEnrollment("a");
  history_.RecordSearchResponse(request_time, kPersonId, {});
  EXPECT_THAT(history_.FindViolations({"a"}), IsEmpty());
}

TEST_F(HistoryTest, UnacknowledgedRequestMayOrMayNotTakeEffect) {
  RecordEnrollment("a");
  history_.RecordEraseRequest("a");
  history_.RecordEnrollRequest("b", kPersonId, /*deduplicate=*/false);
  EXPECT_THAT(history_.FindViolations({}), IsEmpty());
  EXPECT_THAT(history_.FindViolations({"a", "b"}), IsEmpty());
}

TEST_F(HistoryTest, ErasureMustFindAcknowledgedEnrollment) {
  RecordEnrollment("a");
  history_.RecordEraseRequest("a");
  history_.RecordEraseNotFound("a");
  EXPECT_THAT(history_.FindViolations({"a"}),
              ElementsAre("enrolled but erasure returned NOT_FOUND: a"));
}

TEST_F(HistoryTest, DeduplicationMustAcceptOneSubjectPerPerson) {
  RecordEnrollment("a", /*deduplicate=*/true);
  RecordEnrollment("b", /*deduplicate=*/true);
  EXPECT_THAT(history_.FindViolations({"a", "b"}), ElementsAre("duplicates accepted: a, b"));
}

TEST_F(HistoryTest, PersonMayEnrollAgainAfterErasure) {
  RecordEnrollment("a", /*deduplicate=*/true);
  RecordErasure("a");
  RecordEnrollment("b", /*deduplicate=*/true);
  EXPECT_THAT(history_.FindViolations({"b"}), IsEmpty());
}

TEST_F(HistoryTest, OperationCountsExcludeRetriesAndUnacknowledgedRequests) {
  RecordEnrollment("a");
  RecordEnrollment("a");
  history_.RecordEraseRequest("a");
  history_.RecordSearchRequest();
  RecordSearch({"a"});
  EXPECT_THAT(history_.GetOperationCounts(), testing::FieldsAre(1, 0, 1));
}

}  // namespace
}  // namespace whorl::test_support
