#include <absl/log/initialize.h>
#include <absl/log/log.h>
#include <absl/status/status_macros.h>
#include <oneapi/tbb/global_control.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <optional>

#include "matcher/simd/targets.h"
#include "services/cli/client.h"
#include "services/cli/commands.h"
#include "services/cli/process_hardening.h"
#include "services/common/base/version.h"
#include "services/common/telemetry/logger.h"
#include "services/server/node.h"

namespace whorl::command_line {
namespace {

// Blocks SIGINT and SIGTERM in the calling thread and in all threads that it starts afterward, so
// that the signals can be received synchronously.
class ShutdownSignalSet {
 public:
  ShutdownSignalSet() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  // Consumes a pending signal without blocking. Returns whether there was one.
  bool PollSignal() const {
    const timespec zero_timeout = {};
    return sigtimedwait(&signals_, nullptr, &zero_timeout) > 0;
  }

  void WaitForSignal() const {
    int signal_number = 0;
    sigwait(&signals_, &signal_number);
  }

 private:
  sigset_t signals_ = {};
};

// RocksDB keeps every table file of every shard open.
void RaiseOpenFileLimit() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

struct ServeCommand {
  server::NodeOptions options{.listen_address = kDefaultAddress};
  std::vector<std::string> roles;
  int64_t memory_limit_mib = 0;
  double purge_interval_seconds = absl::ToDoubleSeconds(options.purge_interval);
  double scrub_interval_seconds = absl::ToDoubleSeconds(options.scrub_interval);
  double rebuild_after_seconds = absl::ToDoubleSeconds(options.rebuild_after);
  bool disable_avx512 = false;
  std::string log_format = isatty(STDERR_FILENO) != 0 ? "text" : "json";

  void DeclareSecurityOptions(Command command) {
    command
        .AddOption("--tls", &options.tls_directory,
                   "Directory with ca.crt, tls.crt and tls.key for mutual TLS")
        .SetValueName("DIR");
    command.AddOption("--policy", &options.policy_file, "Authorization policy; required with --tls")
        .SetValueName("FILE");
    command
        .AddOption("--etcd-tls", &options.etcd_tls_directory,
                   "Directory with ca.crt, tls.crt and tls.key for etcd")
        .SetValueName("DIR");
    command.AddOption("--insecure", &options.insecure,
                      "Allow non-loopback connections without TLS");
    command
        .AddOption("--key-file", &options.key_file, "Encrypt the data directory; see `whorl key`")
        .SetValueName("FILE");
    command
        .AddOption("--audit-log", &options.audit_log_file,
                   "Append audit records to this file; - is standard output")
        .SetValueName("FILE");
  }

  void DeclareMonitoringOptions(Command command) {
    command
        .AddOption("--metrics-listen", &options.metrics_address,
                   "Listen address for Prometheus metrics")
        .SetValueName("HOST:PORT");
    command
        .AddOption("--health-listen", &options.health_address,
                   "Additional listen address for gRPC health checks, without TLS")
        .SetValueName("HOST:PORT");
    command
        .AddOption("--log-format", &log_format,
                   "Log format (default: text on a terminal, otherwise json)")
        .SetChoices({"text", "json"})
        .SetValueName("FORMAT");
    command
        .AddOption("--otlp-endpoint", &options.otlp_endpoint,
                   "Export traces to this OTLP/gRPC collector; prefix it with https:// for TLS")
        .SetValueName("HOST:PORT");
    command
        .AddOption("--trace-sample-ratio", &options.trace_sample_ratio,
                   "Fraction of the calls without a trace context that is traced")
        .SetRange(0, 1)
        .SetValueName("RATIO");
    command.AddOption("--log-calls", &options.log_all_calls,
                      "Log all calls, not only failed and slow ones");
  }

  void DeclareOptions(Command command) {
    command.AddOption("--data", &options.data_directory, "Data directory of the worker")
        .SetValueName("DIR");
    command
        .AddOption("--listen", &options.listen_address,
                   "Listen address for gRPC; port 0 selects a free port")
        .SetValueName("HOST:PORT");
    command.AddOption("--role", &roles, "Roles of this node (default: all)")
        .SetCommaSeparated()
        .SetChoices({"enrollment", "coordinator", "worker"})
        .SetValueName("ROLE");
    command.AddOption("--etcd", &options.etcd_endpoints, "etcd endpoints of the cluster to join")
        .SetCommaSeparated()
        .SetValueName("HOST:PORT");
    command
        .AddOption("--advertise", &options.advertise_address,
                   "Address at which other nodes connect to this worker")
        .SetValueName("HOST:PORT");
    command
        .AddOption("--zone", &options.zone,
                   "Failure domain; the replicas of a shard are spread across zones")
        .SetValueName("NAME");
    command
        .AddOption("--threads", &options.thread_count,
                   "Number of search and extraction threads (default: one per core)")
        .SetRange(1, 1024)
        .SetValueName("N");
    command.AddOption("--no-avx512", &disable_avx512, "Limit SIMD instructions to AVX2");
    command
        .AddOption("--memory-limit", &memory_limit_mib,
                   "Reject enrollments and large requests when memory usage approaches this limit")
        .SetRange(1, 1e9)
        .SetValueName("MIB");
    command
        .AddOption("--purge-interval", &purge_interval_seconds,
                   "Interval between purges of erased data from files")
        .SetRange(0.1, 86'400)
        .SetValueName("SECONDS");
    command
        .AddOption("--scrub-interval", &scrub_interval_seconds,
                   "Interval between checks of all stored data for corruption")
        .SetRange(1, 1e8)
        .SetValueName("SECONDS");
    command
        .AddOption("--rebuild-after", &rebuild_after_seconds,
                   "Delay before the replicas of a failed worker are rebuilt")
        .SetRange(0, 1e7)
        .SetValueName("SECONDS");
    DeclareSecurityOptions(command);
    DeclareMonitoringOptions(command);
  }

  bool HasRole(std::string_view role) const {
    return roles.empty() || std::ranges::contains(roles, role);
  }

  absl::StatusOr<ExitStatus> Run() {
    options.enrollment = HasRole("enrollment");
    options.coordinator = HasRole("coordinator");
    options.worker = HasRole("worker");
    options.memory_limit_bytes = memory_limit_mib << 20;
    options.purge_interval = absl::Seconds(purge_interval_seconds);
    options.scrub_interval = absl::Seconds(scrub_interval_seconds);
    options.rebuild_after = absl::Seconds(rebuild_after_seconds);

    const ShutdownSignalSet shutdown_signals;
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);  // The write fails with EFBIG instead.
    absl::InitializeLog();
    const telemetry::Logger logger(log_format == "json");
    options.logger = &logger;
    umask(S_IRWXG | S_IRWXO);  // Restricts the files that RocksDB creates to their owner.
    RaiseOpenFileLimit();
    EnableFreedMemoryWiping();
    ExcludeMemoryFromCoreDumps();
    if (disable_avx512) simd::SetAvx512Enabled(false);
    std::optional<tbb::global_control> parallelism_limit;
    if (options.thread_count > 0) {
      parallelism_limit.emplace(tbb::global_control::max_allowed_parallelism, options.thread_count);
    }

    const absl::Time start_time = absl::Now();
    auto node = server::Node::Start(options, [&] { return shutdown_signals.PollSignal(); });
    if (absl::IsCancelled(node.status())) return ExitStatus::kSuccess;
    ABSL_RETURN_IF_ERROR(node.status());
    LOG(INFO) << "listening on " << (*node)->address() << " after "
              << absl::Trunc(absl::Now() - start_time, absl::Milliseconds(1)) << ", version "
              << base::kVersion << " with " << simd::GetTargetName();
    LOG_IF(WARNING, options.insecure && options.tls_directory.empty())
        << "--tls is not set: authentication and authorization are disabled";
    LOG_IF(WARNING, !options.tls_directory.empty() && options.audit_log_file.empty())
        << "--audit-log is not set: calls are not audited";
    shutdown_signals.WaitForSignal();
    LOG(INFO) << "stopping";
    node->reset();
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddServeCommand(Command parent) {
  DefineCommand<ServeCommand>(
      parent.AddSubcommand("serve", "Run a standalone server or a cluster node"));
}

}  // namespace whorl::command_line
