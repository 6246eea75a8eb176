#include "services/common/base/errors.h"

#include <absl/strings/cord.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <utf8_validity.h>

namespace whorl::base {
namespace {

constexpr std::string_view kReasonKey = "whorl/reason";
constexpr std::string_view kSampleIndexKey = "whorl/sample_index";
constexpr std::string_view kFingerReportsKey = "whorl/finger_reports";
constexpr size_t kMaxQuotedBytes = 256;
// gRPC sends the message twice, escaped, in the trailers, which clients limit to 8 KiB.
constexpr size_t kMaxErrorMessageBytes = 1500;

absl::StatusCode GetStatusCode(v1::ErrorReason reason) {
  switch (reason) {
    case v1::ERROR_REASON_INVALID_FIELD:
    case v1::ERROR_REASON_UNREADABLE_SAMPLE:
    case v1::ERROR_REASON_NO_USABLE_FINGER:
    case v1::ERROR_REASON_INCONCLUSIVE_PROBE:
    case v1::ERROR_REASON_UNDECLARED_ATTRIBUTE:
    case v1::ERROR_REASON_REQUEST_ID_REUSED:
      return absl::StatusCode::kInvalidArgument;
    case v1::ERROR_REASON_GALLERY_NOT_FOUND:
    case v1::ERROR_REASON_SUBJECT_NOT_FOUND:
    case v1::ERROR_REASON_ENCOUNTER_NOT_FOUND:
      return absl::StatusCode::kNotFound;
    case v1::ERROR_REASON_GALLERY_EXISTS:
    case v1::ERROR_REASON_SUBJECT_EXISTS:
    case v1::ERROR_REASON_ENCOUNTER_EXISTS:
    case v1::ERROR_REASON_ALREADY_ENROLLED:
      return absl::StatusCode::kAlreadyExists;
    case v1::ERROR_REASON_SUBJECT_MISMATCH:
    case v1::ERROR_REASON_GALLERY_NOT_EMPTY:
      return absl::StatusCode::kFailedPrecondition;
    case v1::ERROR_REASON_CONCURRENT_CHANGE:
      return absl::StatusCode::kAborted;
    case v1::ERROR_REASON_OVERLOADED:
    case v1::ERROR_REASON_RATE_LIMITED:
    case v1::ERROR_REASON_MEMORY_FULL:
    case v1::ERROR_REASON_DISK_FULL:
      return absl::StatusCode::kResourceExhausted;
    case v1::ERROR_REASON_SHARD_UNAVAILABLE:
    case v1::ERROR_REASON_CLUSTER_UNAVAILABLE:
    case v1::ERROR_REASON_AUDIT_UNAVAILABLE:
      return absl::StatusCode::kUnavailable;
    default:
      return absl::StatusCode::kUnknown;
  }
}

absl::Status WithReason(absl::Status status, v1::ErrorReason reason) {
  if (reason != v1::ERROR_REASON_UNSPECIFIED) {
    status.SetPayload(kReasonKey, absl::Cord(v1::ErrorReason_Name(reason)));
  }
  return status;
}

}  // namespace

std::string TruncateUtf8(std::string_view text, size_t max_bytes) {
  const size_t prefix_length = utf8_range::SpanStructurallyValid(text.substr(0, max_bytes));
  return absl::StrCat(text.substr(0, prefix_length), prefix_length < text.size() ? "..." : "");
}

absl::Status MakeErrorWithMessage(v1::ErrorReason reason, std::string_view message) {
  return WithReason(absl::Status(GetStatusCode(reason), message), reason);
}

absl::Status WithMessage(const absl::Status& status, std::string_view message) {
  absl::Status result(status.code(), message);
  status.ForEachPayload(
      [&](std::string_view key, const absl::Cord& payload) { result.SetPayload(key, payload); });
  return result;
}

absl::Status WithSampleIndex(absl::Status status, int sample_index) {
  // Clang and GCC mangle the name of Cord(std::string&&) differently, so it may fail to link.
  const std::string payload = absl::StrCat(sample_index);
  status.SetPayload(kSampleIndexKey, absl::Cord(payload));
  return status;
}

std::optional<int> GetSampleIndex(const absl::Status& status) {
  const auto payload = status.GetPayload(kSampleIndexKey);
  int sample_index = 0;
  if (!payload || !absl::SimpleAtoi(std::string(*payload), &sample_index)) return std::nullopt;
  return sample_index;
}

absl::Status WithFingerReports(absl::Status status, const FingerReports& reports) {
  if (reports.empty()) return status;
  v1::Error payload;
  *payload.mutable_fingers() = reports;
  status.SetPayload(kFingerReportsKey, payload.SerializeAsCord());
  return status;
}

FingerReports GetFingerReports(const absl::Status& status) {
  const auto bytes = status.GetPayload(kFingerReportsKey);
  v1::Error payload;
  if (!bytes || !payload.ParseFromString(std::string(*bytes))) return {};
  return std::move(*payload.mutable_fingers());
}

v1::ErrorReason GetErrorReason(const absl::Status& status) {
  v1::ErrorReason reason = v1::ERROR_REASON_UNSPECIFIED;
  const auto reason_name = status.GetPayload(kReasonKey);
  return reason_name && v1::ErrorReason_Parse(std::string(*reason_name), &reason)
             ? reason
             : v1::ERROR_REASON_UNSPECIFIED;
}

std::string GetErrorReasonName(const absl::Status& status) {
  const v1::ErrorReason reason = GetErrorReason(status);
  if (reason == v1::ERROR_REASON_UNSPECIFIED) return absl::StatusCodeToString(status.code());
  return std::string(absl::StripPrefix(v1::ErrorReason_Name(reason), "ERROR_REASON_"));
}

v1::Error ToErrorProto(const absl::Status& status) {
  v1::Error error;
  error.set_code(status.raw_code());
  error.set_reason(GetErrorReason(status));
  error.set_message(TruncateUtf8(status.message(), kMaxErrorMessageBytes));
  if (const std::optional<int> index = GetSampleIndex(status)) error.set_sample_index(*index);
  *error.mutable_fingers() = GetFingerReports(status);
  return error;
}

absl::Status FromErrorProto(const v1::Error& error) {
  absl::Status status = WithReason(
      absl::Status(static_cast<absl::StatusCode>(error.code()), error.message()), error.reason());
  status = WithFingerReports(std::move(status), error.fingers());
  if (error.has_sample_index()) return WithSampleIndex(std::move(status), error.sample_index());
  return status;
}

std::string Quote(std::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(TruncateUtf8(text, kMaxQuotedBytes)), "\"");
}

}  // namespace whorl::base
