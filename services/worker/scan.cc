#include "services/worker/scan.h"

#include <absl/status/status_macros.h>

#include <algorithm>

#include "services/samples/proto_conversion.h"
#include "services/samples/stored_templates.h"

namespace whorl::worker {
namespace {

void SetHitIdentity(const pb::SubjectRecord& record, const pb::EncounterRecord& encounter,
                    pb::Hit& hit) {
  hit.mutable_candidate()->set_subject_id(record.subject_id());
  hit.mutable_candidate()->set_encounter_id(encounter.id());
  *hit.mutable_candidate()->mutable_attributes() = record.attributes();
  if (encounter.uid() == record.pending().encounter().uid()) {
    hit.set_token(record.pending().token());
  }
}

}  // namespace

absl::StatusOr<std::vector<std::vector<score::Encounter>>> StoredTemplateSource::ReadEncounters(
    std::span<const std::string_view> subject_ids) const {
  std::vector<std::string> keys;
  keys.reserve(subject_ids.size());
  for (const std::string_view id : subject_ids)
    keys.push_back(shard::MakeSubjectKey(gallery_id_, id));
  ABSL_ASSIGN_OR_RETURN(const std::vector<pb::SubjectChange> stored_subjects,
                        store_.ReadSubjects(keys));
  std::vector<std::vector<score::Encounter>> subjects;
  for (const pb::SubjectChange& subject : stored_subjects) {
    ABSL_ASSIGN_OR_RETURN(subjects.emplace_back(),
                          samples::DecodeEncounters(subject, include_pending_));
  }
  return subjects;
}

PreparedScan::PreparedScan(const pb::ScanQuery& query, std::vector<compare::FingerTemplate> fingers)
    : query_(query),
      probe_(std::move(fingers)),
      requested_ids_(query.subject_ids().begin(), query.subject_ids().end()) {
  std::ranges::sort(requested_ids_);
  requested_ids_.erase(std::ranges::unique(requested_ids_).begin(), requested_ids_.end());
  for (const auto& [name, value] : query.attribute_filter()) {
    required_tags_.push_back(shard::MakeAttributeTag(name, value));
  }
  for (const pb::SubjectKey& key : query.excluded()) {
    excluded_keys_.insert(shard::MakeSubjectKey(key));
  }
}

absl::StatusOr<std::unique_ptr<PreparedScan>> PreparedScan::Create(const pb::ScanQuery& query) {
  absl::StatusOr<std::vector<compare::FingerTemplate>> fingers =
      samples::DecodeTemplates(query.templates());
  if (!fingers.ok()) return absl::InvalidArgumentError(fingers.status().message());
  return std::unique_ptr<PreparedScan>(new PreparedScan(query, *std::move(fingers)));
}

bool PreparedScan::MatchesFilters(std::string_view subject_id, std::string_view tag) const {
  if (!requested_ids_.empty() && !std::ranges::binary_search(requested_ids_, subject_id)) {
    return false;
  }
  for (const std::string_view required_tag : required_tags_) {
    const std::string_view name_hash = required_tag.substr(0, required_tag.size() / 2);
    for (std::string_view remaining_tags = tag; !remaining_tags.empty();
         remaining_tags.remove_prefix(required_tag.size())) {
      if (remaining_tags.starts_with(name_hash) && !remaining_tags.starts_with(required_tag)) {
        return false;
      }
    }
  }
  return true;
}

index::SearchOptions PreparedScan::MakeSearchOptions(const ReplicaData& data,
                                                     const pb::ScanQuery::Gallery& gallery) const {
  index::SearchOptions options{.gallery_print_count = gallery.print_count(),
                               .exhaustive = query_.exhaustive(),
                               .max_candidates = query_.limit(),
                               .min_score = gallery.min_score()};
  if (!requested_ids_.empty() || !required_tags_.empty()) {
    options.filter = [this](std::string_view id, std::string_view tag) {
      return MatchesFilters(id, tag);
    };
  }
  if (!requested_ids_.empty()) {
    options.subject_indexes = data.FindSubjectIndexes(gallery.id(), requested_ids_);
  }
  if (!excluded_keys_.empty()) {
    options.is_reportable = [this, gallery_id = gallery.id()](std::string_view id,
                                                              std::string_view) {
      return !excluded_keys_.contains(shard::MakeSubjectKey(gallery_id, id));
    };
  }
  return options;
}

absl::Status PreparedScan::AddHit(const shard::ShardStore& store, const index::Candidate& candidate,
                                  const pb::SubjectRecord& record,
                                  pb::GalleryResult& gallery_result) const {
  for (const pb::EncounterRecord* encounter : shard::GetStoredEncounters(record)) {
    if (encounter->uid() != file::DecodeBigEndian64(candidate.encounter_id)) continue;
    pb::Hit& hit = *gallery_result.add_hits();
    SetHitIdentity(record, *encounter, hit);
    hit.mutable_candidate()->set_score(candidate.score.score);
    hit.mutable_candidate()->set_sequence_error(candidate.score.has_sequence_error);
    for (size_t i = 0; i < candidate.positions.size(); ++i) {
      v1::FingerScore& finger = *hit.mutable_candidate()->add_finger_scores();
      finger.set_finger_index(candidate.score.fingers[i].probe_finger_index);
      finger.set_position(static_cast<v1::FingerPosition>(candidate.positions[i]));
      finger.set_score(candidate.score.fingers[i].score);
    }
    return absl::OkStatus();
  }

  // The encounter was removed after it was scored, but another encounter of the subject may match.
  ABSL_ASSIGN_OR_RETURN(const pb::SubjectChange subject,
                        store.ReadSubject(shard::MakeSubjectKey(record)));
  ABSL_ASSIGN_OR_RETURN(const auto encounters,
                        samples::DecodeEncounters(subject, query_.include_pending()));
  const score::SubjectScore score = score::ScoreSubject(probe_.fingers(), encounters);
  if (score.fingers.empty()) return absl::OkStatus();
  pb::Hit& hit = *gallery_result.add_hits();
  SetHitIdentity(subject.record(),
                 *shard::GetStoredEncounters(subject.record())[score.encounter_index], hit);
  hit.mutable_candidate()->set_score(score.score);
  hit.mutable_candidate()->set_sequence_error(score.has_sequence_error);
  *hit.mutable_candidate()->mutable_finger_scores() =
      samples::ToFingerScoreProtos(score, encounters);
  return absl::OkStatus();
}

absl::StatusOr<pb::GalleryResult> PreparedScan::ToGalleryResult(
    const ReplicaData& data, uint64_t gallery_id, const index::SearchResult& result) const {
  pb::GalleryResult gallery_result;
  gallery_result.set_gallery_id(gallery_id);
  gallery_result.set_subject_count(result.searched_subject_count);
  gallery_result.set_print_count(result.searched_print_count);
  std::vector<std::string> keys;
  keys.reserve(result.candidates.size());
  for (const index::Candidate& candidate : result.candidates) {
    keys.push_back(shard::MakeSubjectKey(gallery_id, candidate.subject_id));
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<pb::SubjectRecord> records,
                        data.store().ReadRecords(keys));
  for (size_t i = 0; i < records.size(); ++i) {
    ABSL_RETURN_IF_ERROR(AddHit(data.store(), result.candidates[i], records[i], gallery_result));
  }
  return gallery_result;
}

}  // namespace whorl::worker
