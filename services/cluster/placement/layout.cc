#include "services/cluster/placement/layout.h"

#include <absl/status/status_macros.h>

#include <algorithm>

#include "services/common/base/errors.h"

namespace whorl::placement {

Layout GetCurrentLayout(const pb::ClusterConfig& config) {
  const bool adds_replicas = config.has_resize() && !GetTargetLayout(config);
  return {.first_shard = config.first_shard(),
          .shard_count = config.shard_count(),
          .replica_count = static_cast<int>(adds_replicas ? config.resize().replica_count()
                                                          : config.replica_count())};
}

std::optional<Layout> GetTargetLayout(const pb::ClusterConfig& config) {
  const pb::ClusterConfig::Resize& resize = config.resize();
  if (!config.has_resize() || resize.first_shard() == config.first_shard()) return std::nullopt;
  return Layout{.first_shard = resize.first_shard(),
                .shard_count = resize.shard_count(),
                .replica_count = static_cast<int>(resize.replica_count())};
}

std::vector<Layout> ListLayouts(const pb::ClusterConfig& config) {
  std::vector<Layout> layouts = {GetCurrentLayout(config)};
  if (const std::optional<Layout> target = GetTargetLayout(config)) layouts.push_back(*target);
  return layouts;
}

bool IsShardRetired(const pb::ClusterConfig& config, uint32_t shard_id) {
  return shard_id < config.unused_shard() &&
         std::ranges::none_of(
             ListLayouts(config), [&](const Layout& layout) { return layout.Contains(shard_id); });
}

uint32_t ComputeShardId(const pb::Operation& operation, const Layout& current_layout) {
  if (operation.has_barrier()) return operation.barrier().shard();
  if (operation.has_migrate()) return operation.migrate().shard();
  return current_layout.ComputeShardId(shard::MakeSubjectKey(operation.key()));
}

absl::Status CheckLayoutCounts(int shard_count, int replica_count) {
  if (shard_count >= 1 && shard_count <= kMaxShards && replica_count >= 1 &&
      replica_count <= kMaxReplicas) {
    return absl::OkStatus();
  }
  return base::InvalidFieldError("shards is ", shard_count, " and replicas is ", replica_count,
                                 "; the ranges are 1 to ", kMaxShards, " and 1 to ", kMaxReplicas);
}

absl::Status BeginResize(pb::ClusterConfig& config, int shard_count, int replica_count) {
  ABSL_RETURN_IF_ERROR(CheckLayoutCounts(shard_count, replica_count));
  if (config.has_resize()) {
    const pb::ClusterConfig::Resize& resize = config.resize();
    if (std::cmp_equal(resize.shard_count(), shard_count) &&
        std::cmp_equal(resize.replica_count(), replica_count)) {
      return absl::OkStatus();
    }
    return absl::FailedPreconditionError(
        absl::StrCat("a resize to ", resize.shard_count(), " shards with ", resize.replica_count(),
                     " replicas each is in progress: wait for it, or cancel it"));
  }
  const bool keeps_shards = std::cmp_equal(config.shard_count(), shard_count);
  if (keeps_shards && std::cmp_less_equal(replica_count, config.replica_count())) {
    config.set_replica_count(replica_count);
    return absl::OkStatus();
  }
  pb::ClusterConfig::Resize& resize = *config.mutable_resize();
  resize.set_shard_count(shard_count);
  resize.set_replica_count(replica_count);
  resize.set_first_shard(keeps_shards ? config.first_shard()
                                      : std::max(config.unused_shard(), config.shard_count()));
  if (!keeps_shards) {
    config.set_unused_shard(resize.first_shard() + shard_count);
    config.set_format_version(std::max(config.format_version(), kResizedFormatVersion));
  }
  return absl::OkStatus();
}

void CompleteResize(pb::ClusterConfig& config) {
  config.set_first_shard(config.resize().first_shard());
  config.set_shard_count(config.resize().shard_count());
  config.set_replica_count(config.resize().replica_count());
  config.clear_resize();
}

}  // namespace whorl::placement
