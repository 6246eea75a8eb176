#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "services/common/rpc/transport.h"

namespace whorl::metadata {

inline constexpr absl::Duration kLeaseRenewalInterval = absl::Milliseconds(400);

using MetadataRecords = std::map<std::string, std::string>;

// The linearizable key-value store for galleries, members and placements. An empty value represents
// a missing key. After an error, a write may or may not have taken effect. Thread-safe.
class MetadataStore {
 public:
  virtual ~MetadataStore() = default;

  // Returns all records, as of some time after the call began.
  virtual absl::StatusOr<MetadataRecords> ReadAll() = 0;

  // Sets `key` to `value` if its value is `expected`. Returns its value afterwards.
  virtual absl::StatusOr<std::string> CompareAndSwap(const std::string& key,
                                                     const std::string& expected,
                                                     const std::string& value) = 0;
  virtual absl::Status Put(const std::string& key, const std::string& value) = 0;

  // Returns an error if the store is unreachable or rejects writes. Changes nothing.
  virtual absl::Status CheckWritable() = 0;

  // Sets this process's single leased key, which expires unless this is called every
  // kLeaseRenewalInterval. Must not be called concurrently with itself or with RevokeLease.
  virtual absl::Status RenewLease(const std::string& key, const std::string& value) = 0;
  virtual void RevokeLease() = 0;

  // Calls `listener`, from any thread, whenever a record may have changed. Null stops the watch.
  virtual void Watch(std::function<void()> listener) = 0;
};

// Returns a store backed by etcd, which fails over among the `endpoints` of one etcd cluster.
std::unique_ptr<MetadataStore> ConnectToEtcd(const std::vector<std::string>& endpoints,
                                             const rpc::Transport& transport);

// Returns a store for a standalone process, backed by the file at `path`, which need not exist.
absl::StatusOr<std::unique_ptr<MetadataStore>> OpenLocalMetadata(const std::filesystem::path& path);

}  // namespace whorl::metadata
