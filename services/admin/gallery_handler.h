#pragma once

#include <absl/status/statusor.h>

#include "services/cluster/routing/router.h"
#include "whorl/v1/enrollment.pb.h"

namespace whorl::admin {

// Implements GalleryService. Each method implements the RPC of the same name, whose
// contract and errors are in enrollment.proto. `router` must outlive it. Thread-safe.
class GalleryHandler {
 public:
  explicit GalleryHandler(routing::Router& router) : router_(router) {}

  absl::StatusOr<v1::CreateGalleryResponse> CreateGallery(const base::RequestContext& context,
                                                          const v1::CreateGalleryRequest& request);
  absl::StatusOr<v1::GetGalleryResponse> GetGallery(const base::RequestContext& context,
                                                    const v1::GetGalleryRequest& request);
  absl::StatusOr<v1::ListGalleriesResponse> ListGalleries(const base::RequestContext& context,
                                                          const v1::ListGalleriesRequest& request);
  absl::StatusOr<v1::UpdateGalleryResponse> UpdateGallery(const base::RequestContext& context,
                                                          const v1::UpdateGalleryRequest& request);
  absl::StatusOr<v1::DeleteGalleryResponse> DeleteGallery(const base::RequestContext& context,
                                                          const v1::DeleteGalleryRequest& request);

 private:
  routing::Router& router_;
};

}  // namespace whorl::admin
