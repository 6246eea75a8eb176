#include "services/server/node_options.h"

#include <gtest/gtest.h>

#include "services/common/auth/test_util.h"

namespace whorl::server {
namespace {

using auth::HasErrorMessage;

constexpr const char* kNonLoopbackAddresses[] = {"0.0.0.0:1", "[::]:1", "192.0.2.1:1",
                                                 "127.0.0.1.example:1"};

absl::Status ValidateWithDataDirectory(NodeOptions options) {
  options.data_directory = "data";
  return ValidateNodeOptions(options);
}

TEST(NodeOptionsTest, PlaintextIsAllowedOnLoopback) {
  for (const char* address : {"127.0.0.1:1", "127.8.9.1:1", "localhost:1", "[::1]:1"}) {
    EXPECT_OK(ValidateWithDataDirectory({.listen_address = address, .etcd_endpoints = {address}}));
  }
}

TEST(NodeOptionsTest, PlaintextIsRejectedOnOtherAddresses) {
  for (const char* address : kNonLoopbackAddresses) {
    EXPECT_THAT(ValidateWithDataDirectory({.listen_address = address}),
                HasErrorMessage("--insecure"));
    EXPECT_THAT(ValidateWithDataDirectory({.metrics_address = address}),
                HasErrorMessage("--insecure"));
    EXPECT_THAT(ValidateWithDataDirectory({.etcd_endpoints = {address}}),
                HasErrorMessage("--etcd-tls"));
  }
}

TEST(NodeOptionsTest, TlsOrInsecureAllowsOtherAddresses) {
  for (const char* address : kNonLoopbackAddresses) {
    EXPECT_OK(ValidateWithDataDirectory({.listen_address = address, .insecure = true}));
    EXPECT_OK(ValidateWithDataDirectory(
        {.listen_address = address, .tls_directory = "t", .policy_file = "p"}));
  }
}

TEST(NodeOptionsTest, TlsAndPolicyRequireEachOther) {
  EXPECT_THAT(ValidateWithDataDirectory({.tls_directory = "t"}),
              HasErrorMessage("must be used together"));
  EXPECT_THAT(ValidateWithDataDirectory({.policy_file = "p"}),
              HasErrorMessage("must be used together"));
}

}  // namespace
}  // namespace whorl::server
