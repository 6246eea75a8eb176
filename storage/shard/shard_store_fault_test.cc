// Tests ShardStore under power failures, write errors and file corruption.

#include "storage/encryption/encrypted_env.h"
#include "storage/shard/shard_store_fixture.h"

namespace whorl::shard {
namespace {

namespace fs = std::filesystem;
using absl::StatusCode;
using storage_testing::HasStatusCode;
using storage_testing::ReadAllFiles;
using storage_testing::WriteFile;

using ShardStoreFaultTest = ShardStoreTest;

TEST_F(ShardStoreFaultTest, PowerFailurePreservesAcknowledgedWrites) {
  for (int round = 0; round < 12; ++round) {
    WriteRandomBatches(1 + random_() % 10);
    if (round % 4 == 3) {
      ASSERT_OK(store_->Purge());
    }
    file_system_->CopySyncedData(directory_, clone_directory_, round % 3 * 3000);
    ASSERT_OK_AND_ASSIGN(const auto recovered_store,
                         ShardStore::Open(clone_directory_, identity_, StorageContext()));
    ASSERT_EQ(ReadModel(*recovered_store).value(), model_) << "round " << round;
  }
}

TEST_F(ShardStoreFaultTest, PowerFailurePreservesAcknowledgedWritesOfEncryptedStore) {
  const encryption::Key key = encryption::Key::GenerateRandom();
  StorageContext write_context = context_, recovery_context;
  write_context.encrypted_env = encryption::MakeEncryptedEnv(*write_context.env, key);
  recovery_context.encrypted_env = encryption::MakeEncryptedEnv(*recovery_context.env, key);
  store_.reset();
  store_ = ShardStore::Create(directory_, identity_, {}, write_context).value();
  for (int round = 0; round < 6; ++round) {
    WriteRandomBatches(1 + random_() % 10);
    if (round % 2 == 1) {
      ASSERT_OK(store_->Purge());
    }
    file_system_->CopySyncedData(directory_, clone_directory_, round % 3 * 3000);
    ASSERT_OK_AND_ASSIGN(const auto recovered_store,
                         ShardStore::Open(clone_directory_, identity_, recovery_context));
    ASSERT_EQ(ReadModel(*recovered_store).value(), model_) << "round " << round;
  }
}

TEST_F(ShardStoreFaultTest, FullDiskRejectsWriteWithoutDataLoss) {
  WriteRandomBatches(20);
  file_system_->is_full = true;
  EXPECT_THAT(WriteRandomBatch(), HasStatusCode(StatusCode::kResourceExhausted));
  EXPECT_EQ(ReadModel(*store_).value(), model_);
  store_.reset();
  file_system_->is_full = false;
  ASSERT_OK(ReopenStore(directory_));
  EXPECT_EQ(ReadModel(*store_).value(), model_);
  EXPECT_OK(WriteRandomBatch());
}

TEST_F(ShardStoreFaultTest, WriteWithFailedSyncIsAtomicAndNotAcknowledged) {
  WriteRandomBatches(20);
  file_system_->fail_syncs = true;
  EXPECT_THAT(WriteRandomBatch().message(), testing::HasSubstr("fsync failed"));
  file_system_->fail_syncs = false;
  ASSERT_OK(ReopenStore(directory_));
  EXPECT_THAT(ReadModel(*store_).value(), testing::AnyOf(model_, attempted_model_));
}

TEST_F(ShardStoreFaultTest, FileCorruptionIsDetectedOrLeavesContentIntact) {
  WriteRandomBatches(40);
  ASSERT_OK(store_->Purge());
  WriteRandomBatches(10);
  store_.reset();
  int detected_count = 0;
  for (const auto& [path, bytes] : ReadAllFiles(directory_)) {
    // Trial 0 deletes the file, odd trials truncate it, and the others flip one bit.
    for (int trial = 0; trial < 7 && !bytes.empty(); ++trial) {
      store_.reset();
      fs::remove_all(clone_directory_);
      fs::copy(directory_, clone_directory_);
      const size_t offset = random_() % bytes.size();
      std::string flipped_bytes = bytes;
      flipped_bytes[offset] ^= 1 << random_() % 8;
      const fs::path corrupt_path = clone_directory_ / path.filename();
      WriteFile(corrupt_path, trial % 2 == 0 ? flipped_bytes : bytes.substr(0, offset));
      if (trial == 0) fs::remove(corrupt_path);
      SCOPED_TRACE(absl::StrCat(path.string(), ", trial ", trial, ", offset ", offset));
      const absl::Status open_status = ReopenStore(clone_directory_);
      const absl::StatusOr<Model> actual_model =
          open_status.ok() ? ReadModel(*store_) : open_status;
      if (actual_model.ok()) {
        EXPECT_TRUE(*actual_model == model_);
        continue;
      }
      ++detected_count;
      const bool is_identity_deleted = trial == 0 && path.filename() == "WHORL";
      EXPECT_THAT(actual_model, HasStatusCode(is_identity_deleted ? StatusCode::kNotFound
                                                                  : StatusCode::kDataLoss));
    }
  }
  EXPECT_GT(detected_count, 20);
}

TEST_F(ShardStoreFaultTest, LogTruncationAfterPartialFlushIsDetected) {
  WriteRandomBatches(40);
  // Only the column family that holds the write count is flushed.
  file_system_->remaining_table_count = 1;
  ASSERT_FALSE(store_->Purge().ok());
  store_.reset();
  file_system_->remaining_table_count = INT64_MAX;
  for (const auto& [path, bytes] : ReadAllFiles(directory_)) {
    if (path.extension() == ".log") fs::resize_file(path, bytes.size() / 2);
  }
  EXPECT_THAT(ReopenStore(directory_), HasStatusCode(StatusCode::kDataLoss));
}

TEST_F(ShardStoreFaultTest, ManifestTruncationIsDetectedOrLeavesContentIntact) {
  for (const bool reopen : {false, true}) {
    WriteRandomBatches(40);
    ASSERT_OK(reopen ? ReopenStore(directory_) : store_->Purge());
    WriteRandomBatches(3);
    for (const auto& [path, bytes] : ReadAllFiles(directory_)) {
      if (!path.string().contains("MANIFEST")) continue;
      for (size_t size = 0; size < bytes.size(); size += 29) {
        file_system_->CopySyncedData(directory_, clone_directory_, 0);
        fs::copy(directory_ / "WRITES", clone_directory_);
        fs::resize_file(clone_directory_ / path.filename(), size);
        const auto store = ShardStore::Open(clone_directory_, identity_, StorageContext());
        EXPECT_TRUE(store.ok() ? ReadModel(**store).value_or(Model()) == model_
                               : absl::IsDataLoss(store.status()))
            << "reopen " << reopen << ", size " << size << " of " << bytes.size() << ": "
            << store.status();
      }
    }
  }
}

TEST_F(ShardStoreFaultTest, CorruptLogRecordTypeIsDetected) {
  WriteRandomBatches(3);
  store_.reset();
  int log_count = 0;
  for (auto& [path, bytes] : ReadAllFiles(directory_)) {
    if (path.extension() != ".log" && !path.string().contains("MANIFEST")) continue;
    ++log_count;
    const size_t second_record_offset = 7 + static_cast<uint8_t>(bytes[4]) + 256 * bytes[5];
    for (const int type : {0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 129, 130, 131, 132}) {
      SCOPED_TRACE(absl::StrCat(path.string(), ", type ", type));
      fs::remove_all(clone_directory_);
      fs::copy(directory_, clone_directory_);
      bytes.at(second_record_offset + 6) = static_cast<char>(type);
      WriteFile(clone_directory_ / path.filename(), bytes);
      EXPECT_THAT(ReopenStore(clone_directory_), HasStatusCode(StatusCode::kDataLoss));
    }
  }
  EXPECT_EQ(log_count, 2);
}

// A store whose last write spans several blocks of the log.
class LogHoleTest : public ShardStoreTest, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (GetParam()) {
      log_context_.encrypted_env =
          encryption::MakeEncryptedEnv(*log_context_.env, encryption::Key::GenerateRandom());
    }
    store_ = ShardStore::Create(directory_, identity_, {}, log_context_).value();
    WriteRandomBatches(30);
    for (const auto& [path, bytes] : ReadAllFiles(directory_)) {
      if (path.filename() == "WRITES") earlier_write_count_ = bytes;
      if (path.extension() != ".log") continue;
      log_name_ = path.filename();
      last_record_offset_ = bytes.size();
    }
    pb::SubjectChange change;
    (*change.mutable_record()->mutable_attributes())["name"] = std::string(80'000, 'x');
    change.mutable_record()->add_erased_uids(1);
    ASSERT_OK(WriteChange(change));
    store_.reset();
  }

  size_t GetNextBlockOffset() const { return (last_record_offset_ / 32768 + 1) * 32768; }

  // Opens a copy whose log has zeros from `offset` to the end of its page.
  absl::StatusOr<std::unique_ptr<ShardStore>> OpenWithHole(size_t offset, bool is_acknowledged) {
    fs::remove_all(clone_directory_);
    fs::copy(directory_, clone_directory_);
    std::string log = storage_testing::ReadFile(directory_ / log_name_);
    std::fill_n(log.begin() + offset, 4096 - offset % 4096, '\0');
    WriteFile(clone_directory_ / log_name_, log);
    if (!is_acknowledged) WriteFile(clone_directory_ / "WRITES", earlier_write_count_);
    return ShardStore::Open(clone_directory_, identity_, log_context_);
  }

  StorageContext log_context_;
  fs::path log_name_;
  size_t last_record_offset_ = 0;
  std::string earlier_write_count_;
};

TEST_P(LogHoleTest, UnacknowledgedLastWriteIsDropped) {
  for (const size_t offset :
       {last_record_offset_, GetNextBlockOffset(), GetNextBlockOffset() + 8192}) {
    SCOPED_TRACE(offset);
    ASSERT_OK_AND_ASSIGN(const auto store, OpenWithHole(offset, /*is_acknowledged=*/false));
    EXPECT_EQ(ReadModel(*store).value(), model_);
  }
}

TEST_P(LogHoleTest, HoleInAcknowledgedWriteIsDataLoss) {
  EXPECT_THAT(OpenWithHole(GetNextBlockOffset(), /*is_acknowledged=*/true),
              HasStatusCode(StatusCode::kDataLoss));
  EXPECT_THAT(OpenWithHole(4096, /*is_acknowledged=*/false), HasStatusCode(StatusCode::kDataLoss));
}

INSTANTIATE_TEST_SUITE_P(IsEncrypted, LogHoleTest, testing::Bool());

}  // namespace
}  // namespace whorl::shard
