#include "matcher/network/convolution.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "matcher/simd/targets.h"

namespace whorl::network {
namespace {

using print::Plane;

// The weights are small enough that a run cannot overflow.
Convolution MakeRandomLayer(int input_count, int output_count, int kernel_size, int stride,
                            std::mt19937& random) {
  Convolution layer{.input_count = input_count,
                    .output_count = output_count,
                    .kernel_size = kernel_size,
                    .stride = stride};
  layer.scales.assign(output_count, 0.02F);
  for (int i = 0; i < output_count; ++i) layer.biases.push_back(random() % 60);
  layer.weights.resize(kernel_size * kernel_size * input_count * output_count);
  for (int8_t& weight : layer.weights) weight = static_cast<int>(random() % 43) - 21;
  return layer;
}

float ComputeReferenceOutput(const Convolution& layer, const Activations& input, int x, int y,
                             int output_index) {
  int sum = 0, index = 0;
  for (int row = 0; row < layer.kernel_size; ++row) {
    for (int column = 0; column < layer.kernel_size; ++column) {
      const uint8_t* values = input.at(x * layer.stride + column - layer.kernel_size / 2,
                                       y * layer.stride + row - layer.kernel_size / 2);
      for (int i = 0; i < layer.input_count; ++i, ++index) {
        sum += values[i] *
               layer.weights[(index / 4 * layer.output_count + output_index) * 4 + index % 4];
      }
    }
  }
  return sum * layer.scales[output_index] + layer.biases[output_index];
}

TEST(ConvolutionTest, EveryTargetMatchesScalarReference) {
  std::mt19937 random(1);
  for (const auto& [input_count, output_count, kernel_size, stride] :
       {std::array{4, 32, 3, 1}, {32, 48, 3, 2}, {64, 16, 1, 1}, {48, 96, 3, 1}}) {
    const Convolution layer =
        MakeRandomLayer(input_count, output_count, kernel_size, stride, random);
    Activations input(22, 4, input_count);
    for (int y = 0; y < input.height(); ++y) {
      std::generate_n(input.at(0, y), input.width() * input_count, [&] { return random() % 128; });
    }
    input.span(0) = input.span(1) = {4, 14};
    simd::ForEachTarget([&] {
      const Activations bytes = Convolve(layer, input);
      const Plane<float> floats = ConvolveToFloats(layer, input);
      for (int y = 0; y < bytes.height(); ++y) {
        for (int i = 0; i < bytes.width() * output_count; ++i) {
          const int x = i / output_count;
          const bool is_active = y * stride >= 2 || (x * stride >= 4 && x * stride < 14);
          const float expected =
              is_active ? ComputeReferenceOutput(layer, input, x, y, i % output_count) : 0;
          ASSERT_NEAR(floats.at(i, y), expected, 1e-3) << simd::GetTargetName();
          ASSERT_NEAR(bytes.at(0, y)[i], std::clamp(expected, 0.0F, 127.0F), 0.501)
              << simd::GetTargetName();
        }
      }
    });
  }
}

}  // namespace
}  // namespace whorl::network
