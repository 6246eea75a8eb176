#include "services/cluster/subjects/batch_deduplication.h"

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <random>

#include "services/cluster/subjects/deduplication_protocol.h"
#include "services/common/base/errors.h"

namespace whorl::subjects {
namespace {

// Subjects in memory. Each has a number instead of fingers; numbers that differ by at most 1 match.
class BatchDeduplicationTest : public testing::Test, public DeduplicationBatchIo {
 protected:
  pb::Operation MakeEnrollment(const std::string& subject_id, int finger_number) {
    finger_numbers_[subject_id] = finger_number;
    pb::Operation operation;
    *operation.mutable_key() = MakeSubjectKeyProto(1, subject_id);
    pb::Enrollment& enrollment = *operation.mutable_enroll()->mutable_enrollment();
    enrollment.set_mode(pb::Enrollment::MODE_CREATE);
    enrollment.mutable_encounter()->set_uid(1);
    enrollment.mutable_request()->set_id_digest(subject_id);
    enrollment.mutable_request()->set_encounter_id("first");
    return operation;
  }

  pb::OperationResult ApplyToRecord(const pb::Operation& operation) {
    pb::SubjectRecord& record = records_[operation.key().subject_id()];
    Transition transition = ApplyOperation(record, operation);
    if (transition.change) record = transition.change->record();
    return transition.result;
  }

  std::vector<pb::OperationResult> WritePending(std::vector<pb::Operation> operations) override {
    ++write_count_;
    std::vector<pb::OperationResult> results;
    results.reserve(operations.size());
    for (const pb::Operation& operation : operations) results.push_back(ApplyToRecord(operation));
    return results;
  }

  std::vector<pb::OperationResult> WriteResolutions(
      std::vector<pb::Operation> operations) override {
    std::vector<pb::OperationResult> results = WritePending(std::move(operations));
    if (std::exchange(loses_next_response_, false)) {
      results.assign(results.size(), MakeErrorResult(base::ShardUnavailableError("injected")));
    }
    return results;
  }

  void WriteAborts(std::vector<pb::Operation> operations) override {
    WritePending(std::move(operations));
  }

  std::vector<absl::StatusOr<SearchResult>> Search(std::span<const size_t> indexes) override {
    std::vector<absl::StatusOr<SearchResult>> results;
    for (const size_t i : indexes) {
      SearchResult result;
      for (const auto& [subject_id, record] : records_) {
        if (subject_id == absl::StrCat(i) ||
            (record.encounters().empty() && !record.has_pending()) ||
            std::abs(finger_numbers_[subject_id] - finger_numbers_[absl::StrCat(i)]) > 1) {
          continue;
        }
        pb::Hit& hit = result.matches.emplace_back();
        hit.mutable_candidate()->set_subject_id(subject_id);
        hit.set_token(record.pending().token());
      }
      results.emplace_back(std::move(result));
    }
    after_search_(results);
    return results;
  }

  // Enrolls the subjects "0", "1" and so on, and returns a description of each outcome.
  std::vector<std::string> RunBatch(const std::vector<int>& finger_numbers) {
    std::vector<pb::Operation> operations;
    operations.reserve(finger_numbers.size());
    for (const int finger_number : finger_numbers) {
      operations.push_back(MakeEnrollment(absl::StrCat(operations.size()), finger_number));
    }
    std::vector<std::string> descriptions;
    for (const auto& outcome : DeduplicateBatch(std::move(operations), *this)) {
      EXPECT_FALSE(records_[absl::StrCat(descriptions.size())].has_pending() && outcome);
      std::string& description = descriptions.emplace_back("undecided");
      if (!outcome) continue;
      const auto& matches = outcome->matches;
      const auto& result = outcome->result;
      description = "duplicate of";
      for (const pb::Hit& hit : matches) {
        if (hit.token() == 0) absl::StrAppend(&description, " ", hit.candidate().subject_id());
      }
      const bool has_error = result.value_or(pb::OperationResult()).has_error();
      if (result) description = has_error ? "error" : "enrolled";
    }
    return descriptions;
  }

  void AddPendingEnrollment(const std::string& subject_id, int finger_number) {
    pb::Operation operation = MakeEnrollment(subject_id, finger_number);
    operation.mutable_enroll()->mutable_enrollment()->set_token(7);
    operation.mutable_enroll()->mutable_enrollment()->mutable_request()->set_id_digest("other");
    ASSERT_TRUE(ApplyToRecord(operation).pending());
  }

  int CountPendingRecords() const {
    return std::ranges::count_if(records_,
                                 [](const auto& entry) { return entry.second.has_pending(); });
  }

  std::map<std::string, pb::SubjectRecord> records_;
  std::map<std::string, int> finger_numbers_;
  int write_count_ = 0;
  bool loses_next_response_ = false;
  std::function<void(std::vector<absl::StatusOr<SearchResult>>&)> after_search_ = [](auto&) {};
};

TEST_F(BatchDeduplicationTest, BatchWithoutMatchesTakesTwoWrites) {
  EXPECT_THAT(RunBatch({10, 20, 30, 40}), testing::Each("enrolled"));
  EXPECT_EQ(write_count_, 2);
}

TEST_F(BatchDeduplicationTest, RepeatedPersonTakesOneMoreWrite) {
  EXPECT_THAT(RunBatch({10, 10, 10, 10}), testing::ElementsAre("enrolled", "duplicate of 0",
                                                               "duplicate of 0", "duplicate of 0"));
  EXPECT_EQ(write_count_, 3);
}

TEST_F(BatchDeduplicationTest, OutcomesEqualThoseOfSerialEnrollment) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    records_.clear();
    std::vector<int> finger_numbers;
    std::vector<std::string> expected;
    for (int i = 0; i < 10; ++i) {
      finger_numbers.push_back(random() % 12);
      std::string matches;
      for (int j = 0; j < i; ++j) {
        if (expected[j] == "enrolled" && std::abs(finger_numbers[i] - finger_numbers[j]) <= 1) {
          absl::StrAppend(&matches, " ", j);
        }
      }
      expected.push_back(matches.empty() ? "enrolled" : "duplicate of" + matches);
    }
    ASSERT_EQ(RunBatch(finger_numbers), expected) << trial;
    for (int i = 0; i < 10; ++i) {
      ASSERT_EQ(records_[absl::StrCat(i)].encounters_size(), expected[i] == "enrolled");
    }
  }
}

TEST_F(BatchDeduplicationTest, ConcurrentEnrollmentLeavesItsMatchesAndTheirsUndecided) {
  AddPendingEnrollment("concurrent", 9);
  EXPECT_THAT(RunBatch({10, 11, 20}), testing::ElementsAre("undecided", "undecided", "enrolled"));
  EXPECT_EQ(CountPendingRecords(), 1);
}

TEST_F(BatchDeduplicationTest, FailedPendingWriteLeavesAllLaterEnrollmentsUndecided) {
  AddPendingEnrollment("1", 20);
  EXPECT_THAT(RunBatch({10, 20, 30}), testing::ElementsAre("enrolled", "undecided", "undecided"));
  EXPECT_EQ(CountPendingRecords(), 1);
}

TEST_F(BatchDeduplicationTest, FailedSearchCommitsNeitherItsEnrollmentNorLaterMatches) {
  after_search_ = [](auto& results) { results[0] = base::ShardUnavailableError("injected"); };
  EXPECT_THAT(RunBatch({10, 10, 20}), testing::ElementsAre("undecided", "undecided", "enrolled"));
  EXPECT_EQ(CountPendingRecords(), 0);
}

TEST_F(BatchDeduplicationTest, ExpiredTokenDoesNotMakeLaterMatchADuplicate) {
  after_search_ = [&](auto&) {
    ApplyToRecord(MakeAbortOperation(1, "0", records_["0"].pending().token()));
  };
  EXPECT_THAT(RunBatch({10, 10}), testing::ElementsAre("undecided", "undecided"));
  EXPECT_EQ(CountPendingRecords(), 0);
}

TEST_F(BatchDeduplicationTest, CommitWithUnknownResultDoesNotLetLaterMatchCommit) {
  loses_next_response_ = true;
  EXPECT_THAT(RunBatch({10, 10}), testing::ElementsAre("error", "undecided"));
  EXPECT_TRUE(records_["1"].encounters().empty());
}

TEST_F(BatchDeduplicationTest, InconclusiveEnrollmentDoesNotBlockLaterMatch) {
  after_search_ = [](auto& results) {
    results[0]->non_match_status = base::MakeError(v1::ERROR_REASON_INCONCLUSIVE_PROBE, "injected");
  };
  EXPECT_THAT(RunBatch({10, 10}), testing::ElementsAre("error", "enrolled"));
}

}  // namespace
}  // namespace whorl::subjects
