#include "services/cli/client.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <utf8_validity.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "matcher/formats/limits.h"
#include "services/common/base/errors.h"
#include "services/common/base/fields.h"
#include "services/common/rpc/status.h"
#include "services/common/rpc/transport.h"

namespace whorl::command_line {
namespace {

using google::protobuf::FieldDescriptor;

constexpr absl::Duration kServerStartupTimeout = absl::Seconds(3);
constexpr absl::Duration kRateLimitBackoff = absl::Milliseconds(200);

// Protobuf only logs invalid UTF-8 when it serializes a message, but refuses to parse the result.
absl::Status ValidateUtf8Fields(const google::protobuf::Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool is_repeated = field->is_repeated();
    for (int i = 0; i < (is_repeated ? reflection.FieldSize(message, field) : 1); ++i) {
      if (field->type() == FieldDescriptor::TYPE_MESSAGE) {
        ABSL_RETURN_IF_ERROR(
            ValidateUtf8Fields(is_repeated ? reflection.GetRepeatedMessage(message, field, i)
                                           : reflection.GetMessage(message, field)));
      } else if (field->type() == FieldDescriptor::TYPE_STRING &&
                 !utf8_range::IsStructurallyValid(
                     is_repeated ? reflection.GetRepeatedString(message, field, i)
                                 : reflection.GetString(message, field))) {
        return base::InvalidFieldError(field->name(), " is not valid UTF-8");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ValidateRequest(const google::protobuf::Message& request) {
  if (std::cmp_greater(request.ByteSizeLong(), rpc::kMaxMessageBytes - (8 << 20))) {
    return base::InvalidFieldError("the total size of the samples exceeds ",
                                   formats::kMaxSampleBytes >> 20, " MiB");
  }
  return ValidateUtf8Fields(request);
}

void Client::DeclareOptions(Command command) {
  command.AddOption("--server", &server_address, "Server address").SetValueName("HOST:PORT");
  command
      .AddOption("--tls", &tls_directory, "Directory with the client's ca.crt, tls.crt and tls.key")
      .SetValueName("DIR");
  command.AddOption("--timeout", &timeout_seconds, "Timeout of each request")
      .SetRange(0.001, 1e6)
      .SetValueName("SECONDS");
  command.AddOption("--json", &print_json, "Print each response as one line of JSON");
}

void Client::DeclareOptionsWithGallery(Command command) {
  DeclareOptions(command);
  command.AddOption("--gallery", &gallery, "Gallery name").SetValueName("NAME");
}

const std::shared_ptr<grpc::Channel>& Client::GetChannel() {
  std::call_once(*connect_once_, [this] {
    const absl::StatusOr<rpc::Transport> transport = rpc::Transport::Open(tls_directory);
    transport_status_ = transport.status();
    // A channel without credentials fails every call without sending anything.
    channel_ = transport.ok() ? transport->CreateChannel(server_address,
                                                         rpc::Transport::ChannelType::kClientToNode)
                              : grpc::CreateChannel(server_address, nullptr);
    // A local server that has just been started may not be listening yet.
    if (transport.ok() && server_address == kDefaultAddress) {
      const absl::Duration timeout =
          std::min(kServerStartupTimeout, absl::Seconds(timeout_seconds));
      channel_->WaitForConnected(absl::ToChronoTime(absl::Now() + timeout));
    }
  });
  return channel_;
}

absl::Status Client::CallWithRetry(
    const google::protobuf::Message& request,
    absl::FunctionRef<grpc::Status(grpc::ClientContext&)> send_request) {
  ABSL_RETURN_IF_ERROR(ValidateRequest(request));
  const absl::Time deadline = absl::Now() + absl::Seconds(timeout_seconds);
  for (;; absl::SleepFor(kRateLimitBackoff)) {
    grpc::ClientContext context;
    rpc::SetDeadline(context, deadline);
    absl::Status status = AnnotateStatus(send_request(context));
    const bool can_retry = absl::Now() + 2 * kRateLimitBackoff < deadline;
    if (base::GetErrorReason(status) != v1::ERROR_REASON_RATE_LIMITED || !can_retry) return status;
  }
}

absl::Status Client::AnnotateStatus(const grpc::Status& grpc_status) const {
  ABSL_RETURN_IF_ERROR(transport_status_);
  absl::Status status = rpc::FromGrpcStatus(grpc_status);
  if (status.ok()) return status;
  const std::string code = absl::StatusCodeToString(status.code());
  // Only errors that a Whorl server returns have details.
  const bool is_transport_error = grpc_status.error_details().empty();
  std::string message(status.message());
  if (absl::IsDeadlineExceeded(status)) {
    message =
        absl::StrCat("the request to ", server_address, " timed out (", code, "): see --timeout");
  } else if (is_transport_error && absl::IsUnimplemented(status)) {
    message = absl::StrCat(server_address,
                           " does not have the role that this command requires: see --server");
  } else if (is_transport_error && absl::IsUnavailable(status)) {
    message = absl::StrCat("cannot reach a server at ", server_address, " (", code, "): ", message);
    if (!message.contains("Connection refused")) {
      absl::StrAppend(&message,
                      tls_directory.empty()
                          ? "; if the server uses TLS, specify --tls"
                          : "; check that the client and the server trust each other's CA");
    }
  } else if (absl::IsUnavailable(status)) {
    absl::StrAppend(&message, " (", code, ")");
  }
  return base::WithMessage(status, message);
}

absl::Status ForEachSubjectPage(
    Client& client, absl::FunctionRef<absl::Status(const v1::ListSubjectsResponse&)> visit_page) {
  v1::ListSubjectsRequest request;
  request.set_gallery(client.gallery);
  request.set_page_size(base::kMaxPageSize);
  do {
    ABSL_ASSIGN_OR_RETURN(const v1::ListSubjectsResponse page,
                          client.CallUnary(&rpc::EnrollmentStub::ListSubjects, request));
    ABSL_RETURN_IF_ERROR(visit_page(page));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return absl::OkStatus();
}

absl::StatusOr<int64_t> CountSubjects(Client& client) {
  v1::GetGalleryRequest request;
  request.set_name(client.gallery);
  ABSL_ASSIGN_OR_RETURN(const auto response,
                        client.CallUnary(&rpc::GalleryStub::GetGallery, request));
  return response.gallery().subject_count();
}

}  // namespace whorl::command_line
