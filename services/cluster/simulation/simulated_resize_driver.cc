#include "services/cluster/simulation/simulated_resize_driver.h"

namespace whorl::simulation {
namespace {

constexpr absl::Duration kResizeTickInterval = absl::Milliseconds(100);
constexpr absl::Duration kResizeActionTimeout = absl::Seconds(3);

}  // namespace

SimulatedResizeDriver::SimulatedResizeDriver(SimulatedEnvironment& environment,
                                             SimulatedCluster& cluster, SimulatedGateway& gateway,
                                             DisabledSafetyCheck disabled_check)
    : environment_(environment),
      cluster_(cluster),
      gateway_(gateway),
      disabled_check_(disabled_check) {
  RunTick();
}

void SimulatedResizeDriver::RunTick() {
  if (cluster_.etcd().config.has_resize()) gateway_.RefreshTopology([this] { AdvanceResize(); });
  environment_.ScheduleOnNode(gateway_.node(), kResizeTickInterval, [this] { RunTick(); });
}

void SimulatedResizeDriver::AdvanceResize() {
  const placement::Topology& topology = gateway_.topology();
  if (!topology.config.has_resize()) return;
  if (!progress_ || !progress_->protocol.IsForResize(topology.config)) {
    progress_ = std::make_shared<Progress>(routing::ResizeProtocol(topology.config));
  }
  if (pb::ClusterConfig config = topology.config;
      progress_->protocol.AdvanceConfig(topology, environment_.now(), config)) {
    cluster_.StoreConfig(gateway_.node(), config);
  }
  for (routing::ShardCopier* copier : progress_->protocol.ListDueCopiers(topology)) {
    if (environment_.now() >= progress_->deadlines[copier]) StartAction(*copier);
  }
}

void SimulatedResizeDriver::StartAction(routing::ShardCopier& copier) {
  const absl::Time deadline = progress_->deadlines[&copier] =
      environment_.now() + kResizeActionTimeout;
  // Returns false if the action is obsolete. Holding `progress` keeps `copier` alive.
  const auto end_action = [progress = progress_, &copier, deadline] {
    absl::Time& current_deadline = progress->deadlines[&copier];
    if (current_deadline != deadline) return false;
    current_deadline = absl::InfinitePast();
    return true;
  };
  if (const auto* query = std::get_if<pb::Query>(&copier.action())) {
    return gateway_.Read(
        *query, copier.shard_id(),
        [end_action, &copier](const std::optional<std::vector<pb::QueryResult>>& results) {
          if (end_action() && results) copier.OnReadDone(results->front());
        });
  }
  const auto& operations = std::get<std::vector<pb::Operation>>(copier.action());
  const auto results = std::make_shared<std::vector<pb::OperationResult>>();
  for (const pb::Operation& operation : operations) {
    gateway_.Write(
        operation, [this, end_action, &copier, results,
                    operation_count = operations.size()](const pb::OperationResult& result) {
          results->push_back(result);
          if (disabled_check_ == DisabledSafetyCheck::kSeal) {
            results->back().set_seal_version(gateway_.topology().config.resize().seal_version());
          }
          if (results->size() == operation_count && end_action())
            copier.OnWriteDone(*results).IgnoreError();
        });
  }
}

}  // namespace whorl::simulation
