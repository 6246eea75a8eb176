#pragma once

#include <absl/status/status_macros.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "services/cluster/replication/environment.h"

namespace whorl::replication {

// A replica on a simulated disk.
class MemoryReplicaStore : public ReplicaStore {
 public:
  using Subjects = std::map<std::string, pb::SubjectChange, std::less<>>;

  // Called before and after each write. Returning true makes the write fail at that point.
  std::function<bool()> should_fail;
  // The reason passed to MarkCorrupt. No simulated fault justifies that call, so it is a violation.
  std::string false_corruption_reason;

  const Subjects& subjects() const { return contents_.subjects; }

  // These two simulate a disk without fsync: a power failure undoes all writes since the last sync.
  void SyncWrites() { synced_contents_ = contents_; }
  void DiscardUnsyncedWrites() { contents_ = synced_contents_; }

  void Corrupt() { health_ = absl::DataLossError("a file is corrupt"); }
  void Wipe() { synced_contents_ = contents_ = {}; }
  void Reopen() {
    if (!absl::IsDataLoss(health_)) health_ = absl::OkStatus();
  }

  const pb::ReplicaState& state() const override { return contents_.state; }
  absl::Status health() const override { return health_; }
  void MarkCorrupt(std::string_view reason) override {
    false_corruption_reason = reason;
    Corrupt();
  }

  absl::Status Write(std::span<const pb::SubjectChange* const> changes,
                     pb::ReplicaState state) override {
    ABSL_RETURN_IF_ERROR(MaybeInjectFailure());
    for (const pb::SubjectChange* change : changes) StoreChange(*change);
    contents_.state = std::move(state);
    return MaybeInjectFailure();
  }

  absl::Status Reset(pb::ReplicaState state) override {
    health_ = absl::OkStatus();
    contents_ = {};
    return Write({}, std::move(state));
  }

  absl::StatusOr<pb::SubjectRecord> ReadRecord(std::string_view key) override {
    const auto entry = subjects().find(key);
    return entry == subjects().end() ? shard::MakeEmptyRecord(key) : entry->second.record();
  }

  absl::StatusOr<pb::SubjectChange> ReadSubject(std::string_view key) override {
    if (const auto entry = subjects().find(key); entry != subjects().end()) return entry->second;
    pb::SubjectChange empty_subject;
    *empty_subject.mutable_record() = shard::MakeEmptyRecord(key);
    return empty_subject;
  }

  absl::StatusOr<std::vector<std::string>> ListKeys(std::string_view after_key,
                                                    int max_count) override {
    std::vector<std::string> keys;
    for (auto entry = subjects().upper_bound(after_key);
         entry != subjects().end() && max_count-- > 0; ++entry) {
      keys.push_back(entry->first);
    }
    return keys;
  }

 private:
  struct Contents {
    pb::ReplicaState state;
    Subjects subjects;
  };

  absl::Status MaybeInjectFailure() {
    if (health_.ok() && should_fail()) health_ = absl::InternalError("a write has failed");
    return health_;
  }

  void StoreChange(const pb::SubjectChange& change) {
    const std::string key = shard::MakeSubjectKey(change.record());
    pb::SubjectChange& stored = contents_.subjects[key];
    auto available_data = std::move(*stored.mutable_data());
    available_data.MergeFrom(change.data());
    stored.Clear();
    *stored.mutable_record() = change.record();
    for (const pb::EncounterRecord* encounter : shard::GetStoredEncounters(change.record())) {
      const auto data =
          std::ranges::find(available_data, encounter->uid(), &pb::EncounterData::uid);
      if (data == available_data.end()) return MarkCorrupt("an encounter has no templates");
      *stored.add_data() = *data;
    }
    if (shard::IsEmptyRecord(change.record())) contents_.subjects.erase(key);
  }

  Contents contents_, synced_contents_;
  absl::Status health_;
};

}  // namespace whorl::replication
