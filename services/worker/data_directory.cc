#include "services/worker/data_directory.h"

#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <fcntl.h>

#include <algorithm>

#include "services/common/base/random_id.h"
#include "storage/encryption/encrypted_env.h"
#include "storage/encryption/key_file.h"
#include "storage/file/frame.h"

namespace whorl::worker {
namespace {

constexpr std::string_view kWorkerIdentityFile = "WORKER";
constexpr std::string_view kShardsDirectory = "shards";

}  // namespace

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::Open(
    const std::filesystem::path& path, shard::StorageContext context,
    const std::filesystem::path& key_file) {
  ABSL_RETURN_IF_ERROR(file::CreateDirectory(path));
  ABSL_ASSIGN_OR_RETURN(file::File lock_file, file::File::Open(path, O_RDONLY | O_DIRECTORY));
  ABSL_RETURN_IF_ERROR(lock_file.Lock());
  std::error_code error;
  const bool has_shards = std::filesystem::exists(path / kShardsDirectory, error) || error;
  ABSL_ASSIGN_OR_RETURN(const std::optional<encryption::Key> data_key,
                        encryption::UnlockDirectory(path, key_file,
                                                    has_shards ? encryption::AccessMode::kWrite
                                                               : encryption::AccessMode::kCreate));
  if (data_key) context.encrypted_env = encryption::MakeEncryptedEnv(*context.env, *data_key);
  std::unique_ptr<DataDirectory> directory(
      new DataDirectory(std::move(lock_file), std::move(context)));
  absl::Status status = file::LoadMessage(path / kWorkerIdentityFile, directory->identity_);
  if (absl::IsNotFound(status)) {
    if (has_shards) {
      return absl::DataLossError(absl::StrCat(path.string(), " contains shards, but its ",
                                              kWorkerIdentityFile, " file is missing"));
    }
    directory->identity_.set_worker_id(base::FormatHexId(base::GenerateRandomId()));
    status = file::SaveMessage(path / kWorkerIdentityFile, directory->identity_);
  }
  ABSL_RETURN_IF_ERROR(status);
  ABSL_RETURN_IF_ERROR(directory->DeleteRetiredDirectories());
  ABSL_RETURN_IF_ERROR(directory->OpenReplicas());
  return directory;
}

absl::Status DataDirectory::OpenReplicas() {
  pb::StoreIdentity identity;
  identity.set_cluster_id(config().cluster_id());
  absl::Status incompatibility_error;
  for (const placement::Layout& layout : placement::ListLayouts(config())) {
    if (!replicas_.empty() && replicas_.back()->shard_index() >= layout.first_shard) continue;
    identity.set_shard_count(layout.shard_count);
    for (uint32_t shard_id = layout.first_shard; layout.Contains(shard_id); ++shard_id) {
      identity.set_shard(shard_id);
      replicas_.push_back(std::make_unique<ShardReplica>(
          path() / kShardsDirectory / absl::StrFormat("%04d", shard_id), identity, context_));
      const absl::Status status = replicas_.back()->Open();
      if (absl::IsFailedPrecondition(status)) incompatibility_error.Update(status);
    }
  }
  return incompatibility_error;
}

absl::Status DataDirectory::DeleteRetiredDirectories() const {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(path() / kShardsDirectory, error)) {
    if (uint32_t shard_id = 0; absl::SimpleAtoi(entry.path().filename().string(), &shard_id) &&
                               placement::IsShardRetired(config(), shard_id)) {
      ABSL_RETURN_IF_ERROR(shard::ShardStore::Destroy(entry.path()));
    }
  }
  return absl::OkStatus();
}

absl::Status DataDirectory::DeleteReplica(uint32_t shard_id) {
  const auto replica = std::ranges::find(replicas_, shard_id, &ShardReplica::shard_index);
  if (replica == replicas_.end()) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR((*replica)->Reset({}));
  replicas_.erase(replica);
  return absl::OkStatus();
}

placement::Topology DataDirectory::GetPersistedTopology() const {
  placement::Topology topology;
  topology.config = config();
  for (const pb::Member& member : identity_.members()) topology.members[member.id()] = member;
  topology.LoadPlacements([&](uint32_t shard_id) {
    return (*std::ranges::find(replicas_, shard_id, &ShardReplica::shard_index))
        ->GetView()
        .state.placement();
  });
  return topology;
}

absl::Status DataDirectory::PersistConfig(const pb::ClusterConfig& config) {
  if (config.version() <= identity_.config().version()) return absl::OkStatus();
  pb::WorkerIdentity new_identity = identity_;
  *new_identity.mutable_config() = config;
  ABSL_RETURN_IF_ERROR(file::SaveMessage(path() / kWorkerIdentityFile, new_identity));
  *identity_.mutable_config() = config;
  return OpenReplicas();
}

absl::Status DataDirectory::PersistTopology(const placement::Topology& topology) {
  ABSL_RETURN_IF_ERROR(PersistConfig(topology.config));
  const auto has_same_address = [](const pb::Member& stored, const auto& entry) {
    return stored.id() == entry.first && stored.address() == entry.second.address();
  };
  if (!topology.status.ok() ||
      std::ranges::equal(identity_.members(), topology.members, has_same_address)) {
    return absl::OkStatus();
  }
  pb::WorkerIdentity new_identity = identity_;
  new_identity.clear_members();
  for (const auto& [id, member] : topology.members) {
    pb::Member& stored = *new_identity.add_members();
    stored.set_id(id);
    stored.set_address(member.address());
  }
  ABSL_RETURN_IF_ERROR(file::SaveMessage(path() / kWorkerIdentityFile, new_identity));
  identity_.mutable_members()->Swap(new_identity.mutable_members());
  return absl::OkStatus();
}

}  // namespace whorl::worker
