#include "storage/shard/subject_key.h"

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace whorl::shard {
namespace {

TEST(SubjectKeyTest, KeysSortByGalleryThenSubject) {
  EXPECT_LT(MakeSubjectKey(1, "a"), MakeSubjectKey(1, "b"));
  EXPECT_LT(MakeSubjectKey(255, "z"), MakeSubjectKey(256, "a"));
}

TEST(SubjectKeyTest, EmptyRecordHoldsIdsOfKey) {
  const pb::SubjectRecord record = MakeEmptyRecord(MakeSubjectKey(7, "subject"));
  EXPECT_EQ(record.gallery_id(), 7u);
  EXPECT_EQ(record.subject_id(), "subject");
  EXPECT_TRUE(IsEmptyRecord(record));
}

TEST(SubjectKeyTest, ShardsAreBalanced) {
  std::vector<int> key_counts(16);
  for (int i = 0; i < 16'000; ++i) {
    ++key_counts.at(ComputeShardIndex(MakeSubjectKey(1, absl::StrCat(i)), 16));
  }
  EXPECT_THAT(key_counts, testing::Each(testing::AllOf(testing::Gt(880), testing::Lt(1120))));
}

TEST(SubjectKeyTest, MultiplyingShardCountSubdividesShards) {
  for (int i = 0; i < 16'000; ++i) {
    const std::string key = MakeSubjectKey(1, absl::StrCat(i));
    ASSERT_EQ(ComputeShardIndex(key, 16) / 4, ComputeShardIndex(key, 4));
  }
}

}  // namespace
}  // namespace whorl::shard
