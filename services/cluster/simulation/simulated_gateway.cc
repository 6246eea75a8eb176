#include "services/cluster/simulation/simulated_gateway.h"

#include <absl/functional/overload.h>

#include <algorithm>
#include <set>

#include "services/cluster/routing/linearizable_read.h"
#include "services/cluster/subjects/deduplication_protocol.h"
#include "services/common/base/errors.h"
#include "services/common/base/request_context.h"

namespace whorl::simulation {
namespace {

using subjects::DeduplicationProtocol;

constexpr absl::Duration kEnrollmentTimeout = absl::Seconds(20);
constexpr absl::Duration kHedgeDelay = absl::Milliseconds(100);

}  // namespace

struct SimulatedGateway::ActiveRead {
  routing::LinearizableRead state_machine;
  pb::Query query;
  std::optional<uint32_t> shard_id;
  ReadCallback callback;  // Null once it has been called.
  std::multiset<std::string> pending_workers;
  bool is_validating = false;
  bool confirmations_overdue = false;
};

struct SimulatedGateway::ActiveEnrollment {
  ActiveEnrollment(const pb::Operation& operation, WriteCallback callback,
                   SimulatedEnvironment& environment)
      : subject_id(operation.key().subject_id()),
        callback(std::move(callback)),
        deadline(environment.now() + kEnrollmentTimeout),
        protocol(
            operation, [&] { return environment.now(); },
            [&] { return environment.GenerateRandomId(); }) {
    *scan.mutable_templates() = operation.enroll().data().templates();
    scan.set_include_pending(true);
  }

  const std::string subject_id;
  const WriteCallback callback;
  const absl::Time deadline;
  pb::ScanQuery scan;
  DeduplicationProtocol protocol;
};

void SimulatedGateway::RefreshTopology(const std::function<void()>& callback) {
  cluster_.ReadEtcd(node_, [this, callback](absl::StatusOr<placement::Topology> topology) {
    etcd_reachable_ = topology.ok();
    if (topology.ok()) topology_ = *std::move(topology);
    callback();
  });
}

void SimulatedGateway::Write(const pb::Operation& operation, const WriteCallback& callback) {
  AttemptWrite(operation, routing::WriteRetryPolicy(environment_.now() + routing::kWriteTimeout),
               callback);
}

void SimulatedGateway::AttemptWrite(const pb::Operation& operation,
                                    routing::WriteRetryPolicy retry_policy,
                                    const WriteCallback& callback) {
  const auto handle_result = [=, this](const absl::StatusOr<pb::OperationResult>& response) {
    const pb::OperationResult result =
        response.ok() ? *response : subjects::MakeErrorResult(response.status());
    if (!routing::IsRetryable(result)) return callback(result);
    routing::WriteRetryPolicy next_policy = retry_policy;
    const std::optional<absl::Duration> backoff = next_policy.GetNextBackoff(environment_.now());
    if (!backoff) return;
    RefreshTopology([] {});
    environment_.ScheduleOnNode(node_, *backoff,
                                [=, this] { AttemptWrite(operation, next_policy, callback); });
  };
  const std::string& primary = routing::FindPlacement(topology_, operation).primary();
  if (primary.empty())
    return handle_result(base::ShardUnavailableError("the shard has no primary"));
  cluster_.SendWrite(node_, SimulatedCluster::GetNodeIndex(primary), operation, handle_result);
}

void SimulatedGateway::Search(pb::ScanQuery scan, SearchCallback callback) {
  pb::Query query;
  *query.mutable_scan() = std::move(scan);
  Read(
      std::move(query), std::nullopt,
      [callback = std::move(callback)](const std::optional<std::vector<pb::QueryResult>>& results) {
        if (!results) return callback(std::nullopt);
        Hits hits;
        for (const pb::QueryResult& result : *results)
          hits.append_range(result.galleries(0).hits());
        callback(std::move(hits));
      });
}

void SimulatedGateway::Read(pb::Query query, std::optional<uint32_t> shard_id,
                            ReadCallback callback) {
  std::vector<const pb::Placement*> placements;
  for (const pb::Placement& placement : topology_.placements) {
    if (!shard_id || placement.shard() == *shard_id) placements.push_back(&placement);
  }
  if (placements.empty()) return callback(std::nullopt);
  AdvanceRead(std::make_shared<ActiveRead>(routing::LinearizableRead(placements), std::move(query),
                                           shard_id, std::move(callback)));
}

void SimulatedGateway::AdvanceRead(const std::shared_ptr<ActiveRead>& read) {
  if (!read->callback) return;
  if (read->state_machine.is_layout_outdated())
    return Read(read->query, read->shard_id, std::exchange(read->callback, nullptr));
  if (read->state_machine.IsDone()) {
    return std::exchange(read->callback,
                         nullptr)(std::move(read->state_machine).TakeResult().shard_results);
  }
  const std::set<std::string>& suspects = topology_.lease_expired_workers;
  for (pb::ReadRequest& request : read->state_machine.PlanRequests(suspects)) {
    *request.mutable_query() = read->query;
    read->pending_workers.insert(request.worker());
    cluster_.SendRead(node_, request, [=, this](absl::StatusOr<pb::ReadResponse> response) {
      read->pending_workers.extract(request.worker());
      if (read->callback) read->state_machine.OnResponse(request, std::move(response));
      AdvanceRead(read);
    });
    // Simulated workers are not probed, so every slow query is hedged.
    environment_.ScheduleOnNode(node_, kHedgeDelay, [=, this, worker = request.worker()] {
      if (!read->callback || !read->pending_workers.contains(worker)) return;
      read->state_machine.OnWorkerUnresponsive(worker);
      AdvanceRead(read);
    });
  }
  if (read->is_validating) return;

  const std::optional<absl::Duration> backoff = read->state_machine.ScheduleValidation({
      .has_pending_requests = !read->pending_workers.empty(),
      .expects_response = std::ranges::any_of(
          read->pending_workers, [&](const auto& worker) { return !suspects.contains(worker); }),
      .confirmations_overdue = read->confirmations_overdue,
      .metadata_store_reachable = etcd_reachable_,
  });
  if (backoff) {
    read->is_validating = true;
    environment_.ScheduleOnNode(node_, *backoff, [=, this] {
      RefreshTopology([=, this] {
        read->is_validating = false;
        if (etcd_reachable_ && read->callback)
          read->state_machine.OnPlacementsValidated(topology_.placements);
        AdvanceRead(read);
      });
    });
  } else if (read->pending_workers.empty()) {
    std::exchange(read->callback, nullptr)(std::nullopt);
  } else if (read->state_machine.IsStalled() && !read->confirmations_overdue) {
    environment_.ScheduleOnNode(node_, base::kCancellationPollInterval, [=, this] {
      read->confirmations_overdue = true;
      AdvanceRead(read);
    });
  }
}

void SimulatedGateway::EnrollUnlessDuplicate(const pb::Operation& operation,
                                             WriteCallback callback) {
  AdvanceEnrollment(
      std::make_shared<ActiveEnrollment>(operation, std::move(callback), environment_));
}

SimulatedGateway::Hits SimulatedGateway::SelectConflicts(const ActiveEnrollment& enrollment,
                                                         Hits hits) {
  std::erase_if(hits, [&](const pb::Hit& hit) {
    return hit.candidate().subject_id() == enrollment.subject_id ||
           (disabled_check_ == DisabledSafetyCheck::kDeduplicationWait &&
            hit.token() > enrollment.protocol.token());
  });
  for (const pb::Hit& hit : hits) {
    // The garbage collector may abort any pending enrollment at any time.
    if (hit.token() == 0 || !environment_.SampleOneIn(6)) continue;
    Write(subjects::MakeAbortOperation(placement::kDefaultGalleryId, hit.candidate().subject_id(),
                                       hit.token()),
          [](const auto&) {});
  }
  return hits;
}

void SimulatedGateway::AdvanceEnrollment(const std::shared_ptr<ActiveEnrollment>& enrollment) {
  if (environment_.now() >= enrollment->deadline) return;
  const std::optional<DeduplicationProtocol::Action> action = enrollment->protocol.GetNextAction();
  if (!action) {
    if (const auto& result = enrollment->protocol.result()) enrollment->callback(*result);
    return;
  }
  const auto start_write = [&](const DeduplicationProtocol::Write& write) {
    Write(write.operation, [=, this](const pb::OperationResult& result) {
      if (result.has_error()) return enrollment->callback(result);
      write.result = result;
      AdvanceEnrollment(enrollment);
    });
  };
  const auto start_search = [&](const DeduplicationProtocol::Search& search) {
    Search(enrollment->scan, [=, this](std::optional<Hits> hits) {
      if (!hits) return;
      search.matches = SelectConflicts(*enrollment, *std::move(hits));
      AdvanceEnrollment(enrollment);
    });
  };
  // Simulated workers serve only scans, whose hits include the pending token.
  const auto start_read = [&](const DeduplicationProtocol::ReadPendingToken& read) {
    Search(enrollment->scan, [=, this](const std::optional<Hits>& hits) {
      if (!hits) return;
      for (const pb::Hit& hit : *hits) {
        if (hit.candidate().subject_id() == read.subject_id) read.token = hit.token();
      }
      AdvanceEnrollment(enrollment);
    });
  };
  const auto start_sleep = [&](const DeduplicationProtocol::Sleep& sleep) {
    environment_.ScheduleOnNode(node_, sleep.duration,
                                [=, this] { AdvanceEnrollment(enrollment); });
  };
  std::visit(absl::Overload{start_write, start_search, start_read, start_sleep}, *action);
}

}  // namespace whorl::simulation
