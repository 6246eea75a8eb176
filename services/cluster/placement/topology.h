#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "services/cluster/placement/layout.h"
#include "storage/shard/subject_key.h"

namespace whorl::placement {

inline constexpr std::string_view kDefaultGallery = "default";
// The same in every cluster, so that tombstones of "default" stay valid after a restore.
inline constexpr uint64_t kDefaultGalleryId = 1;

// A snapshot of the cluster's metadata.
struct Topology {
  // OK, or the reason why the cluster cannot serve.
  absl::Status status;
  // Its version is 0 until the cluster is initialized.
  pb::ClusterConfig config;
  // One for each shard of the current layout, in the order of their IDs.
  std::vector<pb::Placement> placements;
  std::map<std::string, pb::Member> members;
  // The IDs of the members whose lease has expired.
  std::set<std::string> lease_expired_workers;
  // The running nodes that serve clients and are not workers, by ID.
  std::map<std::string, pb::Member> gateways;
  // Like `placements`, for the layout that a resize is filling.
  std::vector<pb::Placement> target_placements;

  // Sets the placements of the layouts of `config` to the results of `get_placement` for their IDs.
  void LoadPlacements(absl::FunctionRef<pb::Placement(uint32_t shard_id)> get_placement);
  // Returns null if no layout has the shard.
  const pb::Placement* FindPlacement(uint32_t shard_id) const;
  // Returns `placements`, followed by `target_placements`.
  std::vector<const pb::Placement*> ListAllPlacements() const;

  // Returns the gallery, or null if it does not exist. An empty name means "default".
  const pb::GalleryRecord* FindGallery(std::string_view name) const;
  const pb::GalleryRecord* FindGallery(uint64_t id) const;
  bool IsGalleryDeleted(uint64_t gallery_id) const;
  // Returns the members of this cluster that have a lease and are not being drained.
  std::vector<const pb::Member*> ListPlacementCandidates() const;
  // Returns the number of shards that have an in-sync replica on `worker`.
  int CountReplicas(const std::string& worker) const;
  // Returns whether `worker` has an in-sync replica of a shard and does not report it as failed.
  bool HasWorkingReplica(const pb::Member& worker, uint32_t shard_id) const;
  // Returns the worker's address if known, otherwise its ID.
  std::string GetDisplayName(const std::string& worker) const;
};

// Returns the differences between two placements of a shard in English, for the log.
std::string DescribePlacementChange(const Topology& topology, const pb::Placement& before,
                                    const pb::Placement& after);

// Removes a gallery from `config`, if present, and records its ID as permanently deleted.
void MarkGalleryDeleted(pb::ClusterConfig& config, uint64_t gallery_id);

}  // namespace whorl::placement
