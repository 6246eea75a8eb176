#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "services/samples/finger_set.h"
#include "storage/shard/subject_key.h"
#include "whorl/internal/v1/worker.pb.h"
#include "whorl/v1/enrollment.pb.h"

namespace whorl::enrollment {

// Returns INVALID_ARGUMENT if `name` is empty or longer than 64 bytes.
absl::Status CheckAttributeName(std::string_view name);

using AttributeMap = google::protobuf::Map<std::string, std::string>;
using AttributeNames = google::protobuf::RepeatedPtrField<std::string>;

// Validates the request fields of these names. Returns INVALID_ARGUMENT.
absl::Status CheckAttributeChanges(const AttributeMap& attributes,
                                   const AttributeNames& removed_attributes);

// Returns a canonical encoding of the two fields, for MakeRequestRecord.
std::string SerializeAttributeChanges(const AttributeMap& attributes,
                                      const AttributeNames& removed_attributes);

// A validated EnrollRequest and the replicated operation built from it. Not thread-safe.
struct PreparedEnrollment {
  // Validates `request`, which must outlive the result, and builds the operation without its
  // templates, which suffices for a dry run. Returns INVALID_ARGUMENT, or the error of `gallery`.
  static absl::StatusOr<PreparedEnrollment> Create(
      const v1::EnrollRequest& request, const absl::StatusOr<pb::GalleryRecord>& gallery);

  // Extracts the request's fingers and adds their templates to the operation, on the threads of
  // the caller's oneTBB arena. Returns the errors of samples::ReadFingers.
  absl::Status ExtractFingers();

  // Returns an operation that reports the enrollment's result without storing anything.
  pb::Operation MakeDryRunOperation() const;

  bool creates_subject() const { return enrollment().mode() == pb::Enrollment::MODE_CREATE; }
  bool requires_deduplication() const { return request->deduplicate() || gallery.deduplicate(); }
  const pb::Enrollment& enrollment() const { return operation.enroll().enrollment(); }

  // Returns a response with every field except the outcome and the encounter ID.
  v1::EnrollResponse MakeBaseResponse() const;
  // Returns the response for the operation's `result`, or its error.
  absl::StatusOr<v1::EnrollResponse> ToEnrollResponse(const pb::OperationResult& result) const;

  const v1::EnrollRequest* request = nullptr;
  bool is_bulk = false;  // Whether the duplicate search runs at bulk priority.
  pb::GalleryRecord gallery;
  pb::Operation operation;
  samples::FingerSet fingers;
};

// Returns the digests that a subject's record stores to detect a retry of a write. An empty
// `request_id` is replaced by a random one, for the server's own retries.
absl::StatusOr<pb::RequestRecord> MakeRequestRecord(std::string_view request_id,
                                                    std::string_view content);

}  // namespace whorl::enrollment
