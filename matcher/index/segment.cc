#include "matcher/index/segment.h"

#include <array>
#include <bit>
#include <numeric>
#include <utility>

namespace whorl::index {
namespace {

// From this size on, the offsets of all keys take at most 32 bytes per print.
constexpr int kMinGridListPrintCount = 2048;

int SumOverBlocks(const Segment::Blocks& blocks, int (Block::*get_count)() const) {
  int sum = 0;
  for (const auto& block : blocks) sum += block == nullptr ? 0 : (*block.*get_count)();
  return sum;
}

int SelectKeyShift(const Segment::Blocks& blocks) {
  return SumOverBlocks(blocks, &Block::size) >= kMinGridListPrintCount
             ? 0
             : std::countr_zero<unsigned>(kGridCellCount);
}

// The keys and locations of one print's minutiae.
struct PrintKeys {
  PrintKeys(CodedPrint coded_print, int key_shift) {
    for (int i = 0; i < coded_print.minutia_count; ++i) {
      const int x = QuantizeCoordinate(coded_print.x()[i]);
      const int y = QuantizeCoordinate(coded_print.y()[i]);
      locations[i] = y << 4 | x;
      list_indexes[i] = MakeKey(coded_print.angles()[i] / kDirectionBinWidth,
                                coded_print.code_bytes(0)[i] % kPrefixCount, y / 2, x / 2) >>
                        key_shift;
    }
  }

  std::array<uint16_t, kMaxCodedMinutiae> list_indexes;
  std::array<uint8_t, kMaxCodedMinutiae> locations;
};

}  // namespace

Segment::Segment(Blocks blocks, int key_shift)
    : blocks_(std::move(blocks)),
      key_shift_(key_shift),
      plane_stride_(SumOverBlocks(blocks_, &Block::minutia_count) + kPaddingCount),
      postings_(plane_stride_ * (kPlaneCount + sizeof(uint16_t))),
      list_offsets_((kKeyCount >> key_shift) + 1) {
  std::erase(blocks_, nullptr);
  minutia_counts_.reserve(SumOverBlocks(blocks_, &Block::size) + kPaddingCount);
  subject_indexes_.reserve(minutia_counts_.capacity());
  for (const auto& block : blocks_) {
    first_slots_.push_back(first_slots_.back() + block->size());
    for (int i = 0; i < block->size(); ++i) {
      minutia_counts_.push_back(block->coded_print(i).minutia_count);
      subject_indexes_.push_back(block->subject_index(i));
    }
  }
  minutia_counts_.resize(size() + kPaddingCount);
}

Segment::Segment(const Blocks& blocks) : Segment(blocks, SelectKeyShift(blocks)) {
  const auto for_each_print = [&](const auto& visit) {
    for (int slot = 0; const auto& block : blocks_) {
      for (int i = 0; i < block->size(); ++i, ++slot) {
        const CodedPrint coded_print = block->coded_print(i);
        visit(slot, coded_print, PrintKeys(coded_print, key_shift_));
      }
    }
  };
  for_each_print([&](int /*slot*/, CodedPrint coded_print, const PrintKeys& keys) {
    for (int i = 0; i < coded_print.minutia_count; ++i) ++list_offsets_[keys.list_indexes[i] + 1];
  });
  std::partial_sum(list_offsets_.begin(), list_offsets_.end(), list_offsets_.begin());

  // Scattering whole postings, and then splitting them into planes, has few cache misses.
  static_assert(kPlaneCount == sizeof(uint32_t));
  const size_t posting_count = list_offsets_.back();
  const auto postings = std::make_unique_for_overwrite<uint32_t[]>(posting_count);
  uint16_t* const slots = mutable_slots();
  std::vector<uint32_t> next_offsets = list_offsets_;
  for_each_print([&](int slot, CodedPrint coded_print, const PrintKeys& keys) {
    std::array<uint32_t, kMaxCodedMinutiae> values;
    for (int i = 0; i < coded_print.minutia_count; ++i) {
      uint32_t code = 0;
      for (int byte = 0; byte < 4; ++byte) {
        code |= uint32_t{coded_print.code_bytes(byte)[i]} << 8 * byte;
      }
      values[i] = code % (1 << kPostedBits) >> kPrefixBits | uint32_t{keys.locations[i]}
                                                                 << 8 * kCodePlaneCount;
    }
    for (int i = 0; i < coded_print.minutia_count; ++i) {
      const uint32_t offset = next_offsets[keys.list_indexes[i]]++;
      postings[offset] = values[i];
      slots[offset] = slot;
    }
  });
  for (int plane = 0; plane < kPlaneCount; ++plane) {
    std::transform(
        postings.get(), postings.get() + posting_count, postings_.data() + plane * plane_stride_,
        [plane](uint32_t posting) { return static_cast<uint8_t>(posting >> 8 * plane); });
  }
}

Segment::Segment(const Segment& source, const Blocks& blocks) : Segment(blocks, source.key_shift_) {
  constexpr uint16_t kRemovedSlot = UINT16_MAX;
  std::vector<uint16_t> new_slots;
  new_slots.reserve(source.size());
  for (size_t i = 0, slot = 0; i < blocks.size(); ++i) {
    const Block& old_block = *source.blocks_[i];
    const int size = blocks[i] == nullptr ? 0 : blocks[i]->size();
    for (int old_index = 0, index = 0; old_index < old_block.size(); ++old_index) {
      const bool is_retained =
          index < size && blocks[i]->subject_index(index) == old_block.subject_index(old_index);
      new_slots.push_back(is_retained ? slot++ : kRemovedSlot);
      index += is_retained;
    }
  }

  // Copies the runs between the removed postings.
  uint16_t* const slots = mutable_slots();
  const uint16_t* const old_slots = source.slots();
  const uint32_t old_count = source.list_offsets_.back();
  size_t list_index = 0;
  for (uint32_t begin = 0, offset = 0; begin <= old_count;) {
    const uint32_t removed_count = begin - offset;
    uint32_t end = begin;
    for (; end < old_count && new_slots[old_slots[end]] != kRemovedSlot; ++end) {
      slots[end - removed_count] = new_slots[old_slots[end]];
    }
    for (int plane = 0; plane < kPlaneCount; ++plane) {
      std::copy_n(source.planes() + plane * source.plane_stride_ + begin, end - begin,
                  postings_.data() + plane * plane_stride_ + offset);
    }
    for (; list_index < list_offsets_.size() && source.list_offsets_[list_index] <= end;
         ++list_index) {
      list_offsets_[list_index] = source.list_offsets_[list_index] - removed_count;
    }
    offset += end - begin;
    begin = end + 1;
  }
}

int64_t Segment::GetMemoryBytes() const {
  return sizeof(Segment) + postings_.size() + minutia_counts_.size() +
         (list_offsets_.size() + subject_indexes_.size()) * sizeof(uint32_t) +
         blocks_.size() * (sizeof(Blocks::value_type) + sizeof(int));
}

void MergeBlockGroups(std::vector<BlockGroup>& groups) {
  // A merge must multiply the size of its largest group by this, or nearly fill a segment.
  constexpr int kMinGrowthFactor = 4;
  constexpr int kNearlyFullPrintCount = Segment::kMaxPrints * 3 / 4;
  while (true) {
    std::ranges::stable_sort(groups, {}, &BlockGroup::print_count);
    size_t merge_count = 0;
    int total = 0;
    for (size_t i = 0; i < groups.size(); ++i) {
      const int print_count = groups[i].print_count;
      total += print_count;
      if (total > Segment::kMaxPrints || !groups[i].is_mergeable()) break;
      if (total >= std::min(kMinGrowthFactor * print_count, kNearlyFullPrintCount)) {
        merge_count = i + 1;
      }
    }
    if (merge_count < 2) return;
    BlockGroup merged;
    for (const BlockGroup& group : std::span(groups).first(merge_count)) {
      merged.block_indexes.append_range(group.block_indexes);
      merged.print_count += group.print_count;
    }
    groups.erase(groups.begin(), groups.begin() + merge_count);
    groups.push_back(std::move(merged));
  }
}

}  // namespace whorl::index
