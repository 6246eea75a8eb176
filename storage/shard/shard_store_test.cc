#include "storage/shard/shard_store.h"

#include <absl/crc/crc32c.h>

#include <algorithm>

#include "storage/file/frame.h"
#include "storage/shard/shard_store_fixture.h"

namespace whorl::shard {
namespace {

using absl::StatusCode;
using storage_testing::AnyFileContains;
using storage_testing::HasError;
using storage_testing::HasStatusCode;
using storage_testing::ReadAllFiles;

TEST_F(ShardStoreTest, MatchesModelAcrossPurgesAndRestarts) {
  for (int round = 0; round < 30; ++round) {
    WriteRandomBatches(20);
    if (random_() % 3 == 0) {
      ASSERT_OK(store_->Purge());
    }
    if (random_() % 3 == 0) {
      ASSERT_OK(ReopenStore(directory_));
    }
    ASSERT_EQ(ReadModel(*store_).value(), model_) << "round " << round;
  }
}

TEST_F(ShardStoreTest, ReadTemplatesRereadsStaleRecord) {
  WriteRandomBatches(20);
  const std::string key = model_.begin()->first;
  const pb::SubjectRecord stale_record = store_->ReadRecord(key).value();
  pb::SubjectChange removal;
  *removal.mutable_record() = MakeEmptyRecord(key);
  ASSERT_OK(WriteChange(removal));
  EXPECT_TRUE(IsEmptyRecord(store_->ReadTemplates(stale_record).value().record()));
}

TEST_F(ShardStoreTest, MissingTemplatesOfCurrentRecordAreDataLoss) {
  WriteRandomBatches(20);
  pb::SubjectRecord record = store_->ReadRecord(model_.rbegin()->first).value();
  record.add_encounters()->set_uid(1);
  EXPECT_THAT(store_->ReadTemplates(record), HasError(StatusCode::kDataLoss, "are missing"));
}

TEST_F(ShardStoreTest, PurgeDeletesRemovedTemplatesFromAllFiles) {
  const auto is_on_disk = [&](const std::string& bytes) {
    return std::ranges::any_of(ReadAllFiles(directory_),
                               [&](const auto& entry) { return entry.second.contains(bytes); });
  };
  for (int round = 0; round < 4; ++round) {
    removed_templates_.clear();
    WriteRandomBatches(40);
    if (round % 2 == 1) {
      ASSERT_OK(ReopenStore(directory_));
    }
    ASSERT_TRUE(std::ranges::any_of(removed_templates_, is_on_disk));
    EXPECT_TRUE(store_->HasUnpurgedRemovals().value());
    ASSERT_OK(store_->Purge());
    EXPECT_FALSE(store_->HasUnpurgedRemovals().value());
    EXPECT_TRUE(std::ranges::none_of(removed_templates_, is_on_disk)) << "round " << round;
  }
}

TEST_F(ShardStoreTest, PurgeOfScatteredSubjectsRewritesSmallFractionOfData) {
  constexpr int kSubjectCount = 800;
  constexpr int64_t kTemplateBytes = 128 * 1024;
  const auto make_marker = [](int index) { return absl::StrCat("<subject ", index, ">"); };
  const auto write_subject = [&](int index, bool has_encounter) {
    pb::SubjectChange change;
    *change.mutable_record() = MakeEmptyRecord(MakeSubjectKey(1, absl::StrCat(index)));
    if (has_encounter) {
      change.mutable_record()->add_encounters()->set_uid(1);
      change.add_data()->set_uid(1);
      change.mutable_data(0)->add_templates(make_marker(index) + std::string(kTemplateBytes, '.'));
    }
    ASSERT_OK(WriteChange(change));
  };
  for (int index = 0; index < kSubjectCount; ++index) write_subject(index, true);
  // Only the second purge is measured, because the first splits the large flushed tables.
  for (const int offset : {10, 11}) {
    file_system_->written_bytes = 0;
    for (const int index : {offset, kSubjectCount - offset}) write_subject(index, false);
    ASSERT_OK(store_->Purge());
  }
  EXPECT_LT(file_system_->written_bytes, kSubjectCount * kTemplateBytes / 4);
  store_.reset();
  for (const int index : {10, 11, 12, kSubjectCount - 11, kSubjectCount - 10}) {
    EXPECT_EQ(AnyFileContains(directory_, make_marker(index)), index == 12) << index;
  }
}

TEST_F(ShardStoreTest, DestroyedStoreIsNotFound) {
  store_.reset();
  ASSERT_OK(ShardStore::Destroy(directory_));
  EXPECT_FALSE(std::filesystem::exists(directory_));
  EXPECT_THAT(ReopenStore(directory_), HasStatusCode(StatusCode::kNotFound));
}

TEST_F(ShardStoreTest, MismatchedIdentityIsRejectedWithoutModifyingFiles) {
  WriteRandomBatches(5);
  store_.reset();
  const auto original_files = ReadAllFiles(directory_);
  identity_.set_cluster_id("other");
  EXPECT_THAT(ReopenStore(directory_),
              HasError(StatusCode::kFailedPrecondition, "of cluster test"));
  EXPECT_TRUE(ReadAllFiles(directory_) == original_files);
}

TEST_F(ShardStoreTest, NewerFormatVersionIsRejectedWithoutModifyingFiles) {
  WriteRandomBatches(5);
  store_.reset();
  std::string frame = storage_testing::ReadFile(directory_ / "WHORL");
  frame[7] = file::kStorageFormatVersion + 1;
  const auto header_checksum = static_cast<uint32_t>(absl::ComputeCrc32c(frame.substr(0, 16)));
  frame.replace(16, 8, file::EncodeBigEndian64(header_checksum));
  storage_testing::WriteFile(directory_ / "WHORL", frame);
  const auto original_files = ReadAllFiles(directory_);
  EXPECT_THAT(ReopenStore(directory_),
              HasError(StatusCode::kFailedPrecondition, "use a newer release"));
  EXPECT_TRUE(ReadAllFiles(directory_) == original_files);
}

TEST_F(ShardStoreTest, BatchedReadsEqualSingleReads) {
  WriteRandomBatches(40);
  std::vector<std::string> keys(60);  // Unsorted, and some are absent or repeated.
  for (std::string& key : keys) key = MakeSubjectKey(1, absl::StrCat("s", random_() % 35));
  const std::vector<pb::SubjectChange> subjects = store_->ReadSubjects(keys).value();
  ASSERT_EQ(subjects.size(), keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    EXPECT_EQ(subjects[i].SerializeAsString(), store_->ReadSubject(keys[i])->SerializeAsString());
  }
  EXPECT_TRUE(store_->ReadSubjects({}).value().empty());
}

TEST_F(ShardStoreTest, SmallStoreHasSmallMemtables) {
  WriteRandomBatches(5);
  DatabaseUsage usage;
  store_->AddUsage(usage);
  EXPECT_LT(usage.memtable_bytes, 128 << 10);
}

}  // namespace
}  // namespace whorl::shard
