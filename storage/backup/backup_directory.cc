#include "storage/backup/backup_directory.h"

#include <absl/cleanup/cleanup.h>
#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/strip.h>
#include <fcntl.h>

#include "storage/file/frame.h"

namespace whorl::backup {
namespace {

constexpr std::string_view kBackupPrefix = "backup-";
constexpr std::string_view kManifestFile = "manifest";
constexpr std::string_view kChunksFile = "chunks";

// Binds an encrypted chunk to its position, so that chunks cannot be reordered or substituted.
std::string MakeAssociatedData(uint32_t backup_number, uint64_t chunk_index) {
  return absl::StrCat(backup_number, "/", chunk_index);
}

}  // namespace

std::filesystem::path BackupDirectory::GetBackupPath(uint32_t backup_number) const {
  return directory_.path() / absl::StrFormat("%s%06d", kBackupPrefix, backup_number);
}

absl::StatusOr<BackupDirectory> BackupDirectory::Open(const std::filesystem::path& path,
                                                      const std::filesystem::path& key_file,
                                                      encryption::AccessMode mode) {
  ABSL_ASSIGN_OR_RETURN(file::File lock_file, file::File::Open(path, O_RDONLY | O_DIRECTORY));
  ABSL_RETURN_IF_ERROR(lock_file.Lock());
  BackupDirectory directory(std::move(lock_file));
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    const std::string name = entry.path().filename();
    uint32_t backup_number = 0;
    if (!absl::SimpleAtoi(absl::StripPrefix(name, kBackupPrefix), &backup_number) ||
        entry.path() != directory.GetBackupPath(backup_number)) {
      continue;
    }
    pb::BackupManifest manifest;
    const absl::Status status = file::LoadMessage(entry.path() / kManifestFile, manifest);
    if (absl::IsNotFound(status)) continue;
    ABSL_RETURN_IF_ERROR(status);
    directory.manifests_[backup_number] = std::move(manifest);
  }
  if (error) return absl::ErrnoToStatus(error.value(), path.string());
  if (mode == encryption::AccessMode::kWrite && directory.manifests_.empty()) {
    mode = encryption::AccessMode::kCreate;
  }
  ABSL_ASSIGN_OR_RETURN(directory.data_key_, encryption::UnlockDirectory(path, key_file, mode));
  return directory;
}

absl::StatusOr<std::vector<uint32_t>> BackupDirectory::GetRestoreChain() const {
  if (manifests_.empty()) {
    return absl::NotFoundError(
        absl::StrCat(directory_.path().string(), " holds no complete backup"));
  }
  std::vector<uint32_t> chain = {manifests_.rbegin()->first};
  while (const uint32_t base_number = manifests_.at(chain.back()).base_number()) {
    if (base_number >= chain.back() || !manifests_.contains(base_number)) {
      return absl::DataLossError(absl::StrCat(GetBackupPath(chain.back()).string(), " is based on ",
                                              GetBackupPath(base_number).string(),
                                              ", which is missing"));
    }
    chain.push_back(base_number);
  }
  return chain;
}

absl::StatusOr<uint32_t> BackupDirectory::AddBackup(
    absl::FunctionRef<absl::StatusOr<pb::BackupManifest>(ChunkCallback write_chunk)>
        produce_backup) {
  const uint32_t backup_number = manifests_.empty() ? 1 : manifests_.rbegin()->first + 1;
  const std::filesystem::path path = GetBackupPath(backup_number);
  ABSL_RETURN_IF_ERROR(file::CreateDirectory(path));
  absl::Cleanup remove_incomplete_backup = [&] { file::RemoveRecursively(path).IgnoreError(); };
  ABSL_ASSIGN_OR_RETURN(const file::File chunks_file,
                        file::File::Open(path / kChunksFile, O_WRONLY | O_CREAT | O_TRUNC));
  int64_t offset = 0;
  uint64_t chunk_count = 0;
  ABSL_ASSIGN_OR_RETURN(
      pb::BackupManifest manifest, produce_backup([&](std::string_view chunk) {
        const std::string frame = data_key_
                                      ? file::EncodeFrame(data_key_->Encrypt(
                                            chunk, MakeAssociatedData(backup_number, chunk_count)))
                                      : file::EncodeFrame(chunk);
        ++chunk_count;
        return chunks_file.WriteAt(std::exchange(offset, offset + frame.size()), frame);
      }));
  ABSL_RETURN_IF_ERROR(chunks_file.Sync());
  manifest.set_chunk_count(chunk_count);
  ABSL_RETURN_IF_ERROR(file::SaveMessage(path / kManifestFile, manifest));
  std::move(remove_incomplete_backup).Cancel();
  manifests_[backup_number] = std::move(manifest);
  return backup_number;
}

absl::Status BackupDirectory::ReadBackup(uint32_t backup_number, ChunkCallback visit_chunk) const {
  ABSL_ASSIGN_OR_RETURN(const file::File chunks_file,
                        file::File::Open(GetBackupPath(backup_number) / kChunksFile, O_RDONLY));
  int64_t offset = 0;
  for (uint64_t i = 0; i < manifests_.at(backup_number).chunk_count(); ++i) {
    ABSL_ASSIGN_OR_RETURN(std::string chunk, file::ReadFrame(chunks_file, offset));
    const auto plaintext = data_key_
                               ? data_key_->Decrypt(chunk, MakeAssociatedData(backup_number, i))
                               : std::move(chunk);
    if (!plaintext) {
      return absl::DataLossError(
          absl::StrCat(chunks_file.path().string(), ": chunk ", i,
                       " failed authentication: it was altered or belongs to another directory"));
    }
    ABSL_RETURN_IF_ERROR(visit_chunk(*plaintext));
  }
  return absl::OkStatus();
}

absl::Status BackupDirectory::PruneBackups() {
  ABSL_ASSIGN_OR_RETURN(const std::vector<uint32_t> chain, GetRestoreChain());
  // Iterates over all numbers, because an interrupted prune may leave chunks without a manifest.
  for (uint32_t backup_number = 1; backup_number < chain.back(); ++backup_number) {
    ABSL_RETURN_IF_ERROR(file::RemoveRecursively(GetBackupPath(backup_number)));
    manifests_.erase(backup_number);
  }
  return absl::OkStatus();
}

}  // namespace whorl::backup
