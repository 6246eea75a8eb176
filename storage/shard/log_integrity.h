#pragma once

#include <absl/status/status.h>
#include <absl/synchronization/mutex.h>
#include <rocksdb/db.h>
#include <rocksdb/listener.h>

#include <filesystem>
#include <utility>

// Checks for corruption of write-ahead logs and manifests that RocksDB misses or misclassifies.
namespace whorl::shard {

// Returns Corruption if a log in `directory` has a record type that is valid only in recycled logs,
// on which RocksDB 11 loops forever. Other corruption and read errors are left to RocksDB.
rocksdb::Status CheckLogRecordTypes(rocksdb::Env& env, const std::filesystem::path& directory);

// Truncates trailing zeros from the logs in `directory` and returns whether any log changed. After
// a power failure an unsynced tail may read as zeros, which RocksDB reports as corruption.
bool TrimTrailingLogZeros(const std::filesystem::path& directory);

// Truncates the newest write-ahead log in `directory` before its last record, if part of that
// record reads as zeros, and returns whether it did. The pages of a write reach the disk in any
// order, so a power failure can leave such a hole in a write that was never acknowledged.
bool TrimPartlyWrittenRecord(rocksdb::Env& env, const std::filesystem::path& directory);

// Detects a truncated manifest, which RocksDB treats as a torn last edit, thereby dropping flushed
// tables whose logs are already deleted. Stores the manifest's name and size in the file FLUSHED
// after each flush. That file is not synced, so the size is a lower bound. Thread-safe.
class ManifestSizeGuard : public rocksdb::EventListener {
 public:
  explicit ManifestSizeGuard(std::filesystem::path directory) : directory_(std::move(directory)) {}

  void OnFlushCompleted(rocksdb::DB* db, const rocksdb::FlushJobInfo&) override {
    SaveManifestSize(*db);
  }

  void SaveManifestSize(rocksdb::DB& db) ABSL_LOCKS_EXCLUDED(mutex_);
  // Returns DATA_LOSS if the manifest is shorter than the saved size.
  absl::Status CheckManifestSize(rocksdb::Env& env) const;

 private:
  const std::filesystem::path directory_;
  absl::Mutex mutex_;  // Serializes writes to the FLUSHED file.
};

}  // namespace whorl::shard
