#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <google/protobuf/message.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "services/common/auth/policy.h"
#include "services/common/base/request_context.h"
#include "whorl/operations/v1/operations.pb.h"

namespace whorl::api {

class RequestMetrics;

// Each class has its own concurrency limit, so that no class can starve another.
enum class RequestClass : uint8_t {
  kSearch,
  kBulkSearch,
  kEnrollment,
  kBulkEnrollment,  // Streams, which a client can keep open. Not logged for being slow.
  kLongRunning,     // Other batch operations. Not logged for being slow.
  kMetadata,
  // Between nodes. Not limited, because workers bound their own queues. Audited only if denied,
  // because the node that the client called has the record.
  kInternal,
};

// The galleries on which a caller must hold a role.
enum class AuthorizationScope : uint8_t {
  kAllGalleries,    // A grant on "*".
  kNamedGalleries,  // Every gallery that `get_galleries` returns.
  kAnyGallery,      // The method accesses no stored data, or authorizes each batch item.
};

// The sets of roles that the methods accept; see docs/security.md.
inline constexpr auth::RoleSet kAdminRoles = auth::kAdminRole;
inline constexpr auth::RoleSet kReviewerRoles = auth::kReviewRole | kAdminRoles;
inline constexpr auth::RoleSet kSearcherRoles = auth::kSearchRole | kReviewerRoles;
inline constexpr auth::RoleSet kEnrollerRoles = auth::kEnrollRole | kAdminRoles;
inline constexpr auth::RoleSet kReaderRoles = kEnrollerRoles | kReviewerRoles;
inline constexpr auth::RoleSet kClientRoles = kSearcherRoles | kEnrollerRoles;

// A use of a method that requires one of `roles`, in addition to one of the method's own roles.
struct RestrictedUse {
  auth::RoleSet roles;
  std::string description;  // For the denial message, such as "Identify with top".
};

// Returns the false positive identification rate configured for the gallery being authorized.
using GalleryFpirGetter = absl::FunctionRef<double()>;

// The result of one item of a batch.
struct BatchItemResult {
  absl::Status status;
  const google::protobuf::Message* response = nullptr;  // Null if the item failed.
};

// Reads the next request of a stream. Returns false at the end of the stream.
template <typename Request>
using ReceiveFunction = absl::FunctionRef<absl::StatusOr<bool>(Request&)>;

// Writes a response to a stream. May be called concurrently with the ReceiveFunction.
template <typename Response>
using SendFunction = absl::FunctionRef<absl::Status(const Response&)>;

// Everything that the pipeline and the adapters know about one method. It describes the rpc whose
// request type is `Request`. Only `handler` and `roles` are required; null functions are skipped.
// All functions must be thread-safe. Those that take a request see it before it is validated.
template <typename Request, typename Response>
struct MethodDescriptor {
  using UnaryHandler =
      std::function<absl::StatusOr<Response>(const base::RequestContext&, const Request&)>;
  using ServerStreamHandler = std::function<absl::Status(const base::RequestContext&,
                                                         const Request&, SendFunction<Response>)>;
  using BidiStreamHandler = std::function<absl::Status(
      const base::RequestContext&, ReceiveFunction<Request>, SendFunction<Response>)>;

  // The alternative must match the rpc's `stream` keywords.
  std::variant<UnaryHandler, ServerStreamHandler, BidiStreamHandler> handler;

  // Admission control. `get_request_class` overrides `request_class`.
  RequestClass request_class = RequestClass::kMetadata;
  std::function<RequestClass(const Request&)> get_request_class;

  // Authorization. The caller needs at least one of `roles` in `scope`; 0 denies every caller.
  auth::RoleSet roles = 0;
  AuthorizationScope scope = AuthorizationScope::kAllGalleries;
  // Must be set exactly if `scope` is kNamedGalleries. An empty name or list means "default". The
  // names are also written to the audit record.
  std::function<std::vector<std::string>(const Request&)> get_galleries;
  // Is called for each named gallery.
  std::function<std::optional<RestrictedUse>(const Request&, GalleryFpirGetter)> get_restricted_use;
  // Removes what a caller with the given roles on the first named gallery may not see from a unary
  // response, after it has been audited and counted.
  std::function<void(Response&, auth::RoleSet)> redact_response;

  // Audit. These add the method's details to a record that already has the caller and galleries.
  // `audit_response` and `record_metrics` are called for successful unary calls and batch items.
  std::function<void(const Request&, operations::v1::AuditRecord&)> audit_request;
  std::function<void(const Response&, operations::v1::AuditRecord&)> audit_response;

  // Metrics beyond the call counts and durations that every method has.
  std::function<void(const Response&, RequestMetrics&)> record_metrics;

  // For a bidirectional stream whose messages batch the requests of a unary method. Each item is
  // authorized, audited and counted as a call of that method. Results must be in request order.
  const google::protobuf::Descriptor* batch_item_type = nullptr;
  std::function<std::vector<const google::protobuf::Message*>(const Request&)> get_batch_items;
  std::function<std::vector<BatchItemResult>(const Response&)> get_batch_results;
};

}  // namespace whorl::api
