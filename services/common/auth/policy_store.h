#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>

#include <memory>
#include <string>

#include "services/common/auth/policy.h"

namespace whorl::auth {

// Holds the most recent valid version of a policy file. Thread-safe.
class PolicyStore {
 public:
  // Fails if the file at `path` is unreadable or invalid.
  static absl::StatusOr<std::unique_ptr<PolicyStore>> Open(const std::string& path);

  // Rereads the file. If it is invalid, returns an error and keeps the current policy.
  absl::Status Reload() ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns the current permissions of `identity`, never null. The result is cached, so `identity`
  // must be authenticated, to bound the size of the cache.
  std::shared_ptr<const Permissions> GetPermissions(const std::string& identity)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  explicit PolicyStore(std::string path) : path_(std::move(path)) {}

  const std::string path_;
  absl::Mutex mutex_;
  std::string policy_text_ ABSL_GUARDED_BY(mutex_);
  Policy policy_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, std::shared_ptr<const Permissions>> permissions_by_identity_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace whorl::auth
