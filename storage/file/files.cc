#include "storage/file/files.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace whorl::file {
namespace {

constexpr uintmax_t kMaxSmallFileBytes = 16 << 20;

absl::Status SyncParentDirectory(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const File parent,
                        File::Open(path.has_parent_path() ? path.parent_path() : ".", O_RDONLY));
  return parent.Sync();
}

}  // namespace

absl::StatusOr<File> File::Open(const std::filesystem::path& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, path.string());
  return File(path, descriptor);
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status File::WriteAt(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t byte_count = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (byte_count < 0) return absl::ErrnoToStatus(errno, path_.string());
    bytes.remove_prefix(byte_count);
    offset += byte_count;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> File::ReadAt(int64_t offset, size_t byte_count) const {
  std::string bytes(byte_count, '\0');
  size_t total_read = 0;
  while (total_read < byte_count) {
    const ssize_t read_count =
        pread(descriptor_, &bytes[total_read], byte_count - total_read, offset + total_read);
    if (read_count < 0) return absl::ErrnoToStatus(errno, path_.string());
    if (read_count == 0) break;
    total_read += read_count;
  }
  bytes.resize(total_read);
  return bytes;
}

absl::Status File::Sync() const {
  return fsync(descriptor_) == 0 ? absl::OkStatus() : absl::ErrnoToStatus(errno, path_.string());
}

absl::Status File::Lock() const {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
  if (errno != EWOULDBLOCK) return absl::ErrnoToStatus(errno, path_.string());
  return absl::FailedPreconditionError(
      absl::StrCat(path_.string(), " is in use by another process"));
}

absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view bytes) {
  const std::string temporary_path = path.string() + ".new";
  ABSL_ASSIGN_OR_RETURN(const File file, File::Open(temporary_path, O_WRONLY | O_CREAT | O_TRUNC));
  ABSL_RETURN_IF_ERROR(file.WriteAt(0, bytes));
  ABSL_RETURN_IF_ERROR(file.Sync());
  if (rename(temporary_path.c_str(), path.c_str()) != 0) {
    return absl::ErrnoToStatus(errno, path.string());
  }
  return SyncParentDirectory(path);
}

absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY | O_NONBLOCK));
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (!error && size <= kMaxSmallFileBytes) return file.ReadAt(0, size);
  return absl::InvalidArgumentError(absl::StrCat(
      path.string(), " is not a regular file of at most ", kMaxSmallFileBytes >> 20, " MiB"));
}

absl::StatusOr<std::string> ReadSecretFile(const std::filesystem::path& path) {
  struct stat file_status = {};
  if (stat(path.c_str(), &file_status) == 0 && S_ISREG(file_status.st_mode) &&
      (file_status.st_mode & (S_IROTH | S_IWOTH)) != 0) {
    return absl::PermissionDeniedError(
        absl::StrCat(path.string(), " is a secret but is world-accessible: run chmod o-rw on it"));
  }
  return ReadSmallFile(path);
}

absl::Status CreateDirectory(const std::filesystem::path& path) {
  std::error_code error;
  if (path.empty() || std::filesystem::is_directory(path, error)) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(CreateDirectory(path.parent_path()));
  if (mkdir(path.c_str(), S_IRWXU) != 0) {
    const int mkdir_errno = errno;
    if (!std::filesystem::is_directory(path, error)) {
      return absl::ErrnoToStatus(mkdir_errno, path.string());
    }
  }
  return SyncParentDirectory(path);
}

absl::Status RemoveRecursively(const std::filesystem::path& path) {
  std::error_code error;
  const auto removed_count = std::filesystem::remove_all(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), path.string());
  return removed_count == 0 ? absl::OkStatus() : SyncParentDirectory(path);
}

}  // namespace whorl::file
