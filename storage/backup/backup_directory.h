#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "storage/encryption/key_file.h"
#include "storage/file/files.h"
#include "storage/shard/subject_key.h"

namespace whorl::backup {

// A directory of numbered backups, each a file of checksummed chunks and a manifest. An open
// instance holds an exclusive lock on the directory. Not thread-safe.
class BackupDirectory {
 public:
  // Called once per chunk, in order. An error ends the operation.
  using ChunkCallback = absl::FunctionRef<absl::Status(std::string_view)>;

  // Opens the existing directory `path`. If `key_file` is not empty, chunks are encrypted.
  // Encryption cannot be enabled or disabled after the first backup.
  static absl::StatusOr<BackupDirectory> Open(
      const std::filesystem::path& path, const std::filesystem::path& key_file = {},
      encryption::AccessMode mode = encryption::AccessMode::kWrite);

  // Returns the manifests of the complete backups, by backup number.
  const std::map<uint32_t, pb::BackupManifest>& manifests() const { return manifests_; }

  // Returns the numbers of the backups needed to restore the latest state, newest first. Returns
  // NOT_FOUND if there is no complete backup, and DATA_LOSS if a base backup is missing.
  absl::StatusOr<std::vector<uint32_t>> GetRestoreChain() const;

  // Adds a backup and returns its number. `produce_backup` passes each chunk to `write_chunk` and
  // returns the manifest. On failure the directory is left unchanged.
  absl::StatusOr<uint32_t> AddBackup(
      absl::FunctionRef<absl::StatusOr<pb::BackupManifest>(ChunkCallback write_chunk)>
          produce_backup);

  // Calls `visit_chunk` with each chunk of `backup_number`, which must be a key of manifests().
  // Returns DATA_LOSS if a chunk is corrupt or missing.
  absl::Status ReadBackup(uint32_t backup_number, ChunkCallback visit_chunk) const;

  // Removes the backups that precede the restore chain, and thereby the data of subjects that were
  // erased before the latest full backup.
  absl::Status PruneBackups();

 private:
  explicit BackupDirectory(file::File directory) : directory_(std::move(directory)) {}
  std::filesystem::path GetBackupPath(uint32_t backup_number) const;

  file::File directory_;
  std::optional<encryption::Key> data_key_;
  std::map<uint32_t, pb::BackupManifest> manifests_;
};

}  // namespace whorl::backup
