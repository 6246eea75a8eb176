#include "services/admin/backup_handler.h"

#include <absl/status/status_macros.h>
#include <absl/synchronization/mutex.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <set>

#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"
#include "services/common/base/fields.h"
#include "services/common/base/run_concurrently.h"
#include "services/samples/stored_templates.h"
#include "storage/file/frame.h"

namespace whorl::admin {
namespace {

// Each holds about 2 MiB. Their chunks are interleaved, so a restore also writes to several shards
// concurrently.
constexpr size_t kMaxConcurrentShardBackups = 16;

v1::BackupResponse ToBackupResponse(pb::BackupChunk& chunk) {
  chunk.set_format_version(file::kStorageFormatVersion);
  v1::BackupResponse response;
  response.set_chunk(chunk.SerializeAsString());
  response.set_record_count(chunk.changes_size());
  return response;
}

// Rejects invalid templates here, because a replica that read one would mark itself corrupt.
absl::Status ValidateAndReindex(pb::SubjectChange& subject) {
  const pb::SubjectRecord& record = subject.record();
  ABSL_RETURN_IF_ERROR(base::CheckId("subject_id", record.subject_id()));
  std::set<uint64_t> uids;
  bool is_valid = subject.data_size() == record.encounters_size();
  for (int i = 0; is_valid && i < subject.data_size(); ++i) {
    pb::EncounterData& data = *subject.mutable_data(i);
    const pb::EncounterRecord& encounter = record.encounters(i);
    data.clear_index_entry();
    is_valid = data.uid() != 0 && data.uid() == encounter.uid() && uids.insert(data.uid()).second &&
               !data.templates().empty() &&
               std::ssize(encounter.positions()) == data.templates_size() &&
               std::ssize(encounter.qualities()) == data.templates_size() &&
               samples::RefreshIndexEntry(data).ok();
  }
  if (is_valid) return absl::OkStatus();
  return base::InvalidFieldError("the record of subject ", base::Quote(record.subject_id()),
                                 " in the backup chunk is corrupt");
}

bool HasNoPolicy(const pb::GalleryRecord& gallery) {
  return gallery.description().empty() && !gallery.deduplicate() && gallery.fpir() == 0 &&
         gallery.min_quality() == 0 && gallery.filter_attributes().empty();
}

}  // namespace

absl::StatusOr<pb::BackupCheckpoint> BackupHandler::CreateCheckpoint(
    const base::RequestContext& context, const pb::ClusterConfig& config) {
  std::vector<pb::Operation> barriers(config.shard_count());
  for (uint32_t shard_index = 0; shard_index < config.shard_count(); ++shard_index) {
    barriers[shard_index].mutable_barrier()->set_shard(config.first_shard() + shard_index);
  }
  pb::BackupCheckpoint checkpoint;
  checkpoint.set_cluster_id(config.cluster_id());
  checkpoint.set_first_shard(config.first_shard());
  checkpoint.set_recovery_count(config.recovery_count());
  for (const pb::OperationResult& result : router_.Write(context, std::move(barriers))) {
    ABSL_RETURN_IF_ERROR(base::FromErrorProto(result.error()));
    checkpoint.add_sequences(result.sequence());
  }
  return checkpoint;
}

absl::Status BackupHandler::BackUpShard(const base::RequestContext& context, uint32_t shard_index,
                                        uint64_t after_sequence, SendCallback send) {
  pb::Query query;
  query.mutable_export_()->set_after_sequence(after_sequence);
  do {
    ABSL_ASSIGN_OR_RETURN(routing::LinearizableRead::Result result,
                          router_.Read(context, query, {shard_index}));
    pb::QueryResult& page = result.shard_results.front();
    query.mutable_export_()->set_after_key(page.next_key());
    ABSL_ASSIGN_OR_RETURN(auto topology, router_.view().GetServingTopology());
    pb::BackupChunk chunk;
    for (pb::SubjectChange& subject : *page.mutable_subjects()) {
      const uint64_t id = subject.record().gallery_id();
      if (topology->IsGalleryDeleted(id)) continue;
      if (!std::ranges::contains(chunk.galleries(), id, &pb::GalleryRecord::id)) {
        if (topology->FindGallery(id) == nullptr) {
          ABSL_ASSIGN_OR_RETURN(topology, router_.view().Refresh());
        }
        if (topology->FindGallery(id) == nullptr) continue;
        *chunk.add_galleries() = *topology->FindGallery(id);
      }
      *chunk.add_changes() = std::move(subject);
    }
    if (!chunk.changes().empty()) ABSL_RETURN_IF_ERROR(send(ToBackupResponse(chunk)));
  } while (!query.export_().after_key().empty());
  return absl::OkStatus();
}

absl::Status BackupHandler::Backup(const base::RequestContext& context,
                                   const v1::BackupRequest& request, SendCallback send) {
  ABSL_ASSIGN_OR_RETURN(const auto topology, router_.view().Refresh());
  const pb::ClusterConfig& config = topology->config;
  pb::BackupCheckpoint base_checkpoint;
  if (request.since().empty()) {
    base_checkpoint.mutable_sequences()->resize(config.shard_count(), 0);
  } else if (!base_checkpoint.ParseFromString(request.since()) ||
             base_checkpoint.cluster_id() != config.cluster_id() ||
             (base_checkpoint.first_shard() == config.first_shard() &&
              std::cmp_not_equal(base_checkpoint.sequences_size(), config.shard_count()))) {
    return absl::FailedPreconditionError(
        "the earlier backup is of another cluster: use another directory, or make a full backup");
  } else if (base_checkpoint.recovery_count() != config.recovery_count()) {
    return absl::FailedPreconditionError(
        "the cluster has been recovered since the earlier backup: make a full backup");
  } else if (base_checkpoint.first_shard() != config.first_shard()) {
    // The shards have been replaced by a resize, so every record counts as changed.
    base_checkpoint.clear_sequences();
    base_checkpoint.mutable_sequences()->resize(config.shard_count(), 0);
  }
  ABSL_ASSIGN_OR_RETURN(const pb::BackupCheckpoint checkpoint, CreateCheckpoint(context, config));
  if (!std::ranges::equal(base_checkpoint.sequences(), checkpoint.sequences(), std::less_equal())) {
    return absl::FailedPreconditionError(
        "the earlier backup is ahead of the data, as after a disk snapshot is restored: restore "
        "it, or "
        "make a full backup");
  }

  pb::BackupChunk galleries;
  *galleries.mutable_galleries() = config.galleries();
  *galleries.mutable_deleted_gallery_ids() = config.deleted_gallery_ids();
  ABSL_RETURN_IF_ERROR(send(ToBackupResponse(galleries)));
  absl::Mutex mutex;
  absl::Status first_error;  // Guarded by `mutex`, as is `send`. It ends the other shards' backups.
  const auto send_chunk = [&](const v1::BackupResponse& response) {
    const absl::MutexLock lock(mutex);
    return first_error.ok() ? send(response) : first_error;
  };
  const auto merge_status = [&](const absl::Status& status) {
    const absl::MutexLock lock(mutex);
    first_error.Update(status);
    return first_error.ok();
  };
  base::RunConcurrently(config.shard_count(), kMaxConcurrentShardBackups, [&](size_t shard_index) {
    const uint64_t base_sequence = base_checkpoint.sequences(shard_index);
    if (checkpoint.sequences(shard_index) != base_sequence && merge_status(context.CheckActive())) {
      merge_status(
          BackUpShard(context, config.first_shard() + shard_index, base_sequence, send_chunk));
    }
  });
  ABSL_RETURN_IF_ERROR(first_error);
  v1::BackupResponse final_response;
  final_response.set_checkpoint(checkpoint.SerializeAsString());
  return send(final_response);
}

absl::StatusOr<std::map<uint64_t, uint64_t>> BackupHandler::RestoreGalleries(
    const pb::BackupChunk& chunk) {
  std::map<uint64_t, uint64_t> gallery_ids;
  ABSL_RETURN_IF_ERROR(router_.view().EditConfig([&](const placement::Topology&,
                                                     pb::ClusterConfig& config) {
    auto& galleries = *config.mutable_galleries();
    for (const uint64_t id : chunk.deleted_gallery_ids()) {
      if (id != placement::kDefaultGalleryId) placement::MarkGalleryDeleted(config, id);
    }
    gallery_ids.clear();
    for (const pb::GalleryRecord& backed_up : chunk.galleries()) {
      if (std::ranges::contains(config.deleted_gallery_ids(), backed_up.id())) continue;
      const auto existing =
          std::ranges::find(galleries, backed_up.name(), &pb::GalleryRecord::name);
      gallery_ids[backed_up.id()] = existing == galleries.end() ? backed_up.id() : existing->id();
      if (existing == galleries.end()) {
        *galleries.Add() = backed_up;
      } else if (existing->id() == backed_up.id() &&
                 existing->create_time_us() != backed_up.create_time_us() &&
                 HasNoPolicy(*existing)) {
        *existing = backed_up;  // The unmodified default gallery of a new cluster.
      }
    }
    return absl::OkStatus();
  }));
  return gallery_ids;
}

absl::StatusOr<v1::RestoreResponse> BackupHandler::Restore(const base::RequestContext& context,
                                                           const v1::RestoreRequest& request) {
  pb::BackupChunk chunk;
  if (!chunk.ParseFromString(request.chunk()) || chunk.format_version() == 0) {
    return base::InvalidFieldError("chunk is not a serialized chunk from Backup");
  }
  if (chunk.format_version() > file::kStorageFormatVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("the backup has format version ", chunk.format_version(), "; the maximum is ",
                     file::kStorageFormatVersion, ": restore it with a newer release"));
  }
  std::vector<absl::Status> statuses(chunk.changes_size());
  pool_.RunBulk([&] {
    tbb::parallel_for(0, chunk.changes_size(),
                      [&](int i) { statuses[i] = ValidateAndReindex(*chunk.mutable_changes(i)); });
  });
  for (const absl::Status& status : statuses) ABSL_RETURN_IF_ERROR(status);
  ABSL_ASSIGN_OR_RETURN(const auto gallery_ids, RestoreGalleries(chunk));

  std::vector<pb::Operation> operations;
  for (pb::SubjectChange& subject : *chunk.mutable_changes()) {
    const auto id = gallery_ids.find(subject.record().gallery_id());
    if (id == gallery_ids.end()) continue;
    pb::Operation& operation = operations.emplace_back();
    *operation.mutable_key() =
        subjects::MakeSubjectKeyProto(id->second, subject.record().subject_id());
    *operation.mutable_restore() = std::move(subject);
  }
  v1::RestoreResponse response;
  for (pb::OperationResult& result : router_.Write(context, std::move(operations))) {
    if (result.error().reason() == v1::ERROR_REASON_SUBJECT_EXISTS) {
      *response.add_errors() = std::move(*result.mutable_error());
      continue;
    }
    // The chunk may contain tombstones, so it must be restored completely before an older chunk.
    ABSL_RETURN_IF_ERROR(base::FromErrorProto(result.error()));
    if (result.encounter_count() > 0) response.set_restored_count(response.restored_count() + 1);
  }
  return response;
}

}  // namespace whorl::admin
