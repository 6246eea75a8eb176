// Writes the ridge fields of upright fingers to standard output, as input for train_pose.py.
//
//   write_flows COUNT [IMAGE...]
//
// Writes COUNT synthetic fingers, then the 500 ppi images. Each is kGridSize by kGridSize cells of
// four floats: the cosine and sine of twice the orientation, the period in pixels, and a foreground
// mask of 0 or 1.

#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "matcher/tools/fit/print_set.h"
#include "matcher/tools/synth/ridge_flow.h"

namespace whorl::training {
namespace {

using print::RidgeField;
using synth::kPadHeight;
using synth::kPadWidth;

constexpr int kGridSize = 64;

// A `period` of 0 writes a background cell.
void WriteCell(float orientation, float period) {
  std::array<float, 4> cell{};
  if (period > 0) cell = {std::cos(2 * orientation), std::sin(2 * orientation), period, 1};
  std::fwrite(cell.data(), sizeof cell, 1, stdout);
}

void WriteSyntheticField(uint64_t seed) {
  synth::RandomGenerator random(seed);
  const synth::RidgeFlow flow(random);
  for (int i = 0; i < kGridSize * kGridSize; ++i) {
    const int column = i % kGridSize - kGridSize / 2, row = i / kGridSize - kGridSize / 2;
    const int x = kPadWidth / 2 + column * RidgeField::kCellSize;
    const int y = kPadHeight / 2 + row * RidgeField::kCellSize;
    if (x >= 0 && y >= 0 && x < kPadWidth && y < kPadHeight) {
      WriteCell(flow.ComputeOrientation(x, y), flow.ComputePeriod(x, y));
    } else {
      WriteCell(0, 0);
    }
  }
}

void WriteImageField(const char* path) {
  const absl::StatusOr<print::FingerprintFeatures> features =
      fit::ReadPrint(path, print::kPrintPpi);
  if (!features.ok()) {
    std::cerr << "skipping " << path << ": " << features.status().message() << "\n";
    return;
  }
  const RidgeField& field = features->field;
  for (int i = 0; i < kGridSize * kGridSize; ++i) {
    const RidgeField::Cell cell =
        field.GetCell(i % kGridSize + (field.column_count - kGridSize) / 2,
                      i / kGridSize + (field.row_count - kGridSize) / 2);
    WriteCell(print::ToRadians(cell.orientation), cell.period / 4.0F);
  }
}

}  // namespace
}  // namespace whorl::training

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: write_flows COUNT [IMAGE...]\n", stderr);
    return 2;
  }
  const uint64_t synthetic_count = std::strtoull(argv[1], nullptr, 10);
  for (uint64_t i = 0; i < synthetic_count; ++i) whorl::training::WriteSyntheticField(i);
  for (int i = 2; i < argc; ++i) whorl::training::WriteImageField(argv[i]);
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0 ? 0 : 1;
}
