// The long fault tests and the cluster's benchmarks; see docs/cluster.md.

#include <absl/strings/str_format.h>
#include <sched.h>

#include <future>
#include <iostream>
#include <map>

#include "load-tests/faults/nemesis.h"
#include "load-tests/faults/scenarios.h"
#include "services/cli/client.h"
#include "services/cli/output.h"
#include "services/cluster/simulation/simulation.h"
#include "services/common/base/errors.h"
#include "services/testing/workload.h"

namespace whorl::faults {
namespace {

std::string FormatCounts(const test_support::History::OperationCounts& counts) {
  return absl::StrFormat("%d enrollments, %d erasures and %d searches answered",
                         counts.enrollment_count, counts.erasure_count, counts.search_count);
}

command_line::ExitStatus ReportViolations(const std::vector<std::string>& violations) {
  for (const std::string& violation : violations) std::cout << violation << '\n';
  std::cout << "invariant violations: " << violations.size() << '\n';
  return violations.empty() ? command_line::ExitStatus::kSuccess
                            : command_line::ExitStatus::kNegativeResult;
}

struct SimulateCommand {
  int64_t first_seed = 0, seed_count = 10'000;
  std::string disabled_check = "nothing";
  const std::map<std::string, simulation::DisabledSafetyCheck> checks_by_name = {
      {"nothing", simulation::DisabledSafetyCheck::kNone},
      {"fsync", simulation::DisabledSafetyCheck::kFsync},
      {"epoch-check", simulation::DisabledSafetyCheck::kEpochCheck},
      {"read-epoch-check", simulation::DisabledSafetyCheck::kReadEpochCheck},
      {"seal", simulation::DisabledSafetyCheck::kSeal},
      {"dedup-wait", simulation::DisabledSafetyCheck::kDeduplicationWait}};

  void DeclareOptions(command_line::Command command) {
    command.AddOption("--seeds", &seed_count, "The number of runs");
    command.AddOption("--first", &first_seed, "The first seed");
    command.AddOption("--without", &disabled_check, "A safety check to disable")
        .SetChoices(checks_by_name | std::views::keys | std::ranges::to<std::vector>());
  }

  absl::StatusOr<command_line::ExitStatus> Run() const {
    test_support::History::OperationCounts counts;
    int64_t fault_count = 0, epoch_count = 0, resize_count = 0;
    std::vector<std::string> violations;
    for (command_line::ProgressBar progress("simulating", seed_count);
         const int64_t seed : std::views::iota(first_seed, first_seed + seed_count)) {
      const simulation::SimulationReport report =
          simulation::RunSimulation(seed, checks_by_name.at(disabled_check));
      if (!report.violations.empty())
        violations.push_back(absl::StrCat("seed ", seed, ": ", report.violations[0]));
      counts += report.counts;
      fault_count += report.fault_count;
      epoch_count += report.epoch_count;
      resize_count += report.resize_count;
      progress.Advance();
    }
    std::cout << absl::StrFormat("%d seeds, %d faults, %d changes of placement, %d resizes; %s\n",
                                 seed_count, fault_count, epoch_count, resize_count,
                                 FormatCounts(counts));
    return ReportViolations(violations);
  }
};

struct InjectCommand {
  int fault_count = 208;
  uint64_t seed = 1;
  int etcd_member_count = 1;
  bool use_namespaces = false;

  void DeclareOptions(command_line::Command command) {
    command.AddOption("--faults", &fault_count, "The number of faults; the types alternate")
        .SetRange(1, 10'000);
    command.AddOption("--seed", &seed, "Chooses the order, the targets and the times");
    command.AddOption("--etcd-members", &etcd_member_count, "The size of the etcd cluster")
        .SetRange(1, 5);
    command.AddOption("--namespaces", &use_namespaces,
                      "Give each worker a network namespace, and drop its packets too");
  }

  absl::StatusOr<command_line::ExitStatus> Run() const {
    test_support::TestCluster cluster(
        {.worker_count = 4,
         .gateway_count = 2,
         .use_proxies = true,
         .use_namespaces = use_namespaces,
         .etcd_member_count = etcd_member_count,
         .worker_flags = {"--purge-interval=5", "--rebuild-after=3"}});
    ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
    test_support::Workload workload(cluster.GetGatewayAddresses(), absl::Milliseconds(100));
    std::mt19937_64 generator(seed);
    Nemesis nemesis(cluster, generator);
    std::vector<Nemesis::Fault> pending_faults;
    for (int injected_count = 0; injected_count < fault_count;) {
      if (pending_faults.empty())
        std::ranges::shuffle(pending_faults = nemesis.ListFaults(), generator);
      const bool loses_data = pending_faults.back().loses_data;
      if (loses_data) ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
      // With probability 1/2, a second fault is injected during the failover from the first.
      std::vector<Nemesis::RecoveryAction> recovery_actions;
      do {
        const size_t target = generator() % cluster.workers.size();
        std::cout << absl::StrFormat("%3d: %s (%d)\n", ++injected_count, pending_faults.back().name,
                                     target)
                  << std::flush;
        recovery_actions.push_back(pending_faults.back().inject(cluster.workers[target]));
        pending_faults.pop_back();
        absl::SleepFor(absl::Milliseconds(200 + generator() % 4000));
      } while (recovery_actions.size() < 2 && injected_count < fault_count &&
               !pending_faults.empty() && !pending_faults.back().loses_data &&
               generator() % 2 == 0);
      for (const Nemesis::RecoveryAction& recover : recovery_actions | std::views::reverse)
        recover();
      if (loses_data) ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
      if (!workload.WaitForProgress(1))
        return absl::DeadlineExceededError("no progress\n" + cluster.ReadLogTails());
    }
    ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
    const std::vector<std::string> violations = workload.StopAndFindViolations();
    std::cout << fault_count << " faults; " << FormatCounts(workload.GetOperationCounts()) << '\n';
    return ReportViolations(violations);
  }
};

struct FailoverCommand {
  void DeclareOptions(command_line::Command) {}

  absl::StatusOr<command_line::ExitStatus> Run() const {
    test_support::TestCluster cluster({.shard_count = 12, .worker_flags = {}});
    ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
    test_support::Workload workload(cluster.GetGatewayAddresses(), absl::Milliseconds(20));
    std::vector<std::vector<std::string>> rows = {
        {"KILLED", "SEARCHES", "FAILED", "SLOWEST", "WRITES", "FAILED", "SLOWEST"}};
    for (test_support::TestServer* target :
         {&cluster.workers[0], &cluster.workers[1], &cluster.workers[2], &cluster.etcd}) {
      if (!workload.WaitForProgress()) return absl::DeadlineExceededError("no progress");
      workload.TakeStatistics();
      const test_support::History::OperationCounts before = workload.GetOperationCounts();
      target->Kill();
      absl::SleepFor(absl::Seconds(8));
      const test_support::History::OperationCounts after = workload.GetOperationCounts();
      target->Start();
      ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
      const test_support::Workload::Statistics statistics = workload.TakeStatistics();
      const auto format_seconds = [](absl::Duration time) {
        return absl::StrFormat("%.2f s", absl::ToDoubleSeconds(time));
      };
      rows.push_back({std::filesystem::path(target->data_directory).filename(),
                      absl::StrCat(after.search_count - before.search_count),
                      absl::StrCat(statistics.failed_search_count),
                      format_seconds(statistics.max_search_latency),
                      absl::StrCat(after.enrollment_count + after.erasure_count -
                                   before.enrollment_count - before.erasure_count),
                      absl::StrCat(statistics.failed_write_count),
                      format_seconds(statistics.max_write_latency)});
    }
    command_line::PrintTable(rows);
    return ReportViolations(workload.StopAndFindViolations());
  }
};

struct RaceCommand {
  int pair_count = 1000;

  void DeclareOptions(command_line::Command command) {
    command.AddOption("--pairs", &pair_count, "The number of pairs").SetRange(1, 1e6);
  }

  absl::StatusOr<command_line::ExitStatus> Run() const {
    const test_support::TestCluster cluster({.gateway_count = 2, .worker_flags = {}});
    ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
    ABSL_ASSIGN_OR_RETURN(const int correct_count,
                          test_support::RaceDuplicateEnrollments(
                              cluster.MakeClient(0), cluster.MakeClient(1), pair_count));
    std::cout << correct_count << " of " << pair_count
              << " pairs ended with exactly one accepted\n";
    return correct_count == pair_count ? command_line::ExitStatus::kSuccess
                                       : command_line::ExitStatus::kNegativeResult;
  }
};

struct ScalingCommand {
  int print_count = 1'000'000, search_count = 100;
  bool compare_replicas = false;

  void DeclareOptions(command_line::Command command) {
    command.AddOption("--prints", &print_count, "In the gallery, four to a subject")
        .SetRange(4, 1e8);
    command.AddOption("--searches", &search_count, "Of one finger each, for each layout")
        .SetRange(1, 1e6);
    command.AddOption("--copies", &compare_replicas,
                      "Compare one replica with three, not one worker with two");
  }

  // Restricts every thread of `worker` to `core`.
  static absl::Status PinWorker(const test_support::TestServer& worker, int core) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    for (const auto& thread :
         std::filesystem::directory_iterator(absl::StrCat("/proc/", worker.pid(), "/task"))) {
      if (sched_setaffinity(std::stoi(thread.path().filename()), sizeof cores, &cores) != 0 &&
          errno != ESRCH) {
        return absl::ErrnoToStatus(errno, "cannot pin a worker");
      }
    }
    return absl::OkStatus();
  }

  absl::Status FillGallery(const test_support::TestCluster& cluster) const {
    ABSL_RETURN_IF_ERROR(cluster.WaitUntilHealthy());
    const test_support::CommandResult result = test_support::RunWhorl(
        {"synth", "--fingers=4", absl::StrCat("--subjects=", print_count / 4), "--server",
         cluster.MakeClient().address()});
    if (result.exit_status != 0) return absl::InternalError(result.standard_error);
    for (int i = 0; const test_support::TestServer& worker : cluster.workers)
      ABSL_RETURN_IF_ERROR(PinWorker(worker, i++ % 2));
    return absl::OkStatus();
  }

  absl::StatusOr<command_line::ExitStatus> Run() const {
    using Layouts = std::vector<std::pair<int, int>>;
    const Layouts layouts = compare_replicas ? Layouts{{3, 1}, {3, 3}} : Layouts{{1, 1}, {2, 1}};
    std::deque<test_support::TestCluster> clusters;
    std::vector<test_support::TestClient> clients;
    for (const auto& [worker_count, replica_count] : layouts) {
      ABSL_RETURN_IF_ERROR(FillGallery(clusters.emplace_back(
          test_support::TestCluster::Options{.worker_count = worker_count,
                                             .shard_count = 6,
                                             .replica_count = replica_count,
                                             .worker_flags = {"--threads=1"}})));
      clients.push_back(clusters.back().MakeClient());
    }

    // The layouts alternate for each probe, so that machine noise affects them equally.
    std::vector<std::vector<double>> milliseconds(layouts.size());
    for (int probe = 0; probe < search_count; ++probe) {
      const v1::IdentifyRequest request =
          test_support::MakeIdentifyRequest(test_support::MakeSyntheticSamples(probe, 1, 1));
      for (size_t i = 0; i < layouts.size(); ++i) {
        const absl::Time start = absl::Now();
        const absl::Status status = clients[i].FindMatchingIds(request).status();
        // An inconclusive probe was still searched.
        if (base::GetErrorReason(status) != v1::ERROR_REASON_INCONCLUSIVE_PROBE) {
          ABSL_RETURN_IF_ERROR(status);
        }
        milliseconds[i].push_back(absl::ToDoubleMilliseconds(absl::Now() - start));
      }
    }
    std::vector<std::vector<std::string>> rows = {{"WORKERS", "REPLICAS", "MEDIAN MS"}};
    for (size_t i = 0; i < layouts.size(); ++i) {
      std::ranges::sort(milliseconds[i]);
      rows.push_back({absl::StrCat(layouts[i].first), absl::StrCat(layouts[i].second),
                      absl::StrFormat("%.2f", milliseconds[i][search_count / 2])});
    }
    command_line::PrintTable(rows);
    return command_line::ExitStatus::kSuccess;
  }
};

}  // namespace
}  // namespace whorl::faults

int main(int argc, char** argv) {
  using namespace whorl;
  using namespace whorl::faults;
  return command_line::Command::RunProgram(
      argc, argv, "Whorl's fault tests", [](command_line::Command program) {
        command_line::DefineCommand<SimulateCommand>(
            program.AddSubcommand("simulate", "Check simulated histories"));
        command_line::DefineCommand<InjectCommand>(program.AddSubcommand(
            "inject", "Inject faults into real processes under load, and check the history"));
        command_line::DefineCommand<FailoverCommand>(program.AddSubcommand(
            "failover", "Time calls while each worker, then etcd, is killed"));
        command_line::DefineCommand<RaceCommand>(
            program.AddSubcommand("race", "Race pairs of deduplicating enrollments"));
        command_line::DefineCommand<ScalingCommand>(
            program.AddSubcommand("scaling", "Time searches by workers and replicas"));
        AddScenarioCommands(program);
      });
}
