#include "services/common/auth/audit_log.h"

#include <absl/status/status_macros.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "services/common/telemetry/json_line.h"

namespace whorl::auth {
namespace {

constexpr std::string_view kStandardOutput = "-";

// Detects a partial last line, left by a crash, which would corrupt the next record.
bool EndsWithPartialLine(int file_descriptor) {
  const off_t size = lseek(file_descriptor, 0, SEEK_END);
  char last_byte = '\n';
  return size > 0 && pread(file_descriptor, &last_byte, 1, size - 1) == 1 && last_byte != '\n';
}

}  // namespace

absl::StatusOr<std::unique_ptr<AuditLog>> AuditLog::Open(const std::string& path) {
  std::unique_ptr<AuditLog> log(new AuditLog(path));
  ABSL_RETURN_IF_ERROR(log->Reopen());
  absl::MutexLock lock(log->mutex_);
  if (path != kStandardOutput && EndsWithPartialLine(log->file_descriptor_))
    log->buffered_lines_ = "\n";
  return log;
}

AuditLog::~AuditLog() {
  if (file_descriptor_ < 0) return;
  Flush().IgnoreError();
  fdatasync(file_descriptor_);
  close(file_descriptor_);
}

absl::Status AuditLog::Reopen() {
  const int new_descriptor =
      path_ == kStandardOutput
          ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
          : open(path_.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (new_descriptor < 0) return absl::ErrnoToStatus(errno, path_);
  absl::MutexLock lock(mutex_);
  if (file_descriptor_ >= 0) close(file_descriptor_);
  file_descriptor_ = new_descriptor;
  return absl::OkStatus();
}

absl::Status AuditLog::Append(std::span<const operations::v1::AuditRecord> records) {
  std::string lines;
  for (const operations::v1::AuditRecord& record : records)
    lines += telemetry::FormatJsonLine(record);
  absl::MutexLock lock(mutex_);
  buffered_lines_ += lines;
  while (!buffered_lines_.empty()) {
    const ssize_t bytes_written =
        write(file_descriptor_, buffered_lines_.data(), buffered_lines_.size());
    if (bytes_written < 0) return absl::ErrnoToStatus(errno, path_);
    buffered_lines_.erase(0, bytes_written);
    needs_sync_ = true;
  }
  return absl::OkStatus();
}

absl::Status AuditLog::SyncAndReopen() {
  absl::ReleasableMutexLock lock(mutex_);
  const bool needs_sync = std::exchange(needs_sync_, false);
  // The descriptor stays valid without the lock, because only this method replaces it.
  const int file_descriptor = file_descriptor_;
  lock.Release();
  // EINVAL means that the file is a pipe or a terminal, which cannot be synced.
  if (needs_sync && fdatasync(file_descriptor) != 0 && errno != EINVAL) {
    return absl::ErrnoToStatus(errno, path_);
  }
  struct stat path_stat = {}, open_file_stat = {};
  if (path_ != kStandardOutput &&
      (stat(path_.c_str(), &path_stat) != 0 || fstat(file_descriptor, &open_file_stat) != 0 ||
       path_stat.st_ino != open_file_stat.st_ino || path_stat.st_dev != open_file_stat.st_dev)) {
    ABSL_RETURN_IF_ERROR(Reopen());
  }
  return Flush();
}

}  // namespace whorl::auth
