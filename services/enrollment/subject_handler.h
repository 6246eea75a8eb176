#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "services/cluster/routing/router.h"
#include "whorl/v1/enrollment.pb.h"

namespace whorl::enrollment {

// Implements the RPCs of EnrollmentService that read, update and erase subjects, whose contracts
// and errors are in enrollment.proto. The constructor's arguments must outlive it. Thread-safe.
class SubjectHandler {
 public:
  SubjectHandler(routing::Router& router, routing::WorkerDirectory& workers)
      : router_(router), workers_(workers) {}

  absl::StatusOr<v1::GetSubjectResponse> GetSubject(const base::RequestContext& context,
                                                    const v1::GetSubjectRequest& request);
  absl::StatusOr<v1::ListSubjectsResponse> ListSubjects(const base::RequestContext& context,
                                                        const v1::ListSubjectsRequest& request);
  absl::StatusOr<v1::UpdateSubjectResponse> UpdateSubject(const base::RequestContext& context,
                                                          const v1::UpdateSubjectRequest& request);
  absl::StatusOr<v1::EraseSubjectResponse> EraseSubject(const base::RequestContext& context,
                                                        const v1::EraseSubjectRequest& request);
  absl::StatusOr<v1::EraseEncounterResponse> EraseEncounter(
      const base::RequestContext& context, const v1::EraseEncounterRequest& request);
  absl::StatusOr<v1::GetErasureResponse> GetErasure(const base::RequestContext& context,
                                                    const v1::GetErasureRequest& request);

 private:
  absl::StatusOr<pb::SubjectKey> ResolveSubjectKey(const std::string& gallery,
                                                   const std::string& subject_id);
  // Erases one encounter, or the whole subject if `encounter_id` is empty.
  absl::StatusOr<pb::OperationResult> WriteErasure(const base::RequestContext& context,
                                                   pb::SubjectKey key,
                                                   const std::string& encounter_id,
                                                   const std::string& request_id);

  routing::Router& router_;
  routing::WorkerDirectory& workers_;
};

}  // namespace whorl::enrollment
