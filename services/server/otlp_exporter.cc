#include "services/server/otlp_exporter.h"

#include <absl/log/log.h>

#include "services/common/base/version.h"
#include "storage/file/big_endian.h"

namespace whorl::server {
namespace {

constexpr absl::Duration kExportInterval = absl::Milliseconds(500);
constexpr absl::Duration kExportTimeout = absl::Seconds(2);
// Keeps a request below the 4 MiB that collectors accept by default.
constexpr int kMaxQueuedSpans = 4096;

void SetAttribute(otlp::KeyValue& attribute, std::string_view key, std::string_view value) {
  attribute.set_key(key);
  attribute.mutable_value()->set_string_value(value);
}

otlp::Span ToOtlpSpan(const base::TraceContext& context, const base::SpanRecord& record,
                      std::string_view request_id) {
  otlp::Span span;
  span.set_trace_id(file::EncodeBigEndian64(context.trace_id_high) +
                    file::EncodeBigEndian64(context.trace_id_low));
  span.set_span_id(file::EncodeBigEndian64(record.id));
  if (record.parent_id != 0) span.set_parent_span_id(file::EncodeBigEndian64(record.parent_id));
  span.set_trace_state(context.trace_state);
  span.set_name(record.name);
  span.set_start_time_unix_nano(absl::ToUnixNanos(record.start_time));
  span.set_end_time_unix_nano(absl::ToUnixNanos(record.end_time));
  switch (record.kind) {
    case base::SpanKind::kInternal:
      span.set_kind(otlp::Span::KIND_INTERNAL);
      break;
    case base::SpanKind::kServer:
      span.set_kind(otlp::Span::KIND_SERVER);
      SetAttribute(*span.add_attributes(), "whorl.request_id", request_id);
      break;
    case base::SpanKind::kClient:
      span.set_kind(otlp::Span::KIND_CLIENT);
      SetAttribute(*span.add_attributes(), "whorl.worker", record.peer);
      break;
  }
  if (!record.error_reason.empty()) {
    span.mutable_status()->set_code(otlp::Span::Status::CODE_ERROR);
    span.mutable_status()->set_message(record.error_reason);
  }
  return span;
}

}  // namespace

OtlpExporter::OtlpExporter(std::shared_ptr<grpc::Channel> channel, std::string instance_id,
                           telemetry::MetricRegistry& metrics)
    : channel_(std::move(channel)),
      instance_id_(std::move(instance_id)),
      dropped_counter_(
          metrics
              .AddCounterFamily("dropped_spans_total", "Spans that the collector did not receive.")
              .Add({})),
      send_task_(kExportInterval, [this] { SendQueuedSpans(); }) {}

OtlpExporter::~OtlpExporter() {
  send_task_.Stop();
  SendQueuedSpans();
}

void OtlpExporter::ExportTrace(const base::CallTrace& trace, std::string_view request_id) {
  const std::vector<base::SpanRecord> records = trace.ListSpans();
  const absl::MutexLock lock(mutex_);
  if (queue_.spans_size() + std::ssize(records) > kMaxQueuedSpans) {
    dropped_counter_.Increment(records.size());
    return;
  }
  for (const base::SpanRecord& record : records)
    *queue_.add_spans() = ToOtlpSpan(trace.parent(), record, request_id);
  if (queue_.spans_size() > kMaxQueuedSpans / 2) send_task_.Wake();
}

void OtlpExporter::SendQueuedSpans() {
  otlp::ExportTraceServiceRequest request;
  otlp::ResourceSpans& resource_spans = *request.add_resource_spans();
  otlp::ScopeSpans& batch = *resource_spans.add_scope_spans();
  {
    const absl::MutexLock lock(mutex_);
    batch.Swap(&queue_);
  }
  if (batch.spans().empty()) return;
  batch.mutable_scope()->set_name("whorl");
  otlp::ResourceSpans::Resource& resource = *resource_spans.mutable_resource();
  SetAttribute(*resource.add_attributes(), "service.name", "whorl");
  SetAttribute(*resource.add_attributes(), "service.version", base::kVersion);
  SetAttribute(*resource.add_attributes(), "service.instance.id", instance_id_);
  grpc::ClientContext context;
  rpc::SetDeadline(context, absl::Now() + kExportTimeout);
  channel_.RetryIfFailed();
  otlp::ExportTraceServiceResponse response;
  const grpc::Status status = stub_.Export(&context, request, &response);
  LOG_IF_EVERY_N_SEC(WARNING, !status.ok(), 60)
      << "cannot export traces: " << status.error_message();
  dropped_counter_.Increment(status.ok() ? response.partial_success().rejected_spans()
                                         : batch.spans_size());
}

}  // namespace whorl::server
