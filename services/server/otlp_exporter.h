#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/synchronization/mutex.h>

#include <string>
#include <string_view>

#include "opentelemetry/otlp_trace.grpc.pb.h"
#include "services/common/base/periodic_task.h"
#include "services/common/base/trace.h"
#include "services/common/rpc/transport.h"
#include "services/common/telemetry/metrics.h"

namespace whorl::server {

namespace otlp = opentelemetry::proto::collector::trace::v1;

// Sends spans to an OpenTelemetry collector over OTLP/gRPC, in batches. A slow or absent collector
// never delays a call: spans are dropped instead, and counted. Thread-safe.
class OtlpExporter {
 public:
  // `instance_id` identifies this node in traces. `metrics` must outlive the exporter.
  OtlpExporter(std::shared_ptr<grpc::Channel> channel, std::string instance_id,
               telemetry::MetricRegistry& metrics);
  // Sends the queued spans.
  ~OtlpExporter();

  // Queues the spans of a finished call.
  void ExportTrace(const base::CallTrace& trace, std::string_view request_id)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void SendQueuedSpans() ABSL_LOCKS_EXCLUDED(mutex_);

  rpc::ReconnectingChannel channel_;
  otlp::TraceService::Stub stub_{channel_.channel()};
  const std::string instance_id_;
  prometheus::Counter& dropped_counter_;
  absl::Mutex mutex_;
  otlp::ScopeSpans queue_ ABSL_GUARDED_BY(mutex_);
  base::PeriodicTask send_task_;
};

}  // namespace whorl::server
