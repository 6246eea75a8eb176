#pragma once

#include <string>

#include "services/cluster/metadata/metadata_store.h"
#include "services/cluster/metadata/schema.h"
#include "services/common/base/periodic_task.h"
#include "services/common/base/random_id.h"
#include "services/common/base/version.h"

namespace whorl::metadata {

// Lists a node without the worker role in the metadata store, for as long as this object exists.
class GatewayRegistration {
 public:
  // `store` must outlive this object.
  GatewayRegistration(MetadataStore& store, const std::string& address)
      : store_(store),
        heartbeat_task_(kLeaseRenewalInterval, [this, address] { SendHeartbeat(address); }) {}
  ~GatewayRegistration() {
    heartbeat_task_.Stop();
    store_.RevokeLease();
  }

 private:
  void SendHeartbeat(const std::string& address) {
    pb::Member member;
    member.set_address(address);
    member.set_version(base::kVersion);
    // ClusterView reports an unreachable store.
    store_.RenewLease(key_, member.SerializeAsString()).IgnoreError();
  }

  MetadataStore& store_;
  const std::string key_ = MakeGatewayKey(base::FormatHexId(base::GenerateRandomId()));
  base::PeriodicTask heartbeat_task_;
};

}  // namespace whorl::metadata
