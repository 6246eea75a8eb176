#include "storage/testing/faulty_file_system.h"

#include <utility>

#include "storage/testing/test_files.h"

namespace whorl::storage_testing {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

class FaultyFileSystem::FaultyFile : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  FaultyFile(std::unique_ptr<FSWritableFile> file, FaultyFileSystem& file_system, std::string path)
      : FSWritableFileOwnerWrapper(std::move(file)),
        file_system_(file_system),
        path_(std::move(path)) {
    RecordSyncedSize();
  }

  using FSWritableFileOwnerWrapper::Append;
  IOStatus Append(const rocksdb::Slice& bytes, const IOOptions& options,
                  IODebugContext* debug_context) override {
    file_system_.written_bytes += bytes.size();
    if (file_system_.is_full) return IOStatus::NoSpace();
    return target()->Append(bytes, options, debug_context);
  }
  IOStatus Sync(const IOOptions&, IODebugContext*) override {
    if (file_system_.fail_syncs) return IOStatus::IOError("fsync failed");
    RecordSyncedSize();
    return IOStatus::OK();
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug_context) override {
    return Sync(options, debug_context);
  }

 private:
  void RecordSyncedSize() {
    const absl::MutexLock lock(file_system_.mutex_);
    file_system_.synced_sizes_[path_] = target()->GetFileSize({}, nullptr);
  }

  FaultyFileSystem& file_system_;
  const std::string path_;
};

IOStatus FaultyFileSystem::NewWritableFile(const std::string& path,
                                           const rocksdb::FileOptions& options,
                                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                                           IODebugContext* debug_context) {
  if (path.ends_with(".sst") && remaining_table_count-- <= 0) {
    return IOStatus::IOError("remaining_table_count is exhausted");
  }
  IOStatus status = target()->NewWritableFile(path, options, file, debug_context);
  if (status.ok()) *file = std::make_unique<FaultyFile>(std::move(*file), *this, path);
  return status;
}

void FaultyFileSystem::CopySyncedData(const std::filesystem::path& source,
                                      const std::filesystem::path& destination,
                                      size_t trailing_zero_count) {
  std::filesystem::remove_all(destination);
  std::filesystem::create_directory(destination);
  const absl::MutexLock lock(mutex_);
  for (auto& [path, bytes] : ReadAllFiles(source)) {
    if (path.filename() == "WRITES") continue;  // The store never syncs this file.
    if (synced_sizes_.contains(path)) bytes.resize(synced_sizes_[path]);
    if (path.extension() == ".log" || path.string().contains("MANIFEST")) {
      bytes.append(trailing_zero_count, '\0');
    }
    WriteFile(destination / path.filename(), bytes);
  }
}

}  // namespace whorl::storage_testing
