#include "services/worker/queries.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

namespace whorl::worker {
namespace {

// Keeps an export page below the default 4 MiB message limit of gRPC clients.
constexpr size_t kExportPageBytes = 1 << 20;
constexpr int kMaxRecordsPerExportPage = 50'000;

absl::StatusOr<pb::QueryResult> GetSubject(const shard::ShardStore& store,
                                           const pb::GetQuery& query) {
  pb::QueryResult result;
  pb::SubjectChange& subject = *result.add_subjects();
  if (query.with_templates()) {
    ABSL_ASSIGN_OR_RETURN(subject, store.ReadSubject(shard::MakeSubjectKey(query.key())));
  } else {
    ABSL_ASSIGN_OR_RETURN(*subject.mutable_record(),
                          store.ReadRecord(shard::MakeSubjectKey(query.key())));
  }
  return result;
}

absl::StatusOr<pb::QueryResult> ListSubjects(const shard::ShardStore& store,
                                             const pb::ListQuery& query) {
  pb::QueryResult result;
  ABSL_RETURN_IF_ERROR(
      store.VisitRecords(shard::MakeSubjectKey(query.gallery_id(), query.after_subject_id()),
                         [&](pb::SubjectRecord& record) {
                           if (record.gallery_id() != query.gallery_id()) return false;
                           if (record.encounters().empty()) return true;
                           record.clear_requests();
                           *result.add_subjects()->mutable_record() = std::move(record);
                           return result.subjects_size() < query.limit();
                         }));
  return result;
}

absl::StatusOr<pb::QueryResult> ExportPage(const shard::ShardStore& store,
                                           const pb::ExportQuery& query) {
  pb::QueryResult result;
  absl::Status status;
  size_t page_bytes = 0;
  int visited_count = 0;
  ABSL_RETURN_IF_ERROR(store.VisitRecords(query.after_key(), [&](pb::SubjectRecord& record) {
    if (record.sequence() > query.after_sequence()) {
      absl::StatusOr<pb::SubjectChange> subject = store.ReadTemplates(record);
      status = subject.status();
      if (!status.ok()) return false;
      if (subject->record().has_pending()) subject->mutable_data()->RemoveLast();
      subject->mutable_record()->clear_pending();
      subject->mutable_record()->clear_slot();
      page_bytes += subject->ByteSizeLong();
      if (!shard::IsEmptyRecord(subject->record())) *result.add_subjects() = *std::move(subject);
    }
    if (page_bytes < kExportPageBytes && ++visited_count < kMaxRecordsPerExportPage) return true;
    result.set_next_key(shard::MakeSubjectKey(record));
    return false;
  }));
  ABSL_RETURN_IF_ERROR(status);
  return result;
}

pb::QueryResult CountSubjects(const ReplicaData& data) {
  pb::QueryResult result;
  for (const auto& [gallery_id, size] : data.GetIndexSizes()) {
    pb::GalleryResult& gallery = *result.add_galleries();
    gallery.set_gallery_id(gallery_id);
    gallery.set_subject_count(size.subject_count);
    gallery.set_print_count(size.print_count);
  }
  return result;
}

}  // namespace

absl::StatusOr<pb::QueryResult> ExecuteQuery(const ReplicaData& data, const pb::Query& query) {
  switch (query.kind_case()) {
    case pb::Query::kGet:
      return GetSubject(data.store(), query.get());
    case pb::Query::kList:
      return ListSubjects(data.store(), query.list());
    case pb::Query::kExport:
      return ExportPage(data.store(), query.export_());
    case pb::Query::kCount:
      return CountSubjects(data);
    default:
      return absl::UnimplementedError(
          absl::StrCat("this worker's release does not support query kind ",
                       static_cast<int>(query.kind_case())));
  }
}

bool MayContainErasedData(const ShardReplica::View& replica, const pb::SubjectRecord& tombstone) {
  if (replica.data == nullptr) return replica.has_files;
  const shard::ShardStore& store = replica.data->store();
  // The record must be read first, because a write atomically removes an encounter from the record
  // and adds its removal marker.
  const absl::StatusOr<pb::SubjectRecord> record =
      store.ReadRecord(shard::MakeSubjectKey(tombstone));
  if (!record.ok() || store.HasUnpurgedRemovals(shard::MakeSubjectKey(tombstone)).value_or(true)) {
    return true;
  }
  return std::ranges::any_of(
      shard::GetStoredEncounters(*record), [&](const pb::EncounterRecord* encounter) {
        return std::ranges::contains(tombstone.erased_uids(), encounter->uid());
      });
}

}  // namespace whorl::worker
