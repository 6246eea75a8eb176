#include "matcher/index/search.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "matcher/index/test_util.h"
#include "matcher/simd/targets.h"

namespace whorl::index {
namespace {

using compare::MakeTemplate;
using print::FingerPosition;
using print::FingerprintFeatures;
using print::kFingerCount;
using synth::GenerateSyntheticPrint;
using testing::ElementsAre;
using testing::IsEmpty;

Fingers MakeLabeledFingers(uint64_t subject_seed, int impression_index, int first_position = 1,
                           int last_position = kFingerCount) {
  Fingers fingers;
  for (int position = first_position; position <= last_position; ++position) {
    fingers.push_back(MakeTemplate(
        GenerateSyntheticPrint(subject_seed, print::ToFingerPosition(position), impression_index)));
  }
  return fingers;
}

constexpr int kCorrectingScale = FingerprintFeatures::kSecondScaleUnit * 2 / 3;

// Returns a print that is 1.5 times too large, which kCorrectingScale undoes.
FingerprintFeatures MakeEnlargedPrint(uint64_t finger_seed, int impression_index) {
  FingerprintFeatures features = GenerateSyntheticPrint(finger_seed, impression_index);
  features.second_scale = FingerprintFeatures::kSecondScaleUnit * 3 / 2;
  return MakeTemplate(features).rescaled[0].print;
}

TEST(SearchTest, CascadeKeepsMatedSubjectsAndRejectsMostNonMatedSubjects) {
  for (const int64_t print_count : {kSharedSubjectCount, 100'000, 1'000'000}) {
    SCOPED_TRACE(print_count);
    const SearchOptions options = MakeSearchOptions(print_count);
    int mated_count = 0, hit_count = 0;
    SearchCounters counters;
    for (int i = 0; i < 200; ++i) {
      const score::Encounter reference{.fingers = MakeSingleFinger(i, 0)};
      const Fingers probe = MakeSingleFinger(i, 1);
      const double expected_score = score::ScoreSubject(probe, {&reference, 1}).score;
      if (expected_score < options.min_score) continue;
      const SearchResult result = GetSharedGallery().RunSearch(probe, options).value();
      counters += result.counters;
      ++mated_count;
      if (result.candidates.empty()) continue;
      ++hit_count;
      EXPECT_EQ(result.candidates[0].subject_id, absl::StrCat(i));
      EXPECT_EQ(result.candidates[0].score.score, expected_score);
    }
    EXPECT_GT(mated_count, 50);
    EXPECT_GE(hit_count, mated_count - 1);
    EXPECT_LT(counters.scored_subject_count - hit_count,
              mated_count * 400.0 * kSharedSubjectCount / print_count);
  }
}

TEST(SearchTest, ProbeIsSearchedAtItsSecondScale) {
  int hit_count = 0;
  for (int i = 0; i < 10; ++i) {
    FingerprintFeatures features = MakeEnlargedPrint(i, 1);
    features.field = {};  // Its ridge period would reveal the scale.
    EXPECT_THAT(GetSharedGallery().FindSubjectIds({MakeTemplate(features)}), IsEmpty());
    features.second_scale = kCorrectingScale;
    hit_count += GetSharedGallery().FindSubjectIds({MakeTemplate(features)}).size();
  }
  EXPECT_GE(hit_count, 7);
}

TEST(SearchTest, ReferenceIsIndexedAtItsSecondScaleAndCountedOnce) {
  TestGallery gallery;
  int hit_count = 0;
  for (int i = 0; i < 10; ++i) {
    FingerprintFeatures features = MakeEnlargedPrint(i, 0);
    features.second_scale = kCorrectingScale;
    gallery.PutSubject(absl::StrCat(i), {{MakeTemplate(features)}});
    hit_count += gallery.FindSubjectIds(MakeSingleFinger(i, 1)).size();
  }
  EXPECT_GE(hit_count, 7);
  gallery.PutSubject("0", {});
  EXPECT_EQ(gallery.index.GetSize().print_count, 9);
}

TEST(SearchTest, RidgePeriodRevealsScaleOfProbeAndReference) {
  TestGallery gallery;
  int probe_hit_count = 0, reference_hit_count = 0;
  for (int i = 0; i < 10; ++i) {
    probe_hit_count +=
        GetSharedGallery().FindSubjectIds({MakeTemplate(MakeEnlargedPrint(i, 1))}).size();
    gallery.PutSubject(absl::StrCat(i), {{MakeTemplate(MakeEnlargedPrint(i, 0))}});
    reference_hit_count += gallery.FindSubjectIds(MakeSingleFinger(i, 1)).size();
  }
  EXPECT_GE(probe_hit_count, 7);
  EXPECT_GE(reference_hit_count, 7);
}

TEST(SearchTest, ExhaustiveModeScoresEverySubjectAndReturnsTopCandidates) {
  const SearchOptions options{.exhaustive = true, .max_candidates = 3};
  const SearchResult result = GetSharedGallery().RunSearch(MakeSingleFinger(7, 0), options).value();
  EXPECT_EQ(result.counters.scored_subject_count, kSharedSubjectCount);
  ASSERT_EQ(result.candidates.size(), 3);
  EXPECT_TRUE(result.truncated);
  EXPECT_EQ(result.candidates[0].subject_id, "7");
  EXPECT_GE(result.candidates[1].score.score, result.candidates[2].score.score);
}

TEST(SearchTest, ResultIsIndependentOfShardingSimdTargetAndBatching) {
  TestGallery shards[3];
  for (int i = kSharedSubjectCount - 1; i >= 0; --i) {
    shards[i % 3].PutSubject(absl::StrCat(i), {MakeSingleFinger(i, 0)});
  }
  const SearchOptions options{.gallery_print_count = 256, .max_candidates = kSharedSubjectCount};
  Fingers fingers;
  for (const int seed : {5, 9, 13}) fingers.append_range(MakeSingleFinger(seed, 1));
  const Probe probe(fingers), other_probe(MakeSingleFinger(6, 1));
  const std::vector<std::string> expected_ids = GetSharedGallery().FindSubjectIds(fingers, options);
  ASSERT_GT(expected_ids.size(), 1);
  simd::ForEachTarget([&] {
    std::vector<std::string> actual_ids;
    for (const TestGallery& shard : shards) {
      const SearchRequest requests[] = {{&other_probe, MakeSearchOptions()}, {&probe, options}};
      actual_ids.append_range(
          GetSubjectIds(SearchBatch(*shard.index.GetSnapshot(), shard, requests)[1]));
    }
    EXPECT_THAT(actual_ids, testing::UnorderedElementsAreArray(expected_ids))
        << simd::GetTargetName();
  });
}

SearchOptions MakeEvenTagOptions(bool exhaustive) {
  SearchOptions options = MakeSearchOptions();
  options.exhaustive = exhaustive;
  options.filter = [](std::string_view, std::string_view tag) { return tag == "even"; };
  options.is_reportable = [](std::string_view id, std::string_view) { return id != "4"; };
  return options;
}

TEST(SearchTest, FilterExcludesSubjects) {
  for (const bool exhaustive : {false, true}) {
    const SearchOptions options = MakeEvenTagOptions(exhaustive);
    EXPECT_THAT(GetSharedGallery().FindSubjectIds(MakeSingleFinger(2, 0), options),
                ElementsAre("2"));
    EXPECT_THAT(GetSharedGallery().FindSubjectIds(MakeSingleFinger(3, 0), options), IsEmpty());
  }
}

TEST(SearchTest, UnreportableSubjectIsOmittedButCountedAsSearched) {
  for (const bool exhaustive : {false, true}) {
    const absl::StatusOr<SearchResult> result =
        GetSharedGallery().RunSearch(MakeSingleFinger(4, 0), MakeEvenTagOptions(exhaustive));
    EXPECT_THAT(GetSubjectIds(result), IsEmpty());
    EXPECT_EQ(result->searched_subject_count, kSharedSubjectCount / 2);
  }
}

TEST(SearchTest, SelectiveFilterScansOnlyAcceptedPrints) {
  TestGallery subset;
  for (int i = 0; i < kSharedSubjectCount; i += 100) {
    subset.PutSubject(absl::StrCat(i), {MakeSingleFinger(i, 0)});
  }
  SearchOptions options{.gallery_print_count = 256, .max_candidates = kSharedSubjectCount};
  const std::vector<std::string> expected_ids =
      subset.FindSubjectIds(MakeSingleFinger(700, 1), options);
  ASSERT_THAT(expected_ids, testing::Contains("700"));
  options.filter = [](std::string_view id, std::string_view) {
    return id == "0" || id.ends_with("00");
  };
  const absl::StatusOr<SearchResult> result =
      GetSharedGallery().RunSearch(MakeSingleFinger(700, 1), options);
  EXPECT_EQ(GetSubjectIds(result), expected_ids);
  EXPECT_EQ(result->counters.scanned_pair_count, subset.index.GetSize().print_count);
}

TEST(SearchTest, SubjectIndexesRemainValidAcrossUpdates) {
  TestGallery gallery;
  for (int i = 0; i < 40; ++i) gallery.PutSubject(absl::StrCat(i), {MakeSingleFinger(i, 0)});
  const auto old_snapshot = gallery.index.GetSnapshot();
  gallery.PutSubject("added", {MakeSingleFinger(50, 0)});
  const std::string_view subject_ids[] = {"3", "7", "added", "missing"};
  for (const bool exhaustive : {false, true}) {
    SearchOptions options = MakeSearchOptions();
    options.exhaustive = exhaustive;
    options.filter = [](std::string_view, std::string_view) { return true; };
    options.subject_indexes = gallery.index.FindSubjectIndexes(subject_ids);
    gallery.PutSubject(exhaustive ? "1" : "2", {});
    gallery.PutSubject("7", {MakeSingleFinger(7, 0), MakeSingleFinger(7, 1)});
    EXPECT_THAT(gallery.FindSubjectIds(MakeSingleFinger(7, 0), options), ElementsAre("7"));
    EXPECT_THAT(gallery.FindSubjectIds(MakeSingleFinger(8, 0), options), IsEmpty());
    const Probe probe(MakeSingleFinger(8, 0));
    EXPECT_EQ(SearchIndex(*old_snapshot, gallery, probe, options)->searched_subject_count, 2);
  }
}

TEST(SearchTest, CancellationAffectsOnlyOneRequestOfBatch) {
  const TestGallery& gallery = GetSharedGallery();
  const Probe probe(MakeSingleFinger(1, 0));
  const SearchRequest requests[] = {{&probe, {.is_cancelled = [] { return true; }}},
                                    {&probe, MakeSearchOptions()}};
  const auto results = SearchBatch(*gallery.index.GetSnapshot(), gallery, requests);
  EXPECT_EQ(results[0].status().code(), absl::StatusCode::kCancelled);
  EXPECT_THAT(GetSubjectIds(results[1]), ElementsAre("1"));
}

TEST(SearchTest, ThousandsOfMatchesAreTruncatedWithoutScoringAll) {
  struct DuplicateSource : TemplateSource {
    absl::StatusOr<std::vector<std::vector<score::Encounter>>> ReadEncounters(
        std::span<const std::string_view> subject_ids) const override {
      std::vector<std::vector<score::Encounter>> encounters;
      for (const std::string_view id : subject_ids) {
        encounters.push_back({{"", id == "identical" ? identical : other}});
      }
      return encounters;
    }

    Fingers identical = MakeSingleFinger(9, 0), other = MakeSingleFinger(9, 1);
  } const source;
  std::vector<SubjectUpdate> updates(3000, {.entries = {MakeIndexEntry(source.other)}});
  for (size_t i = 0; i < updates.size(); ++i) updates[i].subject_id = absl::StrCat(i);
  updates.push_back({"identical", {MakeIndexEntry(source.identical)}, ""});
  GalleryIndex index;
  ASSERT_TRUE(index.ApplyUpdates(updates).ok());
  const SearchResult result =
      SearchIndex(*index.GetSnapshot(), source, Probe(source.identical), MakeSearchOptions())
          .value();
  EXPECT_TRUE(result.truncated);
  ASSERT_EQ(result.candidates.size(), 10);
  EXPECT_EQ(result.candidates[0].subject_id, "identical");
  EXPECT_LT(result.counters.scored_subject_count, 300);
}

TEST(SearchTest, TemplateSourceErrorIsPropagated) {
  TestGallery gallery;
  gallery.PutSubject("a", {MakeSingleFinger(1, 0)});
  gallery.read_status = absl::DataLossError("corrupt block");
  EXPECT_EQ(gallery.RunSearch(MakeSingleFinger(1, 0)).status(), gallery.read_status);
}

// Searches with the reference of subject "9", rotated by 180 degrees.
class RotatedProbeTest : public testing::Test {
 protected:
  std::vector<std::string> SearchWithPose(print::Pose pose, const SearchOptions& options) const {
    FingerprintFeatures features = original_;
    features.field = {};
    features.pose = pose;
    for (print::Minutia& minutia : features.minutiae) {
      minutia.x = 600 - minutia.x;
      minutia.y = 600 - minutia.y;
      minutia.angle += 128;
    }
    return GetSharedGallery().FindSubjectIds({MakeTemplate(features)}, options);
  }

  const FingerprintFeatures original_ = GenerateSyntheticPrint(9, 0);
};

TEST_F(RotatedProbeTest, MatchesWithCorrectPose) {
  EXPECT_THAT(SearchWithPose(print::Pose(original_.pose.rotation + 128, 12), MakeSearchOptions()),
              ElementsAre("9"));
}

TEST_F(RotatedProbeTest, MatchesWithUnknownPose) {
  EXPECT_THAT(SearchWithPose(print::Pose(0, 128), MakeSearchOptions()), ElementsAre("9"));
}

TEST_F(RotatedProbeTest, MatchesWithWrongPoseInSmallGallery) {
  EXPECT_THAT(SearchWithPose(original_.pose, {.min_score = 90}), ElementsAre("9"));
}

// A standard minutiae record has no ridge field, and the default pose whatever its rotation is.
Fingers MakeMinutiaeRecord(uint64_t finger_seed, int impression_index, int quarter_turn_count) {
  print::FingerprintFeatures features =
      synth::GenerateSyntheticPrint(finger_seed, impression_index);
  features.field = {};
  features.pose = {};
  for (int i = 0; i < quarter_turn_count; ++i) {
    for (print::Minutia& minutia : features.minutiae) {
      minutia.y = features.width - 1 - std::exchange(minutia.x, minutia.y);
      minutia.angle += print::kFullCircle / 4;
    }
    std::swap(features.width, features.height);
  }
  return {compare::MakeTemplate(features)};
}

TEST(RotatedRecordTest, MatchesAsProbeAndAsReference) {
  for (const int quarter_turn_count : {1, 2, 3}) {
    TestGallery gallery;
    gallery.PutSubject("image", {MakeSingleFinger(9, 0)});
    gallery.PutSubject("record", {MakeMinutiaeRecord(9, 0, quarter_turn_count)});
    EXPECT_THAT(gallery.FindSubjectIds(MakeSingleFinger(9, 0)), testing::SizeIs(2));
    EXPECT_THAT(gallery.FindSubjectIds(MakeMinutiaeRecord(9, 0, 4 - quarter_turn_count)),
                testing::SizeIs(2));
  }
}

class PositionTest : public testing::Test {
 protected:
  void SetUp() override {
    for (int i = 0; i < 20; ++i) gallery_.PutSubject(absl::StrCat(i), {MakeLabeledFingers(i, 0)});
  }

  TestGallery gallery_;
};

TEST_F(PositionTest, TenPrintScansTwoFingersAtAllPositionsAndTwoAtTheirOwnAndFusesAllTen) {
  const SearchResult result = gallery_.RunSearch(MakeLabeledFingers(3, 1)).value();
  EXPECT_EQ(result.counters.scanned_pair_count, 20 * (2 * 10 + 2 * 2));
  ASSERT_THAT(GetSubjectIds(result), ElementsAre("3"));
  EXPECT_EQ(result.candidates[0].positions.size(), kFingerCount);
}

TEST_F(PositionTest, MatchesWithSwappedHands) {
  Fingers fingers = MakeLabeledFingers(4, 1);
  for (compare::FingerTemplate& finger : fingers) {
    finger.print.position = print::MirrorFingerPosition(finger.print.position);
  }
  EXPECT_THAT(gallery_.FindSubjectIds(fingers), ElementsAre("4"));
}

TEST_F(PositionTest, MatchesWithTwoSwappedFingers) {
  for (int i = 1; i < kFingerCount; ++i) {
    Fingers fingers = MakeLabeledFingers(5, 1);
    std::swap(fingers[i - 1].print.position, fingers[i].print.position);
    EXPECT_THAT(gallery_.FindSubjectIds(fingers), ElementsAre("5")) << i;
  }
}

TEST_F(PositionTest, MatchesUnderRandomLabelsAndReportsSequenceError) {
  std::mt19937 generator(1);
  for (const int enrolled_count : {3, 4, 7, 8, 9, 10}) {
    gallery_.PutSubject(
        "8", {MakeLabeledFingers(8, 0, kFingerCount - enrolled_count + 1, kFingerCount)});
    for (int trial = 0; trial < 3; ++trial) {
      Fingers fingers = MakeLabeledFingers(8, 1);
      std::ranges::shuffle(fingers, generator);
      for (int i = 0; i < kFingerCount; ++i)
        fingers[i].print.position = print::ToFingerPosition(i + 1);
      const SearchResult result = gallery_.RunSearch(fingers).value();
      ASSERT_THAT(GetSubjectIds(result), ElementsAre("8")) << enrolled_count;
      EXPECT_TRUE(result.candidates[0].score.has_sequence_error);
    }
  }
}

TEST_F(PositionTest, SingleMislabeledFingerMatchesAsProbeAndAsReference) {
  Fingers mislabeled = MakeLabeledFingers(6, 0, 2, 2);
  mislabeled[0].print.position = FingerPosition::kLeftRing;
  EXPECT_THAT(gallery_.FindSubjectIds(mislabeled), ElementsAre("6"));
  gallery_.PutSubject("6", {mislabeled});
  EXPECT_THAT(gallery_.FindSubjectIds(MakeLabeledFingers(6, 0)), ElementsAre("6"));
}

TEST_F(PositionTest, PartialEncounterMatchesAtEveryPosition) {
  for (int position = 1; position <= kFingerCount - 2; ++position) {
    gallery_.PutSubject("7", {MakeLabeledFingers(7, 0, position, position + 2)});
    EXPECT_THAT(gallery_.FindSubjectIds(MakeLabeledFingers(7, 0)), ElementsAre("7")) << position;
  }
}

TEST_F(PositionTest, UnlabeledReferenceIsComparedWithEveryProbeFinger) {
  for (int position = 1; position <= kFingerCount - 2; ++position) {
    Fingers unlabeled = MakeLabeledFingers(7, 0, position, position);
    unlabeled[0].print.position = FingerPosition::kUnknown;
    gallery_.PutSubject("7", {unlabeled});
    EXPECT_THAT(gallery_.FindSubjectIds(MakeLabeledFingers(7, 0)), ElementsAre("7")) << position;
  }
}

}  // namespace
}  // namespace whorl::index
