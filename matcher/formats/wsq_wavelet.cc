#include "matcher/formats/wsq_wavelet.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include "matcher/simd/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "matcher/formats/wsq_wavelet.cc"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace whorl::formats::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Computes the weighted sum in blocks whose accumulators stay in registers; the last block overlaps
// the previous one. Returns false if `count` is less than one block. Uses no fused multiply-add, so
// all SIMD targets round identically.
template <int kVectorCount, typename Tag>
HWY_INLINE bool SumBlocks(Tag d, std::span<const WsqTerm> terms, int count, float* output) {
  constexpr int kLaneCount = hn::MaxLanes(Tag()), kBlockSize = kVectorCount * kLaneCount;
  if (count < kBlockSize) return false;
  for (int block_offset = 0; block_offset < count; block_offset += kBlockSize) {
    const int start = std::min(block_offset, count - kBlockSize);
    hn::Vec<Tag> sums[kVectorCount];
    for (auto& sum : sums) sum = hn::Zero(d);
    for (const WsqTerm& term : terms) {
      HWY_UNROLL(kVectorCount)
      for (int i = 0; i < kVectorCount; ++i) {
        sums[i] += hn::Set(d, term.weight) * hn::LoadU(d, term.samples + start + i * kLaneCount);
      }
    }
    HWY_UNROLL(kVectorCount)
    for (int i = 0; i < kVectorCount; ++i) hn::StoreU(sums[i], d, output + start + i * kLaneCount);
  }
  return true;
}

// Sets `output[i]` to the sum of `weight * samples[i]` over `terms`, for `count` elements. Used for
// both vertical and horizontal filtering.
void ComputeWeightedSum(std::span<const WsqTerm> terms, int count, float* output) {
  const hn::CappedTag<float, 8> d;
  if (SumBlocks<4>(d, terms, count, output) || SumBlocks<1>(d, terms, count, output)) return;
  SumBlocks<1>(hn::CappedTag<float, 1>(), terms, count, output);
}

void InterleaveSamples(const float* HWY_RESTRICT even, const float* HWY_RESTRICT odd,
                       size_t pair_count, float* HWY_RESTRICT output) {
  for (size_t x = 0; x < pair_count; ++x) {
    output[2 * x] = even[x];
    output[2 * x + 1] = odd[x];
  }
}

}  // namespace whorl::formats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::formats {

HWY_EXPORT(ComputeWeightedSum);
HWY_EXPORT(InterleaveSamples);

namespace {

// A rectangle of the decomposition tree. `path` has the child index at each level: 0 top left, 1
// top right, 2 bottom left, 3 bottom right.
struct DecompositionNode {
  std::string path;
  int width = 0;
  int height = 0;

  bool IsSplit() const {
    const std::string_view name = path;
    if (name.size() <= 1 || name == "0000") return true;
    return name.size() <= 3 && name[0] == '0' && name[1] != '3';
  }

  // Returns the frequency band of a child: bit 0 is set for horizontal high-pass, bit 1 for
  // vertical. The bands are swapped along each axis on which this node is itself the second child.
  int GetBand(int child_index) const {
    return child_index ^ (path.empty() ? 0 : path.back() - '0');
  }

  DecompositionNode GetChild(int child_index) const {
    const int band = GetBand(child_index);
    return {path + static_cast<char>('0' + child_index), (width + 1 - band % 2) / 2,
            (height + 1 - band / 2) / 2};
  }
};

void WriteSubbandSizes(const DecompositionNode& node, size_t*& next_size) {
  if (!node.IsSplit()) {
    *next_size++ = static_cast<size_t>(node.width) * node.height;
    return;
  }
  for (int child_index = 0; child_index < 4; ++child_index) {
    WriteSubbandSizes(node.GetChild(child_index), next_size);
  }
}

// Contributes `weight` times sample m + `offset` of the low-pass or high-pass half to output sample
// 2m + parity.
struct Tap {
  int filter_index = 0;  // 0 for the low-pass half, 1 for the high-pass half.
  int offset = 0;
  float weight = 0;
};

// The synthesis filter of each half is the other half's analysis filter with alternating signs.
std::array<std::vector<Tap>, 2> ComputeSynthesisTaps(const WsqFilters& filters) {
  std::array<std::vector<Tap>, 2> taps;
  for (int filter_index = 0; filter_index < 2; ++filter_index) {
    // Sample k of the half contributes to output sample 2k + `distance`.
    const auto add_tap = [&](int distance, float weight) {
      const int parity = distance & 1;
      taps[parity].push_back({filter_index, (parity - distance) / 2, weight});
    };
    const std::vector<float>& analysis_filter =
        filter_index == 1 ? filters.low_pass : filters.high_pass;
    for (int k = 0; k < std::ssize(analysis_filter); ++k) {
      const float weight = k % 2 == 0 ? analysis_filter[k] : -analysis_filter[k];
      if (filters.has_even_length) {
        add_tap(1 + k, filter_index == 1 ? weight : -weight);
        add_tap(-k, -weight);
      } else {
        add_tap(filter_index + k, weight);
        if (k > 0) add_tap(filter_index - k, weight);
      }
    }
  }
  return taps;
}

struct MirroredSample {
  int index = 0;
  float sign = 1;
};

// Returns the source of sample `index` in one half of a line, under the encoder's symmetric
// extension of the line.
MirroredSample MirrorIndex(int index, int filter_index, int line_length, bool has_even_length) {
  if (index >= 0 && 2 * index + 1 < line_length) return {index, 1};
  // With odd-length filters the halves are interleaved. With even-length filters both lie between
  // samples 2k and 2k + 1, which is position 2k + 1 from the line's edge.
  const int shift = has_even_length ? 1 : filter_index;
  const int end = has_even_length ? line_length : line_length - 1;
  int position = std::abs(2 * index + shift) % (2 * end);
  const bool is_reflected = (index < 0) != (position > end);
  position = std::min(position, 2 * end - position);
  if (!has_even_length || filter_index == 0) return {position / 2, 1};
  if (position == end) return {0, 0};
  return {position / 2, is_reflected ? -1.0f : 1.0f};
}

class WaveletSynthesizer {
 public:
  WaveletSynthesizer(const WsqFilters& filters, std::span<const float* const> subbands)
      : taps_(ComputeSynthesisTaps(filters)),
        has_even_length_(filters.has_even_length),
        margin_(std::max(filters.low_pass.size(), filters.high_pass.size()) / 2 + 1),
        next_subband_(subbands.begin()) {}

  void ReconstructNode(const DecompositionNode& node, const WsqRowCallback& consume_row) {
    std::array<std::unique_ptr<float[]>, 4> storage;
    std::array<const float*, 4> bands{};
    for (int index = 0; index < 4; ++index) {
      const DecompositionNode child = node.GetChild(index);
      if (!child.IsSplit()) {
        bands[node.GetBand(index)] = *next_subband_++;
        continue;
      }
      storage[index] = std::make_unique_for_overwrite<float[]>(child.width * child.height);
      float* plane = storage[index].get();
      ReconstructNode(child, [&](int y, const float* row) {
        std::copy_n(row, child.width, plane + y * child.width);
      });
      bands[node.GetBand(index)] = plane;
    }
    MergeBands(node, bands, consume_row);
  }

 private:
  // Synthesizes one row at a time, vertically and then horizontally, so the working set stays in
  // the cache.
  void MergeBands(const DecompositionNode& node, const std::array<const float*, 4>& bands,
                  const WsqRowCallback& consume_row) {
    const int pair_count = (node.width + 1) / 2;
    const int stride = pair_count + 2 * margin_;
    std::vector<float> buffer(2 * stride + 4 * pair_count);
    const std::array<float*, 2> halves = {&buffer[margin_], &buffer[stride + margin_]};
    const std::array<float*, 2> phases = {&buffer[2 * stride], &buffer[2 * stride + pair_count]};
    float* row = &buffer[2 * stride + 2 * pair_count];

    std::array<std::vector<WsqTerm>, 2> horizontal_terms;
    std::vector<std::pair<float*, WsqTerm>> margin_copies;
    for (int half_index = 0; half_index < 2; ++half_index) {
      for (const Tap& tap : taps_[half_index]) {
        horizontal_terms[half_index].push_back({halves[tap.filter_index] + tap.offset, tap.weight});
      }
      const int count = (node.width + 1 - half_index) / 2;
      for (int x = -margin_; x < pair_count + margin_; x = x == -1 ? count : x + 1) {
        const MirroredSample source = MirrorIndex(x, half_index, node.width, has_even_length_);
        margin_copies.push_back(
            {halves[half_index] + x, {halves[half_index] + source.index, source.sign}});
      }
    }

    const auto compute_weighted_sum = HWY_DYNAMIC_POINTER(ComputeWeightedSum);
    std::array<std::vector<WsqTerm>, 2> vertical_terms;
    for (int y = 0; y < node.height; ++y) {
      for (std::vector<WsqTerm>& terms : vertical_terms) terms.clear();
      for (const Tap& tap : taps_[y % 2]) {
        const MirroredSample source =
            MirrorIndex(y / 2 + tap.offset, tap.filter_index, node.height, has_even_length_);
        for (int half_index = 0; half_index < 2; ++half_index) {
          const float* band = bands[2 * tap.filter_index + half_index];
          if (band == nullptr) continue;
          const int band_width = (node.width + 1 - half_index) / 2;
          vertical_terms[half_index].push_back(
              {band + source.index * band_width, source.sign * tap.weight});
        }
      }
      for (int half_index = 0; half_index < 2; ++half_index) {
        compute_weighted_sum(vertical_terms[half_index], (node.width + 1 - half_index) / 2,
                             halves[half_index]);
      }
      for (const auto& [target, source] : margin_copies) *target = source.weight * *source.samples;
      for (int parity = 0; parity < 2; ++parity) {
        compute_weighted_sum(horizontal_terms[parity], pair_count, phases[parity]);
      }
      HWY_DYNAMIC_DISPATCH(InterleaveSamples)(phases[0], phases[1], pair_count, row);
      consume_row(y, row);
    }
  }

  std::array<std::vector<Tap>, 2> taps_;  // For even and for odd outputs.
  bool has_even_length_;
  int margin_;  // The maximum tap offset beyond either end of a half.
  std::span<const float* const>::iterator next_subband_;
};

}  // namespace

std::array<size_t, kWsqSubbandCount> ComputeWsqSubbandSizes(int width, int height) {
  std::array<size_t, kWsqSubbandCount> sizes{};
  size_t* next_size = sizes.data();
  WriteSubbandSizes({"", width, height}, next_size);
  return sizes;
}

void InvertWsqTransform(int width, int height, const WsqFilters& filters,
                        std::span<const float* const, kWsqSubbandCount> subbands,
                        const WsqRowCallback& consume_row) {
  WaveletSynthesizer(filters, subbands).ReconstructNode({"", width, height}, consume_row);
}

}  // namespace whorl::formats
#endif
