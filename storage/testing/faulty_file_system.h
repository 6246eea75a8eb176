#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/synchronization/mutex.h>
#include <rocksdb/file_system.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>

namespace whorl::storage_testing {

// Wraps the default file system to inject write errors and to track the synced size of each file.
// Syncs are recorded but not performed. Thread-safe.
class FaultyFileSystem : public rocksdb::FileSystemWrapper {
 public:
  FaultyFileSystem() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "FaultyFileSystem"; }
  rocksdb::IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* file,
                                    rocksdb::IODebugContext* debug_context) override;

  // Simulates a power failure: replaces the directory `destination` with the synced data of the
  // store in `source`, and appends `trailing_zero_count` zeros to each log and manifest.
  void CopySyncedData(const std::filesystem::path& source, const std::filesystem::path& destination,
                      size_t trailing_zero_count) ABSL_LOCKS_EXCLUDED(mutex_);

  std::atomic<bool> is_full = false;
  std::atomic<bool> fail_syncs = false;
  std::atomic<int64_t> written_bytes = 0;
  // Creating a table file decrements this, and fails unless it was positive.
  std::atomic<int64_t> remaining_table_count = INT64_MAX;

 private:
  class FaultyFile;

  absl::Mutex mutex_;
  std::map<std::filesystem::path, uint64_t> synced_sizes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace whorl::storage_testing
