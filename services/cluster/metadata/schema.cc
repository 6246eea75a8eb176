#include "services/cluster/metadata/schema.h"

#include <absl/strings/str_cat.h>

#include "services/common/base/errors.h"
#include "storage/file/frame.h"

namespace whorl::metadata {

std::string MakePlacementKey(uint32_t shard_index) { return absl::StrCat("shards/", shard_index); }
std::string MakeMemberKey(std::string_view worker) { return absl::StrCat("members/", worker); }
std::string MakeLeaseKey(std::string_view worker) { return absl::StrCat("present/", worker); }
std::string MakeGatewayKey(std::string_view gateway) { return absl::StrCat("gateways/", gateway); }

std::string SerializePlacement(const pb::Placement& placement) {
  return placement.epoch() == 0 ? "" : placement.SerializeAsString();
}

absl::StatusOr<placement::Topology> ParseTopology(const MetadataRecords& records) {
  placement::Topology topology;
  bool is_valid = true;
  const auto parse_record = [&](const std::string& key, google::protobuf::MessageLite& message) {
    const auto entry = records.find(key);
    if (entry != records.end()) is_valid &= message.ParseFromString(entry->second);
    return entry != records.end();
  };
  if (!parse_record(kConfigKey, topology.config)) {
    topology.status =
        base::MakeError(v1::ERROR_REASON_CLUSTER_UNAVAILABLE,
                        "etcd has no cluster configuration: run `whorl cluster init`");
  }
  constexpr uint32_t kMaxFormatVersion =
      std::max(file::kStorageFormatVersion, placement::kResizedFormatVersion);
  if (topology.config.format_version() > kMaxFormatVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("a newer release of Whorl has set up this cluster: its format version is ",
                     topology.config.format_version(), ", and the maximum is ", kMaxFormatVersion));
  }
  is_valid &= std::max(topology.config.shard_count(), topology.config.resize().shard_count()) <=
              placement::kMaxShards;
  if (is_valid) {
    topology.LoadPlacements([&](uint32_t shard_id) {
      pb::Placement placement;
      parse_record(MakePlacementKey(shard_id), placement);
      return placement;
    });
  }
  // A lease key sorts after its member key, so its value overrides the member's.
  for (const auto& [key, value] : records) {
    if (key.starts_with(MakeGatewayKey("")))
      parse_record(key, topology.gateways[key.substr(MakeGatewayKey("").size())]);
    const bool is_lease_key = key.starts_with(MakeLeaseKey(""));
    if (!is_lease_key && !key.starts_with(MakeMemberKey(""))) continue;
    pb::Member member;
    parse_record(key, member);
    if (is_lease_key) {
      topology.lease_expired_workers.erase(member.id());
    } else {
      topology.lease_expired_workers.insert(member.id());
    }
    topology.members[member.id()] = member;
  }
  if (!is_valid) return absl::DataLossError("the cluster metadata in etcd is corrupt");
  return topology;
}

}  // namespace whorl::metadata
