#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <span>
#include <vector>

#include "services/common/base/compute_pool.h"
#include "services/coordinator/gallery_searcher.h"
#include "services/enrollment/deduplicator.h"
#include "services/enrollment/prepared_enrollment.h"

namespace whorl::enrollment {

// Implements the RPCs of EnrollmentService that take samples, whose contracts and errors are in
// enrollment.proto. The constructor's arguments must outlive it. Thread-safe.
class EnrollmentHandler {
 public:
  // Reads the next message. Returns false at the end of the stream.
  using ReceiveCallback = absl::FunctionRef<absl::StatusOr<bool>(v1::BulkEnrollRequest&)>;
  // Sends one response, possibly concurrently with a ReceiveCallback. Returns an error once the
  // call is cancelled.
  using SendCallback = absl::FunctionRef<absl::Status(const v1::BulkEnrollResponse&)>;

  EnrollmentHandler(routing::Router& router, coordinator::GallerySearcher& searcher,
                    base::ComputePool& pool)
      : router_(router), searcher_(searcher), pool_(pool) {}

  absl::StatusOr<v1::EnrollResponse> Enroll(const base::RequestContext& context,
                                            const v1::EnrollRequest& request);
  absl::Status BulkEnroll(const base::RequestContext& context, ReceiveCallback receive,
                          SendCallback send);
  absl::StatusOr<v1::ExtractResponse> Extract(const base::RequestContext& context,
                                              const v1::ExtractRequest& request);

 private:
  using PreparedBatch = std::vector<absl::StatusOr<PreparedEnrollment>>;

  // Returns SUBJECT_MISMATCH unless the fingers match the existing subject.
  absl::Status VerifySamePerson(const base::RequestContext& context, PreparedEnrollment& prepared);
  absl::StatusOr<v1::EnrollResponse> CommitEnrollment(const base::RequestContext& context,
                                                      PreparedEnrollment& prepared);

  void SkipAlreadyEnrolled(const base::RequestContext& context, PreparedBatch& batch,
                           bool& is_resuming);
  // Commits `enrollments`, which create subjects, and either all or none of which deduplicate.
  std::vector<absl::StatusOr<v1::EnrollResponse>> CreateSubjects(
      const base::RequestContext& context, std::span<PreparedEnrollment* const> enrollments,
      BulkDeduplicator& deduplicator);
  PreparedBatch PrepareBatch(const base::RequestContext& context,
                             const v1::BulkEnrollRequest& message, bool& is_resuming);
  v1::BulkEnrollResponse CommitBatch(const base::RequestContext& context, PreparedBatch& batch,
                                     int64_t first_index, BulkDeduplicator& deduplicator);

  routing::Router& router_;
  coordinator::GallerySearcher& searcher_;
  base::ComputePool& pool_;
};

}  // namespace whorl::enrollment
