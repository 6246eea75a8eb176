#include "services/cluster/routing/fan_out.h"

#include <absl/strings/strip.h>

#include <algorithm>

#include "services/common/base/errors.h"
#include "services/common/rpc/status.h"

namespace whorl::routing {
namespace {

auto StartAsyncCall(pb::WorkerService::Stub& stub, grpc::ClientContext& context,
                    const pb::ReadRequest& request, grpc::CompletionQueue& queue) {
  return stub.AsyncRead(&context, request, &queue);
}

auto StartAsyncCall(pb::WorkerService::Stub& stub, grpc::ClientContext& context,
                    const pb::WriteRequest& request, grpc::CompletionQueue& queue) {
  return stub.AsyncWrite(&context, request, &queue);
}

auto StartAsyncCall(pb::WorkerService::Stub& stub, grpc::ClientContext& context,
                    const pb::InspectRequest& request, grpc::CompletionQueue& queue) {
  return stub.AsyncInspect(&context, request, &queue);
}

auto CallLocalWorker(WorkerApi& worker, const base::RequestContext& context,
                     const pb::ReadRequest& request) {
  return worker.Read(context, request);
}

auto CallLocalWorker(WorkerApi& worker, const base::RequestContext& context,
                     const pb::WriteRequest& request) {
  return worker.Write(context, request);
}

auto CallLocalWorker(WorkerApi& worker, const base::RequestContext& context,
                     const pb::InspectRequest& request) {
  return worker.Inspect(context, request);
}

// Returns the method's name, such as "Read" for ReadRequest.
template <typename Request>
std::string_view GetMethodName() {
  return absl::StripSuffix(Request::descriptor()->name(), "Request");
}

}  // namespace

template <typename Request, typename Response>
FanOut<Request, Response>::RemoteCall::RemoteCall(const base::SpanHandle& parent, std::string name)
    : worker_name(std::move(name)),
      span(parent, GetMethodName<Request>(), base::SpanKind::kClient, worker_name) {}

template <typename Request, typename Response>
FanOut<Request, Response>::~FanOut() {
  if (!queue_) return;
  for (RemoteCall& remote_call : remote_calls_) {
    remote_call.context.TryCancel();
    remote_call.span.End(absl::CancelledError());
  }
  queue_->Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok);) {
  }
}

template <typename Request, typename Response>
void FanOut<Request, Response>::Send(const placement::Topology& topology, Request request) {
  if (directory_.local() != nullptr && request.worker() == directory_.local()->id()) {
    local_requests_.push_back(std::move(request));
    return;
  }
  std::string worker_name = topology.GetDisplayName(request.worker());
  pb::WorkerService::Stub* stub = directory_.GetStub(topology, request.worker());
  if (stub == nullptr) {
    completed_calls_.push_back(
        {std::move(request),
         base::ShardUnavailableError("worker ", worker_name, " has no address")});
    return;
  }
  if (!queue_) queue_ = std::make_unique<grpc::CompletionQueue>();
  RemoteCall& remote_call = remote_calls_.emplace_back(context_.span, std::move(worker_name));
  remote_call.request = std::move(request);
  rpc::PropagateContext({.deadline = context_.deadline,
                         .request_id = context_.request_id,
                         .span = remote_call.span.handle()},
                        remote_call.context);
  remote_call.reader = StartAsyncCall(*stub, remote_call.context, remote_call.request, *queue_);
  remote_call.reader->Finish(&remote_call.response, &remote_call.status, &remote_call);
}

template <typename Request, typename Response>
bool FanOut<Request, Response>::ExpectsResponse(const std::set<std::string>& suspects) const {
  return !local_requests_.empty() || !completed_calls_.empty() ||
         std::ranges::any_of(remote_calls_, [&](const RemoteCall& remote_call) {
           return !suspects.contains(remote_call.request.worker());
         });
}

template <typename Request, typename Response>
auto FanOut<Request, Response>::PollNextCall() -> std::optional<CompletedCall> {
  if (!local_requests_.empty()) {
    absl::StatusOr<Response> response =
        CallLocalWorker(*directory_.local(), context_, local_requests_.front());
    completed_calls_.push_back({std::move(local_requests_.front()), std::move(response)});
    local_requests_.pop_front();
  }
  if (completed_calls_.empty() && !remote_calls_.empty()) PollRemoteCalls();
  if (completed_calls_.empty()) return std::nullopt;
  std::optional<CompletedCall> completed_call = std::move(completed_calls_.front());
  completed_calls_.pop_front();
  return completed_call;
}

template <typename Request, typename Response>
void FanOut<Request, Response>::PollRemoteCalls() {
  void* tag = nullptr;
  bool ok = false;
  if (queue_->AsyncNext(&tag, &ok,
                        absl::ToChronoTime(absl::Now() + base::kCancellationPollInterval)) !=
      grpc::CompletionQueue::GOT_EVENT) {
    return;
  }
  RemoteCall& remote_call = *static_cast<RemoteCall*>(tag);
  absl::Status status = rpc::FromGrpcStatus(remote_call.status);
  remote_call.span.End(status);
  const bool has_response =
      status.ok() || base::GetErrorReason(status) != v1::ERROR_REASON_UNSPECIFIED;
  if (!absl::IsDeadlineExceeded(status))
    directory_.SetReachable(remote_call.request.worker(), has_response);
  if (!has_response)
    status =
        base::ShardUnavailableError("worker ", remote_call.worker_name, ": ", status.message());
  completed_calls_.push_back(
      {std::move(remote_call.request),
       status.ok() ? absl::StatusOr<Response>(std::move(remote_call.response)) : status});
  remote_calls_.remove_if([&](const RemoteCall& other) { return &other == tag; });
}

template class FanOut<pb::ReadRequest, pb::ReadResponse>;
template class FanOut<pb::WriteRequest, pb::WriteResponse>;
template class FanOut<pb::InspectRequest, pb::InspectResponse>;

}  // namespace whorl::routing
