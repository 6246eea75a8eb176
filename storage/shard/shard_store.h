#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/file/files.h"
#include "storage/shard/database.h"
#include "storage/shard/subject_key.h"

namespace rocksdb {
class WriteBatch;
}

namespace whorl::shard {

// The persistent data of one replica of one shard, in its own directory. Templates and index
// entries are opaque bytes. Parameters named `key` are subject keys.
//
// Supports one writer, one purger and any number of readers concurrently. DATA_LOSS from any method
// means that the replica is corrupt. After a failed write, the store must be reopened.
class ShardStore {
 public:
  // Replaces the content of `directory` with an empty store.
  static absl::StatusOr<std::unique_ptr<ShardStore>> Create(const std::filesystem::path& directory,
                                                            const pb::StoreIdentity& identity,
                                                            const pb::ReplicaState& state,
                                                            const StorageContext& context);

  // Returns NOT_FOUND if `directory` holds no store. Returns FAILED_PRECONDITION, without modifying
  // any file, if the store has a newer format version or does not match `identity`.
  static absl::StatusOr<std::unique_ptr<ShardStore>> Open(const std::filesystem::path& directory,
                                                          const pb::StoreIdentity& identity,
                                                          const StorageContext& context);

  // Removes a store that is not open. After a crash, Open finds it intact or returns NOT_FOUND.
  static absl::Status Destroy(const std::filesystem::path& directory);

  absl::StatusOr<pb::ReplicaState> ReadState() const;

  // Atomically stores `changes`, which must be of distinct subjects, and `state`, and syncs them.
  // Returns the new index row of each subject, which has no entries if no encounter remains.
  absl::StatusOr<std::vector<pb::IndexRow>> Write(std::span<const pb::SubjectChange* const> changes,
                                                  const pb::ReplicaState& state);

  // Returns MakeEmptyRecord(key) if no record is stored.
  absl::StatusOr<pb::SubjectRecord> ReadRecord(std::string_view key) const;

  // Returns the record and the templates of its encounters, in the order of GetStoredEncounters.
  absl::StatusOr<pb::SubjectChange> ReadSubject(std::string_view key) const;
  // Like ReadSubject, for a `record` that was read earlier. The returned record may be newer.
  absl::StatusOr<pb::SubjectChange> ReadTemplates(pb::SubjectRecord record) const;

  // Like ReadRecord and ReadSubject for each of `keys`, with one batched lookup per column family.
  absl::StatusOr<std::vector<pb::SubjectRecord>> ReadRecords(
      std::span<const std::string> keys) const;
  absl::StatusOr<std::vector<pb::SubjectChange>> ReadSubjects(
      std::span<const std::string> keys) const;

  // Adds the index entries to `subject`, a result of ReadSubject. Only the writer may call it.
  absl::Status ReadIndexEntries(pb::SubjectChange& subject) const;

  // Calls `visitor` for each record with a key greater than `after_key`, in key order, until it
  // returns false.
  absl::Status VisitRecords(std::string_view after_key,
                            absl::FunctionRef<bool(pb::SubjectRecord&)> visitor) const;

  // Calls `visitor` for each index row. Stops at, and returns, the first error.
  absl::Status VisitIndexRows(absl::FunctionRef<absl::Status(pb::IndexRow&)> visitor) const;

  // Replaces the stored index entries with those of `subject` and returns the new row. Does not
  // sync, because entries can be rebuilt from the templates.
  absl::StatusOr<pb::IndexRow> ReplaceIndexEntries(const pb::SubjectChange& subject);

  // Returns whether the files may still contain removed encounters of the subject `key`, or of any
  // subject if `key` is empty.
  absl::StatusOr<bool> HasUnpurgedRemovals(std::string_view key = {}) const;

  absl::StatusOr<int64_t> CountUnpurgedRemovals() const;

  // Rewrites the tables that contain removed encounters and deletes the write-ahead logs.
  absl::Status Purge();

  // Makes a running Purge fail promptly, and all later ones.
  void DisablePurging();

  // The position of a scrub. The default is the start of the store.
  struct ScrubCursor {
    size_t family_index = 0;
    std::string key;
    bool is_complete = false;
  };
  // Reads about `max_bytes` of data from `cursor` on, which verifies their checksums, and advances
  // `cursor`. Returns the number of bytes read. No file stays pinned between calls.
  absl::StatusOr<int64_t> Scrub(ScrubCursor& cursor, int64_t max_bytes) const;

  // Adds this store's usage to `usage`.
  void AddUsage(DatabaseUsage& usage) const { db_->AddUsage(usage); }

 private:
  // Receives a key and its value, and returns whether to continue.
  using EntryVisitor = absl::FunctionRef<absl::StatusOr<bool>(std::string_view, std::string_view)>;

  ShardStore(std::unique_ptr<Database> database, file::File write_count_file);
  static absl::StatusOr<std::unique_ptr<ShardStore>> OpenFiles(
      const std::filesystem::path& directory, const StorageContext& context,
      bool create_if_missing);

  // Appends the updates for `change` to `batch`, and fills in the subject's new `row`.
  absl::Status AddChangeToBatch(const pb::SubjectChange& change, rocksdb::WriteBatch& batch,
                                pb::IndexRow& row);
  absl::StatusOr<pb::IndexRow> ReadIndexRow(const pb::SubjectRecord& record) const;
  // Returns false if `family` has no entry for `entry_key`.
  absl::StatusOr<bool> ReadMessage(ColumnFamily family, std::string_view entry_key,
                                   google::protobuf::MessageLite& message) const;
  // Like ReadMessage for each of `entry_keys`, into the message at the same index.
  absl::StatusOr<std::vector<bool>> ReadMessages(
      ColumnFamily family, std::span<const std::string> entry_keys,
      absl::FunctionRef<google::protobuf::MessageLite&(size_t)> get_message) const;
  absl::Status VisitEntries(ColumnFamily family, std::string_view start_key,
                            EntryVisitor visitor) const;

  const std::unique_ptr<Database> db_;
  // Holds the number of synced writes, which distinguishes a truncated write-ahead log from a torn
  // last write; RocksDB accepts both. The file is not synced, so its count is a lower bound.
  const file::File write_count_file_;
  uint64_t write_count_ = 0;
  uint64_t next_slot_ = 1;
};

// Returns the encoding of one attribute in IndexRow.tag: the 8-byte hashes of `name` and `value`.
std::string MakeAttributeTag(std::string_view name, std::string_view value);

}  // namespace whorl::shard
