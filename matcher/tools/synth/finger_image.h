#pragma once

#include <cstdint>

#include "matcher/print/image.h"
#include "matcher/print/plane.h"

namespace whorl::synth {

// A simulated optical sensor. It resolves pores at 800 ppi and above. A small sensor captures only
// part of the finger.
struct SyntheticSensor {
  int ppi = 500;
  // The sensor area in pixels at 500 ppi, regardless of `ppi`.
  int width = 400;
  int height = 480;
};

// A randomly generated finger. Equal seeds give equal images. Thread-safe.
class SyntheticFinger {
 public:
  explicit SyntheticFinger(uint64_t seed);

  // Returns one capture, whose pose, distortion, pressure and noise follow from `impression_seed`.
  print::Image RenderImpression(uint64_t impression_seed, const SyntheticSensor& sensor = {}) const;

 private:
  uint64_t seed_;
  print::Plane<float> relief_;
};

}  // namespace whorl::synth
