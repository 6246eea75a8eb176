#include "services/common/auth/certificates.h"

#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/time/clock.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <utf8_validity.h>

#include <algorithm>
#include <map>
#include <memory>
#include <ranges>

#include "services/common/base/errors.h"
#include "storage/file/files.h"

namespace whorl::auth {
namespace {

constexpr char kCaFile[] = "ca.crt";
constexpr char kChainFile[] = "tls.crt";
constexpr char kKeyFile[] = "tls.key";
// New certificates are backdated by this much, to tolerate clock skew.
constexpr absl::Duration kMaxClockSkew = absl::Hours(1);

struct OpenSslDeleter {
  void operator()(ASN1_OCTET_STRING* object) const { ASN1_OCTET_STRING_free(object); }
  void operator()(BIO* object) const { BIO_free(object); }
  void operator()(EVP_PKEY* object) const { EVP_PKEY_free(object); }
  void operator()(GENERAL_NAMES* object) const { GENERAL_NAMES_free(object); }
  void operator()(STACK_OF(X509) * object) const { sk_X509_pop_free(object, X509_free); }
  void operator()(X509* object) const { X509_free(object); }
  void operator()(X509_EXTENSION* object) const { X509_EXTENSION_free(object); }
  void operator()(X509_STORE_CTX* object) const { X509_STORE_CTX_free(object); }
};
template <typename Object>
using OpenSslPtr = std::unique_ptr<Object, OpenSslDeleter>;
using CertificateStack = OpenSslPtr<STACK_OF(X509)>;

// A password callback that always fails. By default OpenSSL would prompt on the terminal.
int RejectPasswordPrompt(char*, int, int, void*) { return -1; }

OpenSslPtr<BIO> MakeMemoryReader(std::string_view text) {
  return OpenSslPtr<BIO>(BIO_new_mem_buf(text.empty() ? "" : text.data(), text.size()));
}

// Returns the bytes that `write_output` writes to a memory BIO.
template <typename Writer>
std::string CaptureBioOutput(const Writer& write_output) {
  const OpenSslPtr<BIO> sink(BIO_new(BIO_s_mem()));
  write_output(sink.get());
  char* bytes = nullptr;
  const size_t byte_count = BIO_get_mem_data(sink.get(), &bytes);
  return {bytes, byte_count};
}

// Returns null if `pem` contains no certificate or a malformed one.
CertificateStack ParseCertificates(std::string_view pem) {
  CertificateStack certificates(sk_X509_new_null());
  const OpenSslPtr<BIO> reader = MakeMemoryReader(pem);
  while (X509* certificate =
             PEM_read_bio_X509(reader.get(), nullptr, RejectPasswordPrompt, nullptr)) {
    sk_X509_push(certificates.get(), certificate);
  }
  const bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  return at_end && sk_X509_num(certificates.get()) > 0 ? std::move(certificates) : nullptr;
}

OpenSslPtr<EVP_PKEY> ParseKey(std::string_view pem) {
  OpenSslPtr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(MakeMemoryReader(pem).get(), nullptr, RejectPasswordPrompt, nullptr));
  ERR_clear_error();
  return key;
}

absl::Time ToAbslTime(const ASN1_TIME* time) {
  tm calendar_time = {};
  if (ASN1_TIME_to_tm(time, &calendar_time) != 1) return absl::UnixEpoch();
  return absl::FromTM(calendar_time, absl::UTCTimeZone());
}

std::vector<absl::Time> GetExpiryTimes(const STACK_OF(X509) * certificates) {
  std::vector<absl::Time> times(sk_X509_num(certificates));
  for (size_t i = 0; i < times.size(); ++i) {
    times[i] = ToAbslTime(X509_get0_notAfter(sk_X509_value(certificates, i)));
  }
  return times;
}

std::string ToUtf8String(const ASN1_STRING* string) {
  return CaptureBioOutput(
      [&](BIO* sink) { ASN1_STRING_print_ex(sink, string, ASN1_STRFLGS_UTF8_CONVERT); });
}

std::string ExtractIdentity(const X509* certificate) {
  const OpenSslPtr<GENERAL_NAMES> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type == GEN_URI) return ToUtf8String(name->d.uniformResourceIdentifier);
  }
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int entry_index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  return entry_index < 0
             ? ""
             : ToUtf8String(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, entry_index)));
}

// Generates a key and its certificate, which is self-signed if `issuer` is null.
absl::StatusOr<TlsFiles> GenerateCertificate(const std::string& name, absl::Time expiry,
                                             const std::map<int, std::string>& extensions,
                                             const TlsFiles* issuer) {
  const OpenSslPtr<EVP_PKEY> key(EVP_EC_gen("P-256"));
  const OpenSslPtr<X509> certificate(X509_new());
  const CertificateStack issuer_chain =
      issuer ? ParseCertificates(issuer->certificate_chain) : nullptr;
  const OpenSslPtr<EVP_PKEY> issuer_key = issuer ? ParseKey(issuer->private_key) : nullptr;
  X509* signer = issuer ? sk_X509_value(issuer_chain.get(), 0) : certificate.get();
  const absl::Time not_before = std::min(absl::Now(), expiry) - kMaxClockSkew;
  uint64_t serial_number = 0;
  bool succeeded =
      key != nullptr &&
      RAND_bytes(reinterpret_cast<unsigned char*>(&serial_number), sizeof serial_number) == 1 &&
      X509_set_version(certificate.get(), X509_VERSION_3) &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate.get()), serial_number) &&
      ASN1_TIME_set(X509_getm_notBefore(certificate.get()), absl::ToTimeT(not_before)) &&
      ASN1_TIME_set(X509_getm_notAfter(certificate.get()), absl::ToTimeT(expiry)) &&
      X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate.get()), NID_commonName,
                                 MBSTRING_UTF8,
                                 reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) &&
      X509_set_issuer_name(certificate.get(), X509_get_subject_name(signer)) &&
      X509_set_pubkey(certificate.get(), key.get());
  X509V3_CTX context = {};
  X509V3_set_ctx(&context, signer, certificate.get(), nullptr, nullptr, 0);
  for (const auto& [extension_id, value] : extensions) {
    const OpenSslPtr<X509_EXTENSION> extension(
        succeeded ? X509V3_EXT_conf_nid(nullptr, &context, extension_id, value.c_str()) : nullptr);
    succeeded = extension != nullptr && X509_add_ext(certificate.get(), extension.get(), -1);
  }
  if (!succeeded ||
      X509_sign(certificate.get(), issuer ? issuer_key.get() : key.get(), EVP_sha256()) == 0) {
    const char* reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return absl::InvalidArgumentError(absl::StrCat("cannot create a certificate for ",
                                                   base::Quote(name), ": ",
                                                   absl::NullSafeStringView(reason)));
  }
  return TlsFiles{
      .ca_certificates = CaptureBioOutput([&](BIO* sink) { PEM_write_bio_X509(sink, signer); }),
      .certificate_chain =
          CaptureBioOutput([&](BIO* sink) { PEM_write_bio_X509(sink, certificate.get()); }),
      .private_key = CaptureBioOutput([&](BIO* sink) {
        PEM_write_bio_PrivateKey(sink, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
      })};
}

absl::StatusOr<std::string> FormatSubjectAltName(const std::string& host) {
  if (OpenSslPtr<ASN1_OCTET_STRING>(a2i_IPADDRESS(host.c_str()))) return "IP:" + host;
  if (!host.empty() && std::ranges::all_of(host, [](char c) {
        return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '*';
      })) {
    return "DNS:" + host;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("invalid host ", base::Quote(host),
                   ": expected a DNS name or an IP address, without a port"));
}

}  // namespace

absl::StatusOr<TlsFiles> TlsFiles::Read(const std::filesystem::path& directory) {
  TlsFiles files;
  ABSL_ASSIGN_OR_RETURN(files.ca_certificates, file::ReadSmallFile(directory / kCaFile));
  ABSL_ASSIGN_OR_RETURN(files.certificate_chain, file::ReadSmallFile(directory / kChainFile));
  ABSL_ASSIGN_OR_RETURN(files.private_key, file::ReadSecretFile(directory / kKeyFile));
  return files;
}

absl::Status TlsFiles::Write(const std::filesystem::path& directory) const {
  ABSL_RETURN_IF_ERROR(file::CreateDirectory(directory));
  ABSL_RETURN_IF_ERROR(file::ReplaceFile(directory / kCaFile, ca_certificates));
  ABSL_RETURN_IF_ERROR(file::ReplaceFile(directory / kChainFile, certificate_chain));
  return file::ReplaceFile(directory / kKeyFile, private_key);
}

absl::StatusOr<CertificateExpiry> ValidateTlsFiles(const TlsFiles& files) {
  const auto make_error = [](const auto&... message_parts) {
    return absl::InvalidArgumentError(absl::StrCat(message_parts...));
  };
  const CertificateStack ca_certificates = ParseCertificates(files.ca_certificates);
  const CertificateStack chain = ParseCertificates(files.certificate_chain);
  const OpenSslPtr<EVP_PKEY> key = ParseKey(files.private_key);
  if (!ca_certificates) return make_error(kCaFile, " is not a list of PEM certificates");
  if (!chain) return make_error(kChainFile, " is not a list of PEM certificates");
  if (!key) return make_error(kKeyFile, " is not an unencrypted PEM private key");
  const X509* leaf = sk_X509_value(chain.get(), 0);
  if (X509_check_private_key(leaf, key.get()) != 1) {
    ERR_clear_error();
    return make_error(kKeyFile, " does not match the certificate in ", kChainFile);
  }
  const CertificateExpiry expiry{.chain = std::ranges::min(GetExpiryTimes(chain.get())),
                                 .ca = std::ranges::max(GetExpiryTimes(ca_certificates.get()))};
  const absl::Time now = absl::Now(), not_before = ToAbslTime(X509_get0_notBefore(leaf));
  if (now < not_before) return make_error(kChainFile, " is not valid before ", not_before);
  if (now > expiry.chain) return make_error(kChainFile, " expired at ", expiry.chain);
  if (now > expiry.ca) return make_error(kCaFile, " expired at ", expiry.ca);
  return expiry;
}

absl::StatusOr<PeerIdentity> VerifyClientCertificate(std::string_view certificate_chain,
                                                     std::string_view ca_certificates) {
  const CertificateStack client_chain = ParseCertificates(certificate_chain);
  const CertificateStack trusted_cas = ParseCertificates(ca_certificates);
  if (!client_chain || !trusted_cas)
    return absl::UnauthenticatedError("the client presented no certificate");
  const OpenSslPtr<X509_STORE_CTX> context(X509_STORE_CTX_new());
  X509* leaf = sk_X509_value(client_chain.get(), 0);
  X509_STORE_CTX_init(context.get(), nullptr, leaf, client_chain.get());
  X509_STORE_CTX_set0_trusted_stack(context.get(), trusted_cas.get());
  X509_STORE_CTX_set_purpose(context.get(), X509_PURPOSE_SSL_CLIENT);
  if (X509_verify_cert(context.get()) != 1) {
    ERR_clear_error();
    return absl::UnauthenticatedError(
        absl::StrCat("client certificate verification failed: ",
                     X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get()))));
  }
  PeerIdentity identity{ExtractIdentity(leaf),
                        std::ranges::min(GetExpiryTimes(X509_STORE_CTX_get0_chain(context.get())))};
  if (identity.name.empty() || !utf8_range::IsStructurallyValid(identity.name)) {
    return absl::UnauthenticatedError("the client certificate has no URI and no common name");
  }
  return identity;
}

absl::StatusOr<EphemeralCa> EphemeralCa::Create(const std::string& name, absl::Time expiry) {
  ABSL_ASSIGN_OR_RETURN(TlsFiles ca_files,
                        GenerateCertificate(name, expiry,
                                            {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                             {NID_key_usage, "critical,keyCertSign"},
                                             {NID_subject_key_identifier, "hash"}},
                                            nullptr));
  return EphemeralCa(std::move(ca_files));
}

absl::StatusOr<TlsFiles> EphemeralCa::IssueCertificate(const std::string& identity,
                                                       const std::vector<std::string>& hosts,
                                                       absl::Time expiry) const {
  std::map<int, std::string> extensions = {
      {NID_basic_constraints, "critical,CA:FALSE"},
      {NID_key_usage, "critical,digitalSignature"},
      {NID_ext_key_usage, hosts.empty() ? "clientAuth" : "clientAuth,serverAuth"},
      {NID_authority_key_identifier, "keyid"}};
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    ABSL_ASSIGN_OR_RETURN(names.emplace_back(), FormatSubjectAltName(host));
  }
  if (!names.empty()) extensions[NID_subject_alt_name] = absl::StrJoin(names, ",");
  return GenerateCertificate(identity, expiry, extensions, &ca_files_);
}

}  // namespace whorl::auth
