#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <vector>

#include "services/coordinator/gallery_searcher.h"
#include "services/enrollment/prepared_enrollment.h"

namespace whorl::enrollment {

// Commits `prepared` unless it matches another subject, in which case the response has
// OUTCOME_DUPLICATE and the candidates. Returns INCONCLUSIVE_PROBE if nothing matches and the
// fingers are too poor to match their own mates. Blocks while it runs
// subjects::DeduplicationProtocol. After an error it tries to remove its pending record.
// Thread-safe.
absl::StatusOr<v1::EnrollResponse> EnrollUnlessDuplicate(const base::RequestContext& context,
                                                         const PreparedEnrollment& prepared,
                                                         routing::Router& router,
                                                         coordinator::GallerySearcher& searcher);

// Deduplicates the enrollments of one stream with subjects::DeduplicateBatch, in batches whose size
// adapts to the duration of a search. The constructor's arguments must outlive it. Not thread-safe.
class BulkDeduplicator {
 public:
  BulkDeduplicator(const base::RequestContext& context, routing::Router& router,
                   coordinator::GallerySearcher& searcher)
      : context_(context), router_(router), searcher_(searcher) {}

  // Returns the results of calling EnrollUnlessDuplicate on each of `enrollments` in order. Each
  // must create a subject.
  std::vector<absl::StatusOr<v1::EnrollResponse>> EnrollUnlessDuplicates(
      std::span<const PreparedEnrollment* const> enrollments);

 private:
  static constexpr size_t kMinBatchSize = 8;
  static constexpr size_t kMaxBatchSize = 512;

  const base::RequestContext& context_;
  routing::Router& router_;
  coordinator::GallerySearcher& searcher_;
  size_t max_batch_size_ = 4 * kMinBatchSize;
};

}  // namespace whorl::enrollment
