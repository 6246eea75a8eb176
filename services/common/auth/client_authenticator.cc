#include "services/common/auth/client_authenticator.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>

namespace whorl::auth {

void ClientAuthenticator::SetTrustedCas(std::string_view ca_certificates) {
  absl::MutexLock lock(mutex_);
  if (ca_certificates == ca_certificates_) return;
  ca_certificates_ = ca_certificates;
  identity_by_certificate_.clear();
}

void ClientAuthenticator::EvictExpiredEntries() {
  absl::MutexLock lock(mutex_);
  absl::erase_if(identity_by_certificate_,
                 [now = absl::Now()](const auto& entry) { return entry.second.expiry < now; });
}

absl::StatusOr<std::string> ClientAuthenticator::Authenticate(
    std::string_view leaf_certificate, std::string_view intermediate_certificates) {
  absl::MutexLock lock(mutex_);
  if (const auto cached = identity_by_certificate_.find(leaf_certificate);
      cached != identity_by_certificate_.end() && absl::Now() < cached->second.expiry) {
    return cached->second.name;
  }
  ABSL_ASSIGN_OR_RETURN(
      const PeerIdentity identity,
      VerifyClientCertificate(absl::StrCat(leaf_certificate, intermediate_certificates),
                              ca_certificates_));
  identity_by_certificate_[leaf_certificate] = identity;
  return identity.name;
}

}  // namespace whorl::auth
