#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "services/cluster/placement/topology.h"
#include "services/worker/shard_replica.h"
#include "storage/file/files.h"

namespace whorl::worker {

// A worker's data directory (docs/storage.md), locked exclusively while it is open. PersistConfig,
// PersistTopology and DeleteReplica must not run concurrently with each other, config, replicas or
// GetPersistedTopology.
class DataDirectory {
 public:
  // Creates `path` if necessary and opens its replicas. A new directory is encrypted if `key_file`
  // is not empty. Fails if a newer release wrote the directory, but not if a replica is corrupt.
  static absl::StatusOr<std::unique_ptr<DataDirectory>> Open(
      const std::filesystem::path& path, shard::StorageContext context,
      const std::filesystem::path& key_file = {});

  const std::filesystem::path& path() const { return lock_file_.path(); }
  const std::string& worker_id() const { return identity_.worker_id(); }
  bool is_encrypted() const { return context_.encrypted_env != nullptr; }
  // Returns the newest persisted configuration, which has version 0 if there is none.
  const pb::ClusterConfig& config() const { return identity_.config(); }
  // Returns one replica per shard, by ascending ID, or none until a configuration is persisted. It
  // includes retired shards until they are deleted.
  const std::vector<std::unique_ptr<ShardReplica>>& replicas() const { return replicas_; }

  // Returns the configuration, the members and the placements that are stored in this directory.
  placement::Topology GetPersistedTopology() const;

  // Stores `config` if its version is newer, so that etcd's content can be recovered from it. The
  // first configuration binds the directory to its cluster.
  absl::Status PersistConfig(const pb::ClusterConfig& config);
  // Stores the configuration, like PersistConfig, and the members' addresses if they have changed.
  absl::Status PersistTopology(const placement::Topology& topology);

  // Deletes the replica of a retired shard, which nothing may still use, and its files.
  absl::Status DeleteReplica(uint32_t shard_id);

 private:
  DataDirectory(file::File lock_file, shard::StorageContext context)
      : lock_file_(std::move(lock_file)), context_(std::move(context)) {}
  absl::Status OpenReplicas();
  absl::Status DeleteRetiredDirectories() const;

  const file::File lock_file_;
  const shard::StorageContext context_;
  pb::WorkerIdentity identity_;
  std::vector<std::unique_ptr<ShardReplica>> replicas_;
};

}  // namespace whorl::worker
