#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <iostream>

#include "services/cli/client.h"
#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "services/cluster/metadata/cluster_setup.h"
#include "services/cluster/placement/topology.h"
#include "services/cluster/routing/cluster_recovery.h"
#include "services/common/rpc/transport.h"

namespace whorl::command_line {
namespace {

using ClusterStatus = v1::GetClusterStatusResponse;

constexpr absl::Duration kStatusPollInterval = absl::Milliseconds(200);
constexpr absl::Duration kReplicaDeletionTimeout = absl::Seconds(60);

// The options of the commands that connect to etcd directly.
struct EtcdOptions {
  std::vector<std::string> endpoints;
  std::string tls_directory;
  bool print_json = false;

  void DeclareOptions(Command command) {
    command.AddOption("--etcd", &endpoints, "Endpoints of one etcd cluster")
        .SetRequired()
        .SetCommaSeparated()
        .SetValueName("HOST:PORT");
    command
        .AddOption("--etcd-tls", &tls_directory,
                   "Directory with ca.crt, tls.crt and tls.key for etcd")
        .SetValueName("DIR");
    command.AddOption("--json", &print_json, "Print the result as one line of JSON");
  }

  void PrintConfig(std::string_view action, const pb::ClusterConfig& config) const {
    if (print_json) {
      PrintJson(config);
    } else {
      std::cout << action << " cluster " << config.cluster_id() << ": "
                << FormatCount(config.shard_count(), "shard") << ", "
                << FormatCount(config.replica_count(), "replica") << '\n';
    }
  }
};

struct ClusterInitCommand {
  EtcdOptions etcd;
  int shard_count = 16;
  int replica_count = 3;

  void DeclareOptions(Command command) {
    etcd.DeclareOptions(command);
    command.AddOption("--shards", &shard_count, "Number of shards; use several per planned worker")
        .SetRange(1, placement::kMaxShards)
        .SetValueName("N");
    command.AddOption("--replicas", &replica_count, "Number of replicas of each shard")
        .SetRange(1, placement::kMaxReplicas)
        .SetValueName("R");
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(const rpc::Transport transport,
                          rpc::Transport::Open("", etcd.tls_directory));
    const auto store = metadata::ConnectToEtcd(etcd.endpoints, transport);
    ABSL_ASSIGN_OR_RETURN(const auto config,
                          metadata::InitCluster(*store, shard_count, replica_count));
    etcd.PrintConfig("set up", config);
    return ExitStatus::kSuccess;
  }
};

struct ClusterRecoverCommand {
  EtcdOptions etcd;
  std::string tls_directory;
  bool force = false;

  void DeclareOptions(Command command) {
    etcd.DeclareOptions(command);
    command.AddOption("--tls", &tls_directory, "TLS directory of a node, for calling the workers")
        .SetValueName("DIR");
    command.AddOption("--force", &force,
                      "Proceed without unreachable workers, at the risk of losing writes");
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(const rpc::Transport transport,
                          rpc::Transport::Open(tls_directory, etcd.tls_directory));
    const auto store = metadata::ConnectToEtcd(etcd.endpoints, transport);
    ABSL_ASSIGN_OR_RETURN(const auto config, routing::RecoverCluster(*store, transport, force));
    etcd.PrintConfig("recovered", config);
    return ExitStatus::kSuccess;
  }
};

absl::StatusOr<ClusterStatus> FetchClusterStatus(Client& client) {
  return client.CallUnary(&rpc::ClusterStub::GetClusterStatus, v1::GetClusterStatusRequest());
}

// Returns one character per shard for the role of `worker_id`: 'P' for the primary, 'r' for another
// in-sync replica, '+' for a joining replica and '.' for none.
std::string FormatShardRoles(const ClusterStatus& status, const std::string& worker_id) {
  std::string roles;
  for (const ClusterStatus::Shard& shard : status.shards()) {
    if (std::ranges::contains(shard.in_sync(), worker_id)) {
      roles += shard.primary() == worker_id ? 'P' : 'r';
    } else {
      roles += shard.joining() == worker_id ? '+' : '.';
    }
  }
  return roles;
}

std::string FormatLayout(const v1::ClusterLayout& layout) {
  return absl::StrCat(FormatCount(layout.shard_count(), "shard"), ", ",
                      FormatCount(layout.replica_count(), "replica"));
}

void PrintClusterStatus(const ClusterStatus& status) {
  std::cout << "cluster " << status.cluster_id() << ": "
            << (status.healthy() ? "healthy" : "NOT HEALTHY")
            << (status.healthy() && !status.balanced() ? ", rebalancing" : "") << "; "
            << FormatCount(status.shards_size(), "shard") << ", "
            << FormatCount(status.replicas(), "replica") << '\n';
  if (status.has_resize()) std::cout << "resizing to " << FormatLayout(status.resize()) << '\n';
  std::vector<std::string> problems(status.problems().begin(), status.problems().end());
  TextRows rows = {
      {"WORKER", "ADDRESS", "ZONE", "STATE", "COPIES", "PRINTS", "RAM", "VERSION", "SHARDS"}};
  for (const ClusterStatus::Worker& worker : status.workers()) {
    rows.push_back(
        {worker.worker_id(), worker.address(), worker.zone().empty() ? "-" : worker.zone(),
         absl::StrCat(worker.reachable() ? "up" : "DOWN", worker.draining() ? ", draining" : ""),
         absl::StrCat(worker.copy_count()), absl::StrCat(worker.print_count()),
         absl::StrCat(worker.memory_bytes() >> 20, " MiB"),
         worker.version().empty() ? "0.1.0" : worker.version(),
         FormatShardRoles(status, worker.worker_id())});
    for (const std::string& problem : worker.problems()) {
      problems.push_back(worker.reachable() ? absl::StrCat(worker.address(), ": ", problem)
                                            : problem);
    }
  }
  PrintTable(rows);
  for (const ClusterStatus::Gateway& gateway : status.gateways()) {
    std::cout << "gateway " << EscapeText(gateway.address()) << ", version "
              << EscapeText(gateway.version()) << '\n';
  }
  for (const std::string& problem : problems) std::cout << "! " << EscapeText(problem) << '\n';
}

struct ClusterStatusCommand {
  Client client;
  bool wait = false;

  void DeclareOptions(Command command) {
    client.DeclareOptions(command);
    command.AddOption("--wait", &wait,
                      "Wait up to --timeout for the cluster to be healthy and balanced");
  }

  absl::StatusOr<ExitStatus> Run() {
    const absl::Time deadline = absl::Now() + absl::Seconds(wait ? client.timeout_seconds : 0);
    absl::StatusOr<ClusterStatus> status;
    for (;; absl::SleepFor(kStatusPollInterval)) {
      status = FetchClusterStatus(client);
      // A missing permission and a server without the required role are permanent errors.
      const bool is_final = status.ok() ? status->healthy() && status->balanced()
                                        : absl::IsPermissionDenied(status.status()) ||
                                              absl::IsUnimplemented(status.status());
      if (is_final || absl::Now() >= deadline) break;
    }
    ABSL_RETURN_IF_ERROR(status.status());
    if (client.print_json) {
      PrintJson(*status);
    } else {
      PrintClusterStatus(*status);
    }
    return status->healthy() ? ExitStatus::kSuccess : ExitStatus::kNegativeResult;
  }
};

// Returns FAILED_PRECONDITION if `worker` is unreachable and is the only source of a shard's data.
absl::Status CheckDrainCanComplete(const ClusterStatus& status,
                                   const ClusterStatus::Worker& worker) {
  if (worker.reachable()) return absl::OkStatus();
  for (const ClusterStatus::Shard& shard : status.shards()) {
    if (shard.primary() == worker.worker_id() && shard.in_sync().empty()) {
      return absl::FailedPreconditionError(
          absl::StrCat("the worker is unreachable and has the only replica of shard ",
                       shard.shard(), ": restart it"));
    }
  }
  return absl::OkStatus();
}

struct ClusterDrainCommand {
  Client client;
  std::string worker_id_or_address;
  bool cancel = false;
  bool no_wait = false;

  void DeclareOptions(Command command) {
    command.AddOption("WORKER", &worker_id_or_address, "Worker ID or address").SetRequired();
    client.DeclareOptions(command);
    command.AddOption("--cancel", &cancel,
                      "Cancel the drain, so that the worker can hold replicas again");
    command.AddOption("--no-wait", &no_wait, "Return without waiting for the replicas to move");
  }

  absl::Status WaitUntilDrained(const v1::DrainWorkerRequest& request) {
    std::optional<ProgressBar> progress;
    absl::Time deletion_deadline = absl::InfiniteFuture();
    for (int min_replica_count = 0;; absl::SleepFor(kStatusPollInterval)) {
      ABSL_ASSIGN_OR_RETURN(const ClusterStatus status, FetchClusterStatus(client));
      const auto worker =
          std::ranges::find(status.workers(), request.worker(), &ClusterStatus::Worker::worker_id);
      if (worker == status.workers().end()) return absl::OkStatus();
      if (!worker->draining()) return absl::AbortedError("the drain was canceled");
      const int replica_count = worker->copy_count();
      if (replica_count == 0 && worker->stored_replica_count() > 0) {
        deletion_deadline = std::min(deletion_deadline, absl::Now() + kReplicaDeletionTimeout);
        if (absl::Now() < deletion_deadline) continue;
        return absl::FailedPreconditionError(
            absl::StrCat("the worker's replicas have moved, but it has not deleted its files of ",
                         FormatCount(worker->stored_replica_count(), "shard"),
                         ": see its problems in `whorl cluster status`"));
      }
      // Repeating the request removes a stopped worker from the cluster's metadata.
      if (replica_count == 0)
        return client.CallUnary(&rpc::ClusterStub::DrainWorker, request).status();
      ABSL_RETURN_IF_ERROR(CheckDrainCanComplete(status, *worker));
      if (!progress) {
        progress.emplace("moving replicas", replica_count);
        min_replica_count = replica_count;
      }
      progress->Advance(std::max(0, min_replica_count - replica_count));
      min_replica_count = std::min(min_replica_count, replica_count);
    }
  }

  absl::StatusOr<ExitStatus> Run() {
    v1::DrainWorkerRequest request;
    request.set_worker(worker_id_or_address);
    request.set_cancel(cancel);
    ABSL_ASSIGN_OR_RETURN(const auto response,
                          client.CallUnary(&rpc::ClusterStub::DrainWorker, request));
    request.set_worker(response.worker_id());
    if (!cancel && !no_wait) {
      ABSL_RETURN_IF_ERROR(WaitUntilDrained(request));
    }
    if (client.print_json) {
      PrintJson(response);
    } else {
      const char* drain_state = no_wait ? " is being drained" : " is empty, and may be stopped";
      std::cout << "worker " << response.worker_id()
                << (cancel ? " may hold replicas again" : drain_state) << '\n';
    }
    return ExitStatus::kSuccess;
  }
};

struct ClusterResizeCommand {
  Client client;
  int shard_count = 0;
  int replica_count = 0;
  bool cancel = false;
  bool no_wait = false;

  void DeclareOptions(Command command) {
    client.DeclareOptions(command);
    command.AddOption("--shards", &shard_count, "New number of shards (default: unchanged)")
        .SetRange(1, placement::kMaxShards)
        .SetValueName("N");
    command
        .AddOption("--replicas", &replica_count,
                   "New number of replicas of each shard (default: unchanged)")
        .SetRange(1, placement::kMaxReplicas)
        .SetValueName("R");
    command.AddOption("--cancel", &cancel, "Abandon the resize in progress");
    command.AddOption("--no-wait", &no_wait, "Return without waiting for the resize to complete");
  }

  absl::Status WaitUntilResized(const v1::ClusterLayout& layout) {
    for (;; absl::SleepFor(kStatusPollInterval)) {
      ABSL_ASSIGN_OR_RETURN(const ClusterStatus status, FetchClusterStatus(client));
      if (status.has_resize()) continue;
      if (status.shards_size() != layout.shard_count() ||
          status.replicas() != layout.replica_count()) {
        return absl::AbortedError(
            "the resize was canceled, by an operator or because a worker's memory or disk is full: "
            "see the workers' logs");
      }
      const auto has_surplus_replica = [&](const ClusterStatus::Shard& shard) {
        return shard.in_sync_size() > layout.replica_count();
      };
      if (std::ranges::none_of(status.shards(), has_surplus_replica)) return absl::OkStatus();
    }
  }

  absl::StatusOr<ExitStatus> Run() {
    if (cancel == (shard_count != 0 || replica_count != 0)) {
      return absl::InvalidArgumentError("specify --shards, --replicas or both, or else --cancel");
    }
    v1::ResizeClusterRequest request;
    request.set_cancel(cancel);
    if (!cancel) {
      request.mutable_layout()->set_shard_count(shard_count);
      request.mutable_layout()->set_replica_count(replica_count);
    }
    ABSL_ASSIGN_OR_RETURN(const auto response,
                          client.CallUnary(&rpc::ClusterStub::ResizeCluster, request));
    if (!cancel && !no_wait) ABSL_RETURN_IF_ERROR(WaitUntilResized(response.layout()));
    if (client.print_json) {
      PrintJson(response);
    } else {
      std::cout << (no_wait && !cancel ? "the cluster will have " : "the cluster has ")
                << FormatLayout(response.layout()) << '\n';
    }
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddClusterCommand(Command parent) {
  Command cluster = parent.AddSubcommand("cluster", "Initialize and administer a cluster");
  DefineCommand<ClusterInitCommand>(
      cluster.AddSubcommand("init", "Write the configuration of a new cluster to etcd"));
  DefineCommand<ClusterStatusCommand>(
      cluster.AddSubcommand("status", "Show the nodes and the shards of each worker"));
  DefineCommand<ClusterDrainCommand>(
      cluster.AddSubcommand("drain", "Move all replicas off a worker"));
  DefineCommand<ClusterResizeCommand>(
      cluster.AddSubcommand("resize", "Change the number of shards or replicas online"));
  DefineCommand<ClusterRecoverCommand>(
      cluster.AddSubcommand("recover", "Rebuild the metadata in etcd from the workers"));
}

}  // namespace whorl::command_line
