#include "matcher/index/gallery_index.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <random>
#include <thread>

#include "matcher/index/test_util.h"

namespace whorl::index {
namespace {

TEST(GalleryIndexTest, RandomWritesMatchReferenceModel) {
  std::mt19937 random(2);
  TestGallery gallery;
  absl::btree_map<int, std::vector<int>> seeds_by_subject;
  int next_seed = 0;
  for (int step = 0; step < 1500; ++step) {
    const int subject = random() % 400;
    std::vector<int>& seeds = seeds_by_subject[subject];
    const std::vector<int> removed_seeds = std::exchange(seeds, {});
    std::vector<Fingers> encounters(random() % 4);
    for (Fingers& fingers : encounters) {
      fingers = MakeSingleFinger(seeds.emplace_back(next_seed++), 0);
    }
    gallery.PutSubject(absl::StrCat(subject), encounters);
    if (step % 10 != 0) continue;
    for (const int seed : removed_seeds) {
      EXPECT_THAT(gallery.FindSubjectIds(MakeSingleFinger(seed, 0)), testing::IsEmpty());
    }
    for (const int seed : seeds) {
      EXPECT_THAT(gallery.FindSubjectIds(MakeSingleFinger(seed, 0)),
                  testing::ElementsAre(absl::StrCat(subject)));
    }
  }
  IndexSize expected;
  for (const auto& [subject, seeds] : seeds_by_subject) {
    expected.subject_count += !seeds.empty();
    expected.print_count += seeds.size();
  }
  EXPECT_EQ(gallery.index.GetSize().subject_count, expected.subject_count);
  EXPECT_EQ(gallery.index.GetSize().print_count, expected.print_count);
  EXPECT_EQ(gallery.RunSearch(MakeSingleFinger(0, 0))->counters.scanned_pair_count,
            expected.print_count);
}

TEST(GalleryIndexTest, SnapshotIsIsolatedFromConcurrentWrites) {
  const std::string entry = MakeIndexEntry(MakeSingleFinger(1, 0));
  const TemplateSource& source = GetSharedGallery();
  GalleryIndex index;
  std::atomic<bool> is_writer_done = false;
  const std::jthread writer([&] {
    for (int i = 0; i < 600; ++i) {
      const SubjectUpdate updates[] = {{absl::StrCat(i), {entry}, ""},
                                       {absl::StrCat(i / 2 - 5), {}, ""}};
      EXPECT_TRUE(index.ApplyUpdates(updates).ok());
    }
    is_writer_done = true;
  });
  const Probe probe(MakeSingleFinger(2, 0));
  do {
    const auto snapshot = index.GetSnapshot();
    const SearchResult first = SearchIndex(*snapshot, source, probe, MakeSearchOptions()).value();
    const SearchResult second = SearchIndex(*snapshot, source, probe, MakeSearchOptions()).value();
    EXPECT_EQ(first.counters.scanned_pair_count, first.searched_print_count);
    EXPECT_EQ(second.counters.scanned_pair_count, first.counters.scanned_pair_count);
  } while (!is_writer_done);
}

TEST(GalleryIndexTest, StagedUpdatesBecomeVisibleWithTheNextAppliedOnes) {
  const std::string entry = MakeIndexEntry(MakeSingleFinger(1, 0));
  GalleryIndex index;
  for (int batch = 0; batch < 3; ++batch) {
    std::vector<SubjectUpdate> updates = {{"0", {}, ""}};
    for (int i = 0; i < 700; ++i) updates.push_back({absl::StrCat(batch * 700 + i), {entry}, ""});
    ASSERT_TRUE(index.StageUpdates(updates).ok());
  }
  EXPECT_EQ(index.GetSize().subject_count, 0);
  ASSERT_TRUE(index.ApplyUpdates({}).ok());
  const SearchResult result = SearchIndex(*index.GetSnapshot(), GetSharedGallery(),
                                          Probe(MakeSingleFinger(2, 0)), MakeSearchOptions())
                                  .value();
  EXPECT_EQ(result.counters.scanned_pair_count, 2099);
}

TEST(GalleryIndexTest, TruncatedEntryLeavesIndexUnchanged) {
  const std::string entry = MakeIndexEntry(MakeSingleFinger(1, 0));
  GalleryIndex index;
  for (size_t length = 2; length < entry.size(); ++length) {
    const SubjectUpdate updates[] = {{"a", {entry}, ""}, {"b", {entry.substr(0, length)}, ""}};
    ASSERT_EQ(index.ApplyUpdates(updates).code(), absl::StatusCode::kDataLoss);
  }
  EXPECT_EQ(index.GetSize().subject_count, 0);
}

TEST(GalleryIndexTest, PoseLevelOutOfRangeIsDataLoss) {
  std::string entry = MakeIndexEntry(MakeSingleFinger(1, 0));
  entry[3] = 99;
  const SubjectUpdate update{"a", {entry}, ""};
  const absl::Status status = GalleryIndex().ApplyUpdates({&update, 1});
  EXPECT_EQ(status.code(), absl::StatusCode::kDataLoss);
  EXPECT_THAT(status.message(), testing::HasSubstr("pose level is 99"));
}

TEST(GalleryIndexTest, EntryOfOtherVersionLeavesIndexUnchanged) {
  EXPECT_FALSE(IsCurrentIndexEntry("\xff"));
  GalleryIndex index;
  const SubjectUpdate updates[] = {{"a", {MakeIndexEntry(MakeSingleFinger(1, 0))}, ""},
                                   {"b", {"\xff"}, ""}};
  const absl::Status status = index.ApplyUpdates(updates);
  EXPECT_EQ(status.code(), absl::StatusCode::kFailedPrecondition);
  EXPECT_THAT(status.message(), testing::HasSubstr("actual 255"));
  EXPECT_EQ(index.GetSize().subject_count, 0);
}

TEST(GalleryIndexTest, MemoryPerPrintIsBelowOneKilobyte) {
  EXPECT_LT(GetSharedGallery().index.GetSize().memory_bytes / kSharedSubjectCount, 1000);
}

}  // namespace
}  // namespace whorl::index
