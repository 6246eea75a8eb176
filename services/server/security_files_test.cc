#include "services/server/security_files.h"

#include <gtest/gtest.h>

#include "storage/file/files.h"
#include "storage/testing/status_matchers.h"
#include "storage/testing/test_files.h"

namespace whorl::server {
namespace {

TEST(SecurityFileMonitorTest, InvalidPolicyClearsGaugeAndKeepsPreviousPolicy) {
  const storage_testing::TemporaryDirectory directory;
  const NodeOptions options{.policy_file = directory / "policy"};
  ASSERT_OK(file::ReplaceFile(
      options.policy_file,
      "grant { identities: '*' roles: 'search' galleries: '*' } revoked: 'revoked'"));
  const SecurityFiles files = SecurityFiles::Open(options).value();
  telemetry::MetricRegistry metrics;
  SecurityFileMonitor monitor(files, metrics);
  const prometheus::Gauge& policy_ok =
      metrics.AddGaugeFamily("file_ok", "").Add({{"file", "policy"}});
  monitor.RefreshFiles();
  EXPECT_EQ(policy_ok.Value(), 1);

  ASSERT_OK(file::ReplaceFile(options.policy_file, "grant {"));
  monitor.RefreshFiles();
  EXPECT_EQ(policy_ok.Value(), 0);
  EXPECT_EQ(files.policy_store->GetPermissions("client")->GetRolesOnAnyGallery(),
            auth::kSearchRole);
  EXPECT_EQ(files.policy_store->GetPermissions("revoked")->GetRolesOnAnyGallery(), 0);
}

}  // namespace
}  // namespace whorl::server
