#include "services/api/request_logger.h"

#include <absl/time/clock.h>

#include "services/api/audit_record.h"
#include "services/common/base/errors.h"

namespace whorl::api {
namespace {

constexpr absl::Duration kSlowCallThreshold = absl::Seconds(2);
constexpr size_t kMaxLoggedStages = 16;

double ToLoggedSeconds(absl::Duration duration) {
  return absl::ToDoubleSeconds(absl::Trunc(duration, absl::Microseconds(1)));
}

bool IsServerError(const absl::Status& status) {
  return absl::IsInternal(status) || absl::IsDataLoss(status) || absl::IsUnknown(status);
}

// Returns whether `status` concerns operators. The messages of other errors may contain subject IDs
// and must not be logged.
bool IsOperationalError(const absl::Status& status) {
  return IsAccessDenied(status) || IsServerError(status) || absl::IsUnavailable(status) ||
         absl::IsDeadlineExceeded(status) || absl::IsResourceExhausted(status);
}

}  // namespace

bool CallSummary::IsSlow() const {
  return elapsed > kSlowCallThreshold && request_class != RequestClass::kLongRunning &&
         request_class != RequestClass::kBulkEnrollment;
}

void RequestLogger::LogCall(const CallSummary& call) {
  if (logger_ == nullptr) return;
  const bool is_warning = call.IsSlow() || IsOperationalError(call.status);
  if (!log_all_calls_ && !(is_warning && rate_limiter_.TryAcquire(absl::Now()))) return;
  operations::v1::LogRecord record;
  record.set_level(IsServerError(call.status) ? "ERROR" : is_warning ? "WARNING" : "INFO");
  if (IsOperationalError(call.status))
    record.set_message(base::ToErrorProto(call.status).message());
  record.set_request_id(call.request_id);
  record.set_method(call.method);
  record.set_outcome(base::GetErrorReasonName(call.status));
  record.set_seconds(ToLoggedSeconds(call.elapsed));
  record.set_identity(call.identity);
  if (call.trace != nullptr) {
    record.set_trace_id(call.trace->parent().FormatTraceId());
    const std::vector<base::CallTrace::Stage> stages = call.trace->ListStages();
    for (size_t i = 0; is_warning && i < std::min(stages.size(), kMaxLoggedStages); ++i) {
      operations::v1::LogRecord::Stage& stage = *record.add_stages();
      stage.set_name(stages[i].name);
      stage.set_worker(stages[i].peer);
      stage.set_seconds(ToLoggedSeconds(stages[i].duration));
    }
  }
  logger_->Write(std::move(record));
}

}  // namespace whorl::api
