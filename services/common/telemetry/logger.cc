#include "services/common/telemetry/logger.h"

#include <absl/log/globals.h>
#include <absl/log/log_sink_registry.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>
#include <utf8_validity.h>

#include <cstdio>

#include "services/common/telemetry/json_line.h"

namespace whorl::telemetry {
namespace {

std::string FormatTextLine(const operations::v1::LogRecord& record, absl::Time time) {
  std::string text = record.message();
  if (!record.method().empty()) {
    text = absl::StrFormat("%s %s in %.3f s, request %s %s %s", record.method(), record.outcome(),
                           record.seconds(), record.request_id(), record.identity(), text);
    for (const operations::v1::LogRecord::Stage& stage : record.stages()) {
      absl::StrAppendFormat(&text, " [%s%s%s %.3f s]", stage.name(),
                            stage.worker().empty() ? "" : " ", stage.worker(), stage.seconds());
    }
  }
  // Escapes control characters, which could inject lines or terminal commands, but not quotes.
  text = absl::StrReplaceAll(absl::Utf8SafeCEscape(text), {{"\\\"", "\""}, {"\\'", "'"}});
  return absl::StrCat(absl::FormatTime("%Y-%m-%d %H:%M:%E3S ", time, absl::LocalTimeZone()),
                      record.level(), " ", text, "\n");
}

}  // namespace

bool LogRateLimiter::TryAcquire(absl::Time now) {
  const int64_t second = absl::ToUnixSeconds(now);
  if (current_second_.exchange(second) != second) line_count_ = 0;
  return ++line_count_ <= kMaxLinesPerSecond;
}

Logger::Logger(bool json) : json_(json) {
  absl::AddLogSink(this);
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kInfo);
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
}

Logger::~Logger() {
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kError);
  absl::RemoveLogSink(this);
}

void Logger::Write(operations::v1::LogRecord record) const {
  const absl::Time now = absl::Now();
  *record.mutable_time() = ToTimestamp(now);
  const std::string line = json_ ? FormatJsonLine(record) : FormatTextLine(record, now);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void Logger::Send(const absl::LogEntry& entry) {
  // gRPC logs every failed handshake, which any unauthenticated peer can cause.
  if (entry.source_basename() == "ssl_transport_security.cc" &&
      !handshake_rate_limiter_.TryAcquire(absl::Now()))
    return;
  operations::v1::LogRecord record;
  const std::string_view text = entry.text_message();
  record.set_level(absl::LogSeverityName(entry.log_severity()));
  record.set_message(utf8_range::IsStructurallyValid(text) ? text : absl::CHexEscape(text));
  record.set_source(absl::StrCat(entry.source_basename(), ":", entry.source_line()));
  Write(std::move(record));
}

}  // namespace whorl::telemetry
