#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <optional>
#include <string>

#include "services/common/base/request_context.h"

namespace whorl::api {

// What an adapter tells the pipeline about one call.
struct IncomingCall {
  // `context.request_id` is the ID that the caller supplied, if any. The pipeline replaces a
  // missing or invalid ID with a random one, which the adapter should return to the caller.
  base::RequestContext context;
  // The caller's network address, for the audit log.
  std::string peer_address;
  // Returns the caller's verified identity, or UNAUTHENTICATED. It is called only if the node has a
  // policy, and again for each message of a stream, because credentials can expire. If it is null,
  // such a node rejects the call.
  std::function<absl::StatusOr<std::string>()> authenticate;
  // The caller's position in its trace, if it sent one.
  std::optional<base::TraceContext> trace_parent;
};

}  // namespace whorl::api
