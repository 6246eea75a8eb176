#include "services/cluster/placement/topology.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "services/cluster/replication/replica_state.h"

namespace whorl::placement {

void Topology::LoadPlacements(absl::FunctionRef<pb::Placement(uint32_t)> get_placement) {
  const auto load_layout = [&](const Layout& layout) {
    std::vector<pb::Placement> loaded;
    for (uint32_t shard_id = layout.first_shard; layout.Contains(shard_id); ++shard_id) {
      loaded.emplace_back(get_placement(shard_id)).set_shard(shard_id);
    }
    return loaded;
  };
  placements = load_layout(GetCurrentLayout(config));
  target_placements = load_layout(GetTargetLayout(config).value_or(Layout()));
}

const pb::Placement* Topology::FindPlacement(uint32_t shard_id) const {
  if (const uint32_t index = shard_id - config.first_shard(); index < placements.size())
    return &placements[index];
  const uint32_t index = shard_id - config.resize().first_shard();
  return index < target_placements.size() ? &target_placements[index] : nullptr;
}

std::vector<const pb::Placement*> Topology::ListAllPlacements() const {
  std::vector<const pb::Placement*> all_placements;
  for (const auto* layout_placements : {&placements, &target_placements}) {
    for (const pb::Placement& placement : *layout_placements) all_placements.push_back(&placement);
  }
  return all_placements;
}

const pb::GalleryRecord* Topology::FindGallery(std::string_view name) const {
  const auto entry = std::ranges::find(config.galleries(), name.empty() ? kDefaultGallery : name,
                                       &pb::GalleryRecord::name);
  return entry == config.galleries().end() ? nullptr : &*entry;
}

const pb::GalleryRecord* Topology::FindGallery(uint64_t id) const {
  const auto entry = std::ranges::find(config.galleries(), id, &pb::GalleryRecord::id);
  return entry == config.galleries().end() ? nullptr : &*entry;
}

bool Topology::IsGalleryDeleted(uint64_t gallery_id) const {
  return std::ranges::contains(config.deleted_gallery_ids(), gallery_id);
}

std::vector<const pb::Member*> Topology::ListPlacementCandidates() const {
  std::vector<const pb::Member*> candidates;
  for (const auto& [id, member] : members) {
    if (!lease_expired_workers.contains(id) && member.cluster_id() == config.cluster_id() &&
        !std::ranges::contains(config.draining_workers(), id)) {
      candidates.push_back(&member);
    }
  }
  return candidates;
}

int Topology::CountReplicas(const std::string& worker) const {
  return std::ranges::count_if(ListAllPlacements(), [&](const pb::Placement* placement) {
    return replication::FindReplica(*placement, worker) != nullptr;
  });
}

bool Topology::HasWorkingReplica(const pb::Member& worker, uint32_t shard_id) const {
  const pb::Placement* placement = FindPlacement(shard_id);
  return placement != nullptr && replication::FindReplica(*placement, worker.id()) != nullptr &&
         !std::ranges::contains(worker.failed_shards(), shard_id);
}

std::string Topology::GetDisplayName(const std::string& worker) const {
  const auto entry = members.find(worker);
  return entry == members.end() || entry->second.address().empty() ? worker
                                                                   : entry->second.address();
}

std::string DescribePlacementChange(const Topology& topology, const pb::Placement& before,
                                    const pb::Placement& after) {
  std::string text = absl::StrCat("shard ", after.shard(), ", epoch ", after.epoch());
  const auto describe_worker = [&](const std::string& worker, std::string_view change) {
    absl::StrAppend(&text, "; ", topology.GetDisplayName(worker), " ", change);
  };
  if (after.primary() != before.primary()) {
    describe_worker(
        after.primary(),
        absl::StrCat("replaces ", topology.GetDisplayName(before.primary()), " as primary"));
  }
  for (const pb::Replica& replica : before.in_sync()) {
    if (replication::FindReplica(after, replica.worker()) == nullptr)
      describe_worker(replica.worker(), "is removed");
  }
  if (!before.joining().empty()) {
    describe_worker(before.joining(), replication::FindReplica(after, before.joining()) != nullptr
                                          ? "is in sync"
                                          : "stops joining");
  }
  if (!after.joining().empty()) describe_worker(after.joining(), "starts joining");
  if (after.seal_version() != before.seal_version())
    text += after.seal_version() != 0 ? "; sealed for a resize" : "; unsealed";
  return text;
}

void MarkGalleryDeleted(pb::ClusterConfig& config, uint64_t gallery_id) {
  if (std::ranges::contains(config.deleted_gallery_ids(), gallery_id)) return;
  config.add_deleted_gallery_ids(gallery_id);
  const auto entry = std::ranges::find(config.galleries(), gallery_id, &pb::GalleryRecord::id);
  if (entry != config.galleries().end()) config.mutable_galleries()->erase(entry);
}

}  // namespace whorl::placement
