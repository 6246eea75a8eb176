#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>

#include "services/server/node_options.h"

namespace whorl::server {

// A running server with one or more of the enrollment, coordinator and worker roles.
class Node {
 public:
  // A standalone node (no etcd) returns once its data is loaded and searchable, or with CANCELLED
  // if `is_interrupted` returns true first. A cluster node listens immediately and reports
  // readiness through its health service.
  static absl::StatusOr<std::unique_ptr<Node>> Start(
      const NodeOptions& options, const std::function<bool()>& is_interrupted = {});

  // Rejects new calls and waits up to 5 seconds for those in progress.
  ~Node();

  // Returns HOST:PORT, with the port that was bound.
  const std::string& address() const;
  // Returns 0 if the node serves no metrics.
  int metrics_port() const;

 private:
  class Impl;
  explicit Node(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace whorl::server
