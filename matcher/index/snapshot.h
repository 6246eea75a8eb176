#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "matcher/index/block.h"
#include "matcher/index/gallery_index.h"
#include "matcher/index/paged_vector.h"
#include "matcher/index/segment.h"

namespace whorl::index {

struct IndexedSubject {
  std::string id;
  std::string tag;
  // The block of each print, including rescaled prints. Empty if this element is free.
  absl::InlinedVector<uint32_t, 4> block_indexes;
  int print_count = 0;

  bool is_free() const { return block_indexes.empty(); }
};

using BlockVector = PagedVector<std::shared_ptr<const Block>>;
using SegmentVector = std::vector<std::shared_ptr<const Segment>>;

struct IndexSnapshot {
  // Returns new segments that contain exactly the prints of the subjects at `subject_indexes`.
  SegmentVector GatherPrints(std::span<const uint32_t> subject_indexes) const;

  BlockVector blocks;      // Free elements are null.
  SegmentVector segments;  // Each block is in exactly one.
  PagedVector<IndexedSubject> subjects;
  IndexSize size;
};

}  // namespace whorl::index
