#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "matcher/index/block.h"
#include "matcher/index/page_buffer.h"

namespace whorl::index {

// The key of a minutia consists of its direction bin, its code prefix, and the row and column of
// its grid cell, in order of significance.
inline constexpr int kDirectionBinCount = 16;
inline constexpr int kDirectionBinWidth = print::kFullCircle / kDirectionBinCount;
inline constexpr int kPrefixCount = 1 << kPrefixBits;
inline constexpr int kGridSide = 8;
inline constexpr int kGridCellCount = kGridSide * kGridSide;
inline constexpr int kKeyCount = kDirectionBinCount * kPrefixCount * kGridCellCount;

// A posting stores each coordinate as a nibble, in steps of half a grid cell. The outermost steps
// also contain everything beyond them.
inline constexpr int kLocationStep = 9;  // In kCoordinateUnit.
inline constexpr int kLocationStepCount = 2 * kGridSide;

constexpr int QuantizeCoordinate(int coordinate) {
  constexpr int kRange = kLocationStep * kLocationStepCount;
  return std::clamp(coordinate + kRange / 2, 0, kRange - 1) / kLocationStep;
}

constexpr int MakeKey(int direction_bin, int prefix, int row, int column) {
  return (direction_bin * kPrefixCount + prefix) * kGridCellCount + row * kGridSide + column;
}

// An inverted index of the minutiae of several blocks of one class. The prints are numbered by
// slot, in block order. Immutable.
class Segment {
 public:
  static constexpr int kMaxPrints = 1 << 14;
  // A posting has one byte in each plane: its code bits after the prefix, then its location, with
  // x in the low nibble.
  static constexpr int kCodePlaneCount = (kPostedBits - kPrefixBits) / 8;
  static constexpr int kPlaneCount = kCodePlaneCount + 1;
  // Kernels may read this many elements past the end of a plane, of slots() or of minutia_counts().
  static constexpr int kPaddingCount = 64;

  using Blocks = std::vector<std::shared_ptr<const Block>>;

  // Indexes `blocks`, which must be nonempty and have at most kMaxPrints prints of one class.
  explicit Segment(const Blocks& blocks);

  // Copies `source` without some subjects, which is several times faster than indexing the rest.
  // Each of `blocks` is the corresponding block of `source` without their prints, or null if no
  // print remains in it. At least one must not be null.
  Segment(const Segment& source, const Blocks& blocks);

  const Blocks& blocks() const { return blocks_; }
  PrintClass print_class() const { return blocks_.front()->print_class(); }
  int size() const { return first_slots_.back(); }

  uint32_t subject_index(int slot) const { return subject_indexes_[slot]; }

  CodedPrint GetCodedPrint(int slot) const {
    const int i = std::ranges::upper_bound(first_slots_, slot) - first_slots_.begin() - 1;
    return blocks_[i]->coded_print(slot - first_slots_[i]);
  }

  // To save memory, a small segment has one list for all grid cells of a direction bin and prefix.
  bool has_grid_lists() const { return key_shift_ == 0; }

  // Return the offsets of the first posting in the list that contains `key`, and of its end.
  uint32_t GetListBegin(int key) const { return list_offsets_[key >> key_shift_]; }
  uint32_t GetListEnd(int key) const { return list_offsets_[(key >> key_shift_) + 1]; }

  size_t plane_stride() const { return plane_stride_; }
  const uint8_t* planes() const { return postings_.data(); }
  // Returns the slot of each posting.
  const uint16_t* slots() const {
    return reinterpret_cast<const uint16_t*>(planes() + kPlaneCount * plane_stride_);
  }
  // Returns the minutia count of each slot.
  const uint8_t* minutia_counts() const { return minutia_counts_.data(); }

  // Excludes the blocks.
  int64_t GetMemoryBytes() const;

 private:
  // Allocates the postings of `blocks`, omitting null ones, and leaves them empty.
  Segment(Blocks blocks, int key_shift);

  uint16_t* mutable_slots() {
    return reinterpret_cast<uint16_t*>(postings_.data() + kPlaneCount * plane_stride_);
  }

  Blocks blocks_;
  int key_shift_;
  size_t plane_stride_;
  PageBuffer postings_;
  std::vector<uint32_t> list_offsets_;
  std::vector<int> first_slots_ = {0};  // For each block, then the total.
  std::vector<uint8_t> minutia_counts_;
  std::vector<uint32_t> subject_indexes_;
};

// A nonempty list of blocks that are, or are to be, indexed together.
struct BlockGroup {
  std::vector<uint32_t> block_indexes;
  int print_count = 0;
  std::shared_ptr<const Segment> segment;  // Null if it must be built.

  bool is_mergeable() const { return print_count <= Segment::kMaxPrints / 2; }
};

// Merges small `groups` of one class, so that few are small, and each print is reindexed only a few
// times while a gallery grows.
void MergeBlockGroups(std::vector<BlockGroup>& groups);

}  // namespace whorl::index
