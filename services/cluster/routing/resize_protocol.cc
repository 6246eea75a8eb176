#include "services/cluster/routing/resize_protocol.h"

#include <algorithm>

namespace whorl::routing {
namespace {

// The shards are sealed once a round is this small, or after this many rounds.
constexpr int64_t kMaxRecordsBeforeSeal = 2000;
constexpr int kMaxRoundsBeforeSeal = 10;
constexpr absl::Duration kMaxSealTimeout = absl::Seconds(32);

bool HasAllNewReplicas(const placement::Topology& topology) {
  return std::ranges::all_of(
      topology.target_placements.empty() ? topology.placements : topology.target_placements,
      [&](const pb::Placement& placement) {
        return std::cmp_greater_equal(placement.in_sync_size(),
                                      topology.config.resize().replica_count());
      });
}

}  // namespace

ResizeProtocol::ResizeProtocol(const pb::ClusterConfig& config)
    : first_shard_(config.resize().first_shard()) {
  const std::optional<placement::Layout> target = placement::GetTargetLayout(config);
  for (uint32_t i = 0; target && i < config.shard_count(); ++i)
    copiers_.emplace_back(config.first_shard() + i, *target);
}

bool ResizeProtocol::IsForResize(const pb::ClusterConfig& config) const {
  return config.has_resize() && config.resize().first_shard() == first_shard_ &&
         copiers_.empty() == (config.first_shard() == first_shard_);
}

int ResizeProtocol::GetMinRoundCount() const {
  return std::ranges::min_element(copiers_, {}, &ShardCopier::round_count)->round_count();
}

bool ResizeProtocol::AdvanceConfig(const placement::Topology& topology, absl::Time now,
                                   pb::ClusterConfig& config) {
  if (!IsForResize(config)) return false;
  if (copiers_.empty()) {
    if (!HasAllNewReplicas(topology)) return false;
    placement::CompleteResize(config);
    return true;
  }
  const uint64_t seal_version = config.resize().seal_version();
  if (std::exchange(observed_seal_version_, seal_version) != seal_version) {
    seal_change_time_ = now;
    if (seal_version == 0) seal_timeout_ = std::min(2 * seal_timeout_, kMaxSealTimeout);
  }
  const bool is_timed_out = now - seal_change_time_ >= seal_timeout_;
  const int round_count = GetMinRoundCount();
  if (seal_version == 0) {
    int64_t record_count = 0;
    for (const ShardCopier& copier : copiers_) record_count += copier.last_round_record_count();
    const bool is_nearly_copied =
        round_count >= (record_count <= kMaxRecordsBeforeSeal ? 1 : kMaxRoundsBeforeSeal);
    // After a failed attempt, writes get as much time as the next attempt may take from them.
    if (!is_nearly_copied || !is_timed_out || !HasAllNewReplicas(topology)) return false;
    config.mutable_resize()->set_seal_version(config.version() + 1);
    return true;
  }
  if (std::ranges::all_of(copiers_, [&](const ShardCopier& copier) {
        return copier.copied_seal_version() == seal_version;
      })) {
    placement::CompleteResize(config);
    return true;
  }
  // A driver that has replaced another must copy everything again, and writes cannot wait for that.
  if (round_count > 0 && !is_timed_out) return false;
  config.mutable_resize()->clear_seal_version();
  return true;
}

std::vector<ShardCopier*> ResizeProtocol::ListDueCopiers(const placement::Topology& topology) {
  if (copiers_.empty() || !IsForResize(topology.config)) return {};
  const int round_count = GetMinRoundCount();
  // Replicas are cheapest to create while their shards are empty.
  if (round_count == 0 && !HasAllNewReplicas(topology)) return {};
  const uint64_t seal_version = topology.config.resize().seal_version();
  std::vector<ShardCopier*> due_copiers;
  for (ShardCopier& copier : copiers_) {
    if (seal_version != 0 ? copier.copied_seal_version() != seal_version
                          : copier.round_count() == round_count) {
      due_copiers.push_back(&copier);
    }
  }
  return due_copiers;
}

}  // namespace whorl::routing
