#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status_macros.h>
#include <absl/status/statusor.h>
#include <absl/strings/cord.h>

#include <span>

#include "services/api/access_controller.h"
#include "services/api/audit_record.h"
#include "services/api/incoming_call.h"
#include "services/api/method.h"
#include "services/api/method_table.h"
#include "services/api/request_logger.h"
#include "services/api/request_metrics.h"
#include "services/common/auth/audit_log.h"
#include "services/common/base/concurrency_limiter.h"
#include "services/common/base/memory_budget.h"

namespace whorl::api {

// Each pointer may be null; otherwise its target must outlive the pipeline.
struct PipelineOptions {
  auth::PolicyStore* policy_store = nullptr;  // Null allows every call without authentication.
  GalleryFpirLookup get_gallery_fpir;         // Required if `policy_store` is set.
  auth::AuditLog* audit_log = nullptr;
  const telemetry::Logger* logger = nullptr;
  bool log_all_calls = false;
  // The arguments of the MemoryBudget for parsed requests.
  int64_t request_memory_bytes = INT64_MAX;
  std::function<int64_t()> get_free_memory_bytes;
  // Receives the trace and request ID of each call that is sampled or slow.
  std::function<void(const base::CallTrace&, std::string_view)> export_trace;
  // The fraction of client calls without a trace context that is sampled.
  double trace_sample_ratio = 0;
};

// The transport-independent path of every call: authentication, rate limiting, authorization,
// admission control, the handler, audit, redaction, metrics and logging, in that order.
//
// Every Invoke method blocks until the call ends, and sets `call.context.request_id`. Besides the
// handler's errors it may return UNAUTHENTICATED, RATE_LIMITED, PERMISSION_DENIED, OVERLOADED or
// AUDIT_UNAVAILABLE. Messages must have the types of `method`. Thread-safe.
class Pipeline {
 public:
  // `methods` and `metrics` must outlive the pipeline. `methods` must not change during calls.
  Pipeline(const MethodTable& methods, const PipelineOptions& options,
           telemetry::MetricRegistry& metrics);

  // Invokes the unary method that takes `Request` and returns `Response`. Returns UNIMPLEMENTED if
  // this node does not serve such a method.
  template <typename Response, typename Request>
  absl::StatusOr<Response> Invoke(IncomingCall& call, const Request& request) {
    ABSL_ASSIGN_OR_RETURN(const Method* method,
                          FindUnaryMethod(*Request::descriptor(), *Response::descriptor()));
    Response response;
    ABSL_RETURN_IF_ERROR(InvokeUnary(call, *method, request, response));
    return response;
  }

  // Authenticates the caller, reserves memory, and only then parses `serialized` into `request`.
  // Keep the result until `request` is destroyed. Returns UNAUTHENTICATED, the errors of
  // MemoryBudget::Reserve, INVALID_FIELD if the request can never fit, or INTERNAL if it is
  // malformed. A message of a bidirectional stream waits for memory.
  absl::StatusOr<base::MemoryBudget::Reservation> ParseRequest(const IncomingCall& call,
                                                               const Method& method,
                                                               const absl::Cord& serialized,
                                                               Message& request);

  // Ends a call that is not invoked, because its request could not be read or parsed. Counts, logs
  // and audits it, and returns `error`.
  absl::Status RejectCall(IncomingCall& call, const Method& method, const absl::Status& error);

  // `response` is cleared on failure.
  absl::Status InvokeUnary(IncomingCall& call, const Method& method, const Message& request,
                           Message& response);

  // Authorizes `request` again before each response is sent.
  absl::Status InvokeServerStream(IncomingCall& call, const Method& method, const Message& request,
                                  SendFunction<Message> send);

  // Authorizes each received message. `receive` and `send` may be called concurrently.
  absl::Status InvokeBidiStream(IncomingCall& call, const Method& method,
                                ReceiveFunction<Message> receive, SendFunction<Message> send);

  const MethodTable& method_table() const { return methods_; }

 private:
  // The state of one call in progress.
  struct Invocation {
    IncomingCall& call;
    const Method& method;
    const Message& request;       // Empty for a bidirectional stream.
    Message* response = nullptr;  // Null for a stream.
    RequestClass request_class = method.GetRequestClass(request);
    Principal principal;
  };
  using Handler = absl::FunctionRef<absl::Status()>;

  absl::StatusOr<const Method*> FindUnaryMethod(
      const google::protobuf::Descriptor& request_type,
      const google::protobuf::Descriptor& response_type) const;
  // Wraps `run_stages` with the request ID, the trace, the call metrics and the log line.
  absl::Status RecordInvocation(Invocation& invocation, Handler run_stages);
  base::TraceContext MakeRootTraceContext(RequestClass request_class) const;
  absl::Status RunInvocation(Invocation& invocation, Handler handler);
  absl::Status RunStages(Invocation& invocation, Handler handler);
  // Returns null for a class without a concurrency limit.
  base::ConcurrencyLimiter* GetLimiter(RequestClass request_class);
  // Appends `records`, after any that are buffered. On failure, the caller must receive no result.
  absl::Status WriteAuditRecords(std::span<const AuditRecord> records);

  const MethodTable& methods_;
  auth::AuditLog* const audit_log_;
  const std::function<void(const base::CallTrace&, std::string_view)> export_trace_;
  const double trace_sample_ratio_;
  AccessController access_controller_;
  RequestMetrics metrics_;
  RequestLogger logger_;
  base::MemoryBudget request_memory_;
  base::ConcurrencyLimiter search_limiter_, bulk_search_limiter_, enrollment_limiter_,
      bulk_enrollment_limiter_, long_running_limiter_, metadata_limiter_;
};

}  // namespace whorl::api
