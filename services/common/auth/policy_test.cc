#include "services/common/auth/policy.h"

#include <gtest/gtest.h>

#include "services/common/auth/policy_store.h"
#include "services/common/auth/test_util.h"
#include "storage/testing/test_files.h"

namespace whorl::auth {
namespace {

constexpr char kTerminalPolicy[] = R"(
    grant { identities: "terminal-*" roles: "search" galleries: "watch" calls_per_second: 5 }
    grant { identities: "terminal-1" roles: "review" galleries: "*" calls_per_second: 9 }
    revoked: "terminal-stolen")";

TEST(PolicyTest, IdentityGetsUnionOfRolesAndMaximumRate) {
  const Permissions permissions = Policy::Parse(kTerminalPolicy)->GetPermissions("terminal-1");
  EXPECT_EQ(permissions.GetRolesOnGallery("watch"), kSearchRole | kReviewRole);
  EXPECT_EQ(permissions.calls_per_second, 9);
}

TEST(PolicyTest, PrefixGrantCoversOnlyItsGalleries) {
  const Permissions permissions = Policy::Parse(kTerminalPolicy)->GetPermissions("terminal-12");
  EXPECT_EQ(permissions.GetRolesOnGallery("watch"), kSearchRole);
  EXPECT_EQ(permissions.GetRolesOnGallery("visa"), 0);
}

TEST(PolicyTest, RevokedAndUnmatchedIdentitiesHaveNoRoles) {
  const Policy policy = Policy::Parse(kTerminalPolicy).value();
  for (const char* identity : {"terminal-stolen", "terminal", "Terminal-1", "", "*"}) {
    EXPECT_EQ(policy.GetPermissions(identity).GetRolesOnAnyGallery(), 0) << identity;
  }
}

TEST(PolicyTest, ParseErrorsNameLocationAndCause) {
  for (const auto& [text, expected_error] : std::vector<std::pair<std::string, std::string>>{
           {"", "no grant"},
           {"\ngrants {}", "line 2"},
           {R"(grant { roles: "search" galleries: "a" })", "grant 1: identities is required"},
           {R"(grant { identities: "a*b" })", "only at the end"},
           {R"(grant { identities: "a" roles: "serch" galleries: "a" })", "unknown role"},
           {R"(grant { identities: "a" roles: "search" })", "galleries is required"},
           {R"(grant { identities: "a" roles: "node" galleries: "a" })", "cannot be combined"},
           {R"(grant { identities: "a" roles: "search" galleries: "a*" })", "invalid gallery name"},
           {R"(grant { identities: "a" roles: "node" calls_per_second: nan })",
            "greater than 0"}}) {
    EXPECT_THAT(Policy::Parse(text).status(), HasErrorMessage(expected_error));
  }
}

class PolicyStoreTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(file::ReplaceFile(path_, kTerminalPolicy));
    store_ = PolicyStore::Open(path_).value();
    ASSERT_EQ(GetTerminalRoles(), kSearchRole);
  }

  RoleSet GetTerminalRoles() {
    return store_->GetPermissions("terminal-2")->GetRolesOnAnyGallery();
  }

  const storage_testing::TemporaryDirectory directory_;
  const std::string path_ = directory_ / "policy";
  std::unique_ptr<PolicyStore> store_;
};

TEST_F(PolicyStoreTest, ReloadInvalidatesCachedPermissions) {
  ASSERT_OK(file::ReplaceFile(path_, std::string(kTerminalPolicy) + " revoked: 'terminal-2'"));
  ASSERT_OK(store_->Reload());
  EXPECT_EQ(GetTerminalRoles(), 0);
}

TEST_F(PolicyStoreTest, InvalidFileKeepsCurrentPolicy) {
  ASSERT_OK(file::ReplaceFile(path_, "grant {"));
  EXPECT_THAT(store_->Reload(), HasErrorMessage(path_ + ": line 1"));
  EXPECT_EQ(GetTerminalRoles(), kSearchRole);
}

}  // namespace
}  // namespace whorl::auth
