#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <grpcpp/grpcpp.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "services/cli/command.h"
#include "services/common/rpc/stubs.h"

namespace whorl::command_line {

inline constexpr char kDefaultAddress[] = "127.0.0.1:7420";

// The connection and the common options of the commands that call a server. It connects on first
// use. Thread-safe once the public data members are no longer modified.
class Client {
 public:
  // Declares --server, --tls, --timeout and --json.
  void DeclareOptions(Command command);
  // Declares the same options and --gallery.
  void DeclareOptionsWithGallery(Command command);

  template <typename Service>
  std::unique_ptr<typename Service::Stub> CreateStub() {
    return Service::NewStub(GetChannel());
  }

  // Calls a unary method, as in `CallUnary(&rpc::SearchStub::Identify, request)`. Retries calls
  // that the server's rate limiter rejects, until `timeout_seconds` have elapsed.
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> CallUnary(grpc::Status (Stub::*method)(grpc::ClientContext*,
                                                                  const Request&, Response*),
                                     const Request& request) {
    Response response;
    absl::Status status = CallWithRetry(request, [&](grpc::ClientContext& context) {
      return (Stub(GetChannel()).*method)(&context, request, &response);
    });
    if (!status.ok()) return status;
    return response;
  }

  // Converts `grpc_status`, and adds the server address and troubleshooting advice to the message
  // of a transport error. If the TLS files could not be loaded, returns that error instead.
  absl::Status AnnotateStatus(const grpc::Status& grpc_status) const;

  std::string server_address = kDefaultAddress;
  std::string tls_directory;
  std::string gallery = "default";
  double timeout_seconds = 60;
  bool print_json = false;

 private:
  const std::shared_ptr<grpc::Channel>& GetChannel();
  absl::Status CallWithRetry(const google::protobuf::Message& request,
                             absl::FunctionRef<grpc::Status(grpc::ClientContext&)> send_request);

  // Allocated on the heap to keep the class movable.
  std::unique_ptr<std::once_flag> connect_once_ = std::make_unique<std::once_flag>();
  absl::Status transport_status_;
  std::shared_ptr<grpc::Channel> channel_;
};

// Returns INVALID_ARGUMENT if the server would drop `request` without parsing it, because it is too
// large or has a string field that is not valid UTF-8.
absl::Status ValidateRequest(const google::protobuf::Message& request);

// Calls `visit_page` for each page of the subjects in `client.gallery`. Stops at the first error.
absl::Status ForEachSubjectPage(
    Client& client, absl::FunctionRef<absl::Status(const v1::ListSubjectsResponse&)> visit_page);

// Returns the number of subjects in `client.gallery`.
absl::StatusOr<int64_t> CountSubjects(Client& client);

}  // namespace whorl::command_line
