#pragma once

#include <gtest/gtest.h>

#include <array>
#include <string_view>

#include "services/testing/test_requests.h"
#include "services/worker/shard_replica.h"
#include "storage/testing/status_matchers.h"
#include "storage/testing/test_files.h"

namespace whorl::worker {

// Provides an empty, loaded replica.
class ShardReplicaTest : public testing::Test {
 protected:
  static constexpr uint64_t kGalleryId = 1;
  static constexpr uint64_t kEncounterUid = 1;

  void SetUp() override {
    state_.set_incarnation(1);
    ASSERT_OK(replica_.Reset(state_));
  }

  // Stores a subject with one synthetic print and no index entry.
  void AddSubject(std::string_view subject_id, int person_id, uint64_t sequence = 1) {
    pb::SubjectChange change;
    *change.mutable_record() =
        shard::MakeEmptyRecord(shard::MakeSubjectKey(kGalleryId, subject_id));
    change.mutable_record()->set_sequence(sequence);
    change.mutable_record()->add_encounters()->set_uid(kEncounterUid);
    pb::EncounterData& data = *change.add_data();
    data.set_uid(kEncounterUid);
    data.add_templates(test_support::MakeSyntheticSamples(person_id, 1, 1)[0].whorl_template());
    ASSERT_OK(WriteChange(change));
  }

  static pb::SubjectRecord MakeTombstone(std::string_view subject_id) {
    pb::SubjectRecord record =
        shard::MakeEmptyRecord(shard::MakeSubjectKey(kGalleryId, subject_id));
    record.add_erased_uids(kEncounterUid);
    return record;
  }

  absl::Status EraseSubject(std::string_view subject_id) {
    pb::SubjectChange change;
    *change.mutable_record() = MakeTombstone(subject_id);
    return WriteChange(change);
  }

  absl::Status WriteChange(const pb::SubjectChange& change) {
    return replica_.Write(std::array{&change}, state_);
  }

  const storage_testing::TemporaryDirectory root_;
  pb::ReplicaState state_;
  ShardReplica replica_{root_ / "replica", pb::StoreIdentity(), shard::StorageContext()};
};

}  // namespace whorl::worker
