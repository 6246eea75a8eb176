#include "services/cluster/metadata/cluster_view.h"

#include <absl/log/log.h>
#include <absl/status/status_macros.h>

#include <algorithm>

#include "services/cluster/metadata/schema.h"
#include "services/common/base/errors.h"

namespace whorl::metadata {
namespace {

// The watch reports changes immediately. Polling only covers a watch that has failed silently.
constexpr absl::Duration kRefreshInterval = absl::Seconds(2);
// Each change makes every node read all placements, so a large cluster coalesces more changes.
constexpr absl::Duration kRefreshBackoffPerShard = absl::Microseconds(200);
constexpr absl::Duration kWriteCheckInterval = absl::Seconds(5);

// Sets `update_version` in each gallery of `config` that is new or differs from `previous`.
void StampChangedGalleries(const placement::Topology& previous, pb::ClusterConfig& config) {
  for (pb::GalleryRecord& gallery : *config.mutable_galleries()) {
    const pb::GalleryRecord* old_gallery = previous.FindGallery(gallery.id());
    if (old_gallery == nullptr || old_gallery->SerializeAsString() != gallery.SerializeAsString()) {
      gallery.set_update_version(config.version());
    }
  }
}

bool IsBehind(const placement::Topology& latest, const placement::Topology& cached) {
  if (cached.config.version() == 0) return false;
  if (latest.config.cluster_id() != cached.config.cluster_id() ||
      latest.config.version() < cached.config.version()) {
    return true;
  }
  return std::ranges::any_of(cached.ListAllPlacements(), [&](const pb::Placement* known) {
    const pb::Placement* stored = latest.FindPlacement(known->shard());
    return stored == nullptr ? !placement::IsShardRetired(latest.config, known->shard())
                             : stored->epoch() < known->epoch();
  });
}

absl::Status RecoveryRequiredError() {
  return base::MakeError(
      v1::ERROR_REASON_CLUSTER_UNAVAILABLE,
      "etcd has lost this cluster's latest state, or is another cluster's: check "
      "--etcd, then run `whorl cluster recover`");
}

}  // namespace

ClusterView::ClusterView(MetadataStore& store, placement::Topology cached)
    : store_(store),
      current_([&] {
        if (cached.config.version() == 0) {
          cached.status =
              base::MakeError(v1::ERROR_REASON_CLUSTER_UNAVAILABLE, "etcd has not responded yet");
        }
        return std::make_shared<placement::Topology>(std::move(cached));
      }()),
      refresher_(kRefreshInterval, [this] { RefreshInBackground(); }) {
  store_.Watch([this] { refresher_.Wake(); });
}

ClusterView::~ClusterView() { store_.Watch(nullptr); }

std::shared_ptr<const placement::Topology> ClusterView::GetTopology() const {
  const absl::MutexLock lock(mutex_);
  return current_;
}

absl::StatusOr<std::shared_ptr<const placement::Topology>> ClusterView::GetServingTopology() const {
  std::shared_ptr<const placement::Topology> topology = GetTopology();
  ABSL_RETURN_IF_ERROR(topology->status);
  return topology;
}

absl::StatusOr<placement::Topology> ClusterView::ReadTopology(const placement::Topology& cached) {
  ABSL_ASSIGN_OR_RETURN(const MetadataRecords records, store_.ReadAll());
  ABSL_ASSIGN_OR_RETURN(placement::Topology latest, ParseTopology(records));
  store_rolled_back_ = IsBehind(latest, cached);
  if (store_rolled_back_) {
    latest.status = RecoveryRequiredError();
    latest.config = cached.config;
    latest.placements = cached.placements;
    latest.target_placements = cached.target_placements;
  }
  for (const auto& [id, member] : latest.members) {
    if (member.needs_recovery() && member.cluster_id() == latest.config.cluster_id()) {
      latest.status = RecoveryRequiredError();
    }
  }
  return latest;
}

absl::StatusOr<std::shared_ptr<const placement::Topology>> ClusterView::Refresh() {
  const absl::MutexLock lock(mutex_);
  // A read that is already in progress started before this call, so it cannot be shared.
  const uint64_t required_read_count = started_read_count_ + 1;
  while (finished_read_count_ < required_read_count && finished_read_count_ != started_read_count_)
    read_finished_.Wait(&mutex_);
  if (finished_read_count_ < required_read_count) {
    ++started_read_count_;
    const std::shared_ptr<const placement::Topology> cached = current_;
    mutex_.unlock();
    absl::StatusOr<placement::Topology> latest = ReadTopology(*cached);
    mutex_.lock();
    const absl::Status status = latest.ok() ? latest->status : latest.status();
    if (base::GetErrorReason(status) != base::GetErrorReason(last_read_status_) ||
        status.ok() != last_read_status_.ok() || store_reachable_ != latest.ok()) {
      LOG_IF(WARNING, !status.ok()) << status.message();
      LOG_IF(INFO, status.ok() && !last_read_status_.ok()) << "the cluster's metadata is available";
    }
    last_read_status_ = status;
    store_reachable_ = latest.ok();
    if (latest.ok()) current_ = std::make_shared<placement::Topology>(*std::move(latest));
    ++finished_read_count_;
    read_finished_.SignalAll();
    if (listener_) listener_();
  }
  ABSL_RETURN_IF_ERROR(last_read_status_);
  return current_;
}

void ClusterView::RefreshInBackground() {
  Refresh().IgnoreError();
  if (store_reachable_ && (!store_writable_ || absl::Now() >= next_write_check_time_)) {
    const absl::Status status = store_.CheckWritable();
    const bool was_writable = store_writable_.exchange(status.ok());
    LOG_IF(WARNING, was_writable && !status.ok()) << status.message();
    next_write_check_time_ = absl::Now() + kWriteCheckInterval;
  }
  absl::SleepFor(kRefreshBackoffPerShard * GetTopology()->placements.size());
}

absl::Status GalleryNotFoundError(std::string_view name) {
  return base::MakeError(v1::ERROR_REASON_GALLERY_NOT_FOUND, "there is no gallery ",
                         base::Quote(name), ": check the name, or create it");
}

absl::StatusOr<pb::GalleryRecord> ClusterView::GetGallery(std::string_view name) {
  std::shared_ptr<const placement::Topology> topology = GetTopology();
  if (!topology->status.ok() || topology->FindGallery(name) == nullptr) {
    ABSL_ASSIGN_OR_RETURN(topology, Refresh());
  }
  const pb::GalleryRecord* gallery = topology->FindGallery(name);
  if (gallery == nullptr) return GalleryNotFoundError(name);
  return *gallery;
}

absl::Status ClusterView::EditConfig(
    absl::FunctionRef<absl::Status(const placement::Topology&, pb::ClusterConfig&)> edit) {
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const auto topology, Refresh());
    pb::ClusterConfig config = topology->config;
    ABSL_RETURN_IF_ERROR(edit(*topology, config));
    const std::string old_value = topology->config.SerializeAsString();
    if (config.SerializeAsString() == old_value) return absl::OkStatus();
    config.set_version(config.version() + 1);
    StampChangedGalleries(*topology, config);
    const std::string new_value = config.SerializeAsString();
    ABSL_ASSIGN_OR_RETURN(const std::string current,
                          store_.CompareAndSwap(kConfigKey, old_value, new_value));
    if (current == new_value) return Refresh().status();
  }
}

void ClusterView::SetListener(std::function<void()> listener) {
  const absl::MutexLock lock(mutex_);
  listener_ = std::move(listener);
}

}  // namespace whorl::metadata
