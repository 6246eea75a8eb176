#pragma once

#include <absl/status/status.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "services/api/incoming_call.h"
#include "services/api/method.h"
#include "services/common/auth/policy_store.h"
#include "services/common/auth/rate_limiter.h"
#include "services/common/telemetry/metrics.h"

namespace whorl::api {

// Returns the false positive identification rate configured for a gallery. Must be thread-safe.
using GalleryFpirLookup = std::function<double(std::string_view gallery)>;

// Returns PERMISSION_DENIED, naming the required roles, unless `permissions` allow `request`.
absl::Status AuthorizeRequest(const auth::Permissions& permissions, const Method& method,
                              const Message& request, const GalleryFpirLookup& get_gallery_fpir);

// An authenticated caller.
struct Principal {
  std::string identity;
  std::shared_ptr<const auth::Permissions> permissions;  // Null if the node has no policy.
};

// Authenticates, rate-limits and authorizes calls, and counts rejections. Thread-safe.
class AccessController {
 public:
  // A null `policy_store` allows every call. It and `metrics` must outlive this object.
  AccessController(auth::PolicyStore* policy_store, GalleryFpirLookup get_gallery_fpir,
                   telemetry::MetricRegistry& metrics);

  // Checks a new call. Returns UNAUTHENTICATED, RATE_LIMITED or PERMISSION_DENIED to reject it.
  // Sets `principal` if authentication succeeds, even if a later check fails.
  absl::Status CheckAccess(const IncomingCall& call, const Method& method, const Message& request,
                           Principal& principal);

  // Checks a message of an open stream against the current credentials and policy. Does not count
  // toward the rate limit.
  absl::Status Reauthorize(const IncomingCall& call, const Method& method, const Message& request);

  // Sets `principal`, or returns UNAUTHENTICATED. Does nothing if the node has no policy.
  absl::Status Authenticate(const IncomingCall& call, Principal& principal);

 private:
  absl::Status Authorize(const Principal& principal, const Method& method, const Message& request);
  // Returns `status`, after counting it under the label `cause` if it is an error.
  absl::Status CountRejection(absl::Status status, const char* cause);

  auth::PolicyStore* const policy_store_;
  const GalleryFpirLookup get_gallery_fpir_;
  auth::RateLimiter rate_limiter_;
  telemetry::CounterFamily& rejections_;
};

}  // namespace whorl::api
