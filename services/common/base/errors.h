#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>

#include <optional>
#include <string>
#include <string_view>

#include "whorl/v1/resources.pb.h"

// Structured errors: an `absl::Status` whose payloads hold a reason, a sample index and finger
// reports.
namespace whorl::base {

// Returns an error with `reason`, the status code that the API documents for it, and `message`.
absl::Status MakeErrorWithMessage(v1::ErrorReason reason, std::string_view message);

// Returns an error with `reason` whose message is the concatenation of `message_parts`.
template <typename... Parts>
absl::Status MakeError(v1::ErrorReason reason, const Parts&... message_parts) {
  return MakeErrorWithMessage(reason, absl::StrCat(message_parts...));
}

template <typename... Parts>
absl::Status InvalidFieldError(const Parts&... message_parts) {
  return MakeError(v1::ERROR_REASON_INVALID_FIELD, message_parts...);
}

template <typename... Parts>
absl::Status ShardUnavailableError(const Parts&... message_parts) {
  return MakeError(v1::ERROR_REASON_SHARD_UNAVAILABLE, message_parts...);
}

// Returns `status` with its message replaced. The code and all payloads are preserved.
absl::Status WithMessage(const absl::Status& status, std::string_view message);

// Returns `status` with `sample_index`, the zero-based index of the request's sample that caused
// it. The message is not changed. An OK status is returned unchanged.
absl::Status WithSampleIndex(absl::Status status, int sample_index);

// Returns the index attached by WithSampleIndex, if any.
std::optional<int> GetSampleIndex(const absl::Status& status);

using FingerReports = google::protobuf::RepeatedPtrField<v1::FingerReport>;

// Returns `status` with `reports`, which describe the fingers that it rejects. An OK status is
// returned unchanged, as is any status if `reports` is empty.
absl::Status WithFingerReports(absl::Status status, const FingerReports& reports);

// Returns the reports attached by WithFingerReports, if any.
FingerReports GetFingerReports(const absl::Status& status);

// Returns ERROR_REASON_UNSPECIFIED if `status` has no reason.
v1::ErrorReason GetErrorReason(const absl::Status& status);

// Returns the reason without its prefix, such as "GALLERY_NOT_FOUND", or the name of the status
// code if `status` has no reason.
std::string GetErrorReasonName(const absl::Status& status);

// Converts `status` to its wire form. The message is truncated to fit in gRPC trailers.
v1::Error ToErrorProto(const absl::Status& status);

// Inverts ToErrorProto. Returns OK for a default-constructed `error`.
absl::Status FromErrorProto(const v1::Error& error);

// Returns the longest prefix of `text` that has at most `max_bytes` bytes and is valid UTF-8, as
// Protobuf strings must be. Appends "..." if anything was removed.
std::string TruncateUtf8(std::string_view text, size_t max_bytes);

// Returns untrusted `text` truncated, escaped and in double quotes, for a message or a log.
std::string Quote(std::string_view text);

}  // namespace whorl::base
