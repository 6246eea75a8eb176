#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace rocksdb {
class Cache;
class ColumnFamilyHandle;
class DB;
class Env;
class Status;
class WriteBufferManager;
}  // namespace rocksdb

namespace whorl::shard {

// Resources shared by all stores of a process, so that memory use is independent of their number.
struct StorageContext {
  // `env` provides the file system and is not owned. Null selects RocksDB's default. The cache
  // and the write buffers are sized to fit a process with `memory_limit_bytes`.
  explicit StorageContext(rocksdb::Env* env = nullptr, int64_t memory_limit_bytes = INT64_MAX);

  rocksdb::Env* env;
  std::shared_ptr<rocksdb::Env> encrypted_env;  // If set, wraps `env` and is used instead of it.
  std::shared_ptr<rocksdb::Cache> block_cache;
  std::shared_ptr<rocksdb::WriteBufferManager> write_buffer_manager;
};

// The resource usage of one database, or the sum over several.
struct DatabaseUsage {
  int64_t table_bytes = 0;
  int64_t pending_compaction_bytes = 0;
  int64_t memtable_bytes = 0;
  int64_t reader_bytes = 0;
  int64_t cache_bytes = 0;  // Not summed, because the block cache is shared.
  int stalled_count = 0;    // The number of databases whose writes are delayed or stopped.
};

// The column families of a shard; see docs/storage.md.
enum class ColumnFamily : uint8_t { kState, kSubjects, kTemplates, kIndex };

// Owns the RocksDB instance of one shard, and defines all RocksDB options. Thread-safe.
class Database {
 public:
  // An inclusive range: the first key and the last key.
  using KeyRange = std::pair<std::string, std::string>;

  // Opens the database in `directory`. Returns DATA_LOSS if it is corrupt, or if files are missing
  // and `create_if_missing` is false.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::filesystem::path& directory,
                                                        const StorageContext& context,
                                                        bool create_if_missing);
  ~Database();

  rocksdb::DB* operator->() const { return db_.get(); }
  rocksdb::ColumnFamilyHandle* handle(ColumnFamily family) const {
    return handles_[std::to_underlying(family)];
  }
  const std::vector<rocksdb::ColumnFamilyHandle*>& handles() const { return handles_; }

  // Rewrites the tables that overlap `ranges`, and few others, dropping deleted and overwritten
  // values. No range may contain another unless they are equal.
  absl::Status CompactRanges(ColumnFamily family, std::vector<KeyRange> ranges) const;

  // Adds this database's usage to `usage`.
  void AddUsage(DatabaseUsage& usage) const;

 private:
  Database();

  std::shared_ptr<rocksdb::Env> encrypted_env_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> handles_;
};

// Maps corruption to DATA_LOSS, a full disk to RESOURCE_EXHAUSTED and other errors to INTERNAL.
absl::Status FromRocksDbStatus(const rocksdb::Status& status);

}  // namespace whorl::shard
