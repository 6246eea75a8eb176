#include "services/worker/shard_runner.h"

#include <absl/log/log.h>
#include <absl/status/status_macros.h>

#include <future>
#include <stop_token>
#include <tuple>

#include "services/cluster/metadata/schema.h"
#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"
#include "services/common/base/random_id.h"
#include "services/common/rpc/status.h"
#include "services/common/rpc/transport.h"
#include "services/worker/resource_limits.h"

namespace whorl::worker {
namespace {

constexpr int kTicksPerHeartbeat = 5;
constexpr absl::Duration kSendTimeout = absl::Seconds(20);
constexpr absl::Duration kReopenBackoff = absl::Seconds(3);

absl::Status ShardLoadingError(uint32_t shard_index) {
  return base::ShardUnavailableError("shard ", shard_index, " is loading");
}

absl::StatusOr<pb::Placement> ParsePlacement(const absl::StatusOr<std::string>& stored_value) {
  ABSL_RETURN_IF_ERROR(stored_value.status());
  pb::Placement placement;
  if (placement.ParseFromString(*stored_value)) return placement;
  return absl::DataLossError("cannot parse a placement in the metadata store");
}

}  // namespace

ShardRunner::ShardRunner(std::string worker_id, ShardReplica& replica, metadata::ClusterView& view,
                         routing::WorkerDirectory& workers)
    : worker_id_(std::move(worker_id)),
      replica_(replica),
      view_(view),
      workers_(workers),
      thread_([this](const std::stop_token& stop_token) { RunEventLoop(stop_token); }) {}

ShardRunner::~ShardRunner() {
  thread_ = {};
  compare_and_swap_thread_ = {};
  // TryCancel may run the completion callback inline, so `mutex_` must not be held.
  mutex_.lock();
  const auto calls_to_cancel = active_calls_;
  mutex_.unlock();
  for (const auto& context : calls_to_cancel) context->TryCancel();
  const absl::MutexLock lock(mutex_);
  while (!active_calls_.empty()) state_changed_.Wait(&mutex_);
}

uint64_t ShardRunner::GenerateRandomId() { return base::GenerateRandomId(); }

void ShardRunner::PostEvent(Event event) {
  const absl::MutexLock lock(mutex_);
  events_.push_back(std::move(event));
  state_changed_.Signal();
}

void ShardRunner::UpdatePlacement(pb::Placement placement, replication::PlacementHints hints) {
  const absl::MutexLock lock(mutex_);
  pending_update_.emplace(std::move(placement), std::move(hints));
  state_changed_.Signal();
}

void ShardRunner::SubmitWrites(std::vector<replication::PendingWrite> writes) {
  if (is_loading_) {
    for (const replication::PendingWrite& write : writes) {
      write.done(subjects::MakeErrorResult(ShardLoadingError(replica_.shard_index())));
    }
    return;
  }
  PostEvent([this, writes = std::move(writes)]() mutable {
    for (replication::PendingWrite& write : writes) state_machine_->SubmitWrite(std::move(write));
  });
}

absl::StatusOr<pb::ReplicateResponse> ShardRunner::HandleReplicate(
    const pb::ReplicateRequest& request) {
  if (is_loading_) return ShardLoadingError(replica_.shard_index());
  const auto response_sender =
      std::make_shared<std::promise<absl::StatusOr<pb::ReplicateResponse>>>();
  auto response = response_sender->get_future();
  PostEvent([this, response_sender, &request] {
    response_sender->set_value(state_machine_->HandleRequest(request));
  });
  return response.get();
}

void ShardRunner::Send(uint64_t message_id, pb::ReplicateRequest request,
                       const std::string& traceparent) {
  pb::WorkerService::Stub* stub = workers_.GetStub(*view_.GetTopology(), request.worker());
  if (stub == nullptr) {
    PostEvent([this, message_id, worker_id = request.worker()] {
      state_machine_->OnResponse(
          message_id, base::ShardUnavailableError("worker ", worker_id, " has no known address"));
    });
    return;
  }
  const auto context = std::make_shared<grpc::ClientContext>();
  const auto shared_request = std::make_shared<pb::ReplicateRequest>(std::move(request));
  const auto response = std::make_shared<pb::ReplicateResponse>();
  rpc::SetDeadline(*context, absl::Now() + kSendTimeout);
  if (!traceparent.empty()) context->AddMetadata(rpc::kTraceparentKey, traceparent);
  {
    const absl::MutexLock lock(mutex_);
    active_calls_.insert(context);
  }
  stub->async()->Replicate(
      context.get(), shared_request.get(), response.get(),
      [this, message_id, context, shared_request, response](const grpc::Status& status) {
        absl::StatusOr<pb::ReplicateResponse> result = std::move(*response);
        if (!status.ok()) result = rpc::FromGrpcStatus(status);
        const absl::MutexLock lock(mutex_);
        events_.emplace_back([this, message_id, result = std::move(result)] {
          state_machine_->OnResponse(message_id, result);
        });
        active_calls_.erase(context);
        state_changed_.Signal();
      });
}

void ShardRunner::CompareAndSwap(const pb::Placement& expected, const pb::Placement& proposed) {
  compare_and_swap_thread_ = std::jthread([this, expected, proposed] {
    const std::string proposed_value = metadata::SerializePlacement(proposed);
    const absl::StatusOr<std::string> stored_value =
        view_.store().CompareAndSwap(metadata::MakePlacementKey(replica_.shard_index()),
                                     metadata::SerializePlacement(expected), proposed_value);
    LOG_IF(INFO, expected.epoch() > 0 && stored_value.value_or("") == proposed_value)
        << placement::DescribePlacementChange(*view_.GetTopology(), expected, proposed);
    const absl::StatusOr<pb::Placement> stored_placement = ParsePlacement(stored_value);
    PostEvent([this, stored_placement] { state_machine_->OnCompareAndSwapDone(stored_placement); });
  });
}

void ShardRunner::RestartStateMachine(const std::stop_token& stop_token) {
  is_loading_ = true;
  is_primary_ = false;
  if (state_machine_) {
    state_machine_.reset();
    replica_.Open().IgnoreError();  // An error is recorded as the replica's health.
  }
  replica_.LoadIndexes(stop_token);
  state_machine_.emplace(worker_id_, replica_.shard_index(), replica_,
                         static_cast<Environment&>(*this));
  is_loading_ = false;
}

std::vector<ShardRunner::Event> ShardRunner::WaitForEvents(const std::stop_token& stop_token) {
  const absl::MutexLock lock(mutex_);
  if (events_.empty() && !pending_update_ && !stop_token.stop_requested()) {
    state_changed_.WaitWithTimeout(&mutex_, hints_.heartbeat_interval / kTicksPerHeartbeat);
  }
  if (pending_update_) std::tie(placement_, hints_) = *std::move(pending_update_);
  pending_update_.reset();
  return std::exchange(events_, {});
}

void ShardRunner::ProcessEvents(const std::vector<Event>& events) {
  if (!state_machine_) return;
  state_machine_->SetHints(hints_);
  for (const Event& event : events) event();
  state_machine_->ApplyPlacement(placement_);
  state_machine_->Advance();
  is_primary_ = state_machine_->is_primary();
  has_failed_ = state_machine_->IsListed() && !state_machine_->IsInSync();
}

void ShardRunner::RunEventLoop(const std::stop_token& stop_token) {
  const std::stop_callback wake_on_stop(stop_token, [this] {
    const absl::MutexLock lock(mutex_);
    state_changed_.Signal();
  });
  RestartStateMachine(stop_token);
  absl::Time reopen_time = absl::Now() + kReopenBackoff;
  while (!stop_token.stop_requested()) {
    ProcessEvents(WaitForEvents(stop_token));

    // After an error other than corruption, reopen the store once the disk has free space.
    const absl::Status health = replica_.health();
    const bool needs_reopen = !health.ok() && !absl::IsDataLoss(health);
    if (needs_reopen && absl::Now() < reopen_time) continue;
    if (needs_reopen && !IsDiskFull(replica_.directory().parent_path())) {
      LOG(INFO) << "shard " << replica_.shard_index() << ": reopening the store";
      RestartStateMachine(stop_token);
    }
    reopen_time = absl::Now() + kReopenBackoff;
  }
  state_machine_.reset();
}

}  // namespace whorl::worker
