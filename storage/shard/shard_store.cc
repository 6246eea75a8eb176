#include "storage/shard/shard_store.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <rocksdb/db.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <map>

#include "storage/file/frame.h"

namespace whorl::shard {
namespace {

// Files next to RocksDB's. The identity file is written last and removed first.
constexpr std::string_view kIdentityFile = "WHORL";
constexpr std::string_view kWriteCountFile = "WRITES";

// Keys of ColumnFamily::kState. A removal marker's key is kRemovalPrefix, the subject key and the
// write count; its value is the subject's slot.
constexpr std::string_view kStateKey = "state";
constexpr std::string_view kCountersKey = "counters";
constexpr std::string_view kRemovalPrefix = "removed/";

std::string MakeTemplateKey(uint64_t slot, uint64_t uid) {
  return file::EncodeBigEndian64(slot) + file::EncodeBigEndian64(uid);
}

std::string_view ParseRemovalSubjectKey(std::string_view key) {
  return key.substr(kRemovalPrefix.size(), key.size() - kRemovalPrefix.size() - sizeof(uint64_t));
}

absl::Status ParseStoredMessage(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("cannot parse a stored ", message.GetTypeName()));
}

// Returns -1 if no element of `encounters` has `uid`.
int FindEncounterIndex(const std::vector<const pb::EncounterRecord*>& encounters, uint64_t uid) {
  const auto match = std::ranges::find(encounters, uid, &pb::EncounterRecord::uid);
  return match == encounters.end() ? -1 : match - encounters.begin();
}

}  // namespace

std::string MakeAttributeTag(std::string_view name, std::string_view value) {
  return file::EncodeBigEndian64(ComputeStableHash(name)) +
         file::EncodeBigEndian64(ComputeStableHash(value));
}

ShardStore::ShardStore(std::unique_ptr<Database> database, file::File write_count_file)
    : db_(std::move(database)), write_count_file_(std::move(write_count_file)) {}

absl::StatusOr<std::unique_ptr<ShardStore>> ShardStore::OpenFiles(
    const std::filesystem::path& directory, const StorageContext& context, bool create_if_missing) {
  ABSL_ASSIGN_OR_RETURN(auto database, Database::Open(directory, context, create_if_missing));
  ABSL_ASSIGN_OR_RETURN(file::File file,
                        file::File::Open(directory / kWriteCountFile, O_RDWR | O_CREAT));
  return std::unique_ptr<ShardStore>(new ShardStore(std::move(database), std::move(file)));
}

absl::StatusOr<std::unique_ptr<ShardStore>> ShardStore::Create(
    const std::filesystem::path& directory, const pb::StoreIdentity& identity,
    const pb::ReplicaState& state, const StorageContext& context) {
  ABSL_RETURN_IF_ERROR(Destroy(directory));
  ABSL_RETURN_IF_ERROR(file::CreateDirectory(directory));
  ABSL_ASSIGN_OR_RETURN(auto store, OpenFiles(directory, context, /*create_if_missing=*/true));
  ABSL_RETURN_IF_ERROR(store->Write({}, state).status());
  ABSL_RETURN_IF_ERROR(file::SaveMessage(directory / kIdentityFile, identity));
  return store;
}

absl::StatusOr<std::unique_ptr<ShardStore>> ShardStore::Open(const std::filesystem::path& directory,
                                                             const pb::StoreIdentity& identity,
                                                             const StorageContext& context) {
  pb::StoreIdentity stored_identity;
  ABSL_RETURN_IF_ERROR(file::LoadMessage(directory / kIdentityFile, stored_identity));
  if (stored_identity.SerializeAsString() != identity.SerializeAsString()) {
    return absl::FailedPreconditionError(absl::StrCat(
        directory.string(), " holds shard ", stored_identity.shard(), " of ",
        stored_identity.shard_count(), " of cluster ", stored_identity.cluster_id(), ", not shard ",
        identity.shard(), " of ", identity.shard_count(), " of cluster ", identity.cluster_id()));
  }
  ABSL_ASSIGN_OR_RETURN(auto store, OpenFiles(directory, context, /*create_if_missing=*/false));

  std::string counters;
  const rocksdb::Status status = (*store->db_)->Get({}, kCountersKey, &counters);
  if (!status.IsNotFound()) ABSL_RETURN_IF_ERROR(FromRocksDbStatus(status));
  store->write_count_ = file::DecodeBigEndian64(counters);
  int64_t offset = 0;
  const absl::StatusOr<std::string> synced_write_count =
      file::ReadFrame(store->write_count_file_, offset);
  if (counters.empty() || (synced_write_count.ok() &&
                           file::DecodeBigEndian64(*synced_write_count) > store->write_count_)) {
    return absl::DataLossError(absl::StrCat(
        directory.string(), " is missing its latest writes: a file is missing or truncated"));
  }
  store->next_slot_ = file::DecodeBigEndian64(counters.substr(sizeof(uint64_t)));
  return store;
}

absl::Status ShardStore::Destroy(const std::filesystem::path& directory) {
  ABSL_RETURN_IF_ERROR(file::RemoveRecursively(directory / kIdentityFile));
  return file::RemoveRecursively(directory);
}

absl::StatusOr<bool> ShardStore::ReadMessage(ColumnFamily family, std::string_view entry_key,
                                             google::protobuf::MessageLite& message) const {
  rocksdb::PinnableSlice value;
  const rocksdb::Status status = (*db_)->Get({}, db_->handle(family), entry_key, &value);
  if (status.IsNotFound()) return false;
  ABSL_RETURN_IF_ERROR(FromRocksDbStatus(status));
  ABSL_RETURN_IF_ERROR(ParseStoredMessage(value.ToStringView(), message));
  return true;
}

absl::StatusOr<std::vector<bool>> ShardStore::ReadMessages(
    ColumnFamily family, std::span<const std::string> entry_keys,
    absl::FunctionRef<google::protobuf::MessageLite&(size_t)> get_message) const {
  const std::vector<rocksdb::Slice> keys(entry_keys.begin(), entry_keys.end());
  std::vector<rocksdb::PinnableSlice> values(keys.size());
  std::vector<rocksdb::Status> statuses(keys.size());
  (*db_)->MultiGet({}, db_->handle(family), keys.size(), keys.data(), values.data(),
                   statuses.data());
  std::vector<bool> found(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (statuses[i].IsNotFound()) continue;
    ABSL_RETURN_IF_ERROR(FromRocksDbStatus(statuses[i]));
    ABSL_RETURN_IF_ERROR(ParseStoredMessage(values[i].ToStringView(), get_message(i)));
    found[i] = true;
  }
  return found;
}

absl::Status ShardStore::VisitEntries(ColumnFamily family, std::string_view start_key,
                                      EntryVisitor visitor) const {
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> iterator(
      (*db_)->NewIterator(options, db_->handle(family)));
  for (iterator->Seek(start_key); iterator->Valid(); iterator->Next()) {
    ABSL_ASSIGN_OR_RETURN(const bool should_continue, visitor(iterator->key().ToStringView(),
                                                              iterator->value().ToStringView()));
    if (!should_continue) break;
  }
  return FromRocksDbStatus(iterator->status());
}

absl::StatusOr<pb::ReplicaState> ShardStore::ReadState() const {
  pb::ReplicaState state;
  ABSL_RETURN_IF_ERROR(ReadMessage(ColumnFamily::kState, kStateKey, state).status());
  return state;
}

absl::Status ShardStore::AddChangeToBatch(const pb::SubjectChange& change,
                                          rocksdb::WriteBatch& batch, pb::IndexRow& row) {
  const std::string key = MakeSubjectKey(change.record());
  ABSL_ASSIGN_OR_RETURN(const pb::SubjectRecord old_record, ReadRecord(key));
  const uint64_t slot = old_record.slot() != 0 ? old_record.slot() : next_slot_++;
  const auto old_encounters = GetStoredEncounters(old_record);
  const auto new_encounters = GetStoredEncounters(change.record());
  pb::IndexRow old_row;
  if (!new_encounters.empty()) {
    ABSL_ASSIGN_OR_RETURN(old_row, ReadIndexRow(old_record));
  }

  rocksdb::Status status;
  row.set_gallery_id(old_record.gallery_id());
  row.set_subject_id(old_record.subject_id());
  row.set_pending(change.record().has_pending());
  // Committing a new subject's pending enrollment must not change the tag, so it is also sorted.
  const auto& attributes = change.record().encounters().empty()
                               ? change.record().pending().attributes()
                               : change.record().attributes();
  for (const auto& [name, value] :
       std::map<std::string_view, std::string_view>(attributes.begin(), attributes.end())) {
    row.mutable_tag()->append(MakeAttributeTag(name, value));
  }
  for (const pb::EncounterRecord* encounter : new_encounters) {
    if (const int old_index = FindEncounterIndex(old_encounters, encounter->uid());
        old_index >= 0) {
      row.add_entries(old_row.entries(old_index));
      continue;
    }
    const auto data = std::ranges::find(change.data(), encounter->uid(), &pb::EncounterData::uid);
    if (data == change.data().end()) {
      return absl::DataLossError("a SubjectChange adds an encounter without its templates");
    }
    row.add_entries(data->index_entry());
    pb::EncounterData templates;
    *templates.mutable_templates() = data->templates();
    status.UpdateIfOk(batch.Put(db_->handle(ColumnFamily::kTemplates),
                                MakeTemplateKey(slot, data->uid()), templates.SerializeAsString()));
  }
  for (const pb::EncounterRecord* encounter : old_encounters) {
    if (FindEncounterIndex(new_encounters, encounter->uid()) >= 0) continue;
    status.UpdateIfOk(batch.Delete(db_->handle(ColumnFamily::kTemplates),
                                   MakeTemplateKey(slot, encounter->uid())));
    status.UpdateIfOk(
        batch.Put(absl::StrCat(kRemovalPrefix, key, file::EncodeBigEndian64(write_count_)),
                  file::EncodeBigEndian64(slot)));
  }

  rocksdb::ColumnFamilyHandle* index_family = db_->handle(ColumnFamily::kIndex);
  if (!new_encounters.empty()) {
    status.UpdateIfOk(
        batch.Put(index_family, file::EncodeBigEndian64(slot), row.SerializeAsString()));
  } else if (!old_encounters.empty()) {
    status.UpdateIfOk(batch.Delete(index_family, file::EncodeBigEndian64(slot)));
  }
  // Concatenating serialized messages merges them, which sets `slot` without copying the record.
  pb::SubjectRecord slot_override;
  slot_override.set_slot(slot);
  rocksdb::ColumnFamilyHandle* subjects_family = db_->handle(ColumnFamily::kSubjects);
  status.UpdateIfOk(
      IsEmptyRecord(change.record())
          ? batch.Delete(subjects_family, key)
          : batch.Put(subjects_family, key,
                      change.record().SerializeAsString() + slot_override.SerializeAsString()));
  return FromRocksDbStatus(status);
}

absl::StatusOr<std::vector<pb::IndexRow>> ShardStore::Write(
    std::span<const pb::SubjectChange* const> changes, const pb::ReplicaState& state) {
  size_t batch_bytes = state.ByteSizeLong();
  for (const pb::SubjectChange* change : changes) batch_bytes += change->ByteSizeLong() + 256;
  rocksdb::WriteBatch batch(batch_bytes);
  std::vector<pb::IndexRow> rows(changes.size());
  const std::string write_count = file::EncodeBigEndian64(++write_count_);
  for (size_t i = 0; i < changes.size(); ++i) {
    ABSL_RETURN_IF_ERROR(AddChangeToBatch(*changes[i], batch, rows[i]));
  }
  ABSL_RETURN_IF_ERROR(FromRocksDbStatus(batch.Put(kStateKey, state.SerializeAsString())));
  ABSL_RETURN_IF_ERROR(FromRocksDbStatus(
      batch.Put(kCountersKey, write_count + file::EncodeBigEndian64(next_slot_))));
  rocksdb::WriteOptions options;
  options.sync = true;
  options.memtable_insert_hint_per_batch = true;
  ABSL_RETURN_IF_ERROR(FromRocksDbStatus((*db_)->Write(options, &batch)));
  ABSL_RETURN_IF_ERROR(write_count_file_.WriteAt(0, file::EncodeFrame(write_count)));
  return rows;
}

absl::StatusOr<pb::SubjectRecord> ShardStore::ReadRecord(std::string_view key) const {
  pb::SubjectRecord record;
  ABSL_ASSIGN_OR_RETURN(const bool found, ReadMessage(ColumnFamily::kSubjects, key, record));
  return found ? std::move(record) : MakeEmptyRecord(key);
}

absl::StatusOr<pb::SubjectChange> ShardStore::ReadSubject(std::string_view key) const {
  ABSL_ASSIGN_OR_RETURN(pb::SubjectRecord record, ReadRecord(key));
  return ReadTemplates(std::move(record));
}

absl::StatusOr<pb::SubjectChange> ShardStore::ReadTemplates(pb::SubjectRecord record) const {
  // A snapshot would prevent the purge of erased data. Without one, a concurrent write may remove
  // an encounter between the two reads; the record has then changed, and the read is retried.
  while (true) {
    pb::SubjectChange subject;
    bool all_found = true;
    for (const pb::EncounterRecord* encounter : GetStoredEncounters(record)) {
      pb::EncounterData& data = *subject.add_data();
      ABSL_ASSIGN_OR_RETURN(const bool found,
                            ReadMessage(ColumnFamily::kTemplates,
                                        MakeTemplateKey(record.slot(), encounter->uid()), data));
      data.set_uid(encounter->uid());
      all_found &= found;
    }
    if (all_found) {
      *subject.mutable_record() = std::move(record);
      return subject;
    }
    ABSL_ASSIGN_OR_RETURN(pb::SubjectRecord current_record, ReadRecord(MakeSubjectKey(record)));
    if (current_record.slot() == record.slot() && current_record.sequence() == record.sequence()) {
      return absl::DataLossError("the templates of a stored encounter are missing");
    }
    record = std::move(current_record);
  }
}

absl::StatusOr<std::vector<pb::SubjectRecord>> ShardStore::ReadRecords(
    std::span<const std::string> keys) const {
  std::vector<pb::SubjectRecord> records(keys.size());
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<bool> found,
      ReadMessages(ColumnFamily::kSubjects, keys, [&](size_t i) -> auto& { return records[i]; }));
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!found[i]) records[i] = MakeEmptyRecord(keys[i]);
  }
  return records;
}

absl::StatusOr<std::vector<pb::SubjectChange>> ShardStore::ReadSubjects(
    std::span<const std::string> keys) const {
  ABSL_ASSIGN_OR_RETURN(std::vector<pb::SubjectRecord> records, ReadRecords(keys));
  std::vector<pb::SubjectChange> subjects(keys.size());
  std::vector<std::string> template_keys;
  std::vector<pb::EncounterData*> data;
  for (size_t i = 0; i < keys.size(); ++i) {
    for (const pb::EncounterRecord* encounter : GetStoredEncounters(records[i])) {
      template_keys.push_back(MakeTemplateKey(records[i].slot(), encounter->uid()));
      data.push_back(subjects[i].add_data());
    }
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<bool> found,
                        ReadMessages(ColumnFamily::kTemplates, template_keys,
                                     [&](size_t n) -> auto& { return *data[n]; }));
  for (size_t i = 0, n = 0; i < keys.size(); ++i) {
    bool all_found = true;
    for (const pb::EncounterRecord* encounter : GetStoredEncounters(records[i])) {
      data[n]->set_uid(encounter->uid());
      all_found &= found[n++];
    }
    if (all_found) {
      *subjects[i].mutable_record() = std::move(records[i]);
    } else {
      ABSL_ASSIGN_OR_RETURN(subjects[i], ReadTemplates(std::move(records[i])));
    }
  }
  return subjects;
}

absl::StatusOr<pb::IndexRow> ShardStore::ReadIndexRow(const pb::SubjectRecord& record) const {
  pb::IndexRow row;
  const int encounter_count = GetStoredEncounters(record).size();
  if (encounter_count == 0) return row;
  ABSL_RETURN_IF_ERROR(
      ReadMessage(ColumnFamily::kIndex, file::EncodeBigEndian64(record.slot()), row).status());
  if (row.entries_size() == encounter_count) return row;
  return absl::DataLossError(absl::StrCat("an index row has ", row.entries_size(),
                                          " entries, but its record has ", encounter_count,
                                          " encounters"));
}

absl::Status ShardStore::ReadIndexEntries(pb::SubjectChange& subject) const {
  ABSL_ASSIGN_OR_RETURN(pb::IndexRow row, ReadIndexRow(subject.record()));
  for (int i = 0; i < row.entries_size(); ++i) {
    subject.mutable_data(i)->set_index_entry(std::move(*row.mutable_entries(i)));
  }
  return absl::OkStatus();
}

absl::Status ShardStore::VisitRecords(std::string_view after_key,
                                      absl::FunctionRef<bool(pb::SubjectRecord&)> visitor) const {
  pb::SubjectRecord record;
  return VisitEntries(ColumnFamily::kSubjects, std::string(after_key) + '\0',
                      [&](std::string_view, std::string_view value) -> absl::StatusOr<bool> {
                        ABSL_RETURN_IF_ERROR(ParseStoredMessage(value, record));
                        return visitor(record);
                      });
}

absl::Status ShardStore::VisitIndexRows(
    absl::FunctionRef<absl::Status(pb::IndexRow&)> visitor) const {
  pb::IndexRow row;
  return VisitEntries(ColumnFamily::kIndex, "",
                      [&](std::string_view, std::string_view value) -> absl::StatusOr<bool> {
                        ABSL_RETURN_IF_ERROR(ParseStoredMessage(value, row));
                        ABSL_RETURN_IF_ERROR(visitor(row));
                        return true;
                      });
}

absl::StatusOr<pb::IndexRow> ShardStore::ReplaceIndexEntries(const pb::SubjectChange& subject) {
  const std::string slot = file::EncodeBigEndian64(subject.record().slot());
  pb::IndexRow row;
  ABSL_RETURN_IF_ERROR(ReadMessage(ColumnFamily::kIndex, slot, row).status());
  row.clear_entries();
  for (const pb::EncounterData& data : subject.data()) row.add_entries(data.index_entry());
  ABSL_RETURN_IF_ERROR(FromRocksDbStatus(
      (*db_)->Put({}, db_->handle(ColumnFamily::kIndex), slot, row.SerializeAsString())));
  return row;
}

absl::StatusOr<bool> ShardStore::HasUnpurgedRemovals(std::string_view key) const {
  const std::string prefix = absl::StrCat(kRemovalPrefix, key);
  bool has_removal = false;
  ABSL_RETURN_IF_ERROR(VisitEntries(
      ColumnFamily::kState, prefix, [&](std::string_view removal_key, std::string_view) {
        if (!removal_key.starts_with(prefix)) return false;
        has_removal = key.empty() || ParseRemovalSubjectKey(removal_key) == key;
        return !has_removal;
      }));
  return has_removal;
}

absl::Status ShardStore::Purge() {
  std::vector<std::string> removal_keys;
  std::vector<Database::KeyRange> slot_ranges, subject_ranges;
  ABSL_RETURN_IF_ERROR(VisitEntries(
      ColumnFamily::kState, kRemovalPrefix, [&](std::string_view key, std::string_view value) {
        if (!key.starts_with(kRemovalPrefix)) return false;
        removal_keys.emplace_back(key);
        slot_ranges.emplace_back(value,
                                 MakeTemplateKey(file::DecodeBigEndian64(value), UINT64_MAX));
        subject_ranges.emplace_back(ParseRemovalSubjectKey(key), ParseRemovalSubjectKey(key));
        return true;
      }));
  if (removal_keys.empty()) return absl::OkStatus();

  // A write-ahead log is deleted only after all column families are flushed.
  ABSL_RETURN_IF_ERROR(FromRocksDbStatus((*db_)->Flush({}, db_->handles())));
  ABSL_RETURN_IF_ERROR(db_->CompactRanges(ColumnFamily::kTemplates, slot_ranges));
  ABSL_RETURN_IF_ERROR(db_->CompactRanges(ColumnFamily::kIndex, std::move(slot_ranges)));
  ABSL_RETURN_IF_ERROR(db_->CompactRanges(ColumnFamily::kSubjects, std::move(subject_ranges)));
  // Overwritten ReplicaState values contain the removals that were deferred in them.
  ABSL_RETURN_IF_ERROR(
      db_->CompactRanges(ColumnFamily::kState, {Database::KeyRange(kRemovalPrefix, kStateKey)}));

  rocksdb::WriteBatch batch;
  for (const std::string& key : removal_keys) {
    ABSL_RETURN_IF_ERROR(FromRocksDbStatus(batch.Delete(key)));
  }
  return FromRocksDbStatus((*db_)->Write({}, &batch));
}

absl::StatusOr<int64_t> ShardStore::Scrub(ScrubCursor& cursor, int64_t max_bytes) const {
  int64_t byte_count = 0;
  for (; cursor.family_index < db_->handles().size(); ++cursor.family_index) {
    ABSL_RETURN_IF_ERROR(VisitEntries(static_cast<ColumnFamily>(cursor.family_index),
                                      std::exchange(cursor.key, {}),
                                      [&](std::string_view key, std::string_view value) {
                                        byte_count += std::ssize(key) + std::ssize(value);
                                        if (byte_count >= max_bytes)
                                          cursor.key = std::string(key) + '\0';
                                        return byte_count < max_bytes;
                                      }));
    if (!cursor.key.empty()) return byte_count;
  }
  cursor.is_complete = true;
  return byte_count;
}

void ShardStore::DisablePurging() { (*db_)->DisableManualCompaction(); }

absl::StatusOr<int64_t> ShardStore::CountUnpurgedRemovals() const {
  int64_t removal_count = 0;
  ABSL_RETURN_IF_ERROR(VisitEntries(ColumnFamily::kState, kRemovalPrefix,
                                    [&](std::string_view key, std::string_view) {
                                      if (!key.starts_with(kRemovalPrefix)) return false;
                                      ++removal_count;
                                      return true;
                                    }));
  return removal_count;
}

}  // namespace whorl::shard
