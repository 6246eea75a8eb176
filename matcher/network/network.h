#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "matcher/network/convolution.h"
#include "matcher/print/plane.h"

namespace whorl::network {

// A sequence of convolutions in the format that matcher/tools/training/network.py exports: the
// layer count, then for each layer its input count, output count, kernel size, stride and skip
// source index (all int32), followed by its scales, biases and weights.
class Network {
 public:
  // `weights` must be trusted data, compiled into the program: they are not validated.
  explicit Network(std::span<const uint8_t> weights);

  // Returns the last layer's output in the layout of ConvolveToFloats. The width and height of
  // `input` must be multiples of the product of the strides. Thread-safe.
  print::Plane<float> RunInference(Activations input) const;

 private:
  struct Layer {
    Convolution convolution;
    // The earlier layer to whose output this layer's upsampled output is added, or -1.
    int skip_source_index = -1;
    bool is_skip_source = false;  // Whether a later layer refers to this one.
  };

  std::vector<Layer> layers_;
};

}  // namespace whorl::network
