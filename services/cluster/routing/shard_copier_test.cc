#include "services/cluster/routing/shard_copier.h"

#include <gtest/gtest.h>

#include <array>

#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"

namespace whorl::routing {
namespace {

class ShardCopierTest : public testing::Test {
 protected:
  void CompleteWrite(uint64_t sequence = 0, uint64_t seal_version = 0) {
    pb::OperationResult result;
    result.set_sequence(sequence);
    result.set_seal_version(seal_version);
    ASSERT_TRUE(copier_.OnWriteDone(std::array{result}).ok());
  }

  void ReturnSubject(uint64_t sequence) {
    pb::QueryResult result;
    pb::SubjectRecord& record = *result.add_subjects()->mutable_record();
    record.set_subject_id("alice");
    record.set_sequence(sequence);
    record.add_encounters();
    copier_.OnReadDone(result);
  }

  const pb::Operation& GetOperation() const {
    return std::get<std::vector<pb::Operation>>(copier_.action()).front();
  }

  ShardCopier copier_{0, {.first_shard = 4, .shard_count = 1}};
};

TEST_F(ShardCopierTest, CommittedRecordHiddenByLostWriteIsCopied) {
  CompleteWrite(/*sequence=*/10);
  ReturnSubject(/*sequence=*/11);
  ASSERT_TRUE(GetOperation().has_barrier());
  CompleteWrite(/*sequence=*/10, /*seal_version=*/7);
  ASSERT_TRUE(std::get<pb::Query>(copier_.action()).has_get());
  ReturnSubject(/*sequence=*/8);
  EXPECT_EQ(GetOperation().migrate().subject().record().sequence(), 8u);
  EXPECT_EQ(copier_.copied_seal_version(), 0u);
  CompleteWrite();
  EXPECT_EQ(copier_.copied_seal_version(), 7u);
}

TEST_F(ShardCopierTest, FailedWriteIsRepeated) {
  CompleteWrite(/*sequence=*/10);
  ReturnSubject(/*sequence=*/10);
  EXPECT_FALSE(copier_
                   .OnWriteDone(std::array{
                       subjects::MakeErrorResult(base::ShardUnavailableError("failover"))})
                   .ok());
  EXPECT_EQ(GetOperation().migrate().shard(), 4u);
}

}  // namespace
}  // namespace whorl::routing
