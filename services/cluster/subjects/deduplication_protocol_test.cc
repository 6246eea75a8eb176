#include "services/cluster/subjects/deduplication_protocol.h"

#include <absl/functional/overload.h>
#include <gtest/gtest.h>

#include <map>

namespace whorl::subjects {
namespace {

// Runs the protocol for the subject "new", with tokens 100, 101 and so on, against in-memory
// records that all match it.
class DeduplicationProtocolTest : public ::testing::Test {
 protected:
  // Returns whether the subject was enrolled.
  bool RunProtocol() {
    pb::Operation enroll;
    *enroll.mutable_key() = MakeSubjectKeyProto(1, "new");
    enroll.mutable_enroll()->mutable_enrollment()->set_mode(pb::Enrollment::MODE_CREATE);
    DeduplicationProtocol protocol(enroll, [&] { return now_; }, [&] { return next_token_++; });
    const absl::Overload execute_action{
        [&](const DeduplicationProtocol::Write& write) {
          pb::SubjectRecord& record = records_[write.operation.key().subject_id()];
          const Transition transition = ApplyOperation(record, write.operation);
          if (transition.change) record = transition.change->record();
          write.result = transition.result;
        },
        [&](const DeduplicationProtocol::Search& search) { search.matches = ListOtherSubjects(); },
        [&](const DeduplicationProtocol::ReadPendingToken& read) {
          read.token = records_[read.subject_id].pending().token();
        },
        [&](const DeduplicationProtocol::Sleep& sleep) { now_ += sleep.duration; }};
    while (const auto action = protocol.GetNextAction()) std::visit(execute_action, *action);
    return protocol.result().has_value();
  }

  std::vector<pb::Hit> ListOtherSubjects() const {
    std::vector<pb::Hit> hits;
    for (const auto& [subject_id, record] : records_) {
      if (subject_id == "new" || (record.encounters().empty() && !record.has_pending())) continue;
      hits.emplace_back().mutable_candidate()->set_subject_id(subject_id);
      hits.back().set_token(record.pending().token());
    }
    return hits;
  }

  std::map<std::string, pb::SubjectRecord> records_;
  absl::Time now_;
  uint64_t next_token_ = 100;
};

TEST_F(DeduplicationProtocolTest, CommitsWithoutMatches) {
  EXPECT_TRUE(RunProtocol());
  EXPECT_EQ(records_["new"].encounters_size(), 1);
}

TEST_F(DeduplicationProtocolTest, DuplicateLeavesNoRecord) {
  records_["other"].add_encounters();
  EXPECT_FALSE(RunProtocol());
  EXPECT_TRUE(records_["new"].encounters().empty());
  EXPECT_FALSE(records_["new"].has_pending());
}

TEST_F(DeduplicationProtocolTest, RestartsAfterConflictWithLowerToken) {
  records_["other"].mutable_pending()->set_token(50);
  EXPECT_TRUE(RunProtocol());
  EXPECT_EQ(next_token_, 102u);
}

TEST_F(DeduplicationProtocolTest, AbortsAbandonedConflictWithHigherTokenAfterTimeout) {
  records_["other"].mutable_pending()->set_token(200);
  EXPECT_TRUE(RunProtocol());
  EXPECT_EQ(next_token_, 101u);
  EXPECT_GE(now_ - absl::Time(), absl::Seconds(3));
  EXPECT_FALSE(records_["other"].has_pending());
}

}  // namespace
}  // namespace whorl::subjects
