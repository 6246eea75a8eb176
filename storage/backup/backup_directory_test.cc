#include "storage/backup/backup_directory.h"

#include <absl/status/status_macros.h>
#include <gtest/gtest.h>

#include "storage/testing/status_matchers.h"
#include "storage/testing/test_files.h"

namespace whorl::backup {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using storage_testing::HasError;
using storage_testing::ReadFile;
using storage_testing::WriteFile;
using testing::ElementsAre;

class BackupDirectoryTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(ReopenDirectory()); }

  absl::Status ReopenDirectory(const fs::path& key_file = {}) {
    backups_.reset();
    ABSL_ASSIGN_OR_RETURN(auto backups, BackupDirectory::Open(directory_.path(), key_file));
    backups_ = std::make_unique<BackupDirectory>(std::move(backups));
    return absl::OkStatus();
  }

  absl::Status EnableEncryption() {
    ABSL_RETURN_IF_ERROR(encryption::AddKey(key_directory_ / "keys").status());
    return ReopenDirectory(key_directory_ / "keys");
  }

  // The producer writes two chunks and then fails with `producer_status`, unless that is OK.
  absl::StatusOr<uint32_t> AddBackup(uint32_t base_number,
                                     const absl::Status& producer_status = absl::OkStatus()) {
    return backups_->AddBackup(
        [&](BackupDirectory::ChunkCallback write_chunk) -> absl::StatusOr<pb::BackupManifest> {
          EXPECT_OK(write_chunk("chunk 0"));
          EXPECT_OK(write_chunk("chunk 1"));
          ABSL_RETURN_IF_ERROR(producer_status);
          pb::BackupManifest manifest;
          manifest.set_base_number(base_number);
          return manifest;
        });
  }

  absl::StatusOr<std::vector<std::string>> ReadChunks(uint32_t backup_number) const {
    std::vector<std::string> chunks;
    ABSL_RETURN_IF_ERROR(backups_->ReadBackup(backup_number, [&](std::string_view chunk) {
      chunks.emplace_back(chunk);
      return absl::OkStatus();
    }));
    return chunks;
  }

  const storage_testing::TemporaryDirectory directory_, key_directory_;
  const std::string first_backup_path_ = directory_ / "backup-000001";
  const std::string first_chunks_path_ = first_backup_path_ + "/chunks";
  std::unique_ptr<BackupDirectory> backups_;
};

TEST_F(BackupDirectoryTest, OpenDirectoryIsLocked) {
  EXPECT_THAT(BackupDirectory::Open(directory_.path()),
              HasError(StatusCode::kFailedPrecondition, "in use"));
}

TEST_F(BackupDirectoryTest, ChunksAreReadInOrderAfterReopening) {
  ASSERT_OK(AddBackup(0));
  ASSERT_OK(ReopenDirectory());
  EXPECT_THAT(ReadChunks(1).value(), ElementsAre("chunk 0", "chunk 1"));
}

TEST_F(BackupDirectoryTest, RestoreChainEndsAtLatestFullBackup) {
  EXPECT_THAT(backups_->GetRestoreChain(), HasError(StatusCode::kNotFound, "no complete backup"));
  EXPECT_EQ(AddBackup(0).value(), 1u);
  EXPECT_EQ(AddBackup(0).value(), 2u);
  EXPECT_EQ(AddBackup(2).value(), 3u);
  EXPECT_THAT(backups_->GetRestoreChain().value(), ElementsAre(3, 2));
}

TEST_F(BackupDirectoryTest, MissingBaseBackupIsDataLoss) {
  ASSERT_OK(AddBackup(0));
  ASSERT_OK(AddBackup(1));
  fs::remove_all(first_backup_path_);
  ASSERT_OK(ReopenDirectory());
  EXPECT_THAT(backups_->GetRestoreChain(), HasError(StatusCode::kDataLoss, first_backup_path_));
}

TEST_F(BackupDirectoryTest, FailedBackupIsRemovedAndItsNumberIsReused) {
  ASSERT_OK(AddBackup(0));
  EXPECT_THAT(AddBackup(1, absl::UnavailableError("injected")),
              HasError(StatusCode::kUnavailable, "injected"));
  EXPECT_FALSE(fs::exists(directory_ / "backup-000002"));
  EXPECT_EQ(AddBackup(1).value(), 2u);
}

TEST_F(BackupDirectoryTest, PruneRemovesOnlyBackupsBeforeRestoreChain) {
  for (const uint32_t base_number : {0, 0, 2}) ASSERT_OK(AddBackup(base_number));
  ASSERT_OK(backups_->PruneBackups());
  EXPECT_FALSE(fs::exists(first_backup_path_));
  ASSERT_OK(ReopenDirectory());
  EXPECT_THAT(backups_->GetRestoreChain().value(), ElementsAre(3, 2));
}

TEST_F(BackupDirectoryTest, PruneRemovesChunksLeftByInterruptedPrune) {
  for (const uint32_t base_number : {0, 0}) ASSERT_OK(AddBackup(base_number));
  fs::remove(first_backup_path_ + "/manifest");
  ASSERT_OK(ReopenDirectory());
  ASSERT_OK(backups_->PruneBackups());
  EXPECT_FALSE(fs::exists(first_backup_path_));
}

TEST_F(BackupDirectoryTest, AnyBitFlipOrTruncationOfChunksIsDataLoss) {
  ASSERT_OK(AddBackup(0));
  const std::string valid_bytes = ReadFile(first_chunks_path_);
  for (size_t offset = 0; offset < valid_bytes.size(); ++offset) {
    std::string flipped_bytes = valid_bytes;
    flipped_bytes[offset] ^= 1;
    for (const std::string& corrupt_bytes : {flipped_bytes, valid_bytes.substr(0, offset)}) {
      WriteFile(first_chunks_path_, corrupt_bytes);
      EXPECT_THAT(ReadChunks(1), HasError(StatusCode::kDataLoss, first_chunks_path_)) << offset;
    }
  }
}

TEST_F(BackupDirectoryTest, EncryptedBackupContainsNoPlaintext) {
  ASSERT_OK(EnableEncryption());
  ASSERT_OK(AddBackup(0));
  EXPECT_FALSE(storage_testing::AnyFileContains(directory_.path(), "chunk 0"));
  EXPECT_THAT(ReadChunks(1).value(), ElementsAre("chunk 0", "chunk 1"));
}

TEST_F(BackupDirectoryTest, ReorderedEncryptedChunksFailAuthentication) {
  ASSERT_OK(EnableEncryption());
  ASSERT_OK(AddBackup(0));
  const std::string bytes = ReadFile(first_chunks_path_);
  const size_t frame_size = bytes.size() / 2;
  WriteFile(first_chunks_path_, bytes.substr(frame_size) + bytes.substr(0, frame_size));
  EXPECT_THAT(ReadChunks(1), HasError(StatusCode::kDataLoss, "chunk 0 failed authentication"));
}

TEST_F(BackupDirectoryTest, EncryptionCannotBeEnabledAfterFirstBackup) {
  ASSERT_OK(AddBackup(0));
  EXPECT_THAT(EnableEncryption(), HasError(StatusCode::kFailedPrecondition, "is not encrypted"));
}

}  // namespace
}  // namespace whorl::backup
