#include "services/adapters/grpc/service.h"

#include <absl/strings/str_cat.h>
#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/impl/rpc_service_method.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "services/common/base/errors.h"
#include "services/common/rpc/status.h"
#include "services/common/rpc/transport.h"

namespace whorl::grpc_adapter {
namespace {

using api::Message;

// The trailer that holds the reason of an error, for clients that do not decode status details.
constexpr char kReasonTrailerKey[] = "whorl-reason";

// One call's messages. Every method is registered as a bidirectional stream, which is the same on
// the wire, because gRPC would receive a unary request completely before any check could run.
class CallStream {
 public:
  using GrpcStream = grpc::ServerReaderWriter<Message, grpc::ByteBuffer>;

  CallStream(api::Pipeline& pipeline, const api::Method& method, const api::IncomingCall& call,
             GrpcStream& stream, grpc::ServerContext& context, IdleCallMonitor& idle_monitor)
      : pipeline_(pipeline),
        method_(method),
        call_(call),
        stream_(stream),
        context_(context),
        idle_monitor_(idle_monitor) {}

  // Reads the next request. Returns false at the end of the stream.
  absl::StatusOr<bool> Receive(Message& request) ABSL_LOCKS_EXCLUDED(mutex_) {
    const std::optional<absl::Cord> serialized = ReadMessage();
    if (!serialized) {
      ABSL_RETURN_IF_ERROR(call_.context.CheckActive());
      return false;
    }
    ABSL_ASSIGN_OR_RETURN(auto reservation,
                          pipeline_.ParseRequest(call_, method_, *serialized, request));
    const absl::MutexLock lock(mutex_);
    unanswered_requests_.push_back(std::move(reservation));
    return true;
  }

  // May be called concurrently with Receive. In a bidirectional stream, each response answers the
  // oldest unanswered request.
  absl::Status Send(const Message& response) ABSL_LOCKS_EXCLUDED(mutex_) {
    if (const IdleCallMonitor::ScopedWait wait(idle_monitor_, context_, /*is_admitted=*/true);
        !stream_.Write(response)) {
      return absl::CancelledError("the caller closed the stream");
    }
    const absl::MutexLock lock(mutex_);
    if (method_.type == api::Method::Type::kBidiStream && !unanswered_requests_.empty()) {
      unanswered_requests_.pop_front();
    }
    return absl::OkStatus();
  }

  // Queues the only response of a unary call, which is then sent together with the status.
  void SendLast(const Message& response) { stream_.WriteLast(response, {}); }

 private:
  // The result shares the transport's buffers.
  std::optional<absl::Cord> ReadMessage() {
    // A client may wait for its responses before it sends another request.
    const auto has_unanswered_request = [this] {
      const absl::MutexLock lock(mutex_);
      return !unanswered_requests_.empty();
    };
    const IdleCallMonitor::ScopedWait wait(
        idle_monitor_, context_, /*is_admitted=*/method_.type == api::Method::Type::kBidiStream,
        has_unanswered_request);
    grpc::ByteBuffer buffer;
    if (!stream_.Read(&buffer)) return std::nullopt;
    absl::Cord serialized;
    grpc::ProtoBufferReader(&buffer).ReadCord(&serialized, buffer.Length());
    return serialized;
  }

  api::Pipeline& pipeline_;
  const api::Method& method_;
  const api::IncomingCall& call_;
  GrpcStream& stream_;
  grpc::ServerContext& context_;
  IdleCallMonitor& idle_monitor_;
  absl::Mutex mutex_;
  std::deque<base::MemoryBudget::Reservation> unanswered_requests_ ABSL_GUARDED_BY(mutex_);
};

// One proto service. It registers its methods through the same gRPC classes as generated code does.
class PipelineService final : public grpc::Service {
 public:
  PipelineService(api::Pipeline& pipeline, rpc::TlsContext* tls, IdleCallMonitor& idle_monitor)
      : pipeline_(pipeline), tls_(tls), idle_monitor_(idle_monitor) {}

  // `method` must outlive this object.
  void RegisterMethod(const api::Method& method) {
    const char* path =
        paths_
            .emplace_back(absl::StrCat("/", method.rpc->service()->full_name(), "/", method.name()))
            .c_str();
    const auto handle_call = [&method](PipelineService* service, grpc::ServerContext* context,
                                       CallStream::GrpcStream* grpc_stream) {
      api::IncomingCall call = service->MakeIncomingCall(*context);
      CallStream stream(service->pipeline_, method, call, *grpc_stream, *context,
                        service->idle_monitor_);
      return FinishCall(*context, call, service->InvokeMethod(method, call, stream));
    };
    AddMethod(new grpc::internal::RpcServiceMethod(
        path, grpc::internal::RpcMethod::BIDI_STREAMING,
        new grpc::internal::BidiStreamingHandler<PipelineService, grpc::ByteBuffer, Message>(
            handle_call, this)));
  }

 private:
  absl::Status InvokeMethod(const api::Method& method, api::IncomingCall& call,
                            CallStream& stream) {
    const auto send = std::bind_front(&CallStream::Send, &stream);
    if (method.type == api::Method::Type::kBidiStream) {
      return pipeline_.InvokeBidiStream(call, method,
                                        std::bind_front(&CallStream::Receive, &stream), send);
    }
    const std::unique_ptr<Message> request(method.request_prototype->New());
    const absl::StatusOr<bool> received = stream.Receive(*request);
    if (!received.ok()) return pipeline_.RejectCall(call, method, received.status());
    if (!*received) {
      return pipeline_.RejectCall(call, method, absl::CancelledError("no request was received"));
    }
    if (method.type == api::Method::Type::kServerStream) {
      return pipeline_.InvokeServerStream(call, method, *request, send);
    }
    const std::unique_ptr<Message> response(method.response_prototype->New());
    ABSL_RETURN_IF_ERROR(pipeline_.InvokeUnary(call, method, *request, *response));
    stream.SendLast(*response);
    return absl::OkStatus();
  }

  // The result refers to `context`.
  api::IncomingCall MakeIncomingCall(const grpc::ServerContext& context) const {
    api::IncomingCall call{.peer_address = context.peer()};
    if (context.deadline() != std::chrono::system_clock::time_point::max()) {
      call.context.deadline = absl::FromChrono(context.deadline());
    }
    call.context.is_cancelled = [&context] { return context.IsCancelled(); };
    const auto get_header = [&](const char* key) {
      const auto header = context.client_metadata().find(key);
      return header == context.client_metadata().end()
                 ? std::string_view()
                 : std::string_view(header->second.data(), header->second.size());
    };
    call.context.request_id = get_header(rpc::kRequestIdKey);
    call.trace_parent = base::TraceContext::Parse(get_header(rpc::kTraceparentKey),
                                                  get_header(rpc::kTraceStateKey));
    if (tls_ != nullptr) {
      call.authenticate = [this, &context] { return tls_->Authenticate(*context.auth_context()); };
    }
    return call;
  }

  // Adds the trailers and converts `status`.
  static grpc::Status FinishCall(grpc::ServerContext& context, const api::IncomingCall& call,
                                 const absl::Status& status) {
    context.AddTrailingMetadata(rpc::kRequestIdKey, call.context.request_id);
    if (!status.ok())
      context.AddTrailingMetadata(kReasonTrailerKey, base::GetErrorReasonName(status));
    return rpc::ToGrpcStatus(status);
  }

  api::Pipeline& pipeline_;
  rpc::TlsContext* const tls_;
  IdleCallMonitor& idle_monitor_;
  std::deque<std::string> paths_;  // gRPC keeps pointers to these.
};

}  // namespace

std::vector<NamedService> MakeServices(api::Pipeline& pipeline, rpc::TlsContext* tls,
                                       IdleCallMonitor& idle_monitor) {
  std::vector<NamedService> services;
  std::map<std::string_view, PipelineService*> service_by_name;
  for (const std::shared_ptr<const api::Method>& method : pipeline.method_table().methods()) {
    const std::string_view name = method->rpc->service()->full_name();
    PipelineService*& service = service_by_name[name];
    if (service == nullptr) {
      auto new_service = std::make_unique<PipelineService>(pipeline, tls, idle_monitor);
      service = new_service.get();
      services.push_back({std::string(name), std::move(new_service)});
    }
    service->RegisterMethod(*method);
  }
  return services;
}

}  // namespace whorl::grpc_adapter
