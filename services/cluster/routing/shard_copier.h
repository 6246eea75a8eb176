#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "services/cluster/placement/layout.h"

namespace whorl::routing {

// Copies the committed records of one shard to the shards of another layout, in rounds. A round
// begins with a barrier and copies what changed since the previous one. It omits pending
// enrollments, which then restart their duplicate check. It does no I/O, and every action may be
// repeated or delayed. Not thread-safe.
class ShardCopier {
 public:
  // Operations to write, or a query to run on the shard.
  using Action = std::variant<std::vector<pb::Operation>, pb::Query>;

  ShardCopier(uint32_t shard_id, const placement::Layout& target);

  // Returns the action to perform, which stays the same until it has succeeded.
  const Action& action() const { return action_; }
  // `results` has one element per operation. Returns the first error, if any.
  absl::Status OnWriteDone(std::span<const pb::OperationResult> results);
  void OnReadDone(pb::QueryResult result);

  uint32_t shard_id() const { return shard_id_; }
  // The number of completed rounds.
  int round_count() const { return round_count_; }
  // The number of records in the latest completed round.
  int64_t last_round_record_count() const { return last_round_record_count_; }
  // If nonzero, the copy is complete for as long as the shard has this seal.
  uint64_t copied_seal_version() const { return copied_seal_version_; }

 private:
  void BeginRound();
  void PlanNextRead();

  uint32_t shard_id_;
  placement::Layout target_;
  Action action_;
  int round_count_ = 0;
  int64_t record_count_ = 0, last_round_record_count_ = 0;
  uint64_t copied_sequence_ = 0, copied_seal_version_ = 0;

  pb::OperationResult barrier_;
  bool is_exporting_ = false;
  std::string export_cursor_;
  // The keys whose records were newer than the barrier of this round and of the previous one. Such
  // a record may never be committed, and may hide a committed one that no later export returns.
  std::set<std::string> deferred_keys_, previously_deferred_keys_;
};

}  // namespace whorl::routing
