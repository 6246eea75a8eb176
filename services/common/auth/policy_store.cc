#include "services/common/auth/policy_store.h"

#include <absl/status/status_macros.h>

#include "storage/file/files.h"

namespace whorl::auth {

absl::StatusOr<std::unique_ptr<PolicyStore>> PolicyStore::Open(const std::string& path) {
  std::unique_ptr<PolicyStore> store(new PolicyStore(path));
  ABSL_RETURN_IF_ERROR(store->Reload());
  return store;
}

absl::Status PolicyStore::Reload() {
  ABSL_ASSIGN_OR_RETURN(std::string text, file::ReadSmallFile(path_));
  absl::MutexLock lock(mutex_);
  if (!text.empty() && text == policy_text_) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(policy_, Policy::Parse(text), _.SetPrepend() << path_ << ": ");
  policy_text_ = std::move(text);
  permissions_by_identity_.clear();
  return absl::OkStatus();
}

std::shared_ptr<const Permissions> PolicyStore::GetPermissions(const std::string& identity) {
  absl::MutexLock lock(mutex_);
  std::shared_ptr<const Permissions>& permissions = permissions_by_identity_[identity];
  if (!permissions) permissions = std::make_shared<Permissions>(policy_.GetPermissions(identity));
  return permissions;
}

}  // namespace whorl::auth
