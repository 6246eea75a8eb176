#include "services/common/rpc/status.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include "google/rpc/status.pb.h"
#include "services/common/base/errors.h"

namespace whorl::rpc {
namespace {

// The key in ErrorInfo.metadata.
constexpr char kSampleIndexKey[] = "sample_index";
// Clients limit trailers to 8 KiB, which also hold the message twice. The maximum of 64 reports
// always fits without advice.
constexpr size_t kMaxReportBytes = 2000;

// Returns `error` without its message, which the status already has.
v1::Error MakeReportDetail(v1::Error error) {
  error.clear_message();
  if (error.ByteSizeLong() > kMaxReportBytes) {
    for (v1::FingerReport& report : *error.mutable_fingers()) report.clear_advice();
  }
  return error;
}

}  // namespace

grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  const v1::Error error = base::ToErrorProto(status);
  google::rpc::ErrorInfo info;
  info.set_domain("whorl");
  info.set_reason(base::GetErrorReasonName(status));
  if (error.has_sample_index()) {
    (*info.mutable_metadata())[kSampleIndexKey] = absl::StrCat(error.sample_index());
  }
  google::rpc::Status details;
  details.set_code(error.code());
  details.set_message(error.message());
  if (!details.add_details()->PackFrom(info)) details.clear_details();
  if (!error.fingers().empty() && !details.add_details()->PackFrom(MakeReportDetail(error))) {
    details.mutable_details()->RemoveLast();
  }
  return {static_cast<grpc::StatusCode>(error.code()), error.message(),
          details.SerializeAsString()};
}

absl::Status FromGrpcStatus(const grpc::Status& status) {
  if (status.ok()) return absl::OkStatus();
  v1::Error error;
  error.set_code(status.error_code());
  error.set_message(status.error_message());
  google::rpc::Status details;
  google::rpc::ErrorInfo info;
  if (details.ParseFromString(status.error_details()) && !details.details().empty() &&
      details.details(0).UnpackTo(&info)) {
    v1::ErrorReason reason = v1::ERROR_REASON_UNSPECIFIED;
    if (v1::ErrorReason_Parse("ERROR_REASON_" + info.reason(), &reason)) error.set_reason(reason);
    const auto entry = info.metadata().find(kSampleIndexKey);
    int sample_index = 0;
    if (entry != info.metadata().end() && absl::SimpleAtoi(entry->second, &sample_index)) {
      error.set_sample_index(sample_index);
    }
    if (v1::Error detail; details.details_size() > 1 && details.details(1).UnpackTo(&detail)) {
      *error.mutable_fingers() = detail.fingers();
    }
  }
  return base::FromErrorProto(error);
}

}  // namespace whorl::rpc
