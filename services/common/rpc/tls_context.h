#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>
#include <grpcpp/grpcpp.h>

#include <atomic>
#include <filesystem>
#include <memory>
#include <string>

#include "services/common/auth/certificates.h"
#include "services/common/auth/client_authenticator.h"

namespace whorl::rpc {

// The gRPC credentials of one endpoint of mutual TLS, loaded from a directory whose files may be
// replaced at run time. Thread-safe.
class TlsContext {
 public:
  // Returns null if `directory` is empty, and an error if its files are invalid.
  static absl::StatusOr<std::shared_ptr<TlsContext>> Open(const std::filesystem::path& directory);

  // Rereads the directory and uses its files for new connections. If they are invalid, returns an
  // error and keeps the current credentials.
  absl::Status Reload() ABSL_LOCKS_EXCLUDED(mutex_);

  std::shared_ptr<grpc::ChannelCredentials> MakeChannelCredentials() const;
  // Returns credentials that require a client certificate issued by a trusted CA.
  std::shared_ptr<grpc::ServerCredentials> MakeServerCredentials() const;

  // Returns the identity of the connection's client, or UNAUTHENTICATED. Call it for every request:
  // a connection can outlive the validity of its certificate or of its CA.
  absl::StatusOr<std::string> Authenticate(const grpc::AuthContext& auth_context);

  auth::CertificateExpiry expiry() const ABSL_LOCKS_EXCLUDED(mutex_);
  // Increases whenever a different certificate chain is loaded.
  int generation() const { return generation_; }

 private:
  explicit TlsContext(std::filesystem::path directory) : directory_(std::move(directory)) {}

  const std::filesystem::path directory_;
  const std::shared_ptr<grpc::experimental::InMemoryCertificateProvider> provider_ =
      std::make_shared<grpc::experimental::InMemoryCertificateProvider>();
  auth::ClientAuthenticator authenticator_;
  std::atomic<int> generation_ = 0;
  mutable absl::Mutex mutex_;
  auth::TlsFiles files_ ABSL_GUARDED_BY(mutex_);
  auth::CertificateExpiry expiry_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace whorl::rpc
