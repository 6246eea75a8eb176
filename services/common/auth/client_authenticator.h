#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>

#include <string>
#include <string_view>

#include "services/common/auth/certificates.h"

namespace whorl::auth {

// Maps client certificates to identities, and caches successful verifications. Thread-safe.
class ClientAuthenticator {
 public:
  // Replaces the trusted CA certificates (PEM). Clears the cache if they differ.
  void SetTrustedCas(std::string_view ca_certificates) ABSL_LOCKS_EXCLUDED(mutex_);

  // Removes expired certificates from the cache, to bound its size.
  void EvictExpiredEntries() ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns the identity in `leaf_certificate`, or UNAUTHENTICATED if it is not currently valid
  // under the trusted CAs. Both arguments are PEM. The TLS handshake must already have proven that
  // the client holds the private key.
  absl::StatusOr<std::string> Authenticate(std::string_view leaf_certificate,
                                           std::string_view intermediate_certificates)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  absl::Mutex mutex_;
  std::string ca_certificates_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, PeerIdentity> identity_by_certificate_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace whorl::auth
