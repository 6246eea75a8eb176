#include "matcher/index/kernels.h"

#include <algorithm>
#include <bit>
#include <memory>

#include "matcher/simd/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "matcher/index/kernels.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.
#include <hwy/highway.h>
#include <hwy/cache_control.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace whorl::index::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int kCacheLineBytes = 64;
using ByteTag = hn::CappedTag<uint8_t, kCacheLineBytes>;

// Broadcasts a byte that `repeated_byte` holds four times.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> BroadcastByte(Tag d, uint32_t repeated_byte) {
  return hn::BitCast(d, hn::Set(hn::Repartition<uint32_t, Tag>(), repeated_byte));
}

// The postings that a key range selects. In a segment without grid lists, they include those of
// the other grid cells.
struct PostingRun {
  uint32_t begin, end;
  const ScanPlan::KeyRange* range;
};

// Prefetches the postings of a sequence of runs, one vector at a time.
class RunPrefetcher {
 public:
  RunPrefetcher(const Segment& segment, std::span<const PostingRun> runs)
      : planes_(segment.planes()),
        plane_stride_(segment.plane_stride()),
        slots_(segment.slots()),
        run_(runs.data()),
        last_run_(&runs.back()),
        offset_(run_->begin) {}

  HWY_INLINE void PrefetchVector() {
    constexpr size_t kLaneCount = hn::MaxLanes(ByteTag());
    // A vector may span two cache lines, so the start of a run needs a further line.
    if (offset_ >= run_->end && run_ != last_run_) {
      offset_ = (++run_)->begin;
      PrefetchPostings(offset_);
    }
    offset_ = std::min<size_t>(offset_ + kLaneCount, run_->end);
    PrefetchPostings(offset_);
    if (kLaneCount == kCacheLineBytes) __builtin_prefetch(slots_ + offset_ - kLaneCount / 2);
  }

 private:
  HWY_INLINE void PrefetchPostings(size_t offset) const {
    for (int i = 0; i < Segment::kPlaneCount; ++i) {
      __builtin_prefetch(planes_ + i * plane_stride_ + offset);
    }
    __builtin_prefetch(slots_ + offset);
  }

  const uint8_t* planes_;
  size_t plane_stride_;
  const uint16_t* slots_;
  const PostingRun *run_, *last_run_;
  size_t offset_;
};

// Buffers the postings that have evidence, and adds them in batches, because a branch per posting
// would be unpredictable.
class EvidenceAccumulator {
 public:
  EvidenceAccumulator(const uint16_t* slots, ScanEvidence& evidence)
      : slots_(slots), evidence_(evidence) {}

  // Adds the `values` of the postings from `offset` on, in the lanes of `hit_mask`.
  HWY_INLINE void AddVector(size_t offset, hn::Vec<ByteTag> values, uint64_t hit_mask) {
    hn::Store(values, ByteTag(), values_[vector_count_]);
    offsets_[vector_count_] = offset;
    // A vector has a few hits. Writing this many unconditionally avoids most branches.
    constexpr int kHitBatchSize = std::max<int>(hn::MaxLanes(ByteTag()) / 8, 2);
    uint16_t* output = hits_ + hit_count_;
    hit_count_ += std::popcount(hit_mask);
#if HWY_TARGET <= HWY_AVX3_DL && HWY_ARCH_X86
    // One instruction lists the hits.
    const hn::Rebind<uint16_t, hn::Half<ByteTag>> d16;
    const auto lanes = hn::Compress(hn::Iota(ByteTag(), 0), hn::Mask<ByteTag>{hit_mask});
    const auto base = hn::Set(d16, vector_count_ * kCacheLineBytes);
    hn::StoreU(hn::PromoteLowerTo(d16, lanes) + base, d16, output);
    if (std::popcount(hit_mask) > 4 * kHitBatchSize) {
      hn::StoreU(hn::PromoteUpperTo(d16, lanes) + base, d16, output + hn::Lanes(d16));
    }
#else
    do {
      HWY_UNROLL(8)
      for (int i = 0; i < kHitBatchSize; ++i, hit_mask &= hit_mask - 1) {
        int hit = vector_count_ * kCacheLineBytes + std::countr_zero(hit_mask);
        hwy::PreventElision(hit);  // Prevents packing the hits into a vector, which is slower.
        *output++ = hit;
      }
    } while (hit_mask != 0);
#endif
    if (++vector_count_ == kVectorCapacity) Flush();
  }

  HWY_INLINE void Flush() {
    for (const size_t hit : std::span(hits_, hit_count_)) {
      const size_t vector = hit / kCacheLineBytes, lane = hit % kCacheLineBytes;
      evidence_[slots_[offsets_[vector] + lane]] += values_[vector][lane];
    }
    vector_count_ = hit_count_ = 0;
  }

 private:
  static constexpr int kVectorCapacity = 32;

  const uint16_t* slots_;
  ScanEvidence& evidence_;
  size_t vector_count_ = 0, hit_count_ = 0;
  uint32_t offsets_[kVectorCapacity];
  uint16_t hits_[(kVectorCapacity + 1) * kCacheLineBytes];
  HWY_ALIGN_MAX uint8_t values_[kVectorCapacity][kCacheLineBytes];
};

template <bool kHasGridLists>
void ScanRuns(const Segment& segment, const ScanPlan& plan, std::span<const PostingRun> runs,
              ScanEvidence& evidence) {
  constexpr int kPrefetchPostingCount = 1024;
  const ByteTag d;
  const uint8_t* const planes = segment.planes();
  const size_t plane_stride = segment.plane_stride();
  RunPrefetcher prefetcher(segment, runs);
  for (size_t i = 0; i < kPrefetchPostingCount; i += hn::Lanes(d)) prefetcher.PrefetchVector();
  EvidenceAccumulator accumulator(segment.slots(), evidence);
  for (const PostingRun& run : runs) {
    const ScanPlan::KeyRange range = *run.range;
    const auto& tables = plan.tables[range.minutia_index].nibbles;
    const auto max_evidence = hn::Set(d, range.max_evidence);
    for (size_t offset = run.begin; offset < run.end; offset += hn::Lanes(d)) {
      prefetcher.PrefetchVector();
      const auto load_plane = [&](int plane) HWY_ATTR {
        return hn::LoadU(d, planes + plane * plane_stride + offset);
      };
      const auto get_penalty = [&](int plane) HWY_ATTR {
        const auto bytes = load_plane(plane);
        return hn::TableLookupBytes(hn::LoadDup128(d, tables[2 * plane].data()),
                                    bytes & hn::Set(d, 15)) +
               hn::TableLookupBytes(hn::LoadDup128(d, tables[2 * plane + 1].data()),
                                    hn::ShiftRight<4>(bytes));
      };
      static_assert(Segment::kPlaneCount == 4);
      const auto values =
          hn::SaturatedSub(hn::SaturatedSub(max_evidence, get_penalty(0) + get_penalty(1)),
                           get_penalty(2) + get_penalty(3));
      auto is_hit = values != hn::Zero(d);
      if constexpr (!kHasGridLists) {
        static_assert(kGridSide == 8);
        const auto locations = load_plane(Segment::kCodePlaneCount);
        const auto cells = (hn::ShiftRight<2>(locations) & hn::Set(d, 0x38)) |
                           (hn::ShiftRight<1>(locations) & hn::Set(d, 7));
        is_hit = hn::And(is_hit, cells - hn::Set(d, range.first_key % kGridCellCount) <=
                                     hn::Set(d, range.last_key - range.first_key));
      }
      const size_t count = std::min<size_t>(run.end - offset, kCacheLineBytes);
      accumulator.AddVector(offset, values,
                            hn::BitsFromMask(d, is_hit) & UINT64_MAX >> (kCacheLineBytes - count));
    }
  }
  accumulator.Flush();
}

int64_t ScanSegmentImpl(const Segment& segment, const ScanPlan& plan, ScanEvidence& evidence) {
  std::fill_n(evidence.begin(), segment.size() + Segment::kPaddingCount, 0);
  const auto runs = std::make_unique_for_overwrite<PostingRun[]>(plan.key_ranges.size());
  size_t run_count = 0;
  int64_t posting_count = 0;
  for (const ScanPlan::KeyRange& range : plan.key_ranges) {
    const PostingRun run{segment.GetListBegin(range.first_key), segment.GetListEnd(range.last_key),
                         &range};
    runs[run_count] = run;
    run_count += run.begin != run.end;
    posting_count += run.end - run.begin;
  }
  if (run_count == 0) return 0;
  (segment.has_grid_lists() ? ScanRuns<true> : ScanRuns<false>)(segment, plan,
                                                                {runs.get(), run_count}, evidence);
  return posting_count;
}

using FloatTag = hn::CappedTag<float, 16>;
using IntTag = hn::RebindToSigned<FloatTag>;

void FindPassingSlotsImpl(const Segment& segment, const ScanEvidence& evidence,
                          MinEvidenceRoot min_root, std::vector<uint16_t>& slots) {
  const FloatTag d;
  const auto load_floats = [&]<typename T>(const T* values) HWY_ATTR {
    return hn::ConvertTo(d, hn::PromoteTo(IntTag(), hn::LoadU(hn::Rebind<T, FloatTag>(), values)));
  };
  slots.clear();
  const int slot_count = segment.size();
  for (int first = 0; first < slot_count; first += Segment::kPaddingCount) {
    uint64_t mask = 0;
    for (size_t i = 0; i < Segment::kPaddingCount; i += hn::Lanes(d)) {
      const auto counts = load_floats(segment.minutia_counts() + first + i);
      const auto root =
          hn::ZeroIfNegative(hn::Set(d, min_root.intercept) + hn::Set(d, min_root.slope) * counts);
      mask |= hn::BitsFromMask(d, load_floats(&evidence[first + i]) >= root * root) << i;
    }
    for (; mask != 0; mask &= mask - 1) slots.push_back(first + std::countr_zero(mask));
  }
  while (!slots.empty() && slots.back() >= slot_count) slots.pop_back();
}

// A GroupTag vector holds one code byte of a group of minutiae; a MultiGroupTag vector holds one,
// two or four consecutive code bytes.
using GroupTag = hn::FixedTag<uint8_t, kGroupSize>;
using MultiGroupTag = hn::CappedTag<uint8_t, 4 * kGroupSize>;
constexpr int kCodeBytesPerVector = hn::MaxLanes(MultiGroupTag()) / kGroupSize;

template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadGroups(Tag d, const uint8_t* first, size_t stride) {
  if constexpr (hn::MaxLanes(Tag()) == kGroupSize) {
    return hn::LoadU(d, first);
  } else {
    const hn::Half<Tag> half;
    const uint8_t* const middle = first + hn::MaxLanes(half) / kGroupSize * stride;
    return hn::Combine(d, LoadGroups(half, middle, stride), LoadGroups(half, first, stride));
  }
}

template <typename Tag>
HWY_INLINE hn::Vec<GroupTag> AddGroups(Tag, hn::Vec<Tag> sums) {
  if constexpr (hn::MaxLanes(Tag()) == kGroupSize) {
    return sums;
  } else {
    const hn::Half<Tag> half;
    return AddGroups(half, hn::SaturatedAdd(hn::LowerHalf(half, sums), hn::UpperHalf(half, sums)));
  }
}

void FindMostSimilarCodesImpl(CodedPrint reference, const ProbeFinger& probe, int angle_tolerance,
                              BestCodeMatches& matches) {
  constexpr int kVectorCount = CodedPrint::kCodeBytes / kCodeBytesPerVector;
  const MultiGroupTag d;
  const GroupTag group;
  for (int first = 0; first < reference.minutia_count; first += kGroupSize) {
    hn::Vec<MultiGroupTag> low_nibbles[kVectorCount], high_nibbles[kVectorCount];
    HWY_UNROLL(8)
    for (int v = 0; v < kVectorCount; ++v) {
      const auto bytes = LoadGroups(d, reference.code_bytes(v * kCodeBytesPerVector) + first,
                                    reference.minutia_count);
      low_nibbles[v] = bytes & hn::Set(d, 15);
      high_nibbles[v] = hn::ShiftRight<4>(bytes);
    }
    const int last = std::min(first + kGroupSize, reference.minutia_count) - 1;
    const ProbeFinger::Range range = probe.FindMinutiaeByAngle(
        reference.angles()[first] - angle_tolerance, reference.angles()[last] + angle_tolerance);
    auto best = hn::Zero(group), best_indexes = hn::Zero(group);
    for (int i = range.first; i < range.first + range.count; ++i) {
      const ProbeFinger::CodeTable& table = probe.code_tables[probe.ToMinutiaIndex(i)];
      const auto get_penalty = [&](int v) HWY_ATTR {
        const int byte = v * kCodeBytesPerVector;
        return hn::TableLookupBytes(hn::Load(d, table.low_nibbles[byte].data()), low_nibbles[v]) +
               hn::TableLookupBytes(hn::Load(d, table.high_nibbles[byte].data()), high_nibbles[v]);
      };
      auto penalties = get_penalty(0) + get_penalty(1);
      HWY_UNROLL(4)
      for (int v = 2; v < kVectorCount; v += 2) {
        penalties = hn::SaturatedAdd(penalties, get_penalty(v) + get_penalty(v + 1));
      }
      const auto similarity =
          hn::SaturatedSub(BroadcastByte(group, table.max_similarity), AddGroups(d, penalties));
      const auto new_best = hn::Max(best, similarity);
      best_indexes =
          hn::IfThenElse(new_best == best, best_indexes, BroadcastByte(group, table.minutia_index));
      best = new_best;
    }
    hn::StoreU(best, group, &matches.similarities[first]);
    hn::StoreU(best_indexes, group, &matches.probe_indexes[first]);
  }
}

// Returns one vector of `angles` minus `other`, wrapped to [-128, 127].
HWY_INLINE hn::Vec<IntTag> SubtractAngle(const int32_t* angles, int other) {
  const IntTag di;
  return hn::ShiftRight<24>(hn::ShiftLeft<24>(hn::LoadU(di, angles) - hn::Set(di, other)));
}

ConsistentPairs FindConsistentPairsImpl(const CandidatePairs& pairs) {
  const FloatTag d;
  const IntTag di;
  auto max_weights = hn::Set(di, 2);  // Keeps the anchor threshold above an unused element's 0.
  for (int i = 0; i < pairs.size; i += hn::Lanes(d)) {
    max_weights = hn::Max(max_weights, hn::LoadU(di, &pairs.weight[i]));
  }
  const auto min_weight = hn::Set(di, kMinAnchorWeightFraction * hn::ReduceMax(di, max_weights));
  uint32_t anchor_mask = 0;
  for (int i = 0; i < pairs.size; i += hn::Lanes(d)) {
    anchor_mask |= hn::BitsFromMask(di, hn::LoadU(di, &pairs.weight[i]) >= min_weight) << i;
  }
  ConsistentPairs best;
  for (; anchor_mask != 0; anchor_mask &= anchor_mask - 1) {
    const int anchor = std::countr_zero(anchor_mask);
    const print::Point axis = print::GetUnitVector(pairs.rotation[anchor]);
    const auto cosine = hn::Set(d, axis.x), sine = hn::Set(d, axis.y);
    auto weight_sums = hn::Zero(di);
    uint32_t pair_mask = 0;
    for (int i = 0; i < pairs.size; i += hn::Lanes(d)) {
      const auto load_offsets = [&](const auto& values) HWY_ATTR {
        return hn::LoadU(d, &values[i]) - hn::Set(d, values[anchor]);
      };
      const auto x = load_offsets(pairs.x), y = load_offsets(pairs.y);
      const auto error_x = x * cosine - y * sine - load_offsets(pairs.probe_x);
      const auto error_y = y * cosine + x * sine - load_offsets(pairs.probe_y);
      const auto max_squared_error =
          hn::Set(d, kBaseSquaredError) + hn::Set(d, kRelativeSquaredError) * (x * x + y * y);
      const auto is_consistent =
          hn::And(hn::RebindMask(di, error_x * error_x + error_y * error_y <= max_squared_error),
                  hn::Abs(SubtractAngle(&pairs.rotation[i], pairs.rotation[anchor])) <=
                      hn::Set(di, kRotationTolerance));
      weight_sums += hn::IfThenElseZero(is_consistent, hn::LoadU(di, &pairs.weight[i]));
      pair_mask |= hn::BitsFromMask(di, is_consistent) << i;
    }
    const int weight = hn::ReduceSum(di, weight_sums);
    best.pair_mask = weight > best.weight ? pair_mask : best.pair_mask;
    best.weight = std::max(weight, best.weight);
  }
  best.pair_mask &= (uint64_t{1} << pairs.size) - 1;
  return best;
}

void FindNearestMinutiaeImpl(const AlignedMinutiae& aligned, const ProbeFinger& probe,
                             NearestMinutiae& nearest) {
  const FloatTag d;
  const IntTag di;
  const hn::RebindToUnsigned<FloatTag> du;
  for (int offset = 0; offset < aligned.size; offset += hn::Lanes(d)) {
    auto best = hn::Set(di, kNoNearestMinutia);
    for (int i = 0; i < probe.minutia_count; ++i) {
      const auto dx = hn::LoadU(d, &aligned.x[offset]) - hn::Set(d, probe.x[i]);
      const auto dy = hn::LoadU(d, &aligned.y[offset]) - hn::Set(d, probe.y[i]);
      const auto angle_distance =
          hn::ConvertTo(d, SubtractAngle(&aligned.angles[offset], probe.angles[i])) *
          hn::Set(d, kDistancePerAngle);
      // Non-negative floats have the same order as their bit patterns.
      const auto distance = hn::BitCast(di, dx * dx + dy * dy + angle_distance * angle_distance);
      best = hn::Min(best, hn::OrAnd(hn::Set(di, i), distance, hn::Set(di, -(1 << kIndexBits))));
    }
    hn::StoreU(hn::BitCast(du, best), du, &nearest[offset]);
  }
}

}  // namespace whorl::index::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::index {

HWY_EXPORT(ScanSegmentImpl);
HWY_EXPORT(FindPassingSlotsImpl);
HWY_EXPORT(FindMostSimilarCodesImpl);
HWY_EXPORT(FindConsistentPairsImpl);
HWY_EXPORT(FindNearestMinutiaeImpl);

int64_t ScanSegment(const Segment& segment, const ScanPlan& plan, ScanEvidence& evidence) {
  return HWY_DYNAMIC_DISPATCH(ScanSegmentImpl)(segment, plan, evidence);
}

void FindPassingSlots(const Segment& segment, const ScanEvidence& evidence,
                      MinEvidenceRoot min_root, std::vector<uint16_t>& slots) {
  HWY_DYNAMIC_DISPATCH(FindPassingSlotsImpl)(segment, evidence, min_root, slots);
}

void FindMostSimilarCodes(CodedPrint reference, const ProbeFinger& probe, int angle_tolerance,
                          BestCodeMatches& matches) {
  HWY_DYNAMIC_DISPATCH(FindMostSimilarCodesImpl)(reference, probe, angle_tolerance, matches);
}

ConsistentPairs FindConsistentPairs(const CandidatePairs& pairs) {
  return HWY_DYNAMIC_DISPATCH(FindConsistentPairsImpl)(pairs);
}

void FindNearestMinutiae(const AlignedMinutiae& aligned, const ProbeFinger& probe,
                         NearestMinutiae& nearest) {
  HWY_DYNAMIC_DISPATCH(FindNearestMinutiaeImpl)(aligned, probe, nearest);
}

}  // namespace whorl::index
#endif
