#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>

#include <memory>
#include <span>
#include <string>

#include "whorl/operations/v1/operations.pb.h"

namespace whorl::auth {

// Appends audit records, as JSON lines, to a file with mode 0600. Thread-safe.
class AuditLog {
 public:
  // Opens or creates the file at `path`. "-" means standard output.
  static absl::StatusOr<std::unique_ptr<AuditLog>> Open(const std::string& path);
  ~AuditLog();

  // On success, all lines have been written to the kernel, but not synced. On failure they are
  // buffered in memory, and the next call writes them first.
  absl::Status Append(std::span<const operations::v1::AuditRecord> records)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Writes the buffered lines, if any.
  absl::Status Flush() { return Append({}); }

  // Syncs the file to disk, creates a new one if it was renamed or deleted, and flushes. Must not
  // be called concurrently with itself.
  absl::Status SyncAndReopen() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  explicit AuditLog(std::string path) : path_(std::move(path)) {}
  absl::Status Reopen() ABSL_LOCKS_EXCLUDED(mutex_);

  const std::string path_;
  absl::Mutex mutex_;
  int file_descriptor_ ABSL_GUARDED_BY(mutex_) = -1;
  std::string buffered_lines_ ABSL_GUARDED_BY(mutex_);
  bool needs_sync_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace whorl::auth
