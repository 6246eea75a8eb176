// Calls every method of an in-process node with every kind of credential.

#include <absl/strings/str_replace.h>
#include <grpcpp/support/sync_stream.h>

#include <map>

#include "services/cluster/metadata/cluster_setup.h"
#include "services/common/base/errors.h"
#include "services/server/test_tls_node.h"
#include "services/testing/programs.h"
#include "services/testing/reserved_port.h"

namespace whorl::server {
namespace {

using auth::GetTestExpiry;
using auth::ReadAuditRecords;
using google::protobuf::DescriptorPool;
using google::protobuf::Message;
using google::protobuf::MethodDescriptor;
using storage_testing::WaitUntil;
using test_support::FailsWith;

struct AccessCase {
  std::string request;  // In text format. $G is replaced by a gallery name.
  // Besides "root". If `request` contains $G, they are allowed only on "own". "*" means all.
  std::string allowed_identities;
};

// Returns the cases by method name. They are derived from the table in docs/security.md,
// independently of the method descriptors.
std::multimap<std::string, AccessCase> GetAccessCases() {
  const std::string clients = "search review enroll admin", searchers = "search review admin";
  return {
      {"Identify", {"galleries: '$G'", searchers}},
      {"Identify", {"galleries: '$G' fpir: 0.0001", searchers}},
      {"Identify", {"galleries: '$G' fpir: 0.5", "review admin"}},
      {"Identify", {"galleries: '$G' top: 1", "review admin"}},
      {"Identify", {"galleries: '$G' exhaustive: true", "review admin"}},
      {"Identify", {"galleries: '$G' subject_ids: 'a'", "review admin"}},
      {"Identify",
       {"galleries: 'own' stored_subject {gallery: '$G' subject_id: 'a'}", "review admin"}},
      {"Identify", {"galleries: ['own', '$G']", searchers}},
      {"Identify", {"", ""}},
      {"Verify", {"gallery: '$G'", searchers}},
      {"Verify", {"gallery: '$G' fmr: 0.5", "review admin"}},
      {"Compare", {"", clients}},
      {"ListDuplicates", {"gallery: '$G'", "review admin"}},
      {"Enroll", {"gallery: '$G'", "enroll admin"}},
      {"Enroll", {"gallery: '$G' allow_mismatch: true", "admin"}},
      {"Enroll", {"gallery: '$G' reviewed_subject_ids: 'a'", "admin"}},
      {"BulkEnroll", {"requests {gallery: 'own'} requests {gallery: '$G'}", "enroll admin"}},
      {"BulkEnroll", {"requests {gallery: '$G' allow_mismatch: true}", "admin"}},
      {"Extract", {"", clients}},
      {"GetSubject", {"gallery: '$G'", "review enroll admin"}},
      {"GetSubject", {"gallery: '$G' template_format: TEMPLATE_FORMAT_WHORL", "admin"}},
      {"ListSubjects", {"gallery: '$G'", "review enroll admin"}},
      {"UpdateSubject", {"gallery: '$G'", "enroll admin"}},
      {"EraseSubject", {"gallery: '$G'", "enroll admin"}},
      {"EraseEncounter", {"gallery: '$G'", "enroll admin"}},
      {"GetErasure", {"gallery: '$G'", "review enroll admin"}},
      {"CreateGallery", {"gallery {name: '$G'}", "admin"}},
      {"GetGallery", {"name: '$G'", clients}},
      {"ListGalleries", {"", ""}},
      {"UpdateGallery", {"gallery {name: '$G'}", "admin"}},
      {"DeleteGallery", {"name: '$G'", "admin"}},
      {"GetClusterStatus", {"", "node"}},
      {"DrainWorker", {"", ""}},
      {"ResizeCluster", {"", ""}},
      {"Backup", {"", ""}},
      {"Restore", {"", ""}},
      {"Read", {"", "node"}},
      {"Write", {"", "node"}},
      {"Replicate", {"", "node"}},
      {"Inspect", {"", "node"}},
      {"Check", {"", "*"}},
      {"Watch", {"", "*"}},
      {"ServerReflectionInfo", {"list_services: ''", "*"}},
  };
}

std::unique_ptr<Message> CreateMessage(const google::protobuf::Descriptor* type) {
  return std::unique_ptr<Message>(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

// Sends one request to a unary or streaming method, and returns its first response.
absl::StatusOr<std::unique_ptr<Message>> CallMethod(const ChannelPtr& channel,
                                                    const MethodDescriptor& method,
                                                    const std::string& request_text) {
  auto request = CreateMessage(method.input_type()), response = CreateMessage(method.output_type());
  CHECK(google::protobuf::TextFormat::ParseFromString(request_text, request.get()));
  const std::string method_path =
      absl::StrCat("/", method.service()->full_name(), "/", method.name());
  grpc::ClientContext context;
  const std::unique_ptr<grpc::ClientReaderWriter<Message, Message>> stream(
      grpc::internal::ClientReaderWriterFactory<Message, Message>::Create(
          channel.get(), {method_path.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING},
          &context));
  stream->WriteLast(*request, {});
  const bool has_response = stream->Read(response.get());
  if (has_response) context.TryCancel();
  absl::Status status = rpc::FromGrpcStatus(stream->Finish());
  if (has_response || status.ok()) return response;
  return status;
}

std::vector<const MethodDescriptor*> ListMethodsByReflection(const ChannelPtr& channel) {
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  const auto* reflection_method =
      pool.FindMethodByName("grpc.reflection.v1.ServerReflection.ServerReflectionInfo");
  std::string response_text;
  CHECK(google::protobuf::TextFormat::PrintToString(
      *CallMethod(channel, *reflection_method, "list_services: ''").value(), &response_text));
  // The quoted strings, at odd indexes, are the service names.
  const std::vector<std::string> tokens = absl::StrSplit(response_text, '"');
  std::vector<const MethodDescriptor*> methods;
  for (size_t token_index = 1; token_index < tokens.size(); token_index += 2) {
    if (tokens[token_index].empty()) continue;
    const auto* service = pool.FindServiceByName(tokens[token_index]);
    CHECK(service != nullptr) << tokens[token_index];
    for (int i = 0; i < service->method_count(); ++i) methods.push_back(service->method(i));
  }
  return methods;
}

// Uses etcd, because only a cluster node serves the internal methods.
class AccessMatrixTest : public AccessControlTest {
 protected:
  void SetUp() override {
    AccessControlTest::SetUp();
    options_.etcd_endpoints = {etcd_port_.address()};
    ASSERT_TRUE(WaitUntil([&] {
      return metadata::InitCluster(
                 *metadata::ConnectToEtcd(options_.etcd_endpoints, rpc::Transport()), 1, 1)
          .ok();
    }));
    StartNode();
    ASSERT_TRUE(WaitUntil([&] { return GetOwnGallery(root_channel_).ok(); }));
    methods_ = ListMethodsByReflection(root_channel_);
  }
  void TearDown() override { node_.reset(); }

  // Calls `test_request(method, access_case, gallery, request_text)` for each case and gallery.
  void ForEachRequest(const auto& test_request) const {
    const std::multimap<std::string, AccessCase> cases = GetAccessCases();
    for (const auto& [name, access_case] : cases) {
      ASSERT_TRUE(std::ranges::contains(methods_, name, &MethodDescriptor::name)) << name;
    }
    for (const MethodDescriptor* method : methods_) {
      const auto [begin, end] = cases.equal_range(std::string(method->name()));
      EXPECT_NE(begin, end) << "GetAccessCases has no case for " << method->full_name();
      for (const auto& [name, access_case] : std::ranges::subrange(begin, end)) {
        for (const std::string gallery : {"own", "other"}) {
          const std::string request_text =
              absl::StrReplaceAll(access_case.request, {{"$G", gallery}});
          SCOPED_TRACE(absl::StrCat(name, " {", request_text, "}"));
          test_request(*method, access_case, gallery, request_text);
        }
      }
    }
  }

  const test_support::ReservedPort etcd_port_, etcd_peer_port_;
  const std::string etcd_url_ = "http://" + etcd_port_.address();
  const subprocess::Subprocess etcd_ = test_support::StartProcess(
      {test_support::kEtcdProgram, "--data-dir", directory_ / "etcd", "--listen-client-urls",
       etcd_url_, "--advertise-client-urls", etcd_url_, "--listen-peer-urls",
       "http://" + etcd_peer_port_.address()},
      directory_ / "etcd.log");
  std::vector<const MethodDescriptor*> methods_;
};

TEST_F(AccessMatrixTest, NoMethodIsReachableWithoutValidCertificate) {
  const std::map<std::string, ChannelPtr> channels = {
      {"no TLS", rpc::Transport().CreateChannel(node_->address(),
                                                rpc::Transport::ChannelType::kClientToNode)},
      {"no certificate", ConnectWithCertificate({})},
      {"untrusted CA",
       ConnectWithCertificate(other_ca_.IssueCertificate("root", {}, GetTestExpiry()).value())},
      {"expired", ConnectAs("root", absl::Now() - absl::Minutes(1))}};
  ForEachRequest([&](const MethodDescriptor& method, const AccessCase&, const std::string&,
                     const std::string& request_text) {
    for (const auto& [description, channel] : channels) {
      EXPECT_THAT(CallMethod(channel, method, request_text).status(), FailsWith("UNAVAILABLE"))
          << description;
    }
  });
}

TEST_F(AccessMatrixTest, EveryMethodAllowsOnlyDocumentedRolesAndAuditsDenials) {
  std::map<std::string, ChannelPtr> channels;
  for (const char* identity :
       {"search", "review", "enroll", "admin", "root", "node", "revoked", "unknown"}) {
    channels[identity] = ConnectAs(identity);
  }
  int denial_count = 0;
  ForEachRequest([&](const MethodDescriptor& method, const AccessCase& access_case,
                     const std::string& gallery, const std::string& request_text) {
    const bool is_internal = method.service()->name() == "WorkerService";
    const bool is_in_scope = gallery == "own" || request_text == access_case.request;
    for (const auto& [identity, channel] : channels) {
      const bool is_allowed = access_case.allowed_identities == "*" ||
                              (identity == "root" && !is_internal) ||
                              (access_case.allowed_identities.contains(identity) && is_in_scope);
      const absl::Status status = CallMethod(channel, method, request_text).status();
      EXPECT_EQ(absl::IsPermissionDenied(status), !is_allowed) << identity << ": " << status;
      EXPECT_THAT(base::GetErrorReasonName(status),
                  testing::Not(testing::AnyOf("UNAVAILABLE", "RATE_LIMITED", "UNAUTHENTICATED")));
      denial_count += is_allowed ? 0 : 1;
    }
  });
  EXPECT_EQ(std::ranges::count(ReadAuditRecords(options_.audit_log_file), "PERMISSION_DENIED",
                               &operations::v1::AuditRecord::outcome),
            denial_count);
}

}  // namespace
}  // namespace whorl::server
