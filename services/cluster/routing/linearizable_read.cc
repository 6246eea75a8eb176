#include "services/cluster/routing/linearizable_read.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <tuple>

#include "services/cluster/replication/replica_state.h"
#include "services/common/base/errors.h"

namespace whorl::routing {
namespace {

// The backoff before each read of etcd by a stalled read.
constexpr std::array kValidationBackoffs = {absl::ZeroDuration(), absl::Milliseconds(50),
                                            absl::Milliseconds(250)};

// An incarnation never rejoins the in-sync set, so one that is listed both before and after its
// response was in sync throughout.
bool ListsIncarnation(const pb::Placement& placement, const std::string& worker,
                      uint64_t incarnation) {
  const pb::Replica* replica = replication::FindReplica(placement, worker);
  return replica != nullptr && replica->incarnation() == incarnation;
}

}  // namespace

LinearizableRead::LinearizableRead(std::span<const pb::Placement* const> placements) {
  for (const pb::Placement* placement : placements) {
    shards_[placement->shard()].placement = *placement;
  }
}

std::vector<pb::ReadRequest> LinearizableRead::PlanRequests(const std::set<std::string>& suspects) {
  std::map<std::string, pb::ReadRequest> requests_by_worker;
  std::map<std::string, int> query_counts;
  for (auto& [shard_index, shard] : shards_) {
    const auto compute_cost = [&](const pb::Replica* replica) {
      return std::tuple(suspects.contains(replica->worker()), query_counts[replica->worker()],
                        replica->worker() != shard.placement.primary());
    };
    const pb::Replica* selected = nullptr;
    for (const pb::Replica& replica : shard.placement.in_sync()) {
      if (shard.result || !shard.awaited_worker.empty() ||
          shard.tried_workers.contains(replica.worker()) ||
          shard.pending_workers.contains(replica.worker()))
        continue;
      if (selected == nullptr || compute_cost(&replica) < compute_cost(selected))
        selected = &replica;
    }
    if (selected != nullptr) {
      ++query_counts[selected->worker()];
      shard.tried_workers.insert(selected->worker());
      shard.pending_workers.insert(selected->worker());
      shard.awaited_worker = selected->worker();
    }
    const bool needs_confirmation =
        !shard.epoch_validated && !std::exchange(shard.confirmations_requested, true);
    for (const pb::Replica& replica : shard.placement.in_sync()) {
      if (&replica != selected && !needs_confirmation) continue;
      pb::ReadRequest::Part& part = *requests_by_worker[replica.worker()].add_parts();
      part.set_shard(shard_index);
      part.set_epoch(shard.placement.epoch());
      part.set_incarnation(replica.incarnation());
      part.set_run_query(&replica == selected);
    }
  }
  std::vector<pb::ReadRequest> requests;
  for (auto& [worker, request] : requests_by_worker) {
    request.set_worker(worker);
    requests.push_back(std::move(request));
  }
  return requests;
}

void LinearizableRead::OnResponse(const pb::ReadRequest& request,
                                  absl::StatusOr<pb::ReadResponse> response) {
  if (response.ok() && response->parts_size() != request.parts_size()) {
    response = absl::InternalError(
        "the worker's response and the request have different numbers of parts");
  }
  const v1::ErrorReason reason = base::GetErrorReason(response.status());
  if (reason == v1::ERROR_REASON_OVERLOADED || reason == v1::ERROR_REASON_GALLERY_NOT_FOUND) {
    rejection_ = response.status();
  }
  for (int i = 0; i < request.parts_size(); ++i) {
    const pb::ReadRequest::Part& request_part = request.parts(i);
    ShardState& shard = shards_.at(request_part.shard());
    if (response.ok() && response->parts(i).confirmed() && !shard.epoch_validated) {
      shard.confirming_workers.insert(request.worker());
      shard.epoch_validated =
          std::ssize(shard.confirming_workers) == shard.placement.in_sync_size();
    }
    if (!request_part.run_query()) continue;
    shard.pending_workers.erase(request.worker());
    if (shard.awaited_worker == request.worker()) shard.awaited_worker.clear();
    if (shard.result) continue;
    if (!response.ok()) {
      shard.last_error = response.status().message();
    } else if (!response->parts(i).has_result()) {
      shard.last_error = response->parts(i).rejection().message();
    } else if (ListsIncarnation(shard.placement, request.worker(), request_part.incarnation())) {
      shard.result = std::move(*response->mutable_parts(i)->mutable_result());
      shard.result_source.set_worker(request.worker());
      shard.result_source.set_incarnation(request_part.incarnation());
    }
  }
}

void LinearizableRead::OnWorkerUnresponsive(const std::string& worker) {
  for (auto& [shard_index, shard] : shards_) {
    if (shard.awaited_worker == worker) shard.awaited_worker.clear();
  }
}

void LinearizableRead::OnPlacementsValidated(std::span<const pb::Placement> placements) {
  for (auto& [shard_index, shard] : shards_) {
    if (shard.epoch_validated && shard.result) continue;
    const uint32_t offset = shard_index - placements.front().shard();
    if (offset >= placements.size()) {
      is_layout_outdated_ = true;
      return;
    }
    shard.placement = placements[offset];
    shard.epoch_validated = true;
    shard.tried_workers.clear();
    if (!ListsIncarnation(shard.placement, shard.result_source.worker(),
                          shard.result_source.incarnation())) {
      shard.result.reset();
    }
  }
}

std::optional<absl::Duration> LinearizableRead::ScheduleValidation(const DriverState& driver) {
  if (!IsStalled() || validation_count_ == kValidationBackoffs.size()) return std::nullopt;
  // Confirmations get one poll interval to arrive, and unlimited time if etcd is unreachable.
  const bool should_wait = !driver.metadata_store_reachable ||
                           (driver.expects_response && !driver.confirmations_overdue);
  if (driver.has_pending_requests && should_wait) return std::nullopt;
  return kValidationBackoffs[validation_count_++];
}

bool LinearizableRead::IsDone() const {
  return std::ranges::all_of(shards_ | std::views::values, [](const ShardState& shard) {
    return shard.result && shard.epoch_validated;
  });
}

bool LinearizableRead::IsStalled() const {
  return std::ranges::all_of(shards_ | std::views::values, [](const ShardState& shard) {
    return shard.result || shard.pending_workers.empty();
  });
}

LinearizableRead::Result LinearizableRead::TakeResult() && {
  Result result;
  for (auto& [shard_index, shard] : shards_) {
    if (shard.result && shard.epoch_validated) {
      result.shard_results.push_back(*std::move(shard.result));
      continue;
    }
    result.missing_shards.push_back(shard_index);
    result.first_error.Update(base::ShardUnavailableError(
        "shard ", shard_index, " is unavailable: ",
        shard.result
            ? "etcd is unreachable, and one of its replicas is unreachable or moving: restore etcd"
            : shard.last_error));
  }
  return result;
}

}  // namespace whorl::routing
