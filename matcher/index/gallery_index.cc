#include "matcher/index/gallery_index.h"

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/status/status_macros.h>
#include <absl/synchronization/mutex.h>

#include <optional>
#include <utility>

#include "matcher/index/snapshot.h"

namespace whorl::index {
namespace {

int64_t EstimateHeapBytes(const IndexedSubject& subject) {
  const auto get_heap_bytes = [](size_t byte_count, size_t inline_capacity) {
    return byte_count > inline_capacity ? byte_count : 0;
  };
  const size_t string_capacity = std::string().capacity();
  return get_heap_bytes(subject.id.size(), string_capacity) +
         get_heap_bytes(subject.tag.size(), string_capacity) +
         get_heap_bytes(subject.block_indexes.size() * sizeof(uint32_t), 4 * sizeof(uint32_t));
}

// Returns an index from `free_indexes`, or that of a new element of `elements` if there is none.
template <typename T>
uint32_t AllocateIndex(std::vector<uint32_t>& free_indexes, PagedVector<T>& elements) {
  if (free_indexes.empty()) return elements.AppendElement();
  const uint32_t index = free_indexes.back();
  free_indexes.pop_back();
  return index;
}

Segment::Blocks GetGroupBlocks(const BlockGroup& group, const BlockVector& all_blocks) {
  Segment::Blocks blocks;
  for (const uint32_t i : group.block_indexes) blocks.push_back(all_blocks[i]);
  return blocks;
}

// Brings `group` up to date with `all_blocks`, in which none of its blocks may remain.
void RemoveErasedPrints(BlockGroup& group, const BlockVector& all_blocks) {
  const auto is_current = [&](uint32_t block_index, const std::shared_ptr<const Block>& block) {
    return all_blocks[block_index] == block;
  };
  if (group.segment != nullptr &&
      std::ranges::equal(group.block_indexes, group.segment->blocks(), is_current)) {
    return;
  }
  const Segment::Blocks blocks = GetGroupBlocks(group, all_blocks);
  std::erase_if(group.block_indexes, [&](uint32_t i) { return all_blocks[i] == nullptr; });
  group.print_count = 0;
  for (const uint32_t i : group.block_indexes) group.print_count += all_blocks[i]->size();
  if (group.segment != nullptr && group.print_count > 0) {
    group.segment = std::make_shared<Segment>(*group.segment, blocks);
  }
}

}  // namespace

// Prints never move between blocks, and are added only to the open block of their class. A removal
// rebuilds the affected blocks and segments immediately, so no data of an erased subject remains.
class GalleryIndex::Impl {
 public:
  absl::Status ApplyUpdates(std::span<const SubjectUpdate> updates, bool should_publish)
      ABSL_LOCKS_EXCLUDED(write_mutex_, snapshot_mutex_) {
    std::vector<EntryPrint> prints;
    std::vector<size_t> offsets = {0};
    for (const SubjectUpdate& update : updates) {
      for (const std::string& entry : update.entries) {
        ABSL_RETURN_IF_ERROR(ParseIndexEntry(entry, prints));
      }
      offsets.push_back(prints.size());
    }

    const absl::MutexLock lock(write_mutex_);
    for (size_t i = 0; i < updates.size(); ++i) {
      RemoveSubject(updates[i].subject_id);
      AddSubject(updates[i], std::span(prints).subspan(offsets[i], offsets[i + 1] - offsets[i]));
    }
    BuildPendingBlocks();
    for (auto& [print_class, class_state] : classes_) {
      if (class_state.is_modified) UpdateClass(class_state, should_publish);
    }
    if (should_publish) PublishSnapshot();
    return absl::OkStatus();
  }

  std::vector<uint32_t> FindSubjectIndexes(std::span<const std::string_view> subject_ids)
      ABSL_LOCKS_EXCLUDED(write_mutex_) {
    std::vector<uint32_t> indexes;
    const absl::ReaderMutexLock lock(write_mutex_);
    for (const std::string_view subject_id : subject_ids) {
      const auto iterator = subject_indexes_.find(subject_id);
      if (iterator != subject_indexes_.end()) indexes.push_back(*iterator);
    }
    return indexes;
  }

  std::shared_ptr<const IndexSnapshot> GetSnapshot() const ABSL_LOCKS_EXCLUDED(snapshot_mutex_) {
    const absl::MutexLock lock(snapshot_mutex_);
    return snapshot_;
  }

 private:
  // Hashes and compares subject indexes by subject ID, so that each ID is stored only once.
  struct SubjectIdHashEq {
    using is_transparent = void;

    std::string_view GetId(std::string_view subject_id) const { return subject_id; }
    std::string_view GetId(uint32_t subject_index) const { return (*subjects)[subject_index].id; }
    size_t operator()(const auto& key) const { return absl::HashOf(GetId(key)); }
    bool operator()(const auto& a, const auto& b) const { return GetId(a) == GetId(b); }

    const PagedVector<IndexedSubject>* subjects;
  };

  // The next contents of a block. The members point into the current block and into the updates.
  struct PendingBlock {
    PrintClass print_class;
    std::vector<Block::Member> members;
  };

  struct ClassState {
    std::optional<uint32_t> open_block_index;
    std::shared_ptr<const Segment> open_segment;  // Of the open block alone.
    std::vector<BlockGroup> groups;               // Of the other blocks.
    bool is_modified = false;
  };

  PendingBlock& GetPendingBlock(uint32_t block_index) ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    const auto [iterator, is_new] = pending_blocks_.try_emplace(block_index);
    PendingBlock& pending_block = iterator->second;
    if (const Block* block = state_.blocks[block_index].get(); is_new && block != nullptr) {
      pending_block.print_class = block->print_class();
      for (int slot = 0; slot < block->size(); ++slot) {
        pending_block.members.push_back({block->subject_index(slot), block->coded_print(slot)});
      }
    }
    return pending_block;
  }

  void RemoveSubject(std::string_view subject_id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    const auto iterator = subject_indexes_.find(subject_id);
    if (iterator == subject_indexes_.end()) return;
    const uint32_t subject_index = *iterator;
    subject_indexes_.erase(iterator);
    const IndexedSubject subject = std::exchange(state_.subjects.GetMutable(subject_index), {});
    for (const uint32_t block_index : subject.block_indexes) {
      PendingBlock& pending_block = GetPendingBlock(block_index);
      std::erase_if(pending_block.members, [&](const Block::Member& member) {
        return member.subject_index == subject_index;
      });
      classes_[pending_block.print_class].is_modified = true;
    }
    // The free list is LIFO, so an updated subject keeps its index.
    free_subject_indexes_.push_back(subject_index);
    state_.size.print_count -= subject.print_count;
    heap_bytes_ -= EstimateHeapBytes(subject);
  }

  void AddSubject(const SubjectUpdate& update, std::span<const EntryPrint> prints)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    if (prints.empty()) return;
    const uint32_t subject_index = AllocateIndex(free_subject_indexes_, state_.subjects);
    IndexedSubject& subject = state_.subjects.GetMutable(subject_index);
    subject = {.id = update.subject_id, .tag = update.tag};
    subject.block_indexes.reserve(prints.size());
    for (const EntryPrint& entry_print : prints) {
      ClassState& class_state = classes_[entry_print.print_class];
      class_state.is_modified = true;
      if (!class_state.open_block_index) {
        class_state.open_block_index = AllocateIndex(free_block_indexes_, state_.blocks);
      }
      const uint32_t block_index = *class_state.open_block_index;
      subject.block_indexes.push_back(block_index);
      subject.print_count += !entry_print.is_rescaled;
      PendingBlock& pending_block = GetPendingBlock(block_index);
      pending_block.print_class = entry_print.print_class;
      pending_block.members.push_back({subject_index, entry_print.coded_print});
      if (pending_block.members.size() == Block::kMaxPrints) {
        class_state.groups.push_back({.block_indexes = {block_index}});
        class_state.open_block_index.reset();
      }
    }
    subject_indexes_.insert(subject_index);
    state_.size.print_count += subject.print_count;
    heap_bytes_ += EstimateHeapBytes(subject);
  }

  void BuildPendingBlocks() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    for (const auto& [block_index, pending_block] : pending_blocks_) {
      std::shared_ptr<const Block>& block = state_.blocks.GetMutable(block_index);
      if (block != nullptr) heap_bytes_ -= block->GetMemoryBytes();
      if (pending_block.members.empty()) {
        block = nullptr;
        free_block_indexes_.push_back(block_index);
      } else {
        block = std::make_shared<Block>(pending_block.print_class, pending_block.members);
        heap_bytes_ += block->GetMemoryBytes();
      }
    }
    pending_blocks_.clear();
  }

  // Unless `should_publish` is true, builds only the segments that later additions cannot replace.
  void UpdateClass(ClassState& class_state, bool should_publish) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    for (BlockGroup& group : class_state.groups) RemoveErasedPrints(group, state_.blocks);
    std::erase_if(class_state.groups,
                  [](const BlockGroup& group) { return group.print_count == 0; });
    MergeBlockGroups(class_state.groups);
    for (BlockGroup& group : class_state.groups) {
      if (group.segment == nullptr && (should_publish || !group.is_mergeable())) {
        group.segment = std::make_shared<Segment>(GetGroupBlocks(group, state_.blocks));
      }
    }
    const std::shared_ptr<const Block> open_block =
        class_state.open_block_index ? state_.blocks[*class_state.open_block_index] : nullptr;
    if (open_block == nullptr) {
      class_state.open_block_index.reset();
      class_state.open_segment = nullptr;
    } else if (should_publish && (class_state.open_segment == nullptr ||
                                  class_state.open_segment->blocks().front() != open_block)) {
      class_state.open_segment = std::make_shared<Segment>(Segment::Blocks{open_block});
    }
    class_state.is_modified = !should_publish;
  }

  void ListSegments() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    state_.segments.clear();
    for (const auto& [print_class, class_state] : classes_) {
      for (const BlockGroup& group : class_state.groups) state_.segments.push_back(group.segment);
      if (class_state.open_segment != nullptr) state_.segments.push_back(class_state.open_segment);
    }
  }

  void PublishSnapshot() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_)
      ABSL_LOCKS_EXCLUDED(snapshot_mutex_) {
    ListSegments();
    state_.size.subject_count = subject_indexes_.size();
    state_.size.memory_bytes = heap_bytes_ + state_.subjects.size() * sizeof(IndexedSubject) +
                               subject_indexes_.capacity() * (sizeof(uint32_t) + 1);
    for (const auto& segment : state_.segments) {
      state_.size.memory_bytes += segment->GetMemoryBytes();
    }
    auto snapshot =
        std::make_shared<const IndexSnapshot>(state_.blocks.CreateSnapshot(), state_.segments,
                                              state_.subjects.CreateSnapshot(), state_.size);
    // The previous snapshot is destroyed after the lock is released.
    const absl::MutexLock lock(snapshot_mutex_);
    snapshot_.swap(snapshot);
  }

  absl::Mutex write_mutex_;
  IndexSnapshot state_ ABSL_GUARDED_BY(write_mutex_);
  absl::flat_hash_set<uint32_t, SubjectIdHashEq, SubjectIdHashEq> subject_indexes_ ABSL_GUARDED_BY(
      write_mutex_){0, SubjectIdHashEq{&state_.subjects}, SubjectIdHashEq{&state_.subjects}};
  absl::btree_map<PrintClass, ClassState> classes_ ABSL_GUARDED_BY(write_mutex_);
  absl::flat_hash_map<uint32_t, PendingBlock> pending_blocks_ ABSL_GUARDED_BY(write_mutex_);
  std::vector<uint32_t> free_subject_indexes_ ABSL_GUARDED_BY(write_mutex_);
  std::vector<uint32_t> free_block_indexes_ ABSL_GUARDED_BY(write_mutex_);
  int64_t heap_bytes_ ABSL_GUARDED_BY(write_mutex_) = 0;

  mutable absl::Mutex snapshot_mutex_;
  std::shared_ptr<const IndexSnapshot> snapshot_ ABSL_GUARDED_BY(snapshot_mutex_) =
      std::make_shared<IndexSnapshot>();
};

GalleryIndex::GalleryIndex() : impl_(std::make_unique<Impl>()) {}
GalleryIndex::~GalleryIndex() = default;

absl::Status GalleryIndex::ApplyUpdates(std::span<const SubjectUpdate> updates) {
  return impl_->ApplyUpdates(updates, /*should_publish=*/true);
}

absl::Status GalleryIndex::StageUpdates(std::span<const SubjectUpdate> updates) {
  return impl_->ApplyUpdates(updates, /*should_publish=*/false);
}

std::shared_ptr<const IndexSnapshot> GalleryIndex::GetSnapshot() const {
  return impl_->GetSnapshot();
}

std::vector<uint32_t> GalleryIndex::FindSubjectIndexes(
    std::span<const std::string_view> subject_ids) const {
  return impl_->FindSubjectIndexes(subject_ids);
}

IndexSize GalleryIndex::GetSize() const { return GetSnapshot()->size; }

}  // namespace whorl::index
