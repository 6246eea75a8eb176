#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/status/status.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Distributed tracing. Spans must contain no subject ID and no biometric data.
namespace whorl::base {

// A position in a trace, as in the headers of W3C Trace Context.
struct TraceContext {
  uint64_t trace_id_high = 0, trace_id_low = 0;
  uint64_t span_id = 0;  // 0 before the first span of a trace.
  bool is_sampled = false;
  std::string trace_state;  // The `tracestate` header, which is passed on unchanged.

  // Returns nothing if `traceparent` is invalid.
  static std::optional<TraceContext> Parse(std::string_view traceparent,
                                           std::string_view trace_state = "");
  std::string FormatTraceparent() const;
  // Returns 32 hexadecimal digits.
  std::string FormatTraceId() const;
};

enum class SpanKind : uint8_t { kInternal, kServer, kClient };

struct SpanRecord {
  std::string name;
  std::string peer;  // The address of the worker that a client span calls.
  SpanKind kind = SpanKind::kInternal;
  uint64_t id = 0, parent_id = 0;
  absl::Time start_time, end_time;
  std::string error_reason;  // Empty on success.
};

// The finished spans of one call on one node. Thread-safe.
class CallTrace {
 public:
  // Further spans, except the call's own, are dropped. Long streams reach this.
  static constexpr size_t kMaxSpans = 256;

  // `parent` is the position of the caller.
  explicit CallTrace(TraceContext parent) : parent_(std::move(parent)) {}

  const TraceContext& parent() const { return parent_; }
  void AddSpan(SpanRecord span) ABSL_LOCKS_EXCLUDED(mutex_);
  std::vector<SpanRecord> ListSpans() const ABSL_LOCKS_EXCLUDED(mutex_);

  // The total time of the spans that have the same name and peer.
  struct Stage {
    std::string name, peer;
    absl::Duration duration;
  };
  // Returns the stages within the call, the longest first.
  std::vector<Stage> ListStages() const;

 private:
  const TraceContext parent_;
  mutable absl::Mutex mutex_;
  std::vector<SpanRecord> spans_ ABSL_GUARDED_BY(mutex_);
};

// Refers to an open span, as the parent of further spans. The default disables tracing.
struct SpanHandle {
  std::shared_ptr<CallTrace> trace;
  uint64_t span_id = 0;

  // Returns the context to send to another node, or nothing if tracing is disabled.
  std::optional<TraceContext> GetContext() const;
};

// Records a span from its construction until End or its destruction. Not thread-safe.
class ScopedSpan {
 public:
  ScopedSpan(const SpanHandle& parent, std::string_view name, SpanKind kind = SpanKind::kInternal,
             std::string_view peer = "");
  ScopedSpan(const ScopedSpan&) = delete;
  ScopedSpan& operator=(const ScopedSpan&) = delete;
  ~ScopedSpan() { End(); }

  // Only the first call has an effect. The message of `status` is not recorded.
  void End(const absl::Status& status = absl::OkStatus());
  SpanHandle handle() const { return {trace_, record_.id}; }

 private:
  std::shared_ptr<CallTrace> trace_;
  SpanRecord record_;
};

}  // namespace whorl::base
