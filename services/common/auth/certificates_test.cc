#include "services/common/auth/certificates.h"

#include <gtest/gtest.h>

#include "services/common/auth/client_authenticator.h"
#include "services/common/auth/test_util.h"

namespace whorl::auth {
namespace {

class CertificatesTest : public testing::Test {
 protected:
  const EphemeralCa ca_ = EphemeralCa::Create("test", GetTestExpiry()).value();
  const TlsFiles valid_files_ = ca_.IssueCertificate("alice", {}, GetTestExpiry()).value();
  const TlsFiles expired_files_ =
      ca_.IssueCertificate("alice", {}, absl::Now() - absl::Hours(1)).value();
};

TEST_F(CertificatesTest, ValidationErrorNamesInvalidFile) {
  const auto& [cas, chain, key] = valid_files_;
  EXPECT_OK(ValidateTlsFiles(valid_files_).status());
  EXPECT_THAT(ValidateTlsFiles(expired_files_).status(), HasErrorMessage("tls.crt expired"));
  for (const auto& [files, expected_error] : std::vector<std::pair<TlsFiles, std::string>>{
           {{cas, chain, expired_files_.private_key}, "tls.key does not match"},
           {{cas, chain, ""}, "tls.key is not an unencrypted PEM private key"},
           {{cas, chain + chain.substr(0, 99), key}, "tls.crt is not"},
           {{"", chain, key}, "ca.crt is not"}}) {
    EXPECT_THAT(ValidateTlsFiles(files).status(), HasErrorMessage(expected_error));
  }
}

TEST_F(CertificatesTest, HostCannotInjectAlternativeNames) {
  EXPECT_THAT(ca_.IssueCertificate("a", {"x,URI:y"}, GetTestExpiry()).status(),
              HasErrorMessage("invalid host"));
}

TEST_F(CertificatesTest, ExpiredClientCertificateIsUnauthenticated) {
  EXPECT_TRUE(absl::IsUnauthenticated(
      VerifyClientCertificate(expired_files_.certificate_chain, expired_files_.ca_certificates)
          .status()));
}

TEST_F(CertificatesTest, ChangingTrustedCasInvalidatesCachedIdentity) {
  ClientAuthenticator authenticator;
  authenticator.SetTrustedCas(valid_files_.ca_certificates);
  EXPECT_EQ(authenticator.Authenticate(valid_files_.certificate_chain, "").value(), "alice");
  const EphemeralCa other_ca = EphemeralCa::Create("test", GetTestExpiry()).value();
  authenticator.SetTrustedCas(
      other_ca.IssueCertificate("bob", {}, GetTestExpiry())->ca_certificates);
  EXPECT_TRUE(absl::IsUnauthenticated(
      authenticator.Authenticate(valid_files_.certificate_chain, "").status()));
}

}  // namespace
}  // namespace whorl::auth
