#include "services/cluster/subjects/subject_state_machine.h"

#include <absl/status/status_macros.h>

#include <algorithm>

#include "services/cluster/subjects/record_edits.h"
#include "services/cluster/subjects/subject_restore.h"
#include "services/common/base/errors.h"

namespace whorl::subjects {
namespace {

pb::OperationResult GetRecordedResult(const pb::RequestRecord& request) {
  if (request.aborted()) {
    return MakeErrorResult(base::MakeError(
        v1::ERROR_REASON_CONCURRENT_CHANGE,
        "the subject was erased while this enrollment was being checked for duplicates"));
  }
  pb::OperationResult result;
  result.set_encounter_id(request.encounter_id());
  result.set_encounter_count(request.erased_count());
  result.set_updated(request.updated());
  return result;
}

absl::Status CheckSameRequest(const pb::RequestRecord& original, const pb::RequestRecord& retry,
                              bool is_erasure = false) {
  // An erasure clears the content digests of enrollments and updates, but not those of erasures.
  const bool is_same = original.content_digest().empty()
                           ? !is_erasure
                           : original.content_digest() == retry.content_digest();
  if (is_same) return absl::OkStatus();
  return base::MakeError(v1::ERROR_REASON_REQUEST_ID_REUSED,
                         "request_id was already used with different content: use a new one");
}

Transition ReplayRequest(const pb::RequestRecord& original, const pb::RequestRecord& retry,
                         bool is_erasure = false) {
  const absl::Status status = CheckSameRequest(original, retry, is_erasure);
  return status.ok() ? Transition{.result = GetRecordedResult(original)} : RejectOperation(status);
}

absl::Status EncounterNotFound(const pb::SubjectRecord& record, std::string_view id) {
  return base::MakeError(v1::ERROR_REASON_ENCOUNTER_NOT_FOUND, "subject ",
                         base::Quote(record.subject_id()), " has no encounter ", base::Quote(id));
}

absl::Status CheckAttributeCount(int64_t attribute_count) {
  if (attribute_count <= kMaxAttributes) return absl::OkStatus();
  return base::InvalidFieldError("the subject would have ", attribute_count,
                                 " attributes; the maximum is ", kMaxAttributes);
}

absl::Status CheckEnrollment(const pb::SubjectRecord& record, const pb::Enrollment& enrollment) {
  const pb::EncounterRecord& encounter = enrollment.encounter();
  const bool is_replacement = enrollment.mode() == pb::Enrollment::MODE_REPLACE;
  if (!is_replacement && std::ranges::contains(record.encounters(), encounter.samples_digest(),
                                               &pb::EncounterRecord::samples_digest)) {
    return base::MakeError(v1::ERROR_REASON_ALREADY_ENROLLED, "subject ",
                           base::Quote(record.subject_id()),
                           " already exists, with identical samples");
  }
  if (enrollment.mode() == pb::Enrollment::MODE_CREATE) {
    if (record.encounters().empty()) return absl::OkStatus();
    return base::MakeError(v1::ERROR_REASON_SUBJECT_EXISTS, "subject ",
                           base::Quote(record.subject_id()),
                           " already exists: use another id, or add an encounter");
  }
  if (record.encounters().empty()) return SubjectNotFoundError(record.subject_id());
  if (is_replacement && !HasEncounter(record, encounter.id())) {
    return EncounterNotFound(record, encounter.id());
  }
  if (!is_replacement && HasEncounter(record, encounter.id())) {
    return base::MakeError(v1::ERROR_REASON_ENCOUNTER_EXISTS, "subject ",
                           base::Quote(record.subject_id()), " already has an encounter ",
                           base::Quote(encounter.id()));
  }
  if (!is_replacement && record.encounters_size() >= kMaxEncounters) {
    return base::InvalidFieldError("the subject has the maximum of ", kMaxEncounters,
                                   " encounters: replace one");
  }
  const auto new_attribute_count = std::ranges::count_if(
      enrollment.attributes(),
      [&](const auto& pair) { return !record.attributes().contains(pair.first); });
  ABSL_RETURN_IF_ERROR(CheckAttributeCount(record.attributes_size() + new_attribute_count));
  if (enrollment.verified_uid() != 0 && !HasUid(record, enrollment.verified_uid())) {
    return base::MakeError(v1::ERROR_REASON_CONCURRENT_CHANGE,
                           "the encounter that these fingers matched was erased concurrently");
  }
  return absl::OkStatus();
}

Transition CommitEnrollment(pb::SubjectRecord record, pb::Enrollment enrollment) {
  const pb::EncounterRecord& encounter = enrollment.encounter();
  const int64_t time_us =
      enrollment.time_us() != 0 ? enrollment.time_us() : encounter.create_time_us();
  if (!record.encounters().empty()) AdvanceAttributeTime(record, time_us);
  const auto is_replaced = [&](const pb::EncounterRecord& existing) {
    return existing.id() == encounter.id();
  };
  // A replacement keeps the attributes of the encounter that it erases.
  for (pb::EncounterRecord& existing : *record.mutable_encounters()) {
    if (is_replaced(existing)) existing.clear_overwritten_attributes();
  }
  const int replaced_count = EraseEncounters(record, time_us, is_replaced);
  pb::OperationResult result = GetRecordedResult(enrollment.request());
  for (const auto& [name, value] : enrollment.attributes()) {
    if (!record.encounters().empty()) {
      pb::OverwrittenAttribute& entry =
          *enrollment.mutable_encounter()->add_overwritten_attributes();
      entry.set_name(name);
      if (record.attributes().contains(name))
        entry.set_previous_value(record.attributes().at(name));
    }
    (*record.mutable_attributes())[name] = value;
  }
  AppendRequestRecord(record, std::move(*enrollment.mutable_request()));
  *record.add_encounters() = std::move(*enrollment.mutable_encounter());
  return MakeTransition(std::move(record), std::move(result), replaced_count > 0);
}

// Applies the fields `attributes`, `removed_attributes` and `time_us` of `update` to `record`.
// Returns whether that changed an attribute.
template <typename Update>
absl::StatusOr<bool> UpdateAttributes(pb::SubjectRecord& record, const Update& update) {
  bool changed = false;
  for (const std::string& name : update.removed_attributes()) {
    changed |= AssignAttribute(record, name, nullptr);
  }
  for (const auto& [name, value] : update.attributes()) {
    changed |= AssignAttribute(record, name, &value);
  }
  ABSL_RETURN_IF_ERROR(CheckAttributeCount(record.attributes_size()));
  if (changed) AdvanceAttributeTime(record, update.time_us());
  return changed;
}

Transition CommitUpdate(pb::SubjectRecord record, pb::RequestRecord request, bool changed) {
  request.set_updated(changed);
  pb::OperationResult result = GetRecordedResult(request);
  AppendRequestRecord(record, std::move(request));
  return MakeTransition(std::move(record), std::move(result), /*removes_encounter=*/false);
}

Transition ApplyUpdate(pb::SubjectRecord record, const pb::Operation::Update& update) {
  if (const auto* original = FindRequest(record, update.request().id_digest())) {
    return ReplayRequest(*original, update.request());
  }
  if (record.has_pending()) return RejectOperation(PendingEnrollmentError());
  if (record.encounters().empty())
    return RejectOperation(SubjectNotFoundError(record.subject_id()));
  const absl::StatusOr<bool> changed = UpdateAttributes(record, update);
  if (!changed.ok()) return RejectOperation(changed.status());
  return CommitUpdate(std::move(record), update.request(), *changed);
}

// Applies the attributes of an enrollment whose samples the subject already has. Rejects it with
// `already_enrolled_error` if they are unchanged.
Transition ApplyRepeatedEnrollment(pb::SubjectRecord record, const pb::Operation::Enroll& enroll,
                                   const absl::Status& already_enrolled_error) {
  const pb::Enrollment& enrollment = enroll.enrollment();
  const absl::StatusOr<bool> changed = UpdateAttributes(record, enrollment);
  if (!changed.ok()) return RejectOperation(changed.status());
  if (!*changed) return RejectOperation(already_enrolled_error);
  if (enroll.dry_run()) return {};
  pb::RequestRecord request = enrollment.request();
  request.set_encounter_id(std::ranges::find(record.encounters(),
                                             enrollment.encounter().samples_digest(),
                                             &pb::EncounterRecord::samples_digest)
                               ->id());
  return CommitUpdate(std::move(record), std::move(request), /*changed=*/true);
}

Transition ApplyEnroll(pb::SubjectRecord record, pb::Operation::Enroll& enroll) {
  pb::Enrollment& enrollment = *enroll.mutable_enrollment();
  if (const auto* original = FindRequest(record, enrollment.request().id_digest())) {
    return ReplayRequest(*original, enrollment.request());
  }
  pb::OperationResult pending;
  pending.set_pending(true);
  if (record.has_pending()) {
    if (enroll.dry_run()) return {};
    const pb::RequestRecord& original = record.pending().request();
    if (original.id_digest() != enrollment.request().id_digest() || enrollment.token() == 0) {
      return RejectOperation(PendingEnrollmentError());
    }
    if (const absl::Status status = CheckSameRequest(original, enrollment.request());
        !status.ok()) {
      return RejectOperation(status);
    }
    if (record.pending().token() == enrollment.token()) return {.result = std::move(pending)};
    // A retry takes over from the earlier attempt, which may have been abandoned.
    record.mutable_pending()->set_token(enrollment.token());
    return MakeTransition(std::move(record), std::move(pending), /*removes_encounter=*/false);
  }
  if (const absl::Status status = CheckEnrollment(record, enrollment); !status.ok()) {
    if (enrollment.update_attributes() &&
        base::GetErrorReason(status) == v1::ERROR_REASON_ALREADY_ENROLLED) {
      return ApplyRepeatedEnrollment(std::move(record), enroll, status);
    }
    return RejectOperation(status);
  }
  if (enroll.dry_run()) return {};

  Transition transition;
  if (enrollment.token() == 0) {
    transition = CommitEnrollment(std::move(record), std::move(enrollment));
  } else {
    *record.mutable_pending() = std::move(enrollment);
    transition = MakeTransition(std::move(record), std::move(pending), /*removes_encounter=*/false);
  }
  if (transition.change) *transition.change->add_data() = std::move(*enroll.mutable_data());
  return transition;
}

Transition ApplyResolvePending(pb::SubjectRecord record,
                               const pb::Operation::ResolvePending& resolution) {
  pb::OperationResult expired;
  expired.set_token_expired(true);
  if (!record.has_pending() || record.pending().token() != resolution.token()) {
    const pb::RequestRecord* request = FindRequest(record, resolution.request_id_digest());
    return {.result = request == nullptr ? expired : GetRecordedResult(*request)};
  }
  pb::Enrollment enrollment = std::move(*record.mutable_pending());
  record.clear_pending();
  if (resolution.commit() && record.sequence() <= resolution.sequence()) {
    return CommitEnrollment(std::move(record), std::move(enrollment));
  }
  return MakeTransition(std::move(record), std::move(expired), /*removes_encounter=*/true);
}

Transition DeleteWithoutTombstone(const pb::SubjectRecord& record) {
  if (shard::IsEmptyRecord(record)) return {};
  return MakeTransition(shard::MakeEmptyRecord(shard::MakeSubjectKey(record)), {},
                        /*removes_encounter=*/true);
}

Transition ApplyErase(pb::SubjectRecord record, const pb::Operation::Erase& erase) {
  if (!erase.has_request()) return DeleteWithoutTombstone(record);
  if (const auto* original = FindRequest(record, erase.request().id_digest())) {
    return ReplayRequest(*original, erase.request(), /*is_erasure=*/true);
  }
  const std::string& id = erase.encounter_id();
  if (record.encounters().empty() && !(id.empty() && record.has_pending())) {
    return RejectOperation(SubjectNotFoundError(record.subject_id()));
  }
  if (!id.empty() && !HasEncounter(record, id))
    return RejectOperation(EncounterNotFound(record, id));

  pb::RequestRecord request = erase.request();
  request.set_erased_count(EraseEncounters(record, erase.time_us(), [&](const auto& existing) {
    return id.empty() || existing.id() == id;
  }));
  if (record.has_pending()) {
    pb::RequestRecord aborted = record.pending().request();
    aborted.set_aborted(true);
    aborted.clear_content_digest();
    AppendRequestRecord(record, std::move(aborted));
    record.add_erased_uids(record.pending().encounter().uid());
    record.set_erase_time_us(erase.time_us());
    record.clear_pending();
  }
  if (record.encounters().empty()) ClearAttributes(record);
  pb::OperationResult result = GetRecordedResult(request);
  AppendRequestRecord(record, std::move(request));
  return MakeTransition(std::move(record), std::move(result), /*removes_encounter=*/true);
}

}  // namespace

pb::SubjectKey MakeSubjectKeyProto(uint64_t gallery_id, std::string_view subject_id) {
  pb::SubjectKey key;
  key.set_gallery_id(gallery_id);
  key.set_subject_id(subject_id);
  return key;
}

pb::OperationResult MakeErrorResult(const absl::Status& status) {
  pb::OperationResult result;
  *result.mutable_error() = base::ToErrorProto(status);
  return result;
}

bool IsEncounterErased(const pb::SubjectRecord& record, std::string_view encounter_id) {
  return !HasEncounter(record, encounter_id) &&
         std::ranges::contains(record.requests(), encounter_id, &pb::RequestRecord::encounter_id);
}

absl::Status SubjectNotFoundError(std::string_view subject_id) {
  return base::MakeError(v1::ERROR_REASON_SUBJECT_NOT_FOUND, "the gallery has no subject ",
                         base::Quote(subject_id));
}

Transition ApplyOperation(pb::SubjectRecord record, pb::Operation operation) {
  switch (operation.kind_case()) {
    case pb::Operation::kEnroll:
      return ApplyEnroll(std::move(record), *operation.mutable_enroll());
    case pb::Operation::kResolvePending:
      return ApplyResolvePending(std::move(record), operation.resolve_pending());
    case pb::Operation::kErase:
      return ApplyErase(std::move(record), operation.erase());
    case pb::Operation::kRestore:
      return ApplyRestore(std::move(record), *operation.mutable_restore());
    case pb::Operation::kUpdate:
      return ApplyUpdate(std::move(record), operation.update());
    case pb::Operation::kMigrate:
      if (operation.migrate().subject().record().sequence() <= record.sequence()) return {};
      return {.change = std::move(*operation.mutable_migrate()->mutable_subject())};
    case pb::Operation::kBarrier:
      return {};
    default:
      return RejectOperation(
          absl::UnimplementedError("this worker's release does not support the operation"));
  }
}

}  // namespace whorl::subjects
