#include "services/coordinator/gallery_searcher.h"

#include <absl/status/status_macros.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <tuple>

#include "matcher/score/threshold.h"
#include "services/common/base/compute_pool.h"

namespace whorl::coordinator {
namespace {

constexpr size_t kMaxCachedSizes = 10'000;

// Filters with the same hash are assumed to select the same number of prints.
uint64_t HashFilter(const pb::ScanQuery& scan) {
  uint64_t hash = scan.subject_ids_size();
  for (const auto& [name, value] : scan.attribute_filter()) {
    hash += shard::ComputeStableHash(absl::StrCat(name, "=", value));
  }
  return hash;
}

auto MakeSortKey(const pb::Hit& hit) {
  const v1::Candidate& candidate = hit.candidate();
  return std::tuple(!candidate.matched(), -candidate.score(), std::string_view(candidate.gallery()),
                    std::string_view(candidate.subject_id()));
}

pb::GalleryResult MergeGalleryResults(std::vector<pb::QueryResult>& answers, uint64_t gallery_id) {
  pb::GalleryResult merged;
  for (pb::QueryResult& query_result : answers) {
    for (pb::GalleryResult& gallery_result : *query_result.mutable_galleries()) {
      if (gallery_result.gallery_id() != gallery_id) continue;
      merged.set_subject_count(merged.subject_count() + gallery_result.subject_count());
      merged.set_print_count(merged.print_count() + gallery_result.print_count());
      for (pb::Hit& hit : *gallery_result.mutable_hits()) *merged.add_hits() = std::move(hit);
    }
  }
  return merged;
}

}  // namespace

size_t GetBulkSearchConcurrency() { return std::clamp(4 * base::GetCoreCount(), 32, 128); }

double GetGalleryFpir(const pb::GalleryRecord& gallery) {
  return gallery.fpir() > 0 ? gallery.fpir() : score::kDefaultFpir;
}

std::optional<GallerySearcher::GallerySize> GallerySearcher::FindCachedSize(
    const pb::ScanQuery& scan, uint64_t gallery_id) {
  const std::pair key(gallery_id, HashFilter(scan));
  const absl::ReaderMutexLock lock(mutex_);
  const auto entry = cached_sizes_.find(key);
  return entry == cached_sizes_.end() ? std::nullopt : std::optional(entry->second);
}

GallerySearcher::GallerySize GallerySearcher::EstimateGallerySize(
    const base::RequestContext& context, const pb::ScanQuery& scan, uint64_t gallery_id) {
  if (const std::optional<GallerySize> size = FindCachedSize(scan, gallery_id)) return *size;
  if (!scan.subject_ids().empty()) return {scan.subject_ids_size(), scan.subject_ids_size()};
  auto counts = router_.CountSubjects(context);
  if (!counts.ok()) return {};  // The scan reports the error.
  return {(*counts)[gallery_id].subject_count(), (*counts)[gallery_id].print_count()};
}

void GallerySearcher::CacheGallerySize(const pb::ScanQuery& scan, uint64_t gallery_id,
                                       GallerySize size) {
  if (FindCachedSize(scan, gallery_id) == size) return;
  const absl::MutexLock lock(mutex_);
  if (cached_sizes_.size() >= kMaxCachedSizes) cached_sizes_.clear();
  cached_sizes_[{gallery_id, HashFilter(scan)}] = size;
}

absl::StatusOr<GallerySearcher::MergedSearchResult> GallerySearcher::SearchGalleries(
    const base::RequestContext& context, pb::ScanQuery scan, const Options& options) {
  const double fpir = options.fpir / options.galleries.size();
  std::vector<GallerySize> sizes;
  sizes.reserve(options.galleries.size());
  for (const auto& gallery : options.galleries)
    sizes.push_back(EstimateGallerySize(context, scan, gallery.id()));
  pb::Query query;
  *query.mutable_scan() = std::move(scan);

  // Workers derive their stage thresholds from the gallery's size, which is known exactly only from
  // their results. The search is repeated if the estimate was too inaccurate.
  for (bool is_first_attempt = true;; is_first_attempt = false) {
    query.mutable_scan()->clear_galleries();
    for (size_t i = 0; i < sizes.size(); ++i) {
      pb::ScanQuery::Gallery& gallery = *query.mutable_scan()->add_galleries();
      gallery.set_id(options.galleries[i].id());
      gallery.set_print_count(std::max<int64_t>(sizes[i].print_count, 1));
      if (!options.include_non_matches) {
        gallery.set_min_score(score::ComputeFpirThreshold(
            fpir, (sizes[i].subject_count - options.ignored_subject_count) / 2));
      }
    }
    ABSL_ASSIGN_OR_RETURN(routing::LinearizableRead::Result result,
                          router_.Read(context, query, {}, options.allow_partial));

    MergedSearchResult search_result{.threshold = std::numeric_limits<double>::infinity(),
                                     .missing_shards = std::move(result.missing_shards)};
    bool must_repeat = false;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const pb::ScanQuery::Gallery& gallery_query = query.scan().galleries(i);
      pb::GalleryResult merged = MergeGalleryResults(result.shard_results, gallery_query.id());
      const double threshold =
          score::ComputeFpirThreshold(fpir, merged.subject_count() - options.ignored_subject_count);
      sizes[i] = {merged.subject_count(), merged.print_count()};
      if (search_result.missing_shards.empty())
        CacheGallerySize(query.scan(), gallery_query.id(), sizes[i]);
      must_repeat |= threshold < gallery_query.min_score() ||
                     (is_first_attempt &&
                      std::bit_width<uint64_t>(gallery_query.print_count()) !=
                          std::bit_width<uint64_t>(std::max<int64_t>(merged.print_count(), 1)));
      search_result.threshold = std::min(search_result.threshold, threshold);
      search_result.max_threshold = std::max(search_result.max_threshold, threshold);
      search_result.subject_count += merged.subject_count();
      search_result.print_count += merged.print_count();
      for (pb::Hit& hit : *merged.mutable_hits()) {
        v1::Candidate& candidate = *hit.mutable_candidate();
        candidate.set_gallery(options.galleries[i].name());
        candidate.set_threshold(threshold);
        candidate.set_matched(candidate.score() >= threshold);
        if (candidate.matched() || options.include_non_matches)
          search_result.hits.push_back(std::move(hit));
      }
    }
    if (must_repeat) continue;
    std::ranges::sort(search_result.hits, [](const pb::Hit& a, const pb::Hit& b) {
      return MakeSortKey(a) < MakeSortKey(b);
    });
    return search_result;
  }
}

}  // namespace whorl::coordinator
