#include "services/common/rpc/tls_context.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include "services/common/auth/test_util.h"
#include "storage/testing/test_files.h"

namespace whorl::rpc {
namespace {

class TlsContextTest : public testing::Test {
 protected:
  void WriteCertificate(absl::Time expiry = auth::GetTestExpiry()) const {
    ASSERT_OK(ca_.IssueCertificate("node", {}, expiry)->Write(directory_.path()));
  }

  const storage_testing::TemporaryDirectory directory_;
  const auth::EphemeralCa ca_ = auth::EphemeralCa::Create("test", auth::GetTestExpiry()).value();
};

TEST_F(TlsContextTest, WorldReadableKeyIsRejected) {
  WriteCertificate();
  EXPECT_OK(TlsContext::Open(directory_.path()).status());
  chmod((directory_.path() / "tls.key").c_str(), 0644);
  EXPECT_THAT(TlsContext::Open(directory_.path()).status(),
              auth::HasErrorMessage("world-accessible"));
}

TEST_F(TlsContextTest, GenerationIncreasesOnlyForNewCertificate) {
  WriteCertificate();
  const auto tls = TlsContext::Open(directory_.path()).value();
  ASSERT_OK(tls->Reload());
  EXPECT_EQ(tls->generation(), 1);
  WriteCertificate();
  ASSERT_OK(tls->Reload());
  EXPECT_EQ(tls->generation(), 2);
}

TEST_F(TlsContextTest, InvalidFilesKeepCurrentCredentials) {
  WriteCertificate();
  const auto tls = TlsContext::Open(directory_.path()).value();
  const absl::Time original_expiry = tls->expiry().chain;
  WriteCertificate(absl::Now() - absl::Hours(1));
  EXPECT_THAT(tls->Reload(),
              auth::HasErrorMessage((directory_.path() / "tls.crt expired").string()));
  EXPECT_EQ(tls->expiry().chain, original_expiry);
  EXPECT_THAT(TlsContext::Open(directory_.path()).status(),
              auth::HasErrorMessage("tls.crt expired"));
}

}  // namespace
}  // namespace whorl::rpc
