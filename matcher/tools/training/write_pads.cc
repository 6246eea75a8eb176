// Writes synthetic finger pads and their minutiae to standard output, as input for train_ridges.py.
//
//   write_pads FIRST_SEED COUNT
//
// Each pad is kPadWidth by kPadHeight signed bytes of relief, then kLabelsPerPad MinutiaLabel.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "matcher/tools/synth/ridge_growth.h"
#include "matcher/tools/training/minutia_labels.h"

namespace whorl::training {
namespace {

constexpr int kLabelsPerPad = 400;

// Returns false if writing fails.
bool WritePad(uint64_t seed) {
  synth::RandomGenerator random(seed);
  const synth::RidgeFlow flow(random);
  const print::Plane<float> relief = synth::GrowRidges(flow, random);
  std::vector<int8_t> bytes(relief.values.size());
  std::ranges::transform(relief.values, bytes.begin(),
                         [](float height) { return std::lrint(126 * height); });
  std::vector<MinutiaLabel> labels = LabelMinutiae(relief);
  labels.resize(kLabelsPerPad);
  return std::fwrite(bytes.data(), bytes.size(), 1, stdout) == 1 &&
         std::fwrite(labels.data(), sizeof(MinutiaLabel), kLabelsPerPad, stdout) == kLabelsPerPad;
}

}  // namespace
}  // namespace whorl::training

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: write_pads FIRST_SEED COUNT\n", stderr);
    return 2;
  }
  const uint64_t first_seed = std::strtoull(argv[1], nullptr, 10);
  const uint64_t pad_count = std::strtoull(argv[2], nullptr, 10);
  for (uint64_t i = 0; i < pad_count; ++i) {
    if (!whorl::training::WritePad(first_seed + i)) return 1;
  }
  return 0;
}
