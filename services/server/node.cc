#include "services/server/node.h"

#include <absl/status/status_macros.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <oneapi/tbb/info.h>
#include <prometheus/exposer.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "matcher/score/threshold.h"
#include "services/adapters/grpc/service.h"
#include "services/api/pipeline.h"
#include "services/cluster/metadata/cluster_setup.h"
#include "services/cluster/metadata/gateway_registration.h"
#include "services/cluster/routing/resize_driver.h"
#include "services/common/base/periodic_task.h"
#include "services/server/handler_set.h"
#include "services/server/node_metrics.h"
#include "services/server/otlp_exporter.h"
#include "services/server/security_files.h"
#include "services/worker/resource_limits.h"

namespace whorl::server {
namespace {

constexpr std::string_view kMetadataFile = "METADATA";
constexpr absl::Duration kShutdownGracePeriod = absl::Seconds(5);
constexpr absl::Duration kHealthCheckInterval = absl::Milliseconds(100);
constexpr absl::Duration kFileReloadInterval = absl::Seconds(1);
// The health service name that is SERVING as long as the process responds.
constexpr char kLivenessService[] = "liveness";
// The health port is unauthenticated, so its resources are tightly limited.
constexpr int kMaxHealthRequestBytes = 4096;
constexpr int kMaxHealthServerThreads = 16;

// Returns the memory for received bytes, and equally that for parsed requests. The minimum fits the
// largest request between nodes.
int64_t GetRequestMemoryBytes(int64_t memory_limit_bytes) {
  return std::max<int64_t>(memory_limit_bytes / 4, 48 << 20);
}

// Returns the machine's host name if `listen_host` is a wildcard address, and else `listen_host`.
std::string GetReachableHost(const std::string& listen_host) {
  std::array<char, 256> host_name = {};
  const bool is_wildcard = listen_host == "0.0.0.0" || listen_host == "[::]";
  return is_wildcard && gethostname(host_name.data(), host_name.size() - 1) == 0 ? host_name.data()
                                                                                 : listen_host;
}

absl::Status MakeListenError(std::string_view address) {
  return absl::FailedPreconditionError(absl::StrCat(
      "cannot listen on ", address, ": the port is in use, or the host is not a local address"));
}

}  // namespace

// Each member may use only members declared before it, which are destroyed later.
class Node::Impl {
 public:
  Impl(NodeOptions options, SecurityFiles security_files)
      : options_(std::move(options)), security_files_(std::move(security_files)) {
    if (options_.thread_count == 0) options_.thread_count = tbb::info::default_concurrency();
  }

  ~Impl() {
    health_task_.reset();
    resize_driver_.reset();
    metrics_exposer_.reset();
    if (health_server_ != nullptr) health_server_->Shutdown(absl::ToChronoTime(absl::Now()));
    if (server_ == nullptr) return;
    server_->GetHealthCheckService()->Shutdown();
    if (worker_) worker_->LeaveCluster();
    server_->Shutdown(absl::ToChronoTime(absl::Now() + kShutdownGracePeriod));
  }

  absl::Status Start(const std::function<bool()>& is_interrupted) {
    worker::ConfigureAllocator(memory_limit_bytes_);
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    ABSL_RETURN_IF_ERROR(StartMetricsServer());
    ABSL_RETURN_IF_ERROR(StartHealthServer());
    StartTraceExporter();
    if (options_.worker) {
      ABSL_ASSIGN_OR_RETURN(
          data_directory_,
          worker::DataDirectory::Open(options_.data_directory,
                                      shard::StorageContext(/*env=*/nullptr, memory_limit_bytes_),
                                      options_.key_file));
    }
    if (is_standalone()) {
      ABSL_RETURN_IF_ERROR(OpenLocalMetadataStore());
    } else {
      metadata_store_ = metadata::ConnectToEtcd(options_.etcd_endpoints, security_files_.transport);
    }
    view_ = std::make_unique<metadata::ClusterView>(
        *metadata_store_,
        data_directory_ ? data_directory_->GetPersistedTopology() : placement::Topology());
    if (options_.worker) StartWorker();
    metrics_collector_ = MakeNodeMetricsCollector(ready_, *view_, worker_.get());
    if (metrics_exposer_) metrics_exposer_->RegisterCollectable(metrics_collector_);
    if (is_standalone()) ABSL_RETURN_IF_ERROR(WaitForLocalShards(is_interrupted));
    ABSL_RETURN_IF_ERROR(StartApiServer());
    const std::string& address =
        options_.advertise_address.empty() ? reachable_address_ : options_.advertise_address;
    if (worker_) {
      worker_->JoinCluster(address);
      resize_driver_.emplace(worker_->id(), *view_, workers_);
    } else {
      gateway_registration_.emplace(*metadata_store_, address);
    }
    UpdateHealthStatus();
    health_task_.emplace(kHealthCheckInterval, [this] { UpdateHealthStatus(); });
    return absl::OkStatus();
  }

  const std::string& address() const { return address_; }
  int metrics_port() const {
    return metrics_exposer_ ? metrics_exposer_->GetListeningPorts().front() : 0;
  }

 private:
  bool serves_clients() const { return options_.enrollment || options_.coordinator; }
  bool is_standalone() const { return options_.etcd_endpoints.empty(); }

  absl::Status StartMetricsServer() {
    if (options_.metrics_address.empty()) return absl::OkStatus();
    try {
      metrics_exposer_.emplace(options_.metrics_address);
    } catch (const std::exception&) {
      return MakeListenError(options_.metrics_address);
    }
    metrics_exposer_->RegisterCollectable(metrics_.registry());
    return absl::OkStatus();
  }

  // Serves health checks in plaintext, because Kubernetes gRPC probes do not support TLS.
  absl::Status StartHealthServer() {
    if (options_.health_address.empty()) return absl::OkStatus();
    grpc::ServerBuilder builder;
    int bound_port = 0;
    rpc::Transport().AddListeningPort(builder, options_.health_address, bound_port);
    builder.SetMaxReceiveMessageSize(kMaxHealthRequestBytes);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxHealthServerThreads));
    health_server_ = builder.BuildAndStart();
    if (health_server_ == nullptr) return MakeListenError(options_.health_address);
    health_server_->GetHealthCheckService()->SetServingStatus("", false);
    health_server_->GetHealthCheckService()->SetServingStatus(kLivenessService, true);
    return absl::OkStatus();
  }

  api::PipelineOptions MakePipelineOptions() {
    return {.policy_store = security_files_.policy_store.get(),
            .get_gallery_fpir = std::bind_front(&Impl::GetGalleryFpir, this),
            .audit_log = security_files_.audit_log.get(),
            .logger = options_.logger,
            .log_all_calls = options_.log_all_calls,
            .request_memory_bytes = GetRequestMemoryBytes(memory_limit_bytes_),
            .get_free_memory_bytes =
                [this] { return memory_limit_bytes_ - worker::GetResidentBytes(); },
            .export_trace =
                [this](const base::CallTrace& trace, std::string_view request_id) {
                  if (trace_exporter_) trace_exporter_->ExportTrace(trace, request_id);
                },
            .trace_sample_ratio = options_.otlp_endpoint.empty() ? 0 : options_.trace_sample_ratio};
  }

  void StartTraceExporter() {
    if (options_.otlp_endpoint.empty()) return;
    trace_exporter_.emplace(
        security_files_.transport.CreateChannel(options_.otlp_endpoint,
                                                rpc::Transport::ChannelType::kNodeToCollector),
        absl::StrCat(GetReachableHost("0.0.0.0"), "/", options_.listen_address), metrics_);
  }

  // Returns the default FPIR if the gallery cannot be found.
  double GetGalleryFpir(std::string_view name) {
    const absl::StatusOr<pb::GalleryRecord> gallery = view_->GetGallery(name);
    return gallery.ok() ? coordinator::GetGalleryFpir(*gallery) : score::kDefaultFpir;
  }

  absl::Status OpenLocalMetadataStore() {
    const std::filesystem::path metadata_path = data_directory_->path() / kMetadataFile;
    if (std::error_code error; data_directory_->config().version() != 0 &&
                               !std::filesystem::exists(metadata_path, error)) {
      return absl::FailedPreconditionError(
          absl::StrCat(options_.data_directory, " has no file ", kMetadataFile,
                       ": if it belongs to a cluster worker, --etcd is required"));
    }
    ABSL_ASSIGN_OR_RETURN(metadata_store_, metadata::OpenLocalMetadata(metadata_path));
    const absl::Status status =
        metadata::InitCluster(*metadata_store_, /*shard_count=*/1, /*replica_count=*/1).status();
    return absl::IsAlreadyExists(status) ? absl::OkStatus() : status;  // It has been resized.
  }

  void StartWorker() {
    worker::WorkerOptions worker_options{.zone = options_.zone,
                                         .serves_clients = serves_clients(),
                                         .thread_count = options_.thread_count,
                                         .memory_limit_bytes = options_.memory_limit_bytes,
                                         .purge_interval = options_.purge_interval,
                                         .scrub_interval = options_.scrub_interval,
                                         .rebuild_after = options_.rebuild_after};
    if (is_standalone()) worker_options.membership_debounce = absl::ZeroDuration();
    worker_ = std::make_unique<worker::Worker>(worker_options, *data_directory_, *view_, workers_,
                                               metrics_);
    workers_.set_local(worker_.get());
  }

  // Blocks until the worker of a standalone node is the primary of every shard.
  absl::Status WaitForLocalShards(const std::function<bool()>& is_interrupted) {
    ABSL_RETURN_IF_ERROR(view_->Refresh().status());
    worker_->JoinCluster(options_.listen_address);
    absl::Status status;
    while (absl::IsUnavailable(status = worker_->CheckPrimaryOfAllShards())) {
      if (is_interrupted && is_interrupted())
        return absl::CancelledError("interrupted while loading data");
      absl::SleepFor(absl::Milliseconds(2));
    }
    ABSL_RETURN_IF_ERROR(status);
    return view_->Refresh().status();
  }

  absl::Status StartApiServer() {
    // A standalone node calls its worker directly, and does not serve the internal methods.
    handlers_.emplace(*view_, workers_, is_standalone() ? nullptr : worker_.get(),
                      options_.thread_count);
    methods_ = handlers_->MakeMethodTable(options_);
    services_ =
        grpc_adapter::MakeServices(pipeline_, security_files_.transport.tls().get(), idle_monitor_);
    grpc::ServerBuilder builder;
    idle_monitor_.MonitorReflection(builder);
    int bound_port = 0;
    security_files_.transport.AddListeningPort(builder, options_.listen_address, bound_port,
                                               GetRequestMemoryBytes(memory_limit_bytes_));
    for (const auto& [name, service] : services_) builder.RegisterService(service.get());
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return MakeListenError(options_.listen_address);
    ABSL_ASSIGN_OR_RETURN(const std::string host, ParseHost(options_.listen_address));
    address_ = absl::StrCat(host, ":", bound_port);
    reachable_address_ = absl::StrCat(GetReachableHost(host), ":", bound_port);
    return absl::OkStatus();
  }

  bool IsReady() const {
    if (!view_->GetTopology()->status.ok()) return false;
    if (!worker_) return true;
    if (is_standalone()) return worker_->CheckPrimaryOfAllShards().ok();
    // A rolling restart must wait for replicas to catch up, but a load balancer must not.
    return worker_->CheckReady().ok() && (serves_clients() || !worker_->IsCatchingUp());
  }

  void UpdateHealthStatus() {
    const bool is_ready = IsReady();
    if (std::exchange(reported_readiness_, is_ready) == is_ready) return;
    ready_ = is_ready;
    if (health_server_) health_server_->GetHealthCheckService()->SetServingStatus("", is_ready);
    grpc::HealthCheckServiceInterface& health_service = *server_->GetHealthCheckService();
    health_service.SetServingStatus("", is_ready);
    for (const auto& [name, service] : services_) health_service.SetServingStatus(name, is_ready);
  }

  NodeOptions options_;
  const int64_t memory_limit_bytes_ = worker::ResolveMemoryLimit(options_.memory_limit_bytes);
  const SecurityFiles security_files_;
  telemetry::MetricRegistry metrics_;
  std::optional<OtlpExporter> trace_exporter_;
  SecurityFileMonitor file_monitor_{security_files_, metrics_};
  base::PeriodicTask file_reload_task_{kFileReloadInterval,
                                       [this] { file_monitor_.RefreshFiles(); }};
  // The pipeline is created early, so that its metrics exist while the node loads data. Its methods
  // and GetGalleryFpir use later members, but only during calls, which end with `server_`.
  api::MethodTable methods_;
  api::Pipeline pipeline_{methods_, MakePipelineOptions(), metrics_};
  std::atomic<bool> ready_ = false;
  std::shared_ptr<prometheus::Collectable> metrics_collector_;
  std::unique_ptr<grpc::Server> health_server_;
  std::optional<prometheus::Exposer> metrics_exposer_;
  std::unique_ptr<worker::DataDirectory> data_directory_;
  std::unique_ptr<metadata::MetadataStore> metadata_store_;
  std::unique_ptr<metadata::ClusterView> view_;
  std::optional<metadata::GatewayRegistration> gateway_registration_;
  routing::WorkerDirectory workers_{security_files_.transport};
  std::unique_ptr<worker::Worker> worker_;
  std::optional<routing::ResizeDriver> resize_driver_;
  std::optional<HandlerSet> handlers_;
  grpc_adapter::IdleCallMonitor idle_monitor_{grpc_adapter::IdleCallMonitor::Options()};
  std::vector<grpc_adapter::NamedService> services_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
  std::string reachable_address_;
  std::optional<bool> reported_readiness_;
  std::optional<base::PeriodicTask> health_task_;
};

Node::Node(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Node::~Node() = default;

absl::StatusOr<std::unique_ptr<Node>> Node::Start(const NodeOptions& options,
                                                  const std::function<bool()>& is_interrupted) {
  ABSL_RETURN_IF_ERROR(ValidateNodeOptions(options));
  ABSL_ASSIGN_OR_RETURN(SecurityFiles security_files, SecurityFiles::Open(options));
  auto impl = std::make_unique<Impl>(options, std::move(security_files));
  ABSL_RETURN_IF_ERROR(impl->Start(is_interrupted));
  return std::unique_ptr<Node>(new Node(std::move(impl)));
}

const std::string& Node::address() const { return impl_->address(); }
int Node::metrics_port() const { return impl_->metrics_port(); }

}  // namespace whorl::server
