#include <absl/status/status_macros.h>
#include <absl/time/clock.h>

#include <atomic>
#include <deque>
#include <stop_token>
#include <thread>

#include "etcd/etcd.grpc.pb.h"
#include "services/cluster/metadata/metadata_store.h"
#include "services/common/base/errors.h"

namespace whorl::metadata {
namespace {

namespace etcd = etcdserverpb;

constexpr std::string_view kPrefix = "/whorl/";
constexpr std::string_view kPrefixEnd = "/whorl0";
constexpr absl::Duration kCallTimeout = absl::Milliseconds(1500);
// The minimum TTL that etcd grants with its default settings.
constexpr int kLeaseSeconds = 2;
// A member that has lost its leader answers pings, so a watch on it ends only by its deadline.
constexpr absl::Duration kWatchLifetime = absl::Seconds(30);
constexpr absl::Duration kWatchRetryBackoff = absl::Milliseconds(200);

std::string AddKeyPrefix(const std::string& key) { return absl::StrCat(kPrefix, key); }

void SelectAllKeys(etcd::KeyRange& range) {
  range.set_key(kPrefix);
  range.set_end(kPrefixEnd);
}

void AddChange(etcd::TxnRequest& request, const std::string& key, const std::string& value,
               int64_t lease = 0) {
  etcd::TxnRequest::Step& step = *request.add_on_success();
  if (value.empty()) {
    step.mutable_erase()->set_key(AddKeyPrefix(key));
    return;
  }
  step.mutable_put()->set_key(AddKeyPrefix(key));
  step.mutable_put()->set_value(value);
  step.mutable_put()->set_lease(lease);
}

class EtcdMetadataStore : public MetadataStore {
 public:
  EtcdMetadataStore(const std::vector<std::string>& addresses, const rpc::Transport& transport) {
    for (const std::string& address : addresses) {
      endpoints_.emplace_back(
          address, transport.CreateChannel(address, rpc::Transport::ChannelType::kNodeToEtcd));
    }
  }

  absl::StatusOr<MetadataRecords> ReadAll() override {
    // A transaction that only reads can be served stale by a member that was paused.
    // Erasing a key that never exists sends it through the log, and changes nothing.
    etcd::TxnRequest request;
    SelectAllKeys(*request.add_on_success()->mutable_get());
    AddChange(request, "fence", "");
    ABSL_ASSIGN_OR_RETURN(const etcd::TxnResponse response, RunTransaction(request));
    MetadataRecords records;
    for (const auto& step : response.steps()) {
      for (const etcd::KeyValue& pair : step.got().pairs()) {
        records[pair.key().substr(kPrefix.size())] = pair.value();
      }
    }
    return records;
  }

  absl::StatusOr<std::string> CompareAndSwap(const std::string& key, const std::string& expected,
                                             const std::string& value) override {
    etcd::TxnRequest request;
    etcd::Compare& condition = *request.add_conditions();
    condition.set_key(AddKeyPrefix(key));
    if (expected.empty()) {
      condition.set_version(0);
    } else {
      condition.set_target(etcd::Compare::VALUE);
      condition.set_value(expected);
    }
    AddChange(request, key, value);
    request.add_on_failure()->mutable_get()->set_key(AddKeyPrefix(key));
    ABSL_ASSIGN_OR_RETURN(const etcd::TxnResponse response, RunTransaction(request));
    if (response.succeeded()) return value;
    if (response.steps().empty() || response.steps(0).got().pairs().empty()) return "";
    return response.steps(0).got().pairs(0).value();
  }

  absl::Status Put(const std::string& key, const std::string& value) override {
    etcd::TxnRequest request;
    AddChange(request, key, value);
    return RunTransaction(request).status();
  }

  absl::Status CheckWritable() override {
    // A full etcd rejects a transaction that has a put in either branch. This one never runs.
    etcd::TxnRequest request;
    etcd::Put& put = *request.add_on_failure()->mutable_put();
    put.set_key(AddKeyPrefix("fence"));
    put.set_value("unused");
    return RunTransaction(request).status();
  }

  absl::Status RenewLease(const std::string& key, const std::string& value) override {
    etcd::LeaseState state;
    if (lease_.id() != 0) {
      ABSL_RETURN_IF_ERROR(CallWithFailover([&](Endpoint& endpoint, grpc::ClientContext& context) {
        const auto stream = endpoint.lease_stub->LeaseKeepAlive(&context);
        stream->WriteLast(lease_, {});
        stream->Read(&state);
        return stream->Finish();
      }));
    }
    if (state.ttl_seconds() <= 0) {
      etcd::LeaseGrantRequest grant;
      grant.set_ttl_seconds(kLeaseSeconds);
      ABSL_RETURN_IF_ERROR(CallWithFailover([&](Endpoint& endpoint, grpc::ClientContext& context) {
        return endpoint.lease_stub->LeaseGrant(&context, grant, &state);
      }));
      lease_.set_id(state.id());
      leased_value_.clear();
    }
    if (value == leased_value_) return absl::OkStatus();
    etcd::TxnRequest request;
    AddChange(request, key, value, lease_.id());
    ABSL_RETURN_IF_ERROR(RunTransaction(request).status());
    leased_value_ = value;
    return absl::OkStatus();
  }

  void RevokeLease() override {
    if (lease_.id() == 0) return;
    CallWithFailover([&](Endpoint& endpoint, grpc::ClientContext& context) {
      etcd::LeaseState ignored;
      return endpoint.lease_stub->LeaseRevoke(&context, lease_, &ignored);
    }).IgnoreError();  // The lease expires anyway.
    lease_.Clear();
  }

  void Watch(std::function<void()> listener) override {
    watcher_ = {};
    if (!listener) return;
    watcher_ = std::jthread([this, listener = std::move(listener)](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        WatchOnce(stop, listener);
        if (!stop.stop_requested()) absl::SleepFor(kWatchRetryBackoff);
      }
    });
  }

 private:
  struct Endpoint {
    Endpoint(std::string address, const std::shared_ptr<grpc::Channel>& grpc_channel)
        : address(std::move(address)),
          channel(grpc_channel),
          kv_stub(etcd::KV::NewStub(grpc_channel)),
          watch_stub(etcd::Watch::NewStub(grpc_channel)),
          lease_stub(etcd::Lease::NewStub(grpc_channel)) {}

    std::string address;
    rpc::ReconnectingChannel channel;
    std::unique_ptr<etcd::KV::Stub> kv_stub;
    std::unique_ptr<etcd::Watch::Stub> watch_stub;
    std::unique_ptr<etcd::Lease::Stub> lease_stub;
  };

  // Tries each endpoint once, starting with the last successful one. Requests are idempotent.
  absl::Status CallWithFailover(
      const std::function<grpc::Status(Endpoint&, grpc::ClientContext&)>& send) {
    absl::Status last_error;
    const size_t first_index = preferred_index_;
    for (size_t i = 0; i < endpoints_.size(); ++i) {
      const size_t index = (first_index + i) % endpoints_.size();
      grpc::ClientContext context;
      rpc::SetDeadline(context, absl::Now() + kCallTimeout);
      endpoints_[index].channel.RetryIfFailed();
      const grpc::Status status = send(endpoints_[index], context);
      if (status.ok()) {
        preferred_index_ = index;
        return absl::OkStatus();
      }
      if (status.error_message().contains("database space exceeded")) {
        return base::MakeError(v1::ERROR_REASON_CLUSTER_UNAVAILABLE, "etcd at ",
                               endpoints_[index].address,
                               " has exceeded its space quota and rejects writes: compact and "
                               "defragment it, then disarm its NOSPACE alarm");
      }
      last_error =
          base::MakeError(v1::ERROR_REASON_CLUSTER_UNAVAILABLE, "etcd at ",
                          endpoints_[index].address, " is unreachable: ", status.error_message());
    }
    return last_error;
  }

  absl::StatusOr<etcd::TxnResponse> RunTransaction(const etcd::TxnRequest& request) {
    etcd::TxnResponse response;
    ABSL_RETURN_IF_ERROR(CallWithFailover([&](Endpoint& endpoint, grpc::ClientContext& context) {
      return endpoint.kv_stub->Txn(&context, request, &response);
    }));
    return response;
  }

  void WatchOnce(const std::stop_token& stop, const std::function<void()>& listener) {
    grpc::ClientContext context;
    rpc::SetDeadline(context, absl::Now() + kWatchLifetime);
    const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
    const auto stream = endpoints_[preferred_index_].watch_stub->Watch(&context);
    etcd::WatchRequest request;
    SelectAllKeys(*request.mutable_create());
    stream->Write(request);
    // The first response confirms the watch; notifying for it covers changes made before it began.
    for (etcd::WatchResponse event; stream->Read(&event) && !event.canceled();) listener();
    context.TryCancel();
    if (stream->Finish().error_code() == grpc::UNAVAILABLE) listener();
  }

  std::deque<Endpoint> endpoints_;
  std::atomic<size_t> preferred_index_ = 0;
  etcd::LeaseState::Id lease_;
  std::string leased_value_;
  std::jthread watcher_;
};

}  // namespace

std::unique_ptr<MetadataStore> ConnectToEtcd(const std::vector<std::string>& endpoints,
                                             const rpc::Transport& transport) {
  return std::make_unique<EtcdMetadataStore>(endpoints, transport);
}

}  // namespace whorl::metadata
