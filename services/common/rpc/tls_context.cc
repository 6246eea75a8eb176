#include "services/common/rpc/tls_context.h"

#include <absl/status/status_macros.h>

namespace whorl::rpc {
namespace {

std::string_view GetAuthProperty(const grpc::AuthContext& auth_context, const std::string& name) {
  const std::vector<grpc::string_ref> values = auth_context.FindPropertyValues(name);
  return values.empty() ? "" : std::string_view(values[0].data(), values[0].size());
}

}  // namespace

absl::StatusOr<std::shared_ptr<TlsContext>> TlsContext::Open(
    const std::filesystem::path& directory) {
  if (directory.empty()) return nullptr;
  std::shared_ptr<TlsContext> tls(new TlsContext(directory));
  ABSL_RETURN_IF_ERROR(tls->Reload());
  return tls;
}

absl::Status TlsContext::Reload() {
  ABSL_ASSIGN_OR_RETURN(auth::TlsFiles files, auth::TlsFiles::Read(directory_));
  absl::MutexLock lock(mutex_);
  authenticator_.EvictExpiredEntries();
  if (!files.private_key.empty() && files == files_) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auth::CertificateExpiry expiry, auth::ValidateTlsFiles(files),
                        _.SetPrepend() << (directory_ / "").string());
  ABSL_RETURN_IF_ERROR(provider_->UpdateRoot(files.ca_certificates));
  ABSL_RETURN_IF_ERROR(provider_->UpdateIdentityKeyCertPair(
      std::vector<grpc::experimental::IdentityKeyOrSignerCertPair>{
          {files.private_key, files.certificate_chain}}));
  authenticator_.SetTrustedCas(files.ca_certificates);
  if (files.certificate_chain != files_.certificate_chain) ++generation_;
  files_ = std::move(files);
  expiry_ = expiry;
  return absl::OkStatus();
}

std::shared_ptr<grpc::ChannelCredentials> TlsContext::MakeChannelCredentials() const {
  grpc::experimental::TlsChannelCredentialsOptions options;
  options.set_root_certificate_provider(provider_);
  options.set_identity_certificate_provider(provider_);
  return grpc::experimental::TlsCredentials(options);
}

std::shared_ptr<grpc::ServerCredentials> TlsContext::MakeServerCredentials() const {
  auto options = grpc::experimental::TlsServerCredentialsOptions::Create(provider_);
  options->set_root_certificate_provider(provider_);
  options->set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  return grpc::experimental::TlsServerCredentials(*options);
}

absl::StatusOr<std::string> TlsContext::Authenticate(const grpc::AuthContext& auth_context) {
  return authenticator_.Authenticate(
      GetAuthProperty(auth_context, GRPC_X509_PEM_CERT_PROPERTY_NAME),
      GetAuthProperty(auth_context, GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME));
}

auth::CertificateExpiry TlsContext::expiry() const {
  absl::MutexLock lock(mutex_);
  return expiry_;
}

}  // namespace whorl::rpc
