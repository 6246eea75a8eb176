#pragma once

#include <map>
#include <memory>
#include <vector>

#include "services/cluster/routing/resize_protocol.h"
#include "services/cluster/simulation/simulated_gateway.h"

namespace whorl::simulation {

// Drives the same ResizeProtocol as routing::ResizeDriver, through a gateway, with callbacks
// instead of threads. The constructor's arguments must outlive it.
class SimulatedResizeDriver {
 public:
  SimulatedResizeDriver(SimulatedEnvironment& environment, SimulatedCluster& cluster,
                        SimulatedGateway& gateway, DisabledSafetyCheck disabled_check);

  // Loses all progress. Messages that were sent may still arrive.
  void Crash() { progress_.reset(); }

 private:
  struct Progress {
    routing::ResizeProtocol protocol;
    // When the pending action of each copier times out. An action with another deadline is
    // obsolete.
    std::map<const routing::ShardCopier*, absl::Time> deadlines;
  };

  void RunTick();
  void AdvanceResize();
  void StartAction(routing::ShardCopier& copier);

  SimulatedEnvironment& environment_;
  SimulatedCluster& cluster_;
  SimulatedGateway& gateway_;
  const DisabledSafetyCheck disabled_check_;
  std::shared_ptr<Progress> progress_;
};

}  // namespace whorl::simulation
