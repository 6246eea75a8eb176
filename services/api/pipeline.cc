#include "services/api/pipeline.h"

#include <absl/base/thread_annotations.h>
#include <absl/strings/ascii.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <vector>

#include "services/api/parsed_size.h"
#include "services/common/base/compute_pool.h"
#include "services/common/base/errors.h"
#include "services/common/base/fields.h"
#include "services/common/base/random_id.h"

namespace whorl::api {
namespace {

constexpr size_t kMaxRequestIdBytes = 64;
// Several times the size of the largest valid request.
constexpr int64_t kMaxParsedRequestBytes = 256 << 20;
// Handlers hold a copy of the samples or templates of their request.
constexpr int kRequestCopyCount = 2;
constexpr absl::Duration kStreamMemoryTimeout = absl::Seconds(30);
// A handler's deadline precedes the caller's by up to this, so that its error arrives in time.
constexpr absl::Duration kMaxDeadlineMargin = absl::Milliseconds(50);

// Returns DEADLINE_EXCEEDED with the slowest stage of `trace` appended to `message`.
absl::Status MakeTimeoutError(std::string_view message, const base::CallTrace& trace) {
  const std::vector<base::CallTrace::Stage> stages = trace.ListStages();
  if (stages.empty()) return absl::DeadlineExceededError(message);
  const auto& [name, peer, duration] = stages.front();
  return absl::DeadlineExceededError(
      absl::StrCat(message, "; the slowest stage was ", name, peer.empty() ? "" : " on worker ",
                   peer, ", with ", absl::ToInt64Milliseconds(duration), " ms"));
}

bool IsValidRequestId(std::string_view id) {
  return !id.empty() && id.size() <= kMaxRequestIdBytes && std::ranges::all_of(id, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  });
}

// The audit records of the batch items that have no result yet, in request order. Thread-safe.
class PendingRecordQueue {
 public:
  void Push(AuditRecord record) ABSL_LOCKS_EXCLUDED(mutex_) {
    absl::MutexLock lock(mutex_);
    records_.push_back(std::move(record));
  }

  std::optional<AuditRecord> TryPop() ABSL_LOCKS_EXCLUDED(mutex_) {
    absl::MutexLock lock(mutex_);
    if (records_.empty()) return std::nullopt;
    AuditRecord record = std::move(records_.front());
    records_.pop_front();
    return record;
  }

 private:
  absl::Mutex mutex_;
  std::deque<AuditRecord> records_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

Pipeline::Pipeline(const MethodTable& methods, const PipelineOptions& options,
                   telemetry::MetricRegistry& metrics)
    : methods_(methods),
      audit_log_(options.audit_log),
      export_trace_(options.export_trace),
      trace_sample_ratio_(options.trace_sample_ratio),
      access_controller_(options.policy_store, options.get_gallery_fpir, metrics),
      metrics_(metrics),
      logger_(options.logger, options.log_all_calls),
      request_memory_(options.request_memory_bytes, options.get_free_memory_bytes),
      search_limiter_(std::min(8 * base::GetCoreCount() + 112, 512), /*adaptive=*/true),
      bulk_search_limiter_(std::min(4 * base::GetCoreCount() + 24, 128), /*adaptive=*/true),
      enrollment_limiter_(std::min(8 * base::GetCoreCount() + 112, 256), /*adaptive=*/true),
      bulk_enrollment_limiter_(32, /*adaptive=*/false),
      long_running_limiter_(32, /*adaptive=*/false),
      metadata_limiter_(256, /*adaptive=*/false) {}

absl::StatusOr<base::MemoryBudget::Reservation> Pipeline::ParseRequest(const IncomingCall& call,
                                                                       const Method& method,
                                                                       const absl::Cord& serialized,
                                                                       Message& request) {
  Principal principal;
  ABSL_RETURN_IF_ERROR(access_controller_.Authenticate(call, principal));
  // Nodes bound their own requests, and rejecting one would stall replication.
  const bool is_from_node =
      method.request_class == RequestClass::kInternal &&
      (principal.permissions == nullptr ||
       AuthorizeRequest(*principal.permissions, method, request, nullptr).ok());
  base::MemoryBudget::Reservation reservation;
  if (!is_from_node) {
    const int64_t max_bytes = std::min(kMaxParsedRequestBytes, request_memory_.capacity_bytes());
    const int64_t bytes = EstimateParsedBytes(*method.rpc->input_type(), serialized, max_bytes);
    if (bytes > max_bytes) {
      return base::InvalidFieldError("the request of ", serialized.size(), " bytes needs over ",
                                     max_bytes >> 20,
                                     " MiB when parsed, which is this node's maximum");
    }
    ABSL_ASSIGN_OR_RETURN(
        reservation,
        request_memory_.Reserve(kRequestCopyCount * bytes, method.type == Method::Type::kBidiStream
                                                               ? kStreamMemoryTimeout
                                                               : absl::ZeroDuration()));
  }
  if (request.ParseFromString(serialized)) return reservation;
  return absl::InternalError(absl::StrCat("cannot parse the request as ", request.GetTypeName()));
}

absl::Status Pipeline::RejectCall(IncomingCall& call, const Method& method,
                                  const absl::Status& error) {
  Invocation invocation{.call = call, .method = method, .request = *method.request_prototype};
  return RecordInvocation(invocation, [&] {
    if (!absl::IsUnauthenticated(error)) {
      access_controller_.Authenticate(call, invocation.principal).IgnoreError();
    } else if (audit_log_ != nullptr) {
      AuditRecord record = MakeAuditRecord(call, /*identity=*/"", method, invocation.request);
      record.clear_galleries();
      CompleteAuditRecord(method, error, /*response=*/nullptr, record);
      WriteAuditRecords({&record, 1}).IgnoreError();
    }
    return error;
  });
}

absl::Status Pipeline::InvokeUnary(IncomingCall& call, const Method& method, const Message& request,
                                   Message& response) {
  Invocation invocation{.call = call, .method = method, .request = request, .response = &response};
  const absl::Status status = RunInvocation(
      invocation, [&] { return method.unary_handler(call.context, request, response); });
  if (!status.ok()) response.Clear();
  return status;
}

absl::Status Pipeline::InvokeServerStream(IncomingCall& call, const Method& method,
                                          const Message& request, SendFunction<Message> send) {
  Invocation invocation{.call = call, .method = method, .request = request};
  const auto authorize_and_send = [&](const Message& response) -> absl::Status {
    ABSL_RETURN_IF_ERROR(access_controller_.Reauthorize(call, method, request));
    return send(response);
  };
  return RunInvocation(invocation, [&] {
    return method.server_stream_handler(call.context, request, authorize_and_send);
  });
}

absl::Status Pipeline::InvokeBidiStream(IncomingCall& call, const Method& method,
                                        ReceiveFunction<Message> receive,
                                        SendFunction<Message> send) {
  Invocation invocation{.call = call, .method = method, .request = *method.request_prototype};
  const Method* const item_method = method.batch_item_method.get();
  PendingRecordQueue pending_records;

  const auto receive_and_authorize = [&](Message& request) -> absl::StatusOr<bool> {
    ABSL_ASSIGN_OR_RETURN(const bool received, receive(request));
    if (!received) return false;
    ABSL_RETURN_IF_ERROR(access_controller_.Reauthorize(call, method, request));
    if (item_method == nullptr || audit_log_ == nullptr) return true;
    const std::vector<const Message*> items = method.get_batch_items(request);
    // The handler rejects an oversized batch, whose items therefore get no results.
    if (std::ssize(items) > base::kMaxBulkItems) return true;
    for (const Message* item : items) {
      pending_records.Push(
          MakeAuditRecord(call, invocation.principal.identity, *item_method, *item));
    }
    return true;
  };

  const auto audit_and_send = [&](const Message& response) -> absl::Status {
    if (item_method == nullptr) return send(response);
    std::vector<AuditRecord> records;
    for (const BatchItemResult& result : method.get_batch_results(response)) {
      if (result.response != nullptr && item_method->record_metrics) {
        item_method->record_metrics(*result.response, metrics_);
      }
      if (std::optional<AuditRecord> record = pending_records.TryPop()) {
        CompleteAuditRecord(*item_method, result.status, result.response, *record);
        records.push_back(*std::move(record));
      }
    }
    ABSL_RETURN_IF_ERROR(WriteAuditRecords(records));
    return send(response);
  };

  return RunInvocation(invocation, [&] {
    return method.bidi_stream_handler(call.context, receive_and_authorize, audit_and_send);
  });
}

absl::StatusOr<const Method*> Pipeline::FindUnaryMethod(
    const google::protobuf::Descriptor& request_type,
    const google::protobuf::Descriptor& response_type) const {
  const Method* method = methods_.FindMethod(&request_type).get();
  if (method == nullptr || method->type != Method::Type::kUnary ||
      method->rpc->output_type() != &response_type) {
    return absl::UnimplementedError(absl::StrCat("this node serves no unary method from ",
                                                 request_type.full_name(), " to ",
                                                 response_type.full_name()));
  }
  return method;
}

absl::Status Pipeline::RunInvocation(Invocation& invocation, Handler handler) {
  return RecordInvocation(invocation, [&] { return RunStages(invocation, handler); });
}

base::TraceContext Pipeline::MakeRootTraceContext(RequestClass request_class) const {
  base::TraceContext context = {.trace_id_high = base::GenerateRandomId()};
  context.trace_id_low = base::GenerateRandomId();
  // Internal calls without a trace are mostly heartbeats.
  context.is_sampled = request_class != RequestClass::kInternal &&
                       (context.trace_id_low >> 11) * 0x1p-53 < trace_sample_ratio_;
  return context;
}

absl::Status Pipeline::RecordInvocation(Invocation& invocation, Handler run_stages) {
  const absl::Time start_time = absl::Now();
  const std::string method_name(invocation.method.name());
  base::RequestContext& context = invocation.call.context;
  if (!IsValidRequestId(context.request_id))
    context.request_id = base::FormatHexId(base::GenerateRandomId());
  const auto trace = std::make_shared<base::CallTrace>(
      invocation.call.trace_parent.value_or(MakeRootTraceContext(invocation.request_class)));
  base::ScopedSpan span({trace, trace->parent().span_id}, method_name, base::SpanKind::kServer);
  context.span = span.handle();
  const absl::Time caller_deadline = context.deadline;
  if (invocation.request_class != RequestClass::kInternal) {
    context.deadline -=
        std::clamp((caller_deadline - start_time) / 10, absl::ZeroDuration(), kMaxDeadlineMargin);
  }
  metrics_.RecordCallStart(method_name);
  absl::Status status = run_stages();
  const absl::Time end_time = absl::Now();

  // A caller cancels its call at its deadline, and never receives a later result.
  if (absl::IsDeadlineExceeded(status) ||
      (absl::IsCancelled(status) && end_time >= context.deadline)) {
    status = MakeTimeoutError(
        absl::IsCancelled(status) ? "request deadline exceeded" : status.message(), *trace);
  }
  context.deadline = caller_deadline;
  const CallSummary summary = {
      .method = method_name,
      .request_id = context.request_id,
      .identity = invocation.principal.identity,
      .request_class = invocation.request_class,
      .status = status.ok() && end_time >= caller_deadline
                    ? MakeTimeoutError("the call succeeded after its deadline", *trace)
                    : status,
      .elapsed = end_time - start_time,
      .trace = trace.get()};
  span.End(summary.status);
  metrics_.RecordCallEnd(method_name, summary.status, summary.elapsed);
  logger_.LogCall(summary);
  if (export_trace_ && (trace->parent().is_sampled || summary.IsSlow()))
    export_trace_(*trace, context.request_id);
  return status;
}

absl::Status Pipeline::RunStages(Invocation& invocation, Handler handler) {
  auto& [call, method, request, response, request_class, principal] = invocation;
  const auto write_audit_record = [&](const absl::Status& outcome, bool is_stream_start = false) {
    AuditRecord record = MakeAuditRecord(call, principal.identity, method, request);
    CompleteAuditRecord(method, outcome, response, record);
    if (is_stream_start) record.set_outcome("STARTED");
    return WriteAuditRecords({&record, 1});
  };

  absl::Status status = access_controller_.CheckAccess(call, method, request, principal);
  if (IsAccessDenied(status) && audit_log_ != nullptr) write_audit_record(status).IgnoreError();
  ABSL_RETURN_IF_ERROR(status);
  if (principal.permissions != nullptr) {
    call.context.conceals_subject_ids =
        std::ranges::any_of(method.GetGalleries(request), [&](const std::string& gallery) {
          return (principal.permissions->GetRolesOnGallery(gallery) & kReaderRoles) == 0;
        });
  }

  // No handler runs while the audit log is failing, and a stream is recorded before it sends data.
  const bool is_audited = audit_log_ != nullptr && request_class != RequestClass::kInternal;
  if (is_audited) {
    ABSL_RETURN_IF_ERROR(response != nullptr
                             ? WriteAuditRecords({})
                             : write_audit_record(status, /*is_stream_start=*/true));
  }

  const std::string& client = principal.identity.empty() ? call.peer_address : principal.identity;
  base::ConcurrencyLimiter* limiter = GetLimiter(request_class);
  status = limiter != nullptr ? limiter->Run(call.context, handler, client) : handler();
  if (is_audited) ABSL_RETURN_IF_ERROR(write_audit_record(status));
  if (!status.ok() || response == nullptr) return status;

  if (method.record_metrics) method.record_metrics(*response, metrics_);
  if (method.redact_response && principal.permissions != nullptr) {
    method.redact_response(
        *response, principal.permissions->GetRolesOnGallery(method.GetGalleries(request).front()));
  }
  return status;
}

base::ConcurrencyLimiter* Pipeline::GetLimiter(RequestClass request_class) {
  switch (request_class) {
    case RequestClass::kSearch:
      return &search_limiter_;
    case RequestClass::kBulkSearch:
      return &bulk_search_limiter_;
    case RequestClass::kEnrollment:
      return &enrollment_limiter_;
    case RequestClass::kBulkEnrollment:
      return &bulk_enrollment_limiter_;
    case RequestClass::kLongRunning:
      return &long_running_limiter_;
    case RequestClass::kMetadata:
      return &metadata_limiter_;
    case RequestClass::kInternal:
      break;
  }
  return nullptr;
}

absl::Status Pipeline::WriteAuditRecords(std::span<const AuditRecord> records) {
  if (audit_log_ == nullptr || audit_log_->Append(records).ok()) return absl::OkStatus();
  return base::MakeError(v1::ERROR_REASON_AUDIT_UNAVAILABLE,
                         "the audit log cannot be written; the server rejects calls until it can");
}

}  // namespace whorl::api
