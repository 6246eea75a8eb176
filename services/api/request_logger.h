#pragma once

#include <absl/status/status.h>
#include <absl/time/time.h>

#include <string_view>

#include "services/api/method_descriptor.h"
#include "services/common/base/trace.h"
#include "services/common/telemetry/logger.h"

namespace whorl::api {

// The fields of the log line of a finished call.
struct CallSummary {
  std::string_view method, request_id, identity;
  RequestClass request_class = RequestClass::kMetadata;
  absl::Status status;
  absl::Duration elapsed;
  const base::CallTrace* trace = nullptr;

  bool IsSlow() const;
};

// Logs finished calls; see docs/monitoring.md. Thread-safe.
class RequestLogger {
 public:
  // Logs the calls that are denied, rejected, slow or failed by the server, at a limited rate; or
  // every call if `log_all_calls` is true. A null `logger` disables logging.
  RequestLogger(const telemetry::Logger* logger, bool log_all_calls)
      : logger_(logger), log_all_calls_(log_all_calls) {}

  void LogCall(const CallSummary& call);

 private:
  const telemetry::Logger* const logger_;
  const bool log_all_calls_;
  telemetry::LogRateLimiter rate_limiter_;
};

}  // namespace whorl::api
