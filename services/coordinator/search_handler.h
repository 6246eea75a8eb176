#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "services/common/base/compute_pool.h"
#include "services/coordinator/gallery_searcher.h"
#include "services/samples/finger_set.h"
#include "whorl/v1/search.pb.h"

namespace whorl::coordinator {

// Implements SearchService. Each method implements the RPC of the same name, whose
// contract and errors are in search.proto. The constructor's arguments must outlive it.
// Thread-safe.
class SearchHandler {
 public:
  SearchHandler(routing::Router& router, GallerySearcher& searcher, base::ComputePool& pool)
      : router_(router), searcher_(searcher), pool_(pool) {}

  absl::StatusOr<v1::IdentifyResponse> Identify(const base::RequestContext& context,
                                                const v1::IdentifyRequest& request);
  absl::StatusOr<v1::VerifyResponse> Verify(const base::RequestContext& context,
                                            const v1::VerifyRequest& request);
  absl::StatusOr<v1::CompareResponse> Compare(const base::RequestContext& context,
                                              const v1::CompareRequest& request);
  absl::StatusOr<v1::ListDuplicatesResponse> ListDuplicates(
      const base::RequestContext& context, const v1::ListDuplicatesRequest& request);

 private:
  absl::StatusOr<samples::FingerSet> ReadProbe(const base::RequestContext& context,
                                               const samples::SampleList& samples,
                                               bool is_bulk = false);
  absl::StatusOr<samples::FingerSet> ReadStoredProbe(const base::RequestContext& context,
                                                     const pb::SubjectKey& key);
  absl::StatusOr<std::vector<pb::GalleryRecord>> ResolveGalleries(
      const v1::IdentifyRequest& request);
  // Repeats the search `scan` with each correction of `probe`.
  v1::ProbeCorrection SearchCorrections(const base::RequestContext& context,
                                        const samples::FingerSet& probe, pb::ScanQuery scan,
                                        GallerySearcher::Options options);

  routing::Router& router_;
  GallerySearcher& searcher_;
  base::ComputePool& pool_;
};

}  // namespace whorl::coordinator
