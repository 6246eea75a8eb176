#pragma once

#include "services/common/auth/certificates.h"
#include "services/common/auth/test_util.h"
#include "services/server/test_node.h"

namespace whorl::server {

using ChannelPtr = std::shared_ptr<grpc::Channel>;

inline constexpr char kPolicy[] = R"(
    grant { identities: "search" roles: "search" galleries: "own" calls_per_second: inf }
    grant { identities: "review" roles: "review" galleries: "own" calls_per_second: inf }
    grant { identities: "enroll" roles: "enrol" galleries: "own" calls_per_second: inf }
    grant { identities: "admin" roles: "admin" galleries: "own" calls_per_second: inf }
    grant { identities: ["root", "revoked"] roles: "admin" galleries: "*" calls_per_second: inf }
    grant { identities: "node" roles: "node" }
    grant { identities: "limited" roles: "search" galleries: "own" calls_per_second: 0.001 }
    revoked: "revoked")";

// A test fixture with certificates, a policy and an audit log for an in-process node.
class AccessControlTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(ca_.IssueCertificate("node", {"127.0.0.1"}, auth::GetTestExpiry())
                  ->Write(options_.tls_directory));
    ASSERT_OK(file::ReplaceFile(options_.policy_file, kPolicy));
  }

  // Starts the node and creates the galleries "own" and "other".
  void StartNode() {
    node_ = Node::Start(options_).value();
    root_channel_ = ConnectAs("root");
    for (const char* name : {"own", "other"}) {
      v1::CreateGalleryRequest request;
      request.mutable_gallery()->set_name(name);
      ASSERT_OK(test_support::TestClient(root_channel_)
                    .CallUnary(&rpc::GalleryStub::CreateGallery, request));
    }
  }

  // Does not use rpc::Transport, which rejects invalid certificates before it connects.
  ChannelPtr ConnectWithCertificate(const auth::TlsFiles& files) const {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    return grpc::CreateCustomChannel(
        node_->address(),
        grpc::SslCredentials({trusted_cas_, files.private_key, files.certificate_chain}),
        arguments);
  }
  ChannelPtr ConnectAs(const std::string& identity,
                       absl::Time expiry = auth::GetTestExpiry()) const {
    return ConnectWithCertificate(ca_.IssueCertificate(identity, {}, expiry).value());
  }

  static absl::Status GetOwnGallery(const ChannelPtr& channel) {
    const auto request = auth::ParseTextProto<v1::GetGalleryRequest>("name: 'own'");
    return test_support::TestClient(channel)
        .CallUnary(&rpc::GalleryStub::GetGallery, request)
        .status();
  }

  static v1::EnrollRequest MakeOwnEnrollRequest(const std::string& subject_id) {
    v1::EnrollRequest request =
        test_support::MakeEnrollRequest(subject_id, test_support::MakeSyntheticSamples(1, 1, 1));
    request.set_gallery("own");
    request.set_deduplicate(true);
    return request;
  }

  // Revokes `identity` and waits until the node has reloaded the policy.
  void RevokeIdentity(const std::string& identity) const {
    ASSERT_OK(file::ReplaceFile(options_.policy_file,
                                absl::StrCat(kPolicy, " revoked: '", identity, "'")));
    const ChannelPtr channel = ConnectAs(identity);
    ASSERT_TRUE(storage_testing::WaitUntil(
        [&] { return absl::IsPermissionDenied(GetOwnGallery(channel)); }));
  }

  const storage_testing::TemporaryDirectory directory_;
  const auth::EphemeralCa ca_ = auth::EphemeralCa::Create("test", auth::GetTestExpiry()).value();
  // Has the same name as `ca_`, and a different key.
  const auth::EphemeralCa other_ca_ =
      auth::EphemeralCa::Create("test", auth::GetTestExpiry()).value();
  std::string trusted_cas_ =
      ca_.IssueCertificate("any", {}, auth::GetTestExpiry())->ca_certificates;
  NodeOptions options_{.tls_directory = directory_ / "tls",
                       .policy_file = directory_ / "policy",
                       .audit_log_file = directory_ / "audit",
                       .data_directory = directory_ / "data"};
  std::unique_ptr<Node> node_;
  ChannelPtr root_channel_;
};

}  // namespace whorl::server
