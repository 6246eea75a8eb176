#include "services/common/base/trace.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <functional>

#include "services/common/base/errors.h"
#include "services/common/base/random_id.h"

namespace whorl::base {

std::optional<TraceContext> TraceContext::Parse(std::string_view traceparent,
                                                std::string_view trace_state) {
  constexpr std::string_view kPattern = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  constexpr size_t kMaxTraceStateBytes = 512;
  const auto matches_pattern = [](char actual, char expected) {
    return expected == '-' ? actual == '-'
                           : absl::ascii_isxdigit(actual) && !absl::ascii_isupper(actual);
  };
  if (!std::ranges::equal(traceparent.substr(0, kPattern.size()), kPattern, matches_pattern) ||
      traceparent.starts_with("ff")) {
    return std::nullopt;
  }
  // Later versions may append fields.
  const std::string_view suffix = traceparent.substr(kPattern.size());
  if (!suffix.empty() && (traceparent.starts_with("00") || !suffix.starts_with('-')))
    return std::nullopt;
  const auto parse_hex = [&](size_t offset, size_t length) {
    uint64_t value = 0;
    return absl::SimpleHexAtoi(traceparent.substr(offset, length), &value) ? value : 0;
  };
  TraceContext context = {.trace_id_high = parse_hex(3, 16),
                          .trace_id_low = parse_hex(19, 16),
                          .span_id = parse_hex(36, 16),
                          .is_sampled = (parse_hex(53, 2) & 1) != 0};
  if ((context.trace_id_high | context.trace_id_low) == 0 || context.span_id == 0)
    return std::nullopt;
  if (trace_state.size() <= kMaxTraceStateBytes &&
      std::ranges::all_of(trace_state, absl::ascii_isprint)) {
    context.trace_state = trace_state;
  }
  return context;
}

std::string TraceContext::FormatTraceId() const {
  return FormatHexId(trace_id_high) + FormatHexId(trace_id_low);
}

std::string TraceContext::FormatTraceparent() const {
  return absl::StrCat("00-", FormatTraceId(), "-", FormatHexId(span_id),
                      is_sampled ? "-01" : "-00");
}

void CallTrace::AddSpan(SpanRecord span) {
  const absl::MutexLock lock(mutex_);
  if (spans_.size() < kMaxSpans || span.kind == SpanKind::kServer)
    spans_.push_back(std::move(span));
}

std::vector<SpanRecord> CallTrace::ListSpans() const {
  const absl::MutexLock lock(mutex_);
  return spans_;
}

std::vector<CallTrace::Stage> CallTrace::ListStages() const {
  std::vector<Stage> stages;
  for (const SpanRecord& span : ListSpans()) {
    if (span.kind == SpanKind::kServer) continue;
    auto stage = std::ranges::find_if(stages, [&](const Stage& other) {
      return other.name == span.name && other.peer == span.peer;
    });
    if (stage == stages.end()) stage = stages.insert(stage, {.name = span.name, .peer = span.peer});
    stage->duration += span.end_time - span.start_time;
  }
  std::ranges::sort(stages, std::greater(), &Stage::duration);
  return stages;
}

std::optional<TraceContext> SpanHandle::GetContext() const {
  if (trace == nullptr) return std::nullopt;
  TraceContext context = trace->parent();
  context.span_id = span_id;
  return context;
}

ScopedSpan::ScopedSpan(const SpanHandle& parent, std::string_view name, SpanKind kind,
                       std::string_view peer)
    : trace_(parent.trace) {
  if (trace_ == nullptr) return;
  record_ = {.name = std::string(name),
             .peer = std::string(peer),
             .kind = kind,
             .id = GenerateRandomId(),
             .parent_id = parent.span_id,
             .start_time = absl::Now()};
}

void ScopedSpan::End(const absl::Status& status) {
  if (trace_ == nullptr) return;
  record_.end_time = absl::Now();
  if (!status.ok()) record_.error_reason = GetErrorReasonName(status);
  std::exchange(trace_, nullptr)->AddSpan(std::move(record_));
}

}  // namespace whorl::base
