#include "services/cluster/subjects/subject_restore.h"

#include <algorithm>
#include <set>

#include "services/cluster/subjects/record_edits.h"
#include "services/common/base/errors.h"

namespace whorl::subjects {
namespace {

// Gives `record` the newer of its own attributes and those of `backed_up`, another version of the
// same subject. Returns whether it replaced them.
bool RestoreAttributes(const pb::SubjectRecord& backed_up, bool gained_encounter,
                       pb::SubjectRecord& record) {
  if (backed_up.encounters().empty()) return false;
  if (backed_up.attribute_time_us() > record.attribute_time_us()) {
    *record.mutable_attributes() = backed_up.attributes();
    record.set_attribute_time_us(backed_up.attribute_time_us());
    for (pb::EncounterRecord& encounter : *record.mutable_encounters()) {
      const auto version =
          std::ranges::find(backed_up.encounters(), encounter.uid(), &pb::EncounterRecord::uid);
      if (version == backed_up.encounters().end()) continue;
      *encounter.mutable_overwritten_attributes() = version->overwritten_attributes();
    }
    return true;
  }
  // Release 0.1.0 stores no time, and changes attributes only when it adds an encounter.
  if (gained_encounter && backed_up.attribute_time_us() == record.attribute_time_us()) {
    for (const auto& [name, value] : backed_up.attributes()) {
      (*record.mutable_attributes())[name] = value;
    }
  }
  return false;
}

}  // namespace

Transition ApplyRestore(pb::SubjectRecord record, pb::SubjectChange& backup) {
  if (record.has_pending()) return RejectOperation(PendingEnrollmentError());
  pb::SubjectRecord& backed_up = *backup.mutable_record();
  std::set<uint64_t> erased(record.erased_uids().begin(), record.erased_uids().end());
  const auto is_erased = [&](const pb::EncounterRecord& encounter) {
    return erased.contains(encounter.uid());
  };
  // Encounters that exist only in the backup must not restore a person who was erased here.
  const bool person_erased =
      record.encounters().empty() && std::ranges::any_of(backed_up.encounters(), is_erased);

  bool changed = false;
  for (const uint64_t uid : backed_up.erased_uids()) {
    if (!erased.insert(uid).second) continue;
    record.add_erased_uids(uid);
    changed = true;
  }
  record.set_erase_time_us(std::max(record.erase_time_us(), backed_up.erase_time_us()));
  const int removed_count = EraseEncounters(record, record.erase_time_us(), is_erased);
  if (record.encounters().empty()) ClearAttributes(record);

  const bool same_person =
      record.encounters().empty() || std::ranges::any_of(record.encounters(), [&](auto& encounter) {
        return HasUid(backed_up, encounter.uid());
      });
  EraseEncounters(backed_up, record.erase_time_us(), is_erased);
  pb::OperationResult result;
  for (const pb::EncounterRecord& encounter : backed_up.encounters()) {
    if (person_erased || HasUid(record, encounter.uid())) continue;
    if (!same_person || HasEncounter(record, encounter.id())) {
      result = MakeErrorResult(base::MakeError(
          v1::ERROR_REASON_SUBJECT_EXISTS, "subject ", base::Quote(record.subject_id()),
          " already exists with encounters that differ from the backup's"));
      break;
    }
    *record.add_encounters() = encounter;
    result.set_encounter_count(result.encounter_count() + 1);
  }
  if (!result.has_error() && !record.encounters().empty() && same_person) {
    changed |= RestoreAttributes(backed_up, result.encounter_count() > 0, record);
  }
  for (pb::RequestRecord request : backed_up.requests()) {
    if (result.has_error() || FindRequest(record, request.id_digest()) != nullptr) continue;
    if (!request.encounter_id().empty() && !HasEncounter(record, request.encounter_id())) {
      request.clear_content_digest();
    }
    AppendRequestRecord(record, std::move(request));
    changed = true;
  }
  if (!changed && result.encounter_count() == 0) return {.result = std::move(result)};
  Transition transition = MakeTransition(std::move(record), std::move(result), removed_count > 0);
  for (pb::EncounterData& data : *backup.mutable_data()) {
    if (transition.change && HasUid(transition.change->record(), data.uid())) {
      *transition.change->add_data() = std::move(data);
    }
  }
  return transition;
}

}  // namespace whorl::subjects
