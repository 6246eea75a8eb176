#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "services/cluster/metadata/metadata_store.h"
#include "services/cluster/placement/topology.h"
#include "services/common/base/periodic_task.h"

namespace whorl::metadata {

// A node's cache of the cluster metadata, refreshed in the background. It is monotonic: if the
// store is rolled back, the cached topology is kept and gets an error status. Thread-safe.
class ClusterView {
 public:
  // `cached` is the topology persisted on the node's disk, or empty. `store` must outlive this
  // object.
  ClusterView(MetadataStore& store, placement::Topology cached);
  ~ClusterView();

  // Returns the cached topology, which may be stale or have an error status.
  std::shared_ptr<const placement::Topology> GetTopology() const;
  // Returns the cached topology, or its error status.
  absl::StatusOr<std::shared_ptr<const placement::Topology>> GetServingTopology() const;
  // Returns the topology as of some time after the call began. Concurrent calls share one read.
  absl::StatusOr<std::shared_ptr<const placement::Topology>> Refresh();

  // Returns the gallery named `name`. Returns NOT_FOUND only after confirming that with the store.
  absl::StatusOr<pb::GalleryRecord> GetGallery(std::string_view name);

  // Changes the configuration by compare-and-swap. `edit` may be called more than once.
  absl::Status EditConfig(
      absl::FunctionRef<absl::Status(const placement::Topology&, pb::ClusterConfig&)> edit);

  // Calls `listener` after each read of the store, with a lock held. Null removes the listener.
  void SetListener(std::function<void()> listener);

  // Whether the latest read of the store succeeded.
  bool store_reachable() const { return store_reachable_; }
  // Whether the store accepted writes when it was last checked, a few seconds ago at most.
  bool store_writable() const { return store_writable_; }
  // Whether this node has seen a later state than the store's current one.
  bool store_rolled_back() const { return store_rolled_back_; }
  MetadataStore& store() const { return store_; }

 private:
  void RefreshInBackground();
  absl::StatusOr<placement::Topology> ReadTopology(const placement::Topology& cached);

  MetadataStore& store_;
  mutable absl::Mutex mutex_;
  absl::CondVar read_finished_;
  std::shared_ptr<const placement::Topology> current_ ABSL_GUARDED_BY(mutex_);
  uint64_t started_read_count_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t finished_read_count_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status last_read_status_ ABSL_GUARDED_BY(mutex_);
  std::function<void()> listener_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> store_reachable_ = false;
  std::atomic<bool> store_writable_ = true;
  std::atomic<bool> store_rolled_back_ = false;
  absl::Time next_write_check_time_ = absl::InfinitePast();  // Used only by `refresher_`.
  base::PeriodicTask refresher_;
};

absl::Status GalleryNotFoundError(std::string_view name);

}  // namespace whorl::metadata
