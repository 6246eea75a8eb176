#include "matcher/mcc/similarity.h"

#include "matcher/simd/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "matcher/mcc/similarity.cc"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace whorl::mcc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, CylinderSet::kPadding>;
using Counts = hn::RebindToUnsigned<Floats>;
using Words = hn::Repartition<uint64_t, Floats>;
using Bytes = hn::Repartition<uint8_t, Floats>;

// Population counts over the cells that are valid in both cylinders.
struct BitCounts {
  hn::Vec<Words> shared_cells, a_bits, b_bits, common_bits;
};

// Returns the counts for cylinder `i` of `a` against one vector of cylinders of `b`, starting at
// `j`.
HWY_INLINE BitCounts CountBits(const CylinderSet& a, int i, const CylinderSet& b, int j) {
  const Words d;
  const auto valid_a = hn::Set(d, a.valid_cells()[i]);
  const auto valid_b = hn::LoadU(d, b.valid_cells() + j);
  // Counts are accumulated per byte and widened once.
  const auto count_byte_bits = [](hn::Vec<Words> bits) HWY_ATTR {
    return hn::PopulationCount(hn::BitCast(Bytes(), bits));
  };
  auto a_bits = hn::Zero(Bytes()), b_bits = a_bits, common_bits = a_bits;
  HWY_UNROLL(5)
  for (int k = 0; k < CylinderSet::kSectionCount; ++k) {
    const auto section_a = hn::Set(d, a.section(k)[i]);
    const auto section_b = hn::LoadU(d, b.section(k) + j);
    a_bits += count_byte_bits(section_a & valid_b);
    b_bits += count_byte_bits(section_b & valid_a);
    common_bits += count_byte_bits(section_a & section_b);
  }
  return {hn::SumsOf8(count_byte_bits(valid_a & valid_b)), hn::SumsOf8(a_bits), hn::SumsOf8(b_bits),
          hn::SumsOf8(common_bits)};
}

HWY_INLINE hn::Vec<Floats> ConcatToFloats(hn::Vec<Words> low, hn::Vec<Words> high) {
  const auto counts = hn::OrderedTruncate2To(Counts(), low, high);
  return hn::ConvertTo(Floats(), hn::BitCast(hn::RebindToSigned<Floats>(), counts));
}

void FillSimilarities(const CylinderSet& a, const CylinderSet& b, SimilarityMatrix& matrix) {
  const Floats d;
  const int lane_count = hn::Lanes(d);
  for (int j = 0; j < b.size(); j += lane_count) {
    for (int i = 0; i < a.size(); ++i) {
      const BitCounts low = CountBits(a, i, b, j), high = CountBits(a, i, b, j + lane_count / 2);
      const auto a_bits = ConcatToFloats(low.a_bits, high.a_bits),
                 b_bits = ConcatToFloats(low.b_bits, high.b_bits);
      const auto common_bits = ConcatToFloats(low.common_bits, high.common_bits);
      const auto norms = hn::Sqrt(a_bits) + hn::Sqrt(b_bits);
      const auto distance = hn::Sqrt(a_bits + b_bits - common_bits - common_bits);
      const auto matchable = hn::And(
          ConcatToFloats(low.shared_cells, high.shared_cells) >= hn::Set(d, kMinSharedCells),
          norms > hn::Zero(d));
      hn::StoreU(hn::IfThenElseZero(matchable, (norms - distance) / norms), d, matrix.row(i) + j);
    }
  }
}

}  // namespace whorl::mcc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::mcc {

HWY_EXPORT(FillSimilarities);

SimilarityMatrix ComputeCylinderSimilarities(const CylinderSet& a, const CylinderSet& b) {
  SimilarityMatrix matrix(a.size(), b.size(), b.padded_size());
  HWY_DYNAMIC_DISPATCH(FillSimilarities)(a, b, matrix);
  return matrix;
}

}  // namespace whorl::mcc
#endif
