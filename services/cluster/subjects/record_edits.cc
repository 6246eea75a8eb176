#include "services/cluster/subjects/record_edits.h"

#include <algorithm>
#include <utility>

#include "services/common/base/errors.h"

namespace whorl::subjects {
namespace {

// A retry that arrives after this many further writes to one subject is treated as a new request.
constexpr int kMaxRequestRecords = 1000;

// Removes the entry for `name` from the overwritten attributes of `encounter`, if it has one.
void RemoveOverwrittenAttribute(pb::EncounterRecord& encounter, std::string_view name) {
  auto& entries = *encounter.mutable_overwritten_attributes();
  const auto entry = std::ranges::find(entries, name, &pb::OverwrittenAttribute::name);
  if (entry != entries.end()) entries.erase(entry);
}

// Returns the entry for `name` of the first encounter after `encounter_index` that has one, or
// null.
pb::OverwrittenAttribute* FindLaterOverwrite(pb::SubjectRecord& record, int encounter_index,
                                             std::string_view name) {
  for (int i = encounter_index + 1; i < record.encounters_size(); ++i) {
    auto& entries = *record.mutable_encounters(i)->mutable_overwritten_attributes();
    const auto entry = std::ranges::find(entries, name, &pb::OverwrittenAttribute::name);
    if (entry != entries.end()) return &*entry;
  }
  return nullptr;
}

// Gives `record` the attributes that it would have without the encounter at `encounter_index`.
void RevertAttributes(pb::SubjectRecord& record, int encounter_index) {
  for (const pb::OverwrittenAttribute& entry :
       record.encounters(encounter_index).overwritten_attributes()) {
    if (auto* later_entry = FindLaterOverwrite(record, encounter_index, entry.name())) {
      *later_entry = entry;
    } else if (entry.has_previous_value()) {
      (*record.mutable_attributes())[entry.name()] = entry.previous_value();
    } else {
      record.mutable_attributes()->erase(entry.name());
    }
  }
}

}  // namespace

Transition RejectOperation(const absl::Status& status) {
  return {.result = MakeErrorResult(status)};
}

Transition MakeTransition(pb::SubjectRecord record, pb::OperationResult result,
                          bool removes_encounter) {
  pb::SubjectChange change;
  *change.mutable_record() = std::move(record);
  change.set_removes_encounter(removes_encounter);
  return {std::move(result), std::move(change)};
}

// Nodes log the messages of UNAVAILABLE, so this one omits the subject's id.
absl::Status PendingEnrollmentError() {
  return base::ShardUnavailableError(
      "another enrollment of this subject is being checked for duplicates: retry");
}

const pb::RequestRecord* FindRequest(const pb::SubjectRecord& record, std::string_view id_digest) {
  const auto entry = std::ranges::find(record.requests(), id_digest, &pb::RequestRecord::id_digest);
  return entry == record.requests().end() ? nullptr : &*entry;
}

void AppendRequestRecord(pb::SubjectRecord& record, pb::RequestRecord request) {
  if (record.requests_size() >= kMaxRequestRecords) record.mutable_requests()->DeleteSubrange(0, 1);
  *record.add_requests() = std::move(request);
}

bool HasUid(const pb::SubjectRecord& record, uint64_t uid) {
  return std::ranges::contains(record.encounters(), uid, &pb::EncounterRecord::uid);
}

bool HasEncounter(const pb::SubjectRecord& record, std::string_view encounter_id) {
  return std::ranges::contains(record.encounters(), encounter_id, &pb::EncounterRecord::id);
}

int EraseEncounters(pb::SubjectRecord& record, int64_t time_us,
                    absl::FunctionRef<bool(const pb::EncounterRecord&)> should_erase) {
  const int initial_count = record.encounters_size();
  for (int i = initial_count - 1; i >= 0; --i) {
    const pb::EncounterRecord& encounter = record.encounters(i);
    if (!should_erase(encounter)) continue;
    if (!std::ranges::contains(record.erased_uids(), encounter.uid())) {
      record.add_erased_uids(encounter.uid());
    }
    record.set_erase_time_us(time_us);
    for (pb::RequestRecord& request : *record.mutable_requests()) {
      if (request.encounter_id() == encounter.id()) request.clear_content_digest();
    }
    RevertAttributes(record, i);
    record.mutable_encounters()->DeleteSubrange(i, 1);
  }
  // The previous values in the oldest encounter came from erased ones.
  if (!record.encounters().empty()) record.mutable_encounters(0)->clear_overwritten_attributes();
  return initial_count - record.encounters_size();
}

bool AssignAttribute(pb::SubjectRecord& record, const std::string& name, const std::string* value) {
  for (pb::EncounterRecord& encounter : *record.mutable_encounters()) {
    RemoveOverwrittenAttribute(encounter, name);
  }
  auto& attributes = *record.mutable_attributes();
  if (value == nullptr) return attributes.erase(name) > 0;
  const auto [entry, is_new] = attributes.try_emplace(name);
  return std::exchange(entry->second, *value) != *value || is_new;
}

void AdvanceAttributeTime(pb::SubjectRecord& record, int64_t time_us) {
  record.set_attribute_time_us(std::max(time_us, record.attribute_time_us() + 1));
}

void ClearAttributes(pb::SubjectRecord& record) {
  record.clear_attributes();
  record.clear_attribute_time_us();
  for (pb::RequestRecord& request : *record.mutable_requests()) {
    if (request.has_updated()) request.clear_content_digest();
  }
}

}  // namespace whorl::subjects
