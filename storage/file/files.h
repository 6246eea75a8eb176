#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

// POSIX file operations. Errors are converted from errno, and their messages include the path.
namespace whorl::file {

// Owns a file descriptor. Thread-safe.
class File {
 public:
  // Opens `path` with the open(2) `flags` and O_CLOEXEC. A new file gets mode 0600.
  static absl::StatusOr<File> Open(const std::filesystem::path& path, int flags);

  File(File&& other) noexcept
      : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~File();

  // Writes all of `bytes` at `offset`, without syncing.
  absl::Status WriteAt(int64_t offset, std::string_view bytes) const;
  // Returns `byte_count` bytes from `offset`, or fewer if the file ends before them.
  absl::StatusOr<std::string> ReadAt(int64_t offset, size_t byte_count) const;
  absl::Status Sync() const;
  // Takes an exclusive advisory lock, which is released when the file is closed. Returns
  // FAILED_PRECONDITION without blocking if the lock is already held.
  absl::Status Lock() const;

  const std::filesystem::path& path() const { return path_; }

 private:
  File(std::filesystem::path path, int descriptor)
      : path_(std::move(path)), descriptor_(descriptor) {}

  std::filesystem::path path_;
  int descriptor_;
};

// Atomically and durably replaces the content of `path` with `bytes`.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view bytes);

// Returns the content of an operator-supplied file. Returns INVALID_ARGUMENT unless `path` is a
// regular file of at most 16 MiB.
absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path);

// Like ReadSmallFile, but returns PERMISSION_DENIED if `path` is world-readable or world-writable.
absl::StatusOr<std::string> ReadSecretFile(const std::filesystem::path& path);

// Durably creates `path` and its missing parents with mode 0700. Succeeds if it already exists.
absl::Status CreateDirectory(const std::filesystem::path& path);

// Durably removes the file or directory tree at `path`. Succeeds if it does not exist.
absl::Status RemoveRecursively(const std::filesystem::path& path);

}  // namespace whorl::file
