#include "services/enrollment/enrollment_handler.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <future>
#include <map>
#include <memory>

#include "matcher/score/threshold.h"
#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"
#include "services/common/base/fields.h"
#include "services/samples/proto_conversion.h"
#include "services/samples/stored_templates.h"

namespace whorl::enrollment {
namespace {

// Larger samples are images, which take far longer to extract than to look up.
constexpr size_t kMinImageBytes = 8 << 10;

void SetResult(absl::StatusOr<v1::EnrollResponse> response,
               v1::BulkEnrollResponse::Result& result) {
  if (response.ok()) {
    *result.mutable_response() = *std::move(response);
  } else {
    *result.mutable_error() = base::ToErrorProto(response.status());
  }
}

}  // namespace

absl::Status EnrollmentHandler::VerifySamePerson(const base::RequestContext& context,
                                                 PreparedEnrollment& prepared) {
  const std::string& id = prepared.request->subject_id();
  ABSL_ASSIGN_OR_RETURN(const auto subject,
                        router_.ReadSubject(context, prepared.gallery.id(), id, true));
  ABSL_ASSIGN_OR_RETURN(const std::vector<score::Encounter> encounters,
                        samples::DecodeEncounters(subject, /*include_pending=*/false, context));
  if (encounters.empty()) return subjects::SubjectNotFoundError(id);
  ABSL_ASSIGN_OR_RETURN(const score::SubjectScore score,
                        samples::ScoreEncounters(context, prepared.fingers.templates, encounters));
  if (const double threshold = score::ComputeFmrThreshold(score::kDefaultFmr);
      score.score < threshold) {
    const absl::Status error = base::MakeError(
        v1::ERROR_REASON_SUBJECT_MISMATCH, "these fingers do not match subject ", base::Quote(id),
        absl::StrFormat(" (score %.1f, threshold %.0f)", score.score, threshold),
        ": check the id, or allow the mismatch if they are other fingers of that person");
    return base::WithFingerReports(error, prepared.fingers.reports);
  }
  prepared.operation.mutable_enroll()->mutable_enrollment()->set_verified_uid(
      subject.data(score.encounter_index).uid());
  return absl::OkStatus();
}

absl::StatusOr<v1::EnrollResponse> EnrollmentHandler::CommitEnrollment(
    const base::RequestContext& context, PreparedEnrollment& prepared) {
  if (!prepared.creates_subject() && !prepared.request->allow_mismatch()) {
    // A retry returns the original result, even if the subject has changed since.
    ABSL_ASSIGN_OR_RETURN(const pb::OperationResult dry_run_result,
                          router_.WriteOne(context, prepared.MakeDryRunOperation()));
    if (!dry_run_result.encounter_id().empty()) return prepared.ToEnrollResponse(dry_run_result);
    ABSL_RETURN_IF_ERROR(VerifySamePerson(context, prepared));
  }
  if (prepared.requires_deduplication())
    return EnrollUnlessDuplicate(context, prepared, router_, searcher_);
  ABSL_ASSIGN_OR_RETURN(const auto result,
                        router_.WriteOne(context, std::move(prepared.operation)));
  return prepared.ToEnrollResponse(result);
}

absl::StatusOr<v1::EnrollResponse> EnrollmentHandler::Enroll(const base::RequestContext& context,
                                                             const v1::EnrollRequest& request) {
  ABSL_ASSIGN_OR_RETURN(
      PreparedEnrollment prepared,
      PreparedEnrollment::Create(request, router_.view().GetGallery(request.gallery())));
  base::ScopedSpan span(context.span, "extract");
  ABSL_RETURN_IF_ERROR(pool_.Run([&] { return prepared.ExtractFingers(); }));
  span.End();
  ABSL_RETURN_IF_ERROR(context.CheckActive());
  return CommitEnrollment(context, prepared);
}

absl::StatusOr<v1::ExtractResponse> EnrollmentHandler::Extract(const base::RequestContext&,
                                                               const v1::ExtractRequest& request) {
  const v1::TemplateFormat format = request.template_format() == v1::TEMPLATE_FORMAT_UNSPECIFIED
                                        ? v1::TEMPLATE_FORMAT_WHORL
                                        : request.template_format();
  ABSL_ASSIGN_OR_RETURN(samples::FingerSet fingers,
                        pool_.Run([&] { return samples::ReadFingers(request.samples()); }));
  v1::ExtractResponse response;
  for (const compare::FingerTemplate& finger : fingers.templates) {
    ABSL_ASSIGN_OR_RETURN(*response.add_prints(), samples::ToPrintProto(finger.print, format));
  }
  *response.mutable_fingers() = std::move(fingers.reports);
  return response;
}

// Lets a resumed import skip extraction for subjects that it has already stored. A dry run waits
// for pending writes, so template samples are checked only until a message has no stored subject.
void EnrollmentHandler::SkipAlreadyEnrolled(const base::RequestContext& context,
                                            PreparedBatch& batch, bool& is_resuming) {
  std::vector<pb::Operation> dry_runs;
  std::vector<absl::StatusOr<PreparedEnrollment>*> checked;
  for (absl::StatusOr<PreparedEnrollment>& prepared : batch) {
    if (!prepared.ok()) continue;
    if (!prepared->creates_subject()) break;  // It may change the results of later requests.
    const v1::EnrollRequest& request = *prepared->request;
    if (!is_resuming && request.ByteSizeLong() < kMinImageBytes * request.samples_size()) continue;
    dry_runs.push_back(prepared->MakeDryRunOperation());
    checked.push_back(&prepared);
  }
  const std::vector<pb::OperationResult> results = router_.Write(context, std::move(dry_runs));
  is_resuming = false;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].error().reason() == v1::ERROR_REASON_ALREADY_ENROLLED) {
      *checked[i] = base::FromErrorProto(results[i].error());
      is_resuming = true;
    }
  }
}

EnrollmentHandler::PreparedBatch EnrollmentHandler::PrepareBatch(
    const base::RequestContext& context, const v1::BulkEnrollRequest& message, bool& is_resuming) {
  PreparedBatch batch;
  // Cached, because each lookup of an unknown gallery name reads etcd.
  std::map<std::string_view, absl::StatusOr<pb::GalleryRecord>> galleries;
  for (const v1::EnrollRequest& request : message.requests()) {
    const auto [gallery, is_new] = galleries.try_emplace(request.gallery());
    if (is_new) gallery->second = router_.view().GetGallery(request.gallery());
    batch.push_back(PreparedEnrollment::Create(request, gallery->second));
  }
  SkipAlreadyEnrolled(context, batch, is_resuming);
  pool_.RunBulk([&] {
    tbb::parallel_for(size_t{0}, batch.size(), [&](size_t i) {
      if (!batch[i].ok()) return;
      batch[i]->is_bulk = true;
      if (absl::Status status = batch[i]->ExtractFingers(); !status.ok())
        batch[i] = std::move(status);
    });
  });
  return batch;
}

std::vector<absl::StatusOr<v1::EnrollResponse>> EnrollmentHandler::CreateSubjects(
    const base::RequestContext& context, std::span<PreparedEnrollment* const> enrollments,
    BulkDeduplicator& deduplicator) {
  if (enrollments.empty()) return {};
  if (enrollments.front()->requires_deduplication()) {
    return deduplicator.EnrollUnlessDuplicates(enrollments);
  }
  std::vector<pb::Operation> operations;
  operations.reserve(enrollments.size());
  for (PreparedEnrollment* prepared : enrollments)
    operations.push_back(std::move(prepared->operation));
  std::vector<absl::StatusOr<v1::EnrollResponse>> responses;
  for (const pb::OperationResult& result : router_.Write(context, std::move(operations))) {
    responses.push_back(enrollments[responses.size()]->ToEnrollResponse(result));
  }
  return responses;
}

v1::BulkEnrollResponse EnrollmentHandler::CommitBatch(const base::RequestContext& context,
                                                      PreparedBatch& batch, int64_t first_index,
                                                      BulkDeduplicator& deduplicator) {
  v1::BulkEnrollResponse response;
  // Consecutive requests that create subjects are committed together.
  std::vector<PreparedEnrollment*> group;
  std::vector<v1::BulkEnrollResponse::Result*> group_results;
  const auto commit_group = [&] {
    for (size_t n = 0; auto& group_response : CreateSubjects(context, group, deduplicator)) {
      SetResult(std::move(group_response), *group_results[n++]);
    }
    group.clear();
    group_results.clear();
  };
  for (size_t i = 0; i < batch.size(); ++i) {
    v1::BulkEnrollResponse::Result& result = *response.add_results();
    result.set_index(first_index + i);
    if (!batch[i].ok()) {
      SetResult(batch[i].status(), result);
    } else if (batch[i]->creates_subject()) {
      if (!group.empty() &&
          group.front()->requires_deduplication() != batch[i]->requires_deduplication()) {
        commit_group();
      }
      group.push_back(&*batch[i]);
      group_results.push_back(&result);
    } else {
      commit_group();
      const absl::Status active_status = context.CheckActive();
      SetResult(active_status.ok() ? CommitEnrollment(context, *batch[i]) : active_status, result);
    }
  }
  commit_group();
  return response;
}

absl::Status EnrollmentHandler::BulkEnroll(const base::RequestContext& context,
                                           ReceiveCallback receive, SendCallback send) {
  BulkDeduplicator deduplicator(context, router_, searcher_);
  // One message is committed while the next is prepared.
  std::future<absl::Status> pending_commit = std::async(std::launch::deferred, absl::OkStatus);
  bool is_resuming = true;
  for (int64_t first_index = 0;;) {
    auto message = std::make_unique<v1::BulkEnrollRequest>();
    ABSL_ASSIGN_OR_RETURN(const bool received, receive(*message));
    if (!received) return pending_commit.get();
    const int request_count = message->requests_size();
    if (request_count > base::kMaxBulkItems) {
      return base::InvalidFieldError("requests has ", request_count, " entries; the maximum is ",
                                     base::kMaxBulkItems);
    }
    PreparedBatch batch = PrepareBatch(context, *message, is_resuming);
    ABSL_RETURN_IF_ERROR(pending_commit.get());
    ABSL_RETURN_IF_ERROR(context.CheckActive());
    pending_commit = std::async(std::launch::async, [&, first_index, message = std::move(message),
                                                     batch = std::move(batch)]() mutable {
      return send(CommitBatch(context, batch, first_index, deduplicator));
    });
    first_index += request_count;
  }
}

}  // namespace whorl::enrollment
