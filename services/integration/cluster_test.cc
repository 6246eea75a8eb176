// Tests the search and enrollment results of a cluster of separate processes and a real etcd.

#include <gtest/gtest.h>

#include <iostream>

#include "matcher/testing/real_data.h"
#include "services/cluster/metadata/cluster_view.h"
#include "services/cluster/routing/router.h"
#include "services/cluster/subjects/subject_state_machine.h"
#include "services/samples/stored_templates.h"
#include "services/server/node.h"
#include "services/testing/error_matchers.h"
#include "services/testing/programs.h"
#include "services/testing/test_cluster.h"
#include "services/testing/workload.h"

namespace whorl::integration {
namespace {

using matcher_testing::RealDataTest;
using test_support::MakeEnrollRequest;
using test_support::MakeIdentifyRequest;
using test_support::MakeSyntheticSamples;
using test_support::RunWhorl;
using test_support::TestClient;
using test_support::TestCluster;
using test_support::TestSamples;
using testing::ElementsAre;

// Calls Identify and clears the randomly generated IDs, which differ between servers.
v1::IdentifyResponse IdentifyWithoutRandomIds(const TestClient& client,
                                              const v1::IdentifyRequest& request) {
  v1::IdentifyResponse response = client.CallUnary(&rpc::SearchStub::Identify, request).value();
  response.clear_search_id();
  for (v1::Candidate& candidate : *response.mutable_candidates()) candidate.clear_encounter_id();
  return response;
}

// An unreplicated cluster of three workers, and a standalone node to compare it with.
struct ClusterAndStandaloneNode {
  // Expects equal responses to `request` from both, and returns that of the standalone node.
  v1::IdentifyResponse ExpectEqualResponses(const v1::IdentifyRequest& request) const {
    v1::IdentifyResponse expected = IdentifyWithoutRandomIds(standalone_client, request);
    EXPECT_EQ(IdentifyWithoutRandomIds(cluster_client, request).Utf8DebugString(),
              expected.Utf8DebugString());
    return expected;
  }

  TestCluster cluster{{.shard_count = 6, .replica_count = 1}};
  const std::unique_ptr<server::Node> node =
      server::Node::Start({.data_directory = cluster.directory / "standalone"}).value();
  const TestClient standalone_client{node->address()};
  const TestClient cluster_client = cluster.MakeClient();
};

TEST_F(RealDataTest, ClusterAndStandaloneNodeRankCrossmatchMatesFirstAndIdentically) {
  const ClusterAndStandaloneNode servers;
  ASSERT_OK(servers.cluster.WaitUntilHealthy());
  std::vector<std::pair<std::string, TestSamples>> probes;
  for (const auto& entry : std::filesystem::directory_iterator(GetDataPath("prints/crossmatch"))) {
    v1::ExtractRequest request;
    request.add_samples()->set_data(ReadDataFile(entry.path()));
    const auto response =
        servers.standalone_client.CallUnary(&rpc::EnrollmentStub::Extract, request);
    TestSamples samples;
    if (response.ok()) samples.Add()->set_whorl_template(response->prints(0).template_data());
    const std::string stem = entry.path().stem(), finger_id = stem.substr(0, stem.rfind('_'));
    if (stem.ends_with("_1")) {
      EXPECT_OK(servers.standalone_client.Enroll(MakeEnrollRequest(finger_id, request.samples())));
      EXPECT_OK(servers.cluster_client.Enroll(MakeEnrollRequest(finger_id, request.samples())));
    } else {
      probes.emplace_back(finger_id, std::move(samples));
    }
  }
  int rank_one_count = 0;
  for (const auto& [finger_id, samples] : probes) {
    if (samples.empty()) continue;  // A failed extraction counts as a miss.
    v1::IdentifyRequest request;
    *request.mutable_samples() = samples;
    request.set_top(3);
    const v1::IdentifyResponse response = servers.ExpectEqualResponses(request);
    rank_one_count +=
        !response.candidates().empty() && response.candidates(0).subject_id() == finger_id;
  }
  std::cout << rank_one_count << " of " << probes.size() << " probes have their mate at rank 1\n";
  EXPECT_GT(probes.size(), 300u);
  EXPECT_GE(rank_one_count, 0.97 * probes.size());
}

class UnreplicatedClusterTest : public testing::Test, protected ClusterAndStandaloneNode {
 protected:
  void SetUp() override { ASSERT_OK(cluster.WaitUntilHealthy()); }

  // Enrolls the same subjects on both: person 1, and `distractor_count` others.
  void PopulateGalleries(int distractor_count) {
    for (const TestClient& client : {standalone_client, cluster_client}) {
      ASSERT_EQ(RunWhorl({"synth", absl::StrCat("--subjects=", distractor_count), "--fingers=2",
                          "--server", client.address()})
                    .exit_status,
                0);
      ASSERT_OK(client.Enroll(MakeEnrollRequest("a", MakeSyntheticSamples(1))));
    }
  }

  static v1::IdentifyRequest MakeTopFiveRequest(int person_id, int finger_count) {
    v1::IdentifyRequest request =
        MakeIdentifyRequest(MakeSyntheticSamples(person_id, 2, finger_count));
    request.set_top(5);
    return request;
  }
};

TEST_F(UnreplicatedClusterTest, ResultsEqualThoseOfStandaloneNode) {
  ASSERT_NO_FATAL_FAILURE(PopulateGalleries(500));
  for (const int person_id : {4, 3, 2, 1}) {
    ExpectEqualResponses(MakeTopFiveRequest(person_id, 5 - person_id));
  }
  EXPECT_EQ(cluster_client.ListSubjectIds(/*page_size=*/70).value(),
            standalone_client.ListSubjectIds().value());
}

TEST_F(UnreplicatedClusterTest, SearchFailsOrIsPartialWhileWorkerIsDown) {
  ASSERT_NO_FATAL_FAILURE(PopulateGalleries(50));
  v1::IdentifyRequest request = MakeTopFiveRequest(1, 4);
  cluster.workers[1].Kill();
  EXPECT_THAT(cluster_client.FindMatchingIds(request),
              storage_testing::HasStatusCode(absl::StatusCode::kUnavailable));
  EXPECT_EQ(RunWhorl({"cluster", "status", "--server", cluster_client.address()}).exit_status, 1);
  request.set_allow_partial(true);
  EXPECT_EQ(
      cluster_client.CallUnary(&rpc::SearchStub::Identify, request).value().missing_shards_size(),
      2);
  cluster.workers[1].Start();
  ASSERT_OK(cluster.WaitUntilHealthy());
  ExpectEqualResponses(request);
}

TEST(ClusterTest, ExactlyOneOfTwoConcurrentDuplicatesIsEnrolled) {
  TestCluster cluster({.gateway_count = 2});
  ASSERT_OK(cluster.WaitUntilHealthy());
  EXPECT_EQ(test_support::RaceDuplicateEnrollments(cluster.MakeClient(0), cluster.MakeClient(1), 30)
                .value(),
            30);
}

// Returns templates as a node of another release sends them: with an unknown cylinder version.
samples::EncodedTemplates EncodeWithUnknownCylinderVersion(const TestSamples& samples) {
  samples::EncodedTemplates templates;
  for (const v1::Sample& sample : samples) {
    templates.Add(sample.whorl_template() + "\xff other cylinders");
  }
  return templates;
}

TEST(ClusterTest, UnknownCylinderAndIndexVersionsDoNotChangeScores) {
  TestCluster cluster({.worker_count = 2, .replica_count = 2});
  ASSERT_OK(cluster.WaitUntilHealthy());
  const rpc::Transport transport;
  const auto etcd = metadata::ConnectToEtcd({cluster.etcd.port.address()}, transport);
  metadata::ClusterView view(*etcd, {});
  ASSERT_OK(view.Refresh());
  routing::WorkerDirectory workers(transport);
  routing::Router router(view, workers);

  pb::Operation operation;
  *operation.mutable_key() =
      subjects::MakeSubjectKeyProto(placement::kDefaultGalleryId, "other-release");
  pb::Operation::Enroll& enroll = *operation.mutable_enroll();
  enroll.mutable_enrollment()->set_mode(pb::Enrollment::MODE_CREATE);
  enroll.mutable_enrollment()->mutable_encounter()->set_uid(1);
  enroll.mutable_data()->set_uid(1);
  enroll.mutable_data()->set_index_entry("\xff other codes");
  *enroll.mutable_data()->mutable_templates() =
      EncodeWithUnknownCylinderVersion(MakeSyntheticSamples(1));
  ASSERT_OK(router.WriteOne({}, operation));
  const TestClient client = cluster.MakeClient();
  ASSERT_OK(client.Enroll(MakeEnrollRequest("this-release", MakeSyntheticSamples(1))));

  const TestSamples probe = MakeSyntheticSamples(1, 2);
  const auto response =
      client.CallUnary(&rpc::SearchStub::Identify, MakeIdentifyRequest(probe)).value();
  ASSERT_EQ(response.candidates_size(), 2);
  const double expected_score = response.candidates(0).score();
  EXPECT_EQ(response.candidates(1).score(), expected_score);
  pb::Query query;
  query.mutable_scan()->add_galleries()->set_id(placement::kDefaultGalleryId);
  query.mutable_scan()->set_limit(10);
  *query.mutable_scan()->mutable_templates() = EncodeWithUnknownCylinderVersion(probe);
  ASSERT_OK_AND_ASSIGN(const auto read_result, router.Read({}, query));
  std::vector<double> scores;
  for (const pb::QueryResult& result : read_result.shard_results) {
    for (const pb::GalleryResult& gallery : result.galleries()) {
      for (const pb::Hit& hit : gallery.hits()) scores.push_back(hit.candidate().score());
    }
  }
  EXPECT_THAT(scores, ElementsAre(expected_score, expected_score));
}

}  // namespace
}  // namespace whorl::integration
