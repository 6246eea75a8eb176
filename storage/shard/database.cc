#include "storage/shard/database.h"

#include <absl/status/status_macros.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_buffer_manager.h>

#include <algorithm>

#include "storage/shard/log_integrity.h"

namespace whorl::shard {
namespace {

constexpr size_t kMiB = 1 << 20;

// Tables are small because a purge rewrites every table that contains a removed key.
constexpr size_t kTargetTableBytes = 4 * kMiB;

// Compression is disabled: templates are already dense, and an erasure can be verified by searching
// the files.
rocksdb::ColumnFamilyOptions MakeColumnFamilyOptions(ColumnFamily family,
                                                     const StorageContext& context) {
  rocksdb::ColumnFamilyOptions options;
  options.compression = rocksdb::kNoCompression;
  options.write_buffer_size = 32 * kMiB;
  options.max_write_buffer_number = 3;
  options.arena_block_size = 16 * 1024;  // The cost of a memtable that is nearly empty.
  options.target_file_size_base = kTargetTableBytes;
  // Splits scattered deletions into tables that each overlap few others. All deletions pass through
  // level 1 together, so its size must not grow with the database.
  options.max_compaction_bytes = 2 * kTargetTableBytes;
  options.level_compaction_dynamic_level_bytes = false;
  options.max_bytes_for_level_base = kTargetTableBytes;
  options.uncache_aggressiveness = 1000;  // Evicts the cached blocks of deleted files.
  rocksdb::BlockBasedTableOptions table_options;
  table_options.block_cache = context.block_cache;
  if (family == ColumnFamily::kSubjects) {
    // Every enrollment of a new subject looks up an absent key.
    table_options.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  } else if (family != ColumnFamily::kState) {
    // These keys increase monotonically, so files move down the levels without being rewritten.
    // Searches rarely read a template twice, so the page cache is sufficient.
    table_options.block_cache = nullptr;
    table_options.no_block_cache = true;
    table_options.block_size = family == ColumnFamily::kIndex ? 32 * 1024 : 8 * 1024;
    table_options.index_block_restart_interval = 16;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table_options));
  return options;
}

}  // namespace

StorageContext::StorageContext(rocksdb::Env* env, int64_t memory_limit_bytes)
    : env(env == nullptr ? rocksdb::Env::Default() : env),
      block_cache(
          rocksdb::NewLRUCache(std::clamp<size_t>(memory_limit_bytes / 32, kMiB, 32 * kMiB))),
      write_buffer_manager(std::make_shared<rocksdb::WriteBufferManager>(
          std::clamp<size_t>(memory_limit_bytes / 8, 16 * kMiB, 128 * kMiB))) {}

Database::Database() = default;

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::filesystem::path& directory,
                                                         const StorageContext& context,
                                                         bool create_if_missing) {
  rocksdb::DBOptions options;
  options.env = context.encrypted_env ? context.encrypted_env.get() : context.env;
  options.create_if_missing = create_if_missing;
  options.create_missing_column_families = create_if_missing;
  options.write_buffer_manager = context.write_buffer_manager;
  // The default mode silently drops all records after a corrupt one.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  // Column families are flushed separately, so the write count can survive the loss of a log that
  // other families still need.
  options.track_and_verify_wals_in_manifest = true;
  const auto manifest_guard = std::make_shared<ManifestSizeGuard>(directory);
  options.listeners.push_back(manifest_guard);
  options.max_total_wal_size = 128 * kMiB;  // Bounds the log replay at startup.
  options.max_manifest_file_size = kMiB;    // Every purge appends to the manifest.
  options.max_background_jobs = 4;
  options.max_file_opening_threads = 2;
  options.table_cache_numshardbits = 2;
  options.allow_fallocate = false;
  options.max_bgerror_resume_count = 0;  // The caller reopens the store after a failed write.
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.keep_log_file_num = 2;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;

  const std::vector<rocksdb::ColumnFamilyDescriptor> families = {
      {rocksdb::kDefaultColumnFamilyName, MakeColumnFamilyOptions(ColumnFamily::kState, context)},
      {"subjects", MakeColumnFamilyOptions(ColumnFamily::kSubjects, context)},
      {"templates", MakeColumnFamilyOptions(ColumnFamily::kTemplates, context)},
      {"index", MakeColumnFamilyOptions(ColumnFamily::kIndex, context)},
  };
  ABSL_RETURN_IF_ERROR(manifest_guard->CheckManifestSize(*options.env));
  std::unique_ptr<Database> database(new Database);
  database->encrypted_env_ = context.encrypted_env;
  const auto open_database = [&] {
    if (rocksdb::Status status = CheckLogRecordTypes(*options.env, directory); !status.ok()) {
      return status;
    }
    return rocksdb::DB::Open(options, directory, families, &database->handles_, &database->db_);
  };
  rocksdb::Status status = open_database();
  if (status.IsCorruption() && TrimTrailingLogZeros(directory)) status = open_database();
  if (status.IsCorruption() && TrimPartlyWrittenRecord(*options.env, directory))
    status = open_database();
  // RocksDB reports a missing file or column family as InvalidArgument or PathNotFound.
  if (!create_if_missing && (status.IsInvalidArgument() || status.IsPathNotFound())) {
    return absl::DataLossError(status.ToString());
  }
  ABSL_RETURN_IF_ERROR(FromRocksDbStatus(status));
  manifest_guard->SaveManifestSize(*database->db_);
  return database;
}

Database::~Database() {
  if (db_ == nullptr) return;
  for (rocksdb::ColumnFamilyHandle* family : handles_) {
    db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  }
}

absl::Status Database::CompactRanges(ColumnFamily family, std::vector<KeyRange> ranges) const {
  std::ranges::sort(ranges);
  rocksdb::ColumnFamilyHandle* family_handle = handle(family);
  const auto may_share_table = [&](const std::string& end, const std::string& start) {
    const rocksdb::Range gap(end, start);
    uint64_t gap_bytes = 0;
    return start <= end || (db_->GetApproximateSizes(family_handle, &gap, 1, &gap_bytes).ok() &&
                            gap_bytes < kTargetTableBytes);
  };
  rocksdb::CompactRangeOptions options;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  for (auto range = ranges.begin(); range != ranges.end();) {
    // Merge ranges that may share a table, so that the table is rewritten only once.
    const rocksdb::Slice first_key = range->first;
    const std::string* end = &range->second;
    for (++range; range != ranges.end() && may_share_table(*end, range->first); ++range) {
      end = &range->second;
    }
    const rocksdb::Slice last_key = *end;
    ABSL_RETURN_IF_ERROR(
        FromRocksDbStatus(db_->CompactRange(options, family_handle, &first_key, &last_key)));
  }
  return absl::OkStatus();
}

void Database::AddUsage(DatabaseUsage& usage) const {
  using Properties = rocksdb::DB::Properties;
  const auto sum_property = [&](const std::string& property) {
    uint64_t value = 0;
    db_->GetAggregatedIntProperty(property, &value);
    return value;
  };
  usage.table_bytes += sum_property(Properties::kTotalSstFilesSize);
  usage.pending_compaction_bytes += sum_property(Properties::kEstimatePendingCompactionBytes);
  usage.memtable_bytes += sum_property(Properties::kSizeAllMemTables);
  usage.reader_bytes += sum_property(Properties::kEstimateTableReadersMem);
  usage.cache_bytes = sum_property(Properties::kBlockCacheUsage);
  if (sum_property(Properties::kIsWriteStopped) +
          sum_property(Properties::kActualDelayedWriteRate) >
      0) {
    ++usage.stalled_count;
  }
}

absl::Status FromRocksDbStatus(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsCorruption()) return absl::DataLossError(status.ToString());
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(status.ToString());
  return absl::InternalError(status.ToString());
}

}  // namespace whorl::shard
