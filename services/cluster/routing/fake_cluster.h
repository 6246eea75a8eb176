#pragma once

#include <absl/log/check.h>

#include <functional>
#include <memory>

#include "services/cluster/metadata/cluster_setup.h"
#include "services/cluster/metadata/schema.h"
#include "services/cluster/routing/router.h"
#include "storage/testing/test_files.h"

namespace whorl::routing {

// A real Router and metadata store, with one in-process worker whose results a test supplies.
class FakeCluster : private WorkerApi {
 public:
  explicit FakeCluster(int shard_count = 1) {
    CHECK_OK(metadata::InitCluster(*store_, shard_count, /*replica_count=*/1));
    for (int shard_index = 0; shard_index < shard_count; ++shard_index) {
      pb::Placement placement;
      placement.set_epoch(1);
      placement.set_primary(id_);
      placement.add_in_sync()->set_worker(id_);
      CHECK_OK(store_->Put(metadata::MakePlacementKey(shard_index),
                           metadata::SerializePlacement(placement)));
    }
    CHECK_OK(view_.Refresh());
    workers_.set_local(this);
  }

  Router& router() { return router_; }
  WorkerDirectory& workers() { return workers_; }

  // Adds a replica on the worker "remote" at `address` to a shard, as its primary.
  void AddRemotePrimary(uint32_t shard_index, const std::string& address, bool has_lease) {
    pb::Member member;
    member.set_id("remote");
    member.set_address(address);
    CHECK_OK(store_->Put(
        has_lease ? metadata::MakeLeaseKey(member.id()) : metadata::MakeMemberKey(member.id()),
        member.SerializeAsString()));
    pb::Placement placement = view_.GetTopology()->placements[shard_index];
    placement.set_primary(member.id());
    placement.add_in_sync()->set_worker(member.id());
    CHECK_OK(store_->Put(metadata::MakePlacementKey(shard_index),
                         metadata::SerializePlacement(placement)));
    CHECK_OK(view_.Refresh());
  }

  // The worker's handlers. By default they return empty results.
  std::function<pb::QueryResult(uint32_t shard_index, const pb::Query&)> run_query =
      [](uint32_t, const pb::Query&) { return pb::QueryResult(); };
  std::function<pb::OperationResult(const pb::Operation&)> apply_operation =
      [](const pb::Operation&) { return pb::OperationResult(); };

 private:
  const std::string& id() const override { return id_; }

  absl::StatusOr<pb::ReadResponse> Read(const base::RequestContext&,
                                        const pb::ReadRequest& request) override {
    pb::ReadResponse response;
    for (const pb::ReadRequest::Part& request_part : request.parts()) {
      pb::ReadResponse::Part& part = *response.add_parts();
      part.set_confirmed(true);
      *part.mutable_result() = run_query(request_part.shard(), request.query());
    }
    return response;
  }

  absl::StatusOr<pb::WriteResponse> Write(const base::RequestContext&,
                                          const pb::WriteRequest& request) override {
    pb::WriteResponse response;
    for (const pb::Operation& operation : request.operations())
      *response.add_results() = apply_operation(operation);
    return response;
  }

  absl::StatusOr<pb::InspectResponse> Inspect(const base::RequestContext&,
                                              const pb::InspectRequest&) override {
    return pb::InspectResponse();
  }

  const std::string id_ = "worker";
  const storage_testing::TemporaryDirectory directory_;
  const std::unique_ptr<metadata::MetadataStore> store_ =
      metadata::OpenLocalMetadata(directory_ / "metadata").value();
  metadata::ClusterView view_{*store_, {}};
  const rpc::Transport transport_;
  WorkerDirectory workers_{transport_};
  Router router_{view_, workers_};
};

}  // namespace whorl::routing
