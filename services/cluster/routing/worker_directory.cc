#include "services/cluster/routing/worker_directory.h"

namespace whorl::routing {

pb::WorkerService::Stub* WorkerDirectory::GetStub(const placement::Topology& topology,
                                                  const std::string& worker) {
  const auto member = topology.members.find(worker);
  if (member == topology.members.end()) return nullptr;
  const std::string& address = member->second.address();
  const absl::MutexLock lock(mutex_);
  auto& connection = connections_[{address, transport_.certificate_generation()}];
  if (!connection) {
    connection = std::make_unique<Connection>(
        transport_.CreateChannel(address, rpc::Transport::ChannelType::kNodeToNode));
  }
  connection->channel.RetryIfFailed();
  return &connection->stub;
}

void WorkerDirectory::SetReachable(const std::string& worker, bool reachable) {
  const absl::MutexLock lock(mutex_);
  if (reachable) {
    unreachable_workers_.erase(worker);
  } else {
    unreachable_workers_.insert(worker);
  }
}

std::set<std::string> WorkerDirectory::ListSuspects(const placement::Topology& topology) const {
  std::set<std::string> suspects = topology.lease_expired_workers;
  const absl::MutexLock lock(mutex_);
  suspects.insert(unreachable_workers_.begin(), unreachable_workers_.end());
  return suspects;
}

}  // namespace whorl::routing
