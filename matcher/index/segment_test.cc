#include "matcher/index/segment.h"

#include <gtest/gtest.h>

#include <random>

#include "matcher/index/snapshot.h"
#include "matcher/index/test_util.h"

namespace whorl::index {
namespace {

// Returns the postings of `segment`, as its planes and then its slots.
std::vector<uint8_t> CopyPostings(const Segment& segment) {
  return {segment.planes(), segment.planes() + segment.plane_stride() * (Segment::kPlaneCount + 2)};
}

TEST(SegmentTest, ErasuresLeaveExactlyThePostingsOfTheRemainingPrints) {
  std::vector<std::string> entries;
  entries.reserve(20);
  for (int i = 0; i < 20; ++i) entries.push_back(MakeIndexEntry(MakeSingleFinger(i, 0)));
  GalleryIndex index;
  std::vector<SubjectUpdate> updates;
  updates.reserve(24'000);
  std::mt19937 random(1);
  for (int i = 0; i < 24'000; ++i) {
    updates.push_back({absl::StrCat(i), {entries[random() % entries.size()]}, ""});
  }
  ASSERT_TRUE(index.ApplyUpdates(updates).ok());
  // A long run of subjects empties whole blocks.
  std::erase_if(updates, [i = 0](const auto&) mutable {
    ++i;
    return i > 2000 && i % 97 != 0;
  });
  for (SubjectUpdate& update : updates) update.entries.clear();
  ASSERT_TRUE(index.ApplyUpdates(updates).ok());

  int compared_count = 0;
  const auto snapshot = index.GetSnapshot();
  for (const auto& segment : snapshot->segments) {
    const Segment expected(segment->blocks());
    if (expected.has_grid_lists() != segment->has_grid_lists()) continue;
    compared_count += segment->size();
    EXPECT_TRUE(CopyPostings(*segment) == CopyPostings(expected));
    for (int key = 0; key < kKeyCount; ++key) {
      ASSERT_EQ(segment->GetListEnd(key), expected.GetListEnd(key));
    }
  }
  EXPECT_GT(compared_count, 18'000);
}

TEST(SegmentTest, GrowingClassKeepsFewGroupsAndReindexesEachPrintFewTimes) {
  constexpr int kBlockCount = 1000;
  std::vector<BlockGroup> groups;
  int64_t indexed_block_count = 0;
  for (uint32_t i = 0; i < kBlockCount; ++i) {
    groups.push_back({.block_indexes = {i}, .print_count = Block::kMaxPrints});
    MergeBlockGroups(groups);
    indexed_block_count += std::ranges::find_if(groups, [&](const BlockGroup& group) {
                             return std::ranges::contains(group.block_indexes, i);
                           })->block_indexes.size();
  }
  EXPECT_LE(std::ranges::max(groups, {}, &BlockGroup::print_count).print_count,
            Segment::kMaxPrints);
  EXPECT_LT(groups.size(), kBlockCount / 20);
  EXPECT_LT(indexed_block_count, 4 * kBlockCount);
}

}  // namespace
}  // namespace whorl::index
