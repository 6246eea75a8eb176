#pragma once

#include <absl/status/status_macros.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "services/api/method_descriptor.h"

namespace whorl::api {

using Message = google::protobuf::Message;

// A MethodDescriptor with its message types erased, which the pipeline and the adapters use.
// Passing a message of the wrong type to any of its functions terminates the process.
struct Method {
  // In the order of the alternatives of MethodDescriptor::handler.
  enum class Type : uint8_t { kUnary, kServerStream, kBidiStream };

  // Returns the rpc's name without its service, such as "Identify".
  std::string_view name() const { return rpc->name(); }

  RequestClass GetRequestClass(const Message& request) const {
    return get_request_class ? get_request_class(request) : request_class;
  }

  // Returns the galleries that `request` names, with empty names replaced by "default". The result
  // is empty exactly if `scope` is not kNamedGalleries.
  std::vector<std::string> GetGalleries(const Message& request) const;

  const google::protobuf::MethodDescriptor* rpc = nullptr;
  const Message* request_prototype = nullptr;
  const Message* response_prototype = nullptr;
  Type type = Type::kUnary;

  // Only the handler for `type` is set.
  std::function<absl::Status(const base::RequestContext&, const Message&, Message&)> unary_handler;
  std::function<absl::Status(const base::RequestContext&, const Message&, SendFunction<Message>)>
      server_stream_handler;
  std::function<absl::Status(const base::RequestContext&, ReceiveFunction<Message>,
                             SendFunction<Message>)>
      bidi_stream_handler;

  // See MethodDescriptor.
  RequestClass request_class = RequestClass::kMetadata;
  std::function<RequestClass(const Message&)> get_request_class;
  auth::RoleSet roles = 0;
  AuthorizationScope scope = AuthorizationScope::kAllGalleries;
  std::function<std::vector<std::string>(const Message&)> get_galleries;
  std::function<std::optional<RestrictedUse>(const Message&, GalleryFpirGetter)> get_restricted_use;
  std::function<void(Message&, auth::RoleSet)> redact_response;
  std::function<void(const Message&, operations::v1::AuditRecord&)> audit_request;
  std::function<void(const Message&, operations::v1::AuditRecord&)> audit_response;
  std::function<void(const Message&, RequestMetrics&)> record_metrics;
  std::shared_ptr<const Method> batch_item_method;
  std::function<std::vector<const Message*>(const Message&)> get_batch_items;
  std::function<std::vector<BatchItemResult>(const Message&)> get_batch_results;
};

namespace internal {

// Adapts `function` to take its first parameter as a Message. Returns null if `function` is null.
template <typename Result, typename Typed, typename... Arguments>
auto EraseMessageType(std::function<Result(Typed&, Arguments...)> function) {
  using Erased = std::conditional_t<std::is_const_v<Typed>, const Message, Message>;
  std::function<Result(Erased&, Arguments...)> erased_function;
  if (function) {
    erased_function = [function = std::move(function)](Erased& message, Arguments... arguments) {
      return function(google::protobuf::DynamicCastMessage<std::remove_const_t<Typed>>(message),
                      arguments...);
    };
  }
  return erased_function;
}

}  // namespace internal

// Erases the types of `descriptor`. Leaves `rpc` and `batch_item_method` for MethodTable to set.
template <typename Request, typename Response>
Method EraseDescriptorTypes(const MethodDescriptor<Request, Response>& descriptor) {
  using google::protobuf::DynamicCastMessage;
  using internal::EraseMessageType;
  Method method{.request_prototype = &Request::default_instance(),
                .response_prototype = &Response::default_instance(),
                .type = static_cast<Method::Type>(descriptor.handler.index()),
                .request_class = descriptor.request_class,
                .get_request_class = EraseMessageType(descriptor.get_request_class),
                .roles = descriptor.roles,
                .scope = descriptor.scope,
                .get_galleries = EraseMessageType(descriptor.get_galleries),
                .get_restricted_use = EraseMessageType(descriptor.get_restricted_use),
                .redact_response = EraseMessageType(descriptor.redact_response),
                .audit_request = EraseMessageType(descriptor.audit_request),
                .audit_response = EraseMessageType(descriptor.audit_response),
                .record_metrics = EraseMessageType(descriptor.record_metrics),
                .get_batch_items = EraseMessageType(descriptor.get_batch_items),
                .get_batch_results = EraseMessageType(descriptor.get_batch_results)};
  if (const auto* handler = std::get_if<0>(&descriptor.handler)) {
    method.unary_handler = [handler = *handler](const base::RequestContext& context,
                                                const Message& request,
                                                Message& response) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(DynamicCastMessage<Response>(response),
                            handler(context, DynamicCastMessage<Request>(request)));
      return absl::OkStatus();
    };
  }
  if (const auto* handler = std::get_if<1>(&descriptor.handler)) {
    method.server_stream_handler = [handler = *handler](const base::RequestContext& context,
                                                        const Message& request,
                                                        SendFunction<Message> send) {
      return handler(context, DynamicCastMessage<Request>(request), send);
    };
  }
  if (const auto* handler = std::get_if<2>(&descriptor.handler)) {
    method.bidi_stream_handler = *handler;
  }
  return method;
}

}  // namespace whorl::api
