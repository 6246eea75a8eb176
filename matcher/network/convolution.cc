#include "matcher/network/convolution.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cstring>

#include "matcher/simd/targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "matcher/network/convolution.cc"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace whorl::network::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Ints = hn::CappedTag<int32_t, 16>;
using Floats = hn::RebindToFloat<Ints>;
using Inputs = hn::Repartition<uint8_t, Ints>;
using Weights = hn::Repartition<int8_t, Ints>;

constexpr int kLaneCount = hn::MaxLanes(Ints());
// The pixels per tile: the maximum for which the accumulators fit in registers.
constexpr int kTileWidth = HWY_REGISTERS / 4;
// The unroll count of loops over a tile. GCC rejects one that depends on a template parameter.
constexpr int kMaxSumCount = 3 * kTileWidth;

// A RunSum accumulates the products of one run of weights.
#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3_DL
// Without VNNI, widening needs an extra multiplication, so it is done once per run.
using Halves = hn::Repartition<int16_t, Ints>;
using RunSum = hn::Vec<Halves>;

HWY_INLINE RunSum BeginRun(hn::Vec<Ints>) { return hn::Zero(Halves()); }
HWY_INLINE RunSum AddProducts(hn::Vec<Inputs> input_values, hn::Vec<Weights> weights, RunSum run) {
  return run + hn::SatWidenMulPairwiseAdd(Halves(), input_values, weights);
}
HWY_INLINE hn::Vec<Ints> EndRun(hn::Vec<Ints> sum, RunSum run) {
  return sum + hn::WidenMulPairwiseAdd(Ints(), run, hn::Set(Halves(), 1));
}
#else
using RunSum = hn::Vec<Ints>;

HWY_INLINE RunSum BeginRun(hn::Vec<Ints> sum) { return sum; }
HWY_INLINE RunSum AddProducts(hn::Vec<Inputs> input_values, hn::Vec<Weights> weights, RunSum run) {
  return hn::SumOfMulQuadAccumulate(Ints(), input_values, weights, run);
}
HWY_INLINE hn::Vec<Ints> EndRun(hn::Vec<Ints>, RunSum run) { return run; }
#endif

// Adds the products of `weight_count` weights to `sums`. Consecutive pixels are `pixel_stride`
// bytes apart, and consecutive groups of four weights `weight_stride` bytes.
template <int kVectorCount>
HWY_INLINE void AddRun(const uint8_t* input_values, size_t pixel_stride, const int8_t* weights,
                       size_t weight_stride, int weight_count,
                       hn::Vec<Ints> (&sums)[kTileWidth * kVectorCount]) {
  RunSum runs[kTileWidth * kVectorCount];
  HWY_UNROLL(kMaxSumCount)
  for (int i = 0; i < kTileWidth * kVectorCount; ++i) runs[i] = BeginRun(sums[i]);
  HWY_UNROLL(Convolution::kRunLength / 4)
  for (int offset = 0; offset < weight_count;
       offset += 4, input_values += 4, weights += weight_stride) {
    HWY_UNROLL(kMaxSumCount)
    for (int i = 0; i < kTileWidth * kVectorCount; ++i) {
      int32_t packed_inputs;
      std::memcpy(&packed_inputs, input_values + i / kVectorCount * pixel_stride,
                  sizeof packed_inputs);
      runs[i] =
          AddProducts(hn::BitCast(Inputs(), hn::Set(Ints(), packed_inputs)),
                      hn::LoadU(Weights(), weights + i % kVectorCount * 4 * kLaneCount), runs[i]);
    }
  }
  HWY_UNROLL(kMaxSumCount)
  for (int i = 0; i < kTileWidth * kVectorCount; ++i) sums[i] = EndRun(sums[i], runs[i]);
}

HWY_INLINE void StoreOutput(hn::Vec<Floats> values, float* output) {
  hn::StoreU(values, Floats(), output);
}

HWY_INLINE void StoreOutput(hn::Vec<Floats> values, uint8_t* output) {
  const hn::Rebind<uint8_t, Ints> bytes;
  const auto saturated = hn::Min(hn::NearestInt(values), hn::Set(Ints(), Activations::kMaxValue));
  hn::StoreU(hn::DemoteTo(bytes, saturated), bytes, output);
}

// Computes kVectorCount vectors of output channels, starting at `first_output_index`, for row `y`.
// `output` points to the start of that row.
template <int kVectorCount, typename Output>
HWY_INLINE void ConvolveRowChannels(const Convolution& layer, const Activations& input, int y,
                                    int first_output_index, Output* output) {
  const auto [begin, end] = input.GetOutputSpan(y, layer.stride);
  const int kernel_radius = layer.kernel_size / 2;
  const size_t pixel_stride = layer.stride * layer.input_count,
               weight_stride = 4 * layer.output_count;
  const int kernel_size = layer.kernel_size, row_length = kernel_size * layer.input_count,
            output_count = layer.output_count;
  for (int x = begin; x < end; x += kTileWidth) {
    hn::Vec<Ints> sums[kTileWidth * kVectorCount] = {};
    for (int row = 0; row < kernel_size; ++row) {
      const uint8_t* input_values =
          input.at(x * layer.stride - kernel_radius, y * layer.stride + row - kernel_radius);
      const int8_t* weights =
          layer.weights.data() + 4 * first_output_index + row * row_length * output_count;
      int i = 0;
      for (; i + Convolution::kRunLength <= row_length; i += Convolution::kRunLength) {
        AddRun<kVectorCount>(input_values + i, pixel_stride, weights + i * output_count,
                             weight_stride, Convolution::kRunLength, sums);
      }
      HWY_UNROLL(1)
      for (; i < row_length; i += 4) {
        AddRun<kVectorCount>(input_values + i, pixel_stride, weights + i * output_count,
                             weight_stride, 4, sums);
      }
    }
    HWY_UNROLL(kVectorCount)
    for (int v = 0; v < kVectorCount; ++v) {
      const int output_index = first_output_index + v * kLaneCount;
      const auto scale = hn::LoadU(Floats(), &layer.scales[output_index]);
      const auto bias = hn::LoadU(Floats(), &layer.biases[output_index]);
      HWY_UNROLL(kTileWidth)
      for (int p = 0; p < kTileWidth; ++p) {
        // Avoids MulAdd, whose rounding differs between targets with and without FMA.
        const auto value =
            hn::Add(hn::Mul(hn::ConvertTo(Floats(), sums[p * kVectorCount + v]), scale), bias);
        if (x + p < end) StoreOutput(value, output + (x + p) * output_count + output_index);
      }
    }
  }
}

template <typename Output>
HWY_INLINE void ConvolveRow(const Convolution& layer, const Activations& input, int y,
                            Output* output) {
  for (int first_output_index = 0; first_output_index < layer.output_count;) {
    const int remaining_vector_count = (layer.output_count - first_output_index) / kLaneCount;
    const int vector_count = HWY_REGISTERS >= 32 && remaining_vector_count % 3 == 0
                                 ? 3
                                 : std::min(remaining_vector_count, 2);
    if (vector_count == 3) ConvolveRowChannels<3>(layer, input, y, first_output_index, output);
    if (vector_count == 2) ConvolveRowChannels<2>(layer, input, y, first_output_index, output);
    if (vector_count == 1) ConvolveRowChannels<1>(layer, input, y, first_output_index, output);
    first_output_index += vector_count * kLaneCount;
  }
}

void ConvolveRowToBytes(const Convolution& layer, const Activations& input, int y,
                        uint8_t* output) {
  ConvolveRow(layer, input, y, output);
}

void ConvolveRowToFloats(const Convolution& layer, const Activations& input, int y, float* output) {
  ConvolveRow(layer, input, y, output);
}

void AddUpsampledRows(const Activations& coarse, Activations& fine) {
  const hn::CappedTag<uint8_t, 16> d;
  const int channel_count = fine.channel_count();
  for (int y = 0; y < fine.height(); ++y) {
    for (int x = fine.span(y).begin, end = fine.span(y).end; x < end; ++x) {
      const uint8_t* addends = coarse.at(x / 2, y / 2);
      uint8_t* sums = fine.at(x, y);
      for (int i = 0; i < channel_count; i += hn::Lanes(d)) {
        const auto sum = hn::LoadU(d, sums + i) + hn::LoadU(d, addends + i);
        hn::StoreU(hn::Min(sum, hn::Set(d, Activations::kMaxValue)), d, sums + i);
      }
    }
  }
}

}  // namespace whorl::network::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::network {

HWY_EXPORT(ConvolveRowToBytes);
HWY_EXPORT(ConvolveRowToFloats);
HWY_EXPORT(AddUpsampledRows);

namespace {

// Calls `compute_row` for each output row, in parallel in the caller's TBB arena, so that idle
// cores reduce latency.
void ForEachRow(const Convolution& layer, const Activations& input, const auto& compute_row) {
  constexpr int64_t kProductsPerTask = 8'000'000;  // Tens of microseconds.
  const int64_t products_per_row = std::ssize(layer.weights) * input.width() / layer.stride + 1;
  const tbb::blocked_range<int> rows(0, input.height() / layer.stride,
                                     kProductsPerTask / products_per_row + 1);
  const auto compute_rows = [&](const tbb::blocked_range<int>& row_range) {
    for (int y = row_range.begin(); y < row_range.end(); ++y) compute_row(y);
  };
  if (!rows.is_divisible()) return compute_rows(rows);
  // Isolation keeps the waiting caller from stealing a task of another image.
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(rows, compute_rows); });
}

}  // namespace

Activations Convolve(const Convolution& layer, const Activations& input) {
  Activations output(input.width() / layer.stride, input.height() / layer.stride,
                     layer.output_count);
  ForEachRow(layer, input, [&](int y) {
    output.span(y) = input.GetOutputSpan(y, layer.stride);
    HWY_DYNAMIC_DISPATCH(ConvolveRowToBytes)(layer, input, y, output.at(0, y));
  });
  return output;
}

print::Plane<float> ConvolveToFloats(const Convolution& layer, const Activations& input) {
  print::Plane<float> output(input.width() / layer.stride * layer.output_count,
                             input.height() / layer.stride);
  ForEachRow(layer, input, [&](int y) {
    HWY_DYNAMIC_DISPATCH(ConvolveRowToFloats)(layer, input, y, &output.at(0, y));
  });
  return output;
}

void AddUpsampled(const Activations& coarse, Activations& fine) {
  HWY_DYNAMIC_DISPATCH(AddUpsampledRows)(coarse, fine);
}

}  // namespace whorl::network
#endif
