#pragma once

#include <absl/container/btree_map.h>
#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "matcher/index/gallery_index.h"
#include "matcher/index/index_entry.h"
#include "matcher/index/search.h"
#include "matcher/score/threshold.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::index {

using Fingers = std::vector<compare::FingerTemplate>;

// Returns one synthetic finger of unknown position.
inline Fingers MakeSingleFinger(uint64_t finger_seed, int impression_index) {
  return {compare::MakeTemplate(synth::GenerateSyntheticPrint(finger_seed, impression_index))};
}

// Returns options with the stage thresholds and the decision threshold of such a gallery.
inline SearchOptions MakeSearchOptions(int64_t gallery_print_count = 1'000'000) {
  return {.gallery_print_count = gallery_print_count,
          .min_score = score::ComputeFpirThreshold(score::kDefaultFpir, gallery_print_count)};
}

// Returns the subject IDs of the candidates of `result`, which must be OK.
inline std::vector<std::string> GetSubjectIds(const absl::StatusOr<SearchResult>& result) {
  std::vector<std::string> subject_ids;
  for (const Candidate& candidate : result.value().candidates) {
    subject_ids.push_back(candidate.subject_id);
  }
  return subject_ids;
}

// An index with an in-memory template store.
class TestGallery : public TemplateSource {
 public:
  // Replaces the subject's encounters, or removes the subject if `encounters` is empty.
  void PutSubject(const std::string& subject_id, const std::vector<Fingers>& encounters,
                  const std::string& tag = "") {
    SubjectUpdate update{.subject_id = subject_id, .tag = tag};
    subjects_[subject_id].clear();
    for (const Fingers& fingers : encounters) {
      update.entries.push_back(MakeIndexEntry(fingers));
      subjects_[subject_id].push_back({absl::StrCat("e", update.entries.size()), fingers});
    }
    ASSERT_TRUE(index.ApplyUpdates({&update, 1}).ok());
  }

  absl::StatusOr<std::vector<std::vector<score::Encounter>>> ReadEncounters(
      std::span<const std::string_view> subject_ids) const override {
    ABSL_RETURN_IF_ERROR(read_status);
    std::vector<std::vector<score::Encounter>> encounters;
    for (const std::string_view id : subject_ids) encounters.push_back(subjects_.at(id));
    return encounters;
  }

  absl::StatusOr<SearchResult> RunSearch(Fingers fingers,
                                         const SearchOptions& options = MakeSearchOptions()) const {
    return SearchIndex(*index.GetSnapshot(), *this, Probe(std::move(fingers)), options);
  }

  std::vector<std::string> FindSubjectIds(
      Fingers fingers, const SearchOptions& options = MakeSearchOptions()) const {
    return GetSubjectIds(RunSearch(std::move(fingers), options));
  }

  GalleryIndex index;
  absl::Status read_status;  // If not OK, ReadEncounters returns it.

 private:
  absl::btree_map<std::string, std::vector<score::Encounter>> subjects_;
};

inline constexpr int kSharedSubjectCount = 1500;

// Returns a gallery in which subject "N" has impression 0 of finger N and the tag "even" or "odd".
inline const TestGallery& GetSharedGallery() {
  static const TestGallery* const kGallery = [] {
    auto* gallery = new TestGallery;
    for (int i = 0; i < kSharedSubjectCount; ++i) {
      gallery->PutSubject(absl::StrCat(i), {MakeSingleFinger(i, 0)}, i % 2 == 0 ? "even" : "odd");
    }
    return gallery;
  }();
  return *kGallery;
}

}  // namespace whorl::index
