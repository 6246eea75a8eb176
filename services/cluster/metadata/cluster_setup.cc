#include "services/cluster/metadata/cluster_setup.h"

#include <absl/status/status_macros.h>
#include <absl/time/clock.h>

#include "services/cluster/metadata/schema.h"
#include "services/common/base/errors.h"
#include "services/common/base/random_id.h"
#include "storage/file/frame.h"

namespace whorl::metadata {

absl::StatusOr<placement::Topology> ReadTopology(MetadataStore& store) {
  ABSL_ASSIGN_OR_RETURN(const MetadataRecords records, store.ReadAll());
  return ParseTopology(records);
}

absl::StatusOr<pb::ClusterConfig> InitCluster(MetadataStore& store, int shard_count,
                                              int replica_count) {
  ABSL_RETURN_IF_ERROR(placement::CheckLayoutCounts(shard_count, replica_count));
  ABSL_ASSIGN_OR_RETURN(const placement::Topology topology, ReadTopology(store));
  for (const auto& [id, member] : topology.members) {
    if (topology.config.version() == 0 && member.needs_recovery()) {
      return absl::FailedPreconditionError(
          absl::StrCat("worker ", member.address(),
                       " has the data of an existing cluster: run `whorl cluster recover`"));
    }
  }
  pb::ClusterConfig config;
  config.set_format_version(file::kStorageFormatVersion);
  config.set_cluster_id(base::FormatHexId(base::GenerateRandomId()));
  config.set_version(1);
  config.set_shard_count(shard_count);
  config.set_replica_count(replica_count);
  pb::GalleryRecord& gallery = *config.add_galleries();
  gallery.set_id(placement::kDefaultGalleryId);
  gallery.set_name(placement::kDefaultGallery);
  gallery.set_create_time_us(absl::ToUnixMicros(absl::Now()));
  ABSL_ASSIGN_OR_RETURN(const std::string stored,
                        store.CompareAndSwap(kConfigKey, "", config.SerializeAsString()));
  if (!config.ParseFromString(stored) || std::cmp_not_equal(config.shard_count(), shard_count) ||
      std::cmp_not_equal(config.replica_count(), replica_count)) {
    return absl::AlreadyExistsError(
        absl::StrCat("there is already a cluster, of ", config.shard_count(), " shards with ",
                     config.replica_count(),
                     " replicas each; to change the layout, run `whorl cluster resize`"));
  }
  return config;
}

}  // namespace whorl::metadata
