#pragma once

#include <absl/status/status.h>
#include <grpcpp/support/status.h>

namespace whorl::rpc {

// Converts `status`. The reason and the sample index are sent as a google.rpc.ErrorInfo detail.
// Finger reports are sent in a whorl.v1.Error detail, without their advice text if it would not fit
// in the trailers.
grpc::Status ToGrpcStatus(const absl::Status& status);

// Inverts ToGrpcStatus. Missing or malformed details are ignored.
absl::Status FromGrpcStatus(const grpc::Status& status);

}  // namespace whorl::rpc
