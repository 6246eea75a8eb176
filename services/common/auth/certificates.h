#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::auth {

// The PEM contents of a TLS directory. The file names are those of a Kubernetes TLS secret.
struct TlsFiles {
  std::string ca_certificates;    // ca.crt
  std::string certificate_chain;  // tls.crt
  std::string private_key;        // tls.key

  // Reads the three files without validating their contents.
  static absl::StatusOr<TlsFiles> Read(const std::filesystem::path& directory);
  // Creates `directory` if necessary and replaces each file atomically.
  absl::Status Write(const std::filesystem::path& directory) const;
  bool operator==(const TlsFiles&) const = default;
};

struct CertificateExpiry {
  absl::Time chain;  // The earliest expiry in the certificate chain.
  absl::Time ca;     // The latest expiry among the CA certificates.
};

// Returns INVALID_ARGUMENT, naming the file, unless all three files parse, the key matches the
// certificate, and the certificates are currently valid.
absl::StatusOr<CertificateExpiry> ValidateTlsFiles(const TlsFiles& files);

struct PeerIdentity {
  std::string name;   // The certificate's first URI, or its common name if it has no URI.
  absl::Time expiry;  // The earliest expiry in the verified chain.
};

// Verifies a client's PEM `certificate_chain` (leaf first) against `ca_certificates` at the current
// time. Returns UNAUTHENTICATED on failure.
absl::StatusOr<PeerIdentity> VerifyClientCertificate(std::string_view certificate_chain,
                                                     std::string_view ca_certificates);

// A certificate authority for trials and tests. Its private key is never stored.
class EphemeralCa {
 public:
  static absl::StatusOr<EphemeralCa> Create(const std::string& name, absl::Time expiry);

  // Issues a client certificate with the common name `identity`. If `hosts` (DNS names or IP
  // addresses) is not empty, it is also a server certificate for them.
  absl::StatusOr<TlsFiles> IssueCertificate(const std::string& identity,
                                            const std::vector<std::string>& hosts,
                                            absl::Time expiry) const;

 private:
  explicit EphemeralCa(TlsFiles ca_files) : ca_files_(std::move(ca_files)) {}

  TlsFiles ca_files_;
};

}  // namespace whorl::auth
