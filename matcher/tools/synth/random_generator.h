#pragma once

#include <cstdint>
#include <random>

namespace whorl::synth {

// The seeded source of all randomness in synthetic data. Not thread-safe.
//
// C++ leaves the evaluation order of function arguments and of most operands unspecified. Sample
// twice in one expression only within a braced list, so that all compilers give the same output.
class RandomGenerator {
 public:
  explicit RandomGenerator(uint64_t seed) : engine_(seed) {}

  // Returns a uniformly distributed value in [`min`, `max`).
  float SampleUniform(float min, float max) {
    return std::uniform_real_distribution<float>(min, max)(engine_);
  }

  // Returns a normally distributed value with mean 0 and standard deviation `sigma`.
  float SampleNormal(float sigma) { return sigma * normal_(engine_); }

  // Returns true with the given `probability`.
  bool SampleBernoulli(float probability) { return SampleUniform(0, 1) < probability; }

  // Returns 64 random bits, to seed another generator.
  uint64_t GenerateSeed() { return engine_(); }

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<float> normal_;
};

}  // namespace whorl::synth
