#include "matcher/index/snapshot.h"

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace whorl::index {

SegmentVector IndexSnapshot::GatherPrints(std::span<const uint32_t> subject_indexes) const {
  std::vector<bool> is_requested(subjects.size());
  absl::btree_set<uint32_t> block_indexes;
  for (const uint32_t subject_index : subject_indexes) {
    is_requested[subject_index] = true;
    const IndexedSubject& subject = subjects[subject_index];
    block_indexes.insert(subject.block_indexes.begin(), subject.block_indexes.end());
  }
  absl::btree_map<PrintClass, std::vector<Block::Member>> members_by_class;
  for (const uint32_t block_index : block_indexes) {
    const Block& block = *blocks[block_index];
    std::vector<Block::Member>& members = members_by_class[block.print_class()];
    for (int slot = 0; slot < block.size(); ++slot) {
      if (!is_requested[block.subject_index(slot)]) continue;
      members.push_back({block.subject_index(slot), block.coded_print(slot)});
    }
  }
  SegmentVector result;
  for (const auto& [print_class, members] : members_by_class) {
    Segment::Blocks segment_blocks;
    for (std::span remaining = members; !remaining.empty();) {
      const size_t print_count = std::min<size_t>(remaining.size(), Block::kMaxPrints);
      segment_blocks.push_back(std::make_shared<Block>(print_class, remaining.first(print_count)));
      remaining = remaining.subspan(print_count);
      if (remaining.empty() || segment_blocks.size() == Segment::kMaxPrints / Block::kMaxPrints) {
        result.push_back(std::make_shared<Segment>(std::exchange(segment_blocks, {})));
      }
    }
  }
  return result;
}

}  // namespace whorl::index
