#include "matcher/index/block.h"

namespace whorl::index {

Block::Block(PrintClass print_class, std::span<const Member> members)
    : print_class_(print_class),
      print_offsets_(members.size() + 1),
      subject_indexes_(members.size()) {
  for (size_t slot = 0; slot < members.size(); ++slot) {
    subject_indexes_[slot] = members[slot].subject_index;
    print_offsets_[slot + 1] = print_offsets_[slot] + members[slot].coded_print.minutia_count;
  }
  records_.reserve(minutia_count() * CodedPrint::kBytesPerMinutia + kPaddingBytes);
  for (const Member& member : members) {
    records_.append_range(std::span(member.coded_print.data, member.coded_print.byte_count()));
  }
  records_.resize(records_.size() + kPaddingBytes);
}

int64_t Block::GetMemoryBytes() const {
  return sizeof(Block) + records_.size() + print_offsets_.size() * sizeof(uint16_t) +
         subject_indexes_.size() * sizeof(uint32_t);
}

}  // namespace whorl::index
