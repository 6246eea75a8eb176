#include "load-tests/faults/scenarios.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>

#include "load-tests/faults/fake_dns_server.h"
#include "services/common/base/errors.h"
#include "services/testing/test_cluster.h"
#include "services/testing/workload.h"
#include "storage/testing/wait_until.h"

namespace whorl::faults {
namespace {

using command_line::ExitStatus;
using storage_testing::WaitUntil;
using test_support::MakeEnrollRequest;
using test_support::MakeSyntheticSamples;
using test_support::TestClient;
using test_support::TestCluster;
using test_support::TestServer;
using test_support::Workload;

ExitStatus ToExitStatus(bool met_target) {
  return met_target ? ExitStatus::kSuccess : ExitStatus::kNegativeResult;
}

// Runs a client command of whorl against the first gateway.
absl::Status RunClientCommand(const TestCluster& cluster, std::vector<std::string> arguments) {
  arguments.push_back("--server=" + cluster.gateways[0].port.address());
  const test_support::CommandResult result = test_support::RunWhorl(std::move(arguments));
  return result.exit_status == 0 ? absl::OkStatus() : absl::InternalError(result.standard_error);
}

// Creates the gallery "filler", with four synthetic prints per subject.
absl::Status CreateFillerGallery(const TestCluster& cluster, int print_count) {
  ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
  ABSL_RETURN_IF_ERROR(RunClientCommand(cluster, {"galleries", "create", "filler"}));
  return RunClientCommand(cluster, {"synth", "--gallery=filler", "--fingers=4",
                                    absl::StrCat("--subjects=", print_count / 4)});
}

// Returns the number that follows `name` at the start of a line of `input`, or 0.
double ReadNamedNumber(std::istream&& input, std::string_view name) {
  for (std::string line; std::getline(input, line);) {
    if (line.starts_with(name)) return std::strtod(line.c_str() + name.size(), nullptr);
  }
  return 0;
}

// Stops `workload`, prints its results, and succeeds if no call failed.
ExitStatus ReportWorkload(Workload& workload) {
  const Workload::Statistics statistics = workload.TakeStatistics();
  const std::vector<std::string> violations = workload.StopAndFindViolations();
  const test_support::History::OperationCounts counts = workload.GetOperationCounts();
  for (const std::string& violation : violations) std::cout << violation << '\n';
  std::cout << absl::StrFormat(
      "%d searches, %d failed, slowest %.2f s; %d writes, %d failed, slowest %.2f s; %d "
      "violations\n",
      counts.search_count, statistics.failed_search_count,
      absl::ToDoubleSeconds(statistics.max_search_latency),
      counts.enrollment_count + counts.erasure_count, statistics.failed_write_count,
      absl::ToDoubleSeconds(statistics.max_write_latency), violations.size());
  return ToExitStatus(violations.empty() &&
                      statistics.failed_search_count + statistics.failed_write_count == 0);
}

struct ResizeCommand {
  int print_count = 40'000;

  void DeclareOptions(command_line::Command command) {
    command.AddOption("--prints", &print_count, "In the cluster at the start").SetRange(4, 1e8);
  }

  absl::StatusOr<ExitStatus> Run() const {
    const TestCluster cluster({.worker_count = 4, .gateway_count = 2, .worker_flags = {}});
    ABSL_RETURN_IF_ERROR(CreateFillerGallery(cluster, print_count));
    Workload workload(cluster.GetGatewayAddresses());
    workload.WaitForProgress();
    const absl::Time start_time = absl::Now();
    ABSL_RETURN_IF_ERROR(RunClientCommand(cluster, {"cluster", "resize", "--shards=16"}));
    std::cout << "resized from 4 shards to 16 in "
              << absl::Trunc(absl::Now() - start_time, absl::Milliseconds(100)) << '\n';
    workload.WaitForProgress(10);
    return ReportWorkload(workload);
  }
};

struct UpgradeCommand {
  std::string old_program;

  void DeclareOptions(command_line::Command command) {
    command.AddOption("PROGRAM", &old_program, "The absolute path of an earlier release's binary")
        .SetRequired();
  }

  absl::StatusOr<ExitStatus> Run() const {
    TestCluster cluster({.gateway_count = 2, .program = old_program, .worker_flags = {}});
    ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
    // Clients leave a gateway before it restarts, as behind a load balancer.
    const auto upgrade_server = [&](TestServer& server) {
      server.SendSignal(SIGTERM);
      server.WaitForExit();
      absl::SleepFor(absl::Seconds(2));
      server.command.front() = test_support::kWhorlProgram;
      server.Start();
      return cluster.WaitUntilHealthy();
    };
    Workload workload({cluster.gateways[0].port.address()});
    for (TestServer* server : {&cluster.workers[0], &cluster.gateways[1], &cluster.workers[1]}) {
      workload.WaitForProgress();
      ABSL_RETURN_IF_ERROR(upgrade_server(*server));
    }
    workload.SetServers({cluster.gateways[1].port.address()});
    for (TestServer* server : {&cluster.workers[2], &cluster.gateways[0]}) {
      workload.WaitForProgress();
      ABSL_RETURN_IF_ERROR(upgrade_server(*server));
    }
    return ReportWorkload(workload);
  }
};

struct CatchUpCommand {
  int print_count = 1'000'000, write_count = 1000;

  void DeclareOptions(command_line::Command command) {
    command.AddOption("--prints", &print_count, "On the worker that restarts").SetRange(4, 1e8);
    command.AddOption("--writes", &write_count, "The enrollments that it misses").SetRange(0, 1e6);
  }

  absl::StatusOr<ExitStatus> Run() const {
    TestCluster cluster({.worker_flags = {}});
    ABSL_RETURN_IF_ERROR(CreateFillerGallery(cluster, print_count));
    TestServer& worker = cluster.workers[0];
    const test_support::ReservedPort metrics_port;
    worker.command.push_back("--metrics-listen=" + metrics_port.address());
    worker.Kill();
    const TestClient client = cluster.MakeClient();
    for (int i = 0; i < write_count; ++i) {
      ABSL_RETURN_IF_ERROR(
          client.Enroll(MakeEnrollRequest(absl::StrCat(i), MakeSyntheticSamples(i))).status());
    }
    const absl::Time start_time = absl::Now();
    worker.Start();
    ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
    const std::string metrics =
        test_support::RunCommand({"/usr/bin/env", "curl", "--silent", "--noproxy", "*",
                                  metrics_port.address() + "/metrics"})
            .standard_output;
    const double received_bytes =
        ReadNamedNumber(std::istringstream(metrics), "whorl_state_transfer_received_bytes_total");
    const double stored_bytes =
        ReadNamedNumber(std::istringstream(metrics), "whorl_rocksdb_table_bytes");
    if (stored_bytes == 0) return absl::InternalError("cannot read the worker's metrics with curl");
    std::cout << absl::StrFormat("in sync after %.1f s; received %.2f MB, %.2f%% of its %.0f MB\n",
                                 absl::ToDoubleSeconds(absl::Now() - start_time),
                                 received_bytes / 1e6, 100 * received_bytes / stored_bytes,
                                 stored_bytes / 1e6);
    return ToExitStatus(received_bytes < stored_bytes / 100);
  }
};

struct FreezeCommand {
  void DeclareOptions(command_line::Command) {}

  absl::StatusOr<ExitStatus> Run() const {
    const TestCluster cluster({.worker_count = 5, .shard_count = 10, .worker_flags = {}});
    ABSL_RETURN_IF_ERROR(CreateFillerGallery(cluster, /*print_count=*/400));
    v1::IdentifyRequest request = test_support::MakeIdentifyRequest(MakeSyntheticSamples(1, 1, 2));
    request.add_galleries("filler");
    const TestClient client = cluster.MakeClient().WithTimeout(absl::Milliseconds(300));
    int search_count = 0, failed_count = 0;
    absl::Duration max_latency;
    for (const TestServer& worker : cluster.workers) {
      worker.SendSignal(SIGSTOP);
      for (const absl::Time end_time = absl::Now() + absl::Seconds(6); absl::Now() < end_time;
           absl::SleepFor(absl::Milliseconds(20))) {
        const absl::Time start_time = absl::Now();
        const absl::Status status = client.FindMatchingIds(request).status();
        max_latency = std::max(max_latency, absl::Now() - start_time);
        ++search_count;
        if (!status.ok()) std::cout << ++failed_count << ": " << status.message() << '\n';
      }
      worker.SendSignal(SIGCONT);
      ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
    }
    std::cout << absl::StrFormat("%d searches, %d failed, slowest %d ms\n", search_count,
                                 failed_count, absl::ToInt64Milliseconds(max_latency));
    return ToExitStatus(failed_count == 0);
  }
};

struct OutageCommand {
  void DeclareOptions(command_line::Command) {}

  // Enrolls `subject_count` subjects, 10 ms apart and without waiting, and returns their latencies.
  static std::vector<absl::StatusOr<absl::Duration>> TimeWrites(const TestClient& client,
                                                                int subject_count) {
    std::vector<absl::StatusOr<absl::Duration>> latencies(subject_count);
    std::vector<std::jthread> threads;
    for (int i = 0; i < subject_count; ++i, absl::SleepFor(absl::Milliseconds(10))) {
      threads.emplace_back([&, i] {
        const v1::EnrollRequest request =
            MakeEnrollRequest(absl::StrCat(i), MakeSyntheticSamples(i, 1, 2));
        const absl::Time start_time = absl::Now();
        const absl::Status status = client.Enroll(request).status();
        latencies[i] =
            status.ok() ? absl::StatusOr<absl::Duration>(absl::Now() - start_time) : status;
      });
    }
    threads.clear();
    return latencies;
  }

  absl::StatusOr<ExitStatus> Run() const {
    constexpr int kWriteCount = 1500;
    bool met_target = true;
    for (const bool has_outage : {false, true}) {
      TestCluster cluster({.shard_count = 6, .replica_count = 1, .worker_flags = {}});
      ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
      if (has_outage) cluster.workers[0].Kill();
      std::vector<absl::Duration> latencies;
      int unavailable_count = 0;
      for (const auto& latency : TimeWrites(cluster.MakeClient(), kWriteCount)) {
        if (latency.ok()) latencies.push_back(*latency);
        unavailable_count +=
            base::GetErrorReason(latency.status()) == v1::ERROR_REASON_SHARD_UNAVAILABLE;
      }
      if (latencies.empty()) return absl::InternalError("no write succeeded");
      std::ranges::sort(latencies);
      const int other_failure_count = kWriteCount - std::ssize(latencies) - unavailable_count;
      std::cout << absl::StrFormat(
          "%s: %d writes succeeded, median %.1f ms; %d found their shard down; %d failed "
          "otherwise\n",
          has_outage ? "a third of the shards down" : "healthy", latencies.size(),
          absl::ToDoubleMilliseconds(latencies[latencies.size() / 2]), unavailable_count,
          other_failure_count);
      met_target &= other_failure_count == 0 && latencies.size() > kWriteCount * 6 / 10;
    }
    return ToExitStatus(met_target);
  }
};

struct MemoryCommand {
  int limit_mib = 512, request_count = 90;

  void DeclareOptions(command_line::Command command) {
    command.AddOption("--memory-limit", &limit_mib, "Of the gateway, in MiB").SetRange(128, 1e5);
    command.AddOption("--requests", &request_count, "Concurrent, of 59 MiB each").SetRange(1, 1000);
  }

  absl::StatusOr<ExitStatus> Run() const {
    TestCluster cluster({.worker_count = 1, .replica_count = 1, .worker_flags = {}});
    TestServer& gateway = cluster.gateways[0];
    gateway.command.push_back(absl::StrCat("--memory-limit=", limit_mib));
    gateway.Start();
    ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
    v1::EnrollRequest large_request = MakeEnrollRequest("large", MakeSyntheticSamples(1, 1, 1));
    large_request.mutable_samples(0)->set_whorl_template(std::string(59 << 20, 'x'));
    const absl::Time start_time = absl::Now();
    {
      std::vector<std::jthread> threads(request_count);
      for (std::jthread& thread : threads)
        thread = std::jthread([&] { cluster.MakeClient().Enroll(large_request).IgnoreError(); });
    }
    const absl::Duration duration = absl::Now() - start_time;
    const double peak_mib =
        ReadNamedNumber(std::ifstream(absl::StrCat("/proc/", gateway.pid(), "/status")), "VmHWM:") /
        1024;
    const bool has_resumed = WaitUntil(
        [&] {
          return cluster.MakeClient()
              .Enroll(MakeEnrollRequest("small", MakeSyntheticSamples(2)))
              .ok();
        },
        absl::Seconds(10));
    std::cout << absl::StrFormat(
        "%d requests rejected in %.1f s; peak %.0f of %d MiB; service %s\n", request_count,
        absl::ToDoubleSeconds(duration), peak_mib, limit_mib,
        has_resumed ? "resumed" : "did not resume");
    return ToExitStatus(has_resumed && peak_mib < limit_mib);
  }
};

struct DnsCommand {
  void DeclareOptions(command_line::Command) {}

  absl::StatusOr<ExitStatus> Run() const {
    FakeDnsServer dns_server;
    TestCluster cluster({.worker_count = 1, .replica_count = 1, .worker_flags = {}});
    TestServer& worker = cluster.workers[0];
    const std::string address = worker.port.address();
    worker.command.push_back(absl::StrCat("--advertise=dns://", dns_server.address(),
                                          "/worker.test", address.substr(address.find(':'))));
    worker.Start();
    const TestClient client = cluster.MakeClient();
    // By then the resolver's own backoff is over ten seconds.
    for (const absl::Time end_time = absl::Now() + absl::Seconds(30); absl::Now() < end_time;)
      client.ListSubjectIds().IgnoreError();
    if (client.ListSubjectIds().ok())
      return absl::InternalError("the worker is reachable without its name");
    dns_server.names_exist = true;
    const absl::Time start_time = absl::Now();
    WaitUntil([&] { return client.ListSubjectIds().ok(); });
    const absl::Duration duration = absl::Now() - start_time;
    std::cout << absl::StrFormat("reachable %.1f s after its name returned\n",
                                 absl::ToDoubleSeconds(duration));
    return ToExitStatus(duration < absl::Seconds(3));
  }
};

}  // namespace

void AddScenarioCommands(command_line::Command program) {
  using command_line::DefineCommand;
  DefineCommand<ResizeCommand>(
      program.AddSubcommand("resize", "Resize from 4 shards to 16 under load"));
  DefineCommand<UpgradeCommand>(
      program.AddSubcommand("upgrade", "Upgrade one node at a time under load"));
  DefineCommand<CatchUpCommand>(
      program.AddSubcommand("catch-up", "Measure what a restarted worker receives"));
  DefineCommand<FreezeCommand>(
      program.AddSubcommand("freeze", "Search with a 300 ms deadline while each worker is frozen"));
  DefineCommand<OutageCommand>(
      program.AddSubcommand("outage", "Time writes while a third of the shards is down"));
  DefineCommand<DnsCommand>(
      program.AddSubcommand("dns", "Time the recovery of a worker whose name did not resolve"));
  DefineCommand<MemoryCommand>(
      program.AddSubcommand("memory", "Send a gateway ten times its memory limit"));
}

}  // namespace whorl::faults
