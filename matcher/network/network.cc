#include "matcher/network/network.h"

#include <absl/log/check.h>

#include <cstring>
#include <map>
#include <utility>

namespace whorl::network {
namespace {

using print::Plane;

template <typename T>
std::vector<T> ConsumeValues(std::span<const uint8_t>& bytes, size_t value_count) {
  std::vector<T> values(value_count);
  std::memcpy(values.data(), bytes.data(), value_count * sizeof(T));
  bytes = bytes.subspan(value_count * sizeof(T));
  return values;
}

}  // namespace

Network::Network(std::span<const uint8_t> weights)
    : layers_(ConsumeValues<int32_t>(weights, 1)[0]) {
  for (Layer& layer : layers_) {
    const std::vector<int32_t> shape = ConsumeValues<int32_t>(weights, 5);
    Convolution& convolution = layer.convolution;
    convolution = {.input_count = shape[0],
                   .output_count = shape[1],
                   .kernel_size = shape[2],
                   .stride = shape[3]};
    convolution.scales = ConsumeValues<float>(weights, convolution.output_count);
    convolution.biases = ConsumeValues<float>(weights, convolution.output_count);
    const auto layer_weights =
        ConsumeValues<int8_t>(weights, convolution.kernel_size * convolution.kernel_size *
                                           convolution.input_count * convolution.output_count);
    convolution.weights.assign(layer_weights.begin(), layer_weights.end());
    layer.skip_source_index = shape[4];
    if (layer.skip_source_index >= 0) layers_[layer.skip_source_index].is_skip_source = true;
  }
  CHECK(weights.empty());
}

Plane<float> Network::RunInference(Activations input) const {
  std::map<int, Activations> skip_sources;
  for (size_t i = 0; i + 1 < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    input = Convolve(layer.convolution, input);
    if (layer.skip_source_index >= 0) {
      const Activations coarse =
          std::exchange(input, std::move(skip_sources.at(layer.skip_source_index)));
      AddUpsampled(coarse, input);
    }
    if (layer.is_skip_source) skip_sources.emplace(i, input);
  }
  return ConvolveToFloats(layers_.back().convolution, input);
}

}  // namespace whorl::network
