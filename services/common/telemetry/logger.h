#pragma once

#include <absl/log/log_sink.h>
#include <absl/time/time.h>

#include <atomic>
#include <cstdint>

#include "whorl/operations/v1/operations.pb.h"

namespace whorl::telemetry {

// Limits the rate of one category of log lines, because a failure tends to affect every request at
// once. Thread-safe.
class LogRateLimiter {
 public:
  static constexpr int kMaxLinesPerSecond = 20;

  // Returns whether another line may be logged in the clock second that contains `now`.
  bool TryAcquire(absl::Time now);

 private:
  std::atomic<int64_t> current_second_ = 0;
  std::atomic<int> line_count_ = 0;
};

// Writes a node's log to standard error. During its lifetime it also receives Abseil's log
// messages. Thread-safe.
class Logger : private absl::LogSink {
 public:
  // Writes JSON lines if `json` is true, and plain text otherwise.
  explicit Logger(bool json);
  ~Logger() override;

  // Writes `record` with its `time` set to the current time.
  void Write(operations::v1::LogRecord record) const;

 private:
  void Send(const absl::LogEntry& entry) override;

  const bool json_;
  LogRateLimiter handshake_rate_limiter_;
};

}  // namespace whorl::telemetry
