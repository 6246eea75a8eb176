#include "services/coordinator/gallery_searcher.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "services/cluster/routing/fake_cluster.h"

namespace whorl::coordinator {
namespace {

using ::testing::ElementsAre;

// Two shards of 500 subjects each, so the threshold at an FPIR of 0.001 is 60.
class GallerySearcherTest : public ::testing::Test {
 protected:
  GallerySearcherTest() {
    gallery_.set_id(placement::kDefaultGalleryId);
    cluster_.run_query = [this](uint32_t shard_index, const pb::Query& query) {
      pb::QueryResult result;
      pb::GalleryResult& gallery = *result.add_galleries();
      gallery.set_gallery_id(gallery_.id());
      gallery.set_subject_count(subjects_per_shard_);
      gallery.set_print_count(subjects_per_shard_);
      if (!query.has_scan()) return result;
      for (const auto& [subject_id, score] : scores_by_shard_[shard_index]) {
        if (score < query.scan().galleries(0).min_score()) continue;
        v1::Candidate& candidate = *gallery.add_hits()->mutable_candidate();
        candidate.set_subject_id(subject_id);
        candidate.set_score(score);
      }
      return result;
    };
  }

  std::vector<std::string> SearchSubjectIds(bool include_non_matches) {
    result_ = searcher_
                  .SearchGalleries({}, {},
                                   {.galleries = {&gallery_, 1},
                                    .fpir = 0.001,
                                    .include_non_matches = include_non_matches})
                  .value();
    std::vector<std::string> subject_ids;
    subject_ids.reserve(result_.hits.size());
    for (const pb::Hit& hit : result_.hits) subject_ids.push_back(hit.candidate().subject_id());
    return subject_ids;
  }

  int subjects_per_shard_ = 500;
  const std::map<std::string, double> scores_by_shard_[2] = {{{"b", 70}, {"d", 59}},
                                                             {{"a", 70}, {"c", 90}, {"e", 45}}};
  pb::GalleryRecord gallery_;
  routing::FakeCluster cluster_{/*shard_count=*/2};
  GallerySearcher searcher_{cluster_.router()};
  GallerySearcher::MergedSearchResult result_;
};

TEST_F(GallerySearcherTest, ThresholdUsesSubjectCountOfAllShards) {
  SearchSubjectIds(/*include_non_matches=*/false);
  EXPECT_EQ(result_.subject_count, 1000);
  EXPECT_NEAR(result_.threshold, 60, 0.01);
}

TEST_F(GallerySearcherTest, MatchesAreSortedByScoreThenSubjectId) {
  EXPECT_THAT(SearchSubjectIds(/*include_non_matches=*/false), ElementsAre("c", "a", "b"));
}

TEST_F(GallerySearcherTest, NonMatchesFollowMatchesWhenRequested) {
  EXPECT_THAT(SearchSubjectIds(/*include_non_matches=*/true), ElementsAre("c", "a", "b", "d", "e"));
}

TEST_F(GallerySearcherTest, StaleSizeEstimateHidesNoMatch) {
  SearchSubjectIds(/*include_non_matches=*/false);
  subjects_per_shard_ = 5;
  EXPECT_THAT(SearchSubjectIds(/*include_non_matches=*/false),
              ElementsAre("c", "a", "b", "d", "e"));
}

}  // namespace
}  // namespace whorl::coordinator
