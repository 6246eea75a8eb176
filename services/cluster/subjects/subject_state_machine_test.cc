#include "services/cluster/subjects/subject_state_machine.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace whorl::subjects {
namespace {

using ::testing::ElementsAre;

// Derives the encounter's ID, samples digest and request ID from `uid`.
pb::Operation MakeEnroll(uint64_t uid, pb::Enrollment::Mode mode = pb::Enrollment::MODE_CREATE,
                         uint64_t token = 0) {
  pb::Operation operation;
  pb::Enrollment& enrollment = *operation.mutable_enroll()->mutable_enrollment();
  const std::string name = std::to_string(uid);
  enrollment.set_mode(mode);
  enrollment.set_token(token);
  enrollment.mutable_encounter()->set_uid(uid);
  enrollment.mutable_encounter()->set_id(name);
  enrollment.mutable_encounter()->set_samples_digest(name);
  enrollment.mutable_request()->set_id_digest(name);
  enrollment.mutable_request()->set_content_digest(name);
  enrollment.mutable_request()->set_encounter_id(name);
  (*enrollment.mutable_attributes())["region"] = "north";
  return operation;
}

pb::Operation MakeErase() {
  pb::Operation operation;
  operation.mutable_erase()->mutable_request()->set_id_digest("erase");
  operation.mutable_erase()->mutable_request()->set_content_digest("erase");
  return operation;
}

// Sets "region" to `region`, which is also the request ID.
pb::Operation MakeUpdate(const std::string& region) {
  pb::Operation operation;
  pb::Operation::Update& update = *operation.mutable_update();
  update.mutable_request()->set_id_digest(region);
  update.mutable_request()->set_content_digest(region);
  (*update.mutable_attributes())["region"] = region;
  return operation;
}

pb::Operation MakeRestore(const pb::SubjectRecord& backed_up) {
  pb::Operation operation;
  *operation.mutable_restore()->mutable_record() = backed_up;
  return operation;
}

pb::Operation MakeAdd(uint64_t uid, const std::string& region) {
  pb::Operation operation = MakeEnroll(uid, pb::Enrollment::MODE_ADD);
  (*operation.mutable_enroll()->mutable_enrollment()->mutable_attributes())["region"] = region;
  return operation;
}

pb::Operation MakeEraseEncounter(uint64_t uid) {
  pb::Operation operation = MakeErase();
  operation.mutable_erase()->set_encounter_id(std::to_string(uid));
  operation.mutable_erase()->mutable_request()->set_id_digest("erase " + std::to_string(uid));
  return operation;
}

pb::Operation MakeCommit(uint64_t token) {
  pb::Operation operation;
  operation.mutable_resolve_pending()->set_token(token);
  operation.mutable_resolve_pending()->set_commit(true);
  return operation;
}

class SubjectStateMachineTest : public ::testing::Test {
 protected:
  pb::OperationResult Apply(pb::Operation operation) {
    Transition transition = ApplyOperation(record_, std::move(operation));
    if (transition.change) record_ = transition.change->record();
    return transition.result;
  }

  pb::SubjectRecord record_;
};

TEST_F(SubjectStateMachineTest, EnrollAddsEncounterAndAttributes) {
  EXPECT_EQ(Apply(MakeEnroll(1)).encounter_id(), "1");
  EXPECT_EQ(record_.encounters_size(), 1);
  EXPECT_EQ(record_.attributes().at("region"), "north");
}

TEST_F(SubjectStateMachineTest, CreateIsRejectedForExistingSubject) {
  Apply(MakeEnroll(1));
  EXPECT_EQ(Apply(MakeEnroll(2)).error().reason(), v1::ERROR_REASON_SUBJECT_EXISTS);
  EXPECT_EQ(record_.encounters_size(), 1);
}

TEST_F(SubjectStateMachineTest, AddIsRejectedForMissingSubject) {
  EXPECT_EQ(Apply(MakeEnroll(1, pb::Enrollment::MODE_ADD)).error().reason(),
            v1::ERROR_REASON_SUBJECT_NOT_FOUND);
}

TEST_F(SubjectStateMachineTest, AddIsRejectedAboveEncounterLimit) {
  Apply(MakeEnroll(1));
  for (int uid = 2; uid <= kMaxEncounters; ++uid) Apply(MakeEnroll(uid, pb::Enrollment::MODE_ADD));
  EXPECT_EQ(Apply(MakeEnroll(kMaxEncounters + 1, pb::Enrollment::MODE_ADD)).error().reason(),
            v1::ERROR_REASON_INVALID_FIELD);
  EXPECT_EQ(record_.encounters_size(), kMaxEncounters);
}

TEST_F(SubjectStateMachineTest, ReusedRequestIdWithOtherContentIsRejected) {
  Apply(MakeEnroll(1));
  pb::Operation operation = MakeEnroll(1);
  operation.mutable_enroll()->mutable_enrollment()->mutable_request()->set_content_digest("other");
  EXPECT_EQ(Apply(operation).error().reason(), v1::ERROR_REASON_REQUEST_ID_REUSED);
}

TEST_F(SubjectStateMachineTest, EraseLeavesOnlyTombstones) {
  Apply(MakeEnroll(1));
  EXPECT_EQ(Apply(MakeErase()).encounter_count(), 1u);
  EXPECT_TRUE(record_.encounters().empty());
  EXPECT_TRUE(record_.attributes().empty());
  EXPECT_THAT(record_.erased_uids(), ElementsAre(1u));
}

TEST_F(SubjectStateMachineTest, RetriedEnrollDoesNotUndoErasure) {
  Apply(MakeEnroll(1));
  Apply(MakeErase());
  EXPECT_EQ(Apply(MakeEnroll(1)).encounter_id(), "1");
  EXPECT_TRUE(record_.encounters().empty());
}

TEST_F(SubjectStateMachineTest, RestoreDoesNotUndoErasure) {
  Apply(MakeEnroll(1));
  pb::Operation restore;
  *restore.mutable_restore()->mutable_record() = record_;
  Apply(MakeErase());
  EXPECT_EQ(Apply(restore).encounter_count(), 0u);
  EXPECT_TRUE(record_.encounters().empty());
}

TEST_F(SubjectStateMachineTest, PendingEnrollmentIsCommittedOnlyWithItsToken) {
  EXPECT_TRUE(Apply(MakeEnroll(1, pb::Enrollment::MODE_CREATE, /*token=*/7)).pending());
  EXPECT_TRUE(Apply(MakeCommit(8)).token_expired());
  EXPECT_TRUE(record_.encounters().empty());
  EXPECT_EQ(Apply(MakeCommit(7)).encounter_id(), "1");
  EXPECT_FALSE(record_.has_pending());
}

TEST_F(SubjectStateMachineTest, EraseAbortsPendingEnrollment) {
  Apply(MakeEnroll(1, pb::Enrollment::MODE_CREATE, /*token=*/7));
  Apply(MakeErase());
  EXPECT_EQ(Apply(MakeEnroll(1)).error().reason(), v1::ERROR_REASON_CONCURRENT_CHANGE);
  EXPECT_TRUE(record_.encounters().empty());
}

TEST_F(SubjectStateMachineTest, RetriedUpdateDoesNotUndoLaterUpdate) {
  Apply(MakeEnroll(1));
  Apply(MakeUpdate("south"));
  Apply(MakeUpdate("east"));
  EXPECT_TRUE(Apply(MakeUpdate("south")).updated());
  EXPECT_EQ(record_.attributes().at("region"), "east");
}

TEST_F(SubjectStateMachineTest, UpdateIsRejectedAboveAttributeLimit) {
  Apply(MakeEnroll(1));
  pb::Operation operation = MakeUpdate("south");
  for (int i = 0; i < kMaxAttributes; ++i) {
    (*operation.mutable_update()->mutable_attributes())[std::to_string(i)] = "1";
  }
  EXPECT_EQ(Apply(operation).error().reason(), v1::ERROR_REASON_INVALID_FIELD);
}

TEST_F(SubjectStateMachineTest, EraseClearsDigestsOfUpdates) {
  Apply(MakeEnroll(1));
  Apply(MakeUpdate("south"));
  Apply(MakeErase());
  EXPECT_EQ(record_.requests(1).content_digest(), "");
  EXPECT_FALSE(Apply(MakeUpdate("south")).has_error());
  EXPECT_TRUE(record_.attributes().empty());
}

TEST_F(SubjectStateMachineTest, RestoreKeepsNewerAttributesInEitherOrder) {
  Apply(MakeEnroll(1));
  const pb::SubjectRecord older = record_;
  Apply(MakeUpdate("south"));
  const pb::SubjectRecord newer = record_;
  Apply(MakeRestore(older));
  EXPECT_EQ(record_.attributes().at("region"), "south");
  record_ = older;
  Apply(MakeRestore(newer));
  EXPECT_EQ(record_.attributes().at("region"), "south");
}

TEST_F(SubjectStateMachineTest, EraseEncounterKeepsAttributeOfLaterEncounter) {
  Apply(MakeEnroll(1));
  Apply(MakeAdd(2, "south"));
  Apply(MakeAdd(3, "east"));
  Apply(MakeEraseEncounter(2));
  EXPECT_EQ(record_.attributes().at("region"), "east");
  EXPECT_FALSE(record_.SerializeAsString().contains("south"));
  Apply(MakeEraseEncounter(3));
  EXPECT_EQ(record_.attributes().at("region"), "north");
}

TEST_F(SubjectStateMachineTest, EraseEncounterKeepsLaterUpdate) {
  Apply(MakeEnroll(1));
  Apply(MakeAdd(2, "south"));
  Apply(MakeUpdate("east"));
  Apply(MakeEraseEncounter(2));
  EXPECT_EQ(record_.attributes().at("region"), "east");
}

TEST_F(SubjectStateMachineTest, EraseFirstEncounterRemovesItsOverwrittenValues) {
  Apply(MakeEnroll(1));
  Apply(MakeAdd(2, "south"));
  Apply(MakeEraseEncounter(1));
  EXPECT_FALSE(record_.SerializeAsString().contains("north"));
}

TEST_F(SubjectStateMachineTest, RestoreDoesNotApplyAttributesOfErasedEncounter) {
  Apply(MakeEnroll(1));
  const pb::SubjectRecord original = record_;
  Apply(MakeAdd(2, "south"));
  const pb::SubjectRecord backed_up = std::exchange(record_, original);
  record_.add_erased_uids(2);
  Apply(MakeRestore(backed_up));
  EXPECT_EQ(record_.attributes().at("region"), "north");
}

}  // namespace
}  // namespace whorl::subjects
