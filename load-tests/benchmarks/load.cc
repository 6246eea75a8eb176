// The load generator: runs a scenario against a server, and reports latencies and rejections.

#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>

#include <future>
#include <iostream>
#include <random>

#include "load-tests/harness/latencies.h"
#include "load-tests/harness/local_server.h"
#include "load-tests/harness/scenario.h"
#include "services/cli/output.h"
#include "whorl/v1/cluster.grpc.pb.h"

namespace whorl::benchmarks {
namespace {

using load_harness::CallStatistics;
using load_harness::CallType;
using load_harness::FormatPercentile;
using load_harness::LocalServer;
using load_harness::ReadRealPrints;
using load_harness::RealPrint;
using load_harness::RunClosedLoop;
using load_harness::RunOpenLoop;
using load_harness::Scenario;

// The number of times that the workers' memory is sampled in each run.
constexpr int kMemorySampleCount = 6;

class LoadBenchmark {
 public:
  void DeclareOptions(command_line::Command command) {
    command.AddOption("scenario", &scenario_, "The workload")
        .SetRequired()
        .SetChoices(Scenario::ListNames());
    command.AddOption("--prints", &print_count_, "Synthetic prints in the gallery")
        .SetRange(1, 1e10);
    command.AddOption("--rate", &rate_, "Calls a second (default: measure the peak)")
        .SetRange(0.01, 1e5);
    command.AddOption("--times", &rate_multipliers_, "Run at these multiples of that rate")
        .SetCommaSeparated();
    command.AddOption("--seconds", &seconds_, "Duration of each run").SetRange(0.1, 86'400);
    command.AddOption("--callers", &concurrency_, "Calls in progress when measuring the peak")
        .SetRange(1, 1e4);
    command
        .AddOption("--images", &image_directory_, "Probe images to use instead of synthetic ones")
        .SetValueName("DIR");
    command.AddOption("--lookalikes", &use_distractors_,
                      "Fill a border gallery with mirrored real prints");
    command.AddOption("--gallery", &gallery_,
                      "The gallery to create and fill (default: load-SCENARIO)");
    command
        .AddOption("--work", &work_directory_,
                   "Start a server in this directory, instead of --server")
        .SetValueName("DIR");
    command.AddOption("--seed", &seed_, "Selects the subjects; reuse it only on a new gallery");
    client_.timeout_seconds = 10;
    client_.DeclareOptions(command);
  }

  absl::StatusOr<command_line::ExitStatus> Run() {
    std::vector<double> multipliers;
    for (const std::string& text : rate_multipliers_) {
      double& multiplier = multipliers.emplace_back();
      if (!absl::SimpleAtod(text, &multiplier) || !(multiplier > 0 && multiplier <= 100)) {
        return absl::InvalidArgumentError("--times takes numbers above 0 and up to 100");
      }
    }
    std::vector<RealPrint> originals;
    if (use_distractors_) {
      if (scenario_ != "border")
        return absl::InvalidArgumentError("--lookalikes requires the scenario border");
      ABSL_ASSIGN_OR_RETURN(originals, ReadRealPrints());
      ABSL_ASSIGN_OR_RETURN(originals, load_harness::ReadDistractorOriginals(std::move(originals)));
    }
    if (!work_directory_.empty()) {
      ABSL_ASSIGN_OR_RETURN(server_, LocalServer::Start({.directory = work_directory_}));
      client_.server_address = server_->address();
    }
    client_.gallery = gallery_.empty() ? "load-" + scenario_ : gallery_;
    Scenario scenario(scenario_, print_count_, client_);
    ABSL_RETURN_IF_ERROR(scenario.PrepareGallery(image_directory_, originals));
    call_types_ = scenario.GetCallTypes();

    const absl::Duration duration = absl::Seconds(seconds_);
    if (rate_ == 0) {
      rate_ = RunAndReport(
          absl::StrCat("peak, with ", command_line::FormatCount(concurrency_, "caller")),
          [&] { return RunClosedLoop(call_types_, concurrency_, duration, seed_++); });
      if (rate_ == 0) return absl::UnavailableError("no call was answered within the run");
    }
    for (const double multiplier : multipliers) {
      RunAndReport(absl::StrFormat("%g times %.1f calls/s", multiplier, rate_),
                   [&] { return RunOpenLoop(call_types_, multiplier * rate_, duration, seed_++); });
    }
    return has_failures_ ? command_line::ExitStatus::kNegativeResult
                         : command_line::ExitStatus::kSuccess;
  }

 private:
  // Returns the workers' total memory in MiB, or "-" if the client lacks permission.
  std::string FormatWorkerMemory() {
    const auto status = client_.CallUnary(&v1::ClusterService::Stub::GetClusterStatus,
                                          v1::GetClusterStatusRequest());
    if (!status.ok()) return "-";
    int64_t bytes = 0;
    for (const auto& worker : status->workers()) bytes += worker.memory_bytes();
    return absl::StrCat(bytes >> 20);
  }

  // Calls `run`, prints its statistics, and returns the rate of successful calls per second.
  double RunAndReport(const std::string& title,
                      const std::function<std::vector<CallStatistics>()>& run) {
    std::future<std::vector<CallStatistics>> future = std::async(std::launch::async, run);
    std::string memory_samples;
    do {
      absl::StrAppend(&memory_samples, " ", FormatWorkerMemory());
    } while (future.wait_for(std::chrono::duration<double>(seconds_ / kMemorySampleCount)) !=
             std::future_status::ready);

    std::vector<std::vector<std::string>> rows = {{"call", "sent", "answered/s", "p50 ms", "p90",
                                                   "p99", "max", "missed", "false", "rejected",
                                                   "p99 ms", "timed out", "failed"}};
    double total_rate = 0;
    for (size_t type_index = 0; const CallStatistics& result : future.get()) {
      const double rate = result.on_time_count / seconds_;
      total_rate += rate;
      rows.push_back({call_types_[type_index++].name, absl::StrCat(result.sent_count),
                      absl::StrFormat("%.1f", rate), FormatPercentile(result.success_latencies, 50),
                      FormatPercentile(result.success_latencies, 90),
                      FormatPercentile(result.success_latencies, 99),
                      FormatPercentile(result.success_latencies, 100),
                      absl::StrCat(result.false_non_match_count),
                      absl::StrCat(result.false_match_count),
                      absl::StrCat(result.rejection_latencies.size()),
                      FormatPercentile(result.rejection_latencies, 99),
                      absl::StrCat(result.timeout_count), absl::StrCat(result.failure_count)});
      if (result.failure_count > 0) command_line::PrintError(result.last_error);
      has_failures_ |= result.failure_count > 0;
    }
    std::cout << absl::StrFormat("%s: %.1f answered/s; workers' MiB:%s\n", title, total_rate,
                                 memory_samples);
    command_line::PrintTable(rows);
    std::cout << '\n' << std::flush;
    return total_rate;
  }

  std::string scenario_, image_directory_, gallery_, work_directory_;
  int64_t print_count_ = 100'000;
  double rate_ = 0, seconds_ = 20;
  std::vector<std::string> rate_multipliers_ = {"0.5"};
  int concurrency_ = 8;
  uint64_t seed_ = std::random_device()();
  bool use_distractors_ = false;

  std::unique_ptr<LocalServer> server_;
  command_line::Client client_;
  std::vector<CallType> call_types_;
  bool has_failures_ = false;
};

}  // namespace
}  // namespace whorl::benchmarks

int main(int argc, char** argv) {
  return whorl::command_line::Command::RunProgram(
      argc, argv, "Puts a server under the load of a scenario",
      whorl::command_line::DefineCommand<whorl::benchmarks::LoadBenchmark>);
}
