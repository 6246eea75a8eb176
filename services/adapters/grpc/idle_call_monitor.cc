#include "services/adapters/grpc/idle_call_monitor.h"

#include <absl/time/clock.h>
#include <grpcpp/support/server_interceptor.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace whorl::grpc_adapter {
namespace {

using grpc::experimental::InterceptionHookPoints;

constexpr int kChecksPerIdleTimeout = 10;

// Treats a stream as waiting from its start or its latest request until its end.
class ReflectionInterceptor : public grpc::experimental::Interceptor {
 public:
  ReflectionInterceptor(IdleCallMonitor& monitor, grpc::ServerContextBase& context)
      : monitor_(monitor), context_(context) {}

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(InterceptionHookPoints::PRE_SEND_STATUS)) {
      wait_.reset();
    } else if (batch->QueryInterceptionHookPoint(
                   InterceptionHookPoints::POST_RECV_INITIAL_METADATA) ||
               batch->QueryInterceptionHookPoint(InterceptionHookPoints::POST_RECV_MESSAGE)) {
      wait_.emplace(monitor_, context_, /*is_admitted=*/false);
    }
    batch->Proceed();
  }

 private:
  IdleCallMonitor& monitor_;
  grpc::ServerContextBase& context_;
  std::optional<IdleCallMonitor::ScopedWait> wait_;
};

class ReflectionInterceptorFactory : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionInterceptorFactory(IdleCallMonitor& monitor) : monitor_(monitor) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* info) override {
    if (info->method() == nullptr ||
        !std::string_view(info->method()).starts_with("/grpc.reflection.")) {
      return nullptr;
    }
    return new ReflectionInterceptor(monitor_, *info->server_context());
  }

 private:
  IdleCallMonitor& monitor_;
};

}  // namespace

IdleCallMonitor::ScopedWait::ScopedWait(IdleCallMonitor& monitor, grpc::ServerContextBase& context,
                                        bool is_admitted, std::function<bool()> is_busy)
    : monitor_(monitor) {
  const absl::MutexLock lock(monitor_.mutex_);
  if (!is_admitted) {
    if (monitor_.unadmitted_count_ >= monitor_.options_.max_unadmitted_count) {
      monitor_.EvictUnadmittedCall();
    }
    ++monitor_.unadmitted_count_;
  }
  id_ = monitor_.next_id_++;
  monitor_.waits_.emplace(id_, Wait{.context = &context,
                                    .is_admitted = is_admitted,
                                    .is_busy = std::move(is_busy),
                                    .start_time = absl::Now()});
}

IdleCallMonitor::ScopedWait::~ScopedWait() {
  const absl::MutexLock lock(monitor_.mutex_);
  const auto wait = monitor_.waits_.find(id_);
  if (wait != monitor_.waits_.end()) monitor_.RemoveWait(wait);
}

IdleCallMonitor::IdleCallMonitor(const Options& options)
    : options_(options), timeout_task_(options.idle_timeout / kChecksPerIdleTimeout, [this] {
        CancelTimedOutCalls();
      }) {}

void IdleCallMonitor::MonitorReflection(grpc::ServerBuilder& builder) {
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<ReflectionInterceptorFactory>(*this));
  builder.experimental().SetInterceptorCreators(std::move(factories));
}

void IdleCallMonitor::RemoveWait(WaitMap::iterator wait) {
  if (!wait->second.is_admitted) --unadmitted_count_;
  waits_.erase(wait);
}

void IdleCallMonitor::EvictUnadmittedCall() {
  std::map<std::string_view, int> counts_by_peer;
  int max_count = 0;
  for (auto& [id, wait] : waits_) {
    if (wait.is_admitted) continue;
    if (wait.peer.empty()) wait.peer = wait.context->peer();
    max_count = std::max(max_count, ++counts_by_peer[wait.peer]);
  }
  const auto evicted = std::ranges::find_if(waits_, [&](const auto& entry) {
    return !entry.second.is_admitted && counts_by_peer[entry.second.peer] == max_count;
  });
  evicted->second.context->TryCancel();
  RemoveWait(evicted);
}

void IdleCallMonitor::CancelTimedOutCalls() {
  const absl::MutexLock lock(mutex_);
  const absl::Time now = absl::Now();
  for (auto next = waits_.begin(); next != waits_.end();) {
    const auto current = next++;
    Wait& wait = current->second;
    if (wait.is_busy && wait.is_busy()) wait.start_time = now;
    if (now - wait.start_time < options_.idle_timeout) continue;
    wait.context->TryCancel();
    RemoveWait(current);
  }
}

}  // namespace whorl::grpc_adapter
