#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <string>

#include "services/cli/client.h"

namespace whorl::command_line {

// Enrolls `item_count` items through one BulkEnroll stream.
struct BulkUpload {
  std::string progress_label;
  int64_t item_count = 0;
  // Returns the request for `item_index`, whose gallery `Run` sets. Must be thread-safe.
  std::function<absl::StatusOr<v1::EnrollRequest>(int64_t item_index)> make_request;
  // Called once for each item that has a result. Calls are serialized.
  std::function<void(int64_t item_index, const absl::StatusOr<v1::EnrollResponse>&)> handle_result;

  // Streams the items to `client.gallery`. Returns an error if the stream fails or the server
  // cannot accept further items. The errors of individual items go only to `handle_result`.
  absl::Status Run(Client& client) const;
};

}  // namespace whorl::command_line
