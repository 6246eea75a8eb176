// Writes pairs of cylinders of the same minutia to standard output, as input for train_codes.py.
//
//   write_cylinders COUNT [IMAGE IMAGE...]
//
// Samples COUNT mated pairs of impressions. Most are synthetic; the others come from the 500 ppi
// images, among which consecutive ones may show the same finger. A record is the two cylinders, the
// minutia's direction on the upright finger, and a one-byte finger ID.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <optional>

#include "matcher/compare/compare.h"
#include "matcher/index/neighborhood.h"
#include "matcher/print/geometry.h"
#include "matcher/print/reflection.h"
#include "matcher/tools/fit/print_set.h"
#include "matcher/tools/synth/random_generator.h"
#include "matcher/tools/synth/synthetic_print.h"
#include "matcher/tools/synth/variation.h"

namespace whorl::training {
namespace {

using network::Activations;
using print::FingerprintFeatures;
using print::Minutia;
using print::Point;
using synth::RandomGenerator;

// There are few real fingers, so a larger fraction would cause overfitting.
constexpr float kRealFraction = 0.15F;
// Consecutive images are treated as mated if their score exceeds this.
constexpr double kMatedScoreThreshold = 50;
// Disjoint from the seeds of tests and benchmarks.
constexpr uint64_t kFirstSeed = uint64_t{1} << 60;

struct MatedPair {
  std::array<FingerprintFeatures, 2> prints;
  std::vector<compare::MinutiaPair> minutia_pairs;
};

MatedPair GenerateSyntheticPair(uint64_t seed) {
  std::vector<int> first_ids, second_ids;
  MatedPair pair{.prints = {synth::GenerateSyntheticPrint(seed, 0, first_ids),
                            synth::GenerateSyntheticPrint(seed, 1, second_ids)}};
  for (int i = 0; i < std::ssize(first_ids); ++i) {
    const auto match = std::ranges::find(second_ids, first_ids[i]);
    if (match != second_ids.end()) pair.minutia_pairs.emplace_back(i, match - second_ids.begin());
  }
  return pair;
}

std::vector<MatedPair> ReadRealPairs(std::span<char*> paths) {
  std::vector<MatedPair> pairs;
  std::optional<compare::FingerTemplate> previous;
  for (const char* path : paths) {
    const absl::StatusOr<FingerprintFeatures> features = fit::ReadPrint(path, print::kPrintPpi);
    if (!features.ok()) {
      std::cerr << "skipping " << path << ": " << features.status().message() << "\n";
      continue;
    }
    const compare::FingerTemplate current = compare::MakeTemplate(*features);
    if (previous && compare::CompareFingers(*previous, current) > kMatedScoreThreshold) {
      pairs.push_back(
          {{previous->print, current.print}, compare::FindPairedMinutiae(*previous, current)});
    }
    previous = current;
  }
  return pairs;
}

// Simulates a smaller sensor or another extractor. Returns each minutia's new index, or -1 if it
// was removed.
std::vector<int> DegradePrint(FingerprintFeatures& features, RandomGenerator& random) {
  const Point crop_normal = print::GetUnitVector(random.GenerateSeed());
  const float crop_offset =
      random.SampleBernoulli(0.4F) ? random.SampleUniform(-90, 10) : -print::kMaxPrintSide;
  const float drop_probability = random.SampleUniform(0, 0.06F);
  const bool remove_quality = random.SampleBernoulli(0.15F);
  const Point center = print::ComputeMedianPoint(features.minutiae);
  std::vector<int> new_indexes;
  std::vector<Minutia> retained_minutiae;
  for (Minutia minutia : features.minutiae) {
    const float offset =
        print::ToLocal(crop_normal, {minutia.x - center.x, minutia.y - center.y}).x;
    const bool is_retained = offset > crop_offset && !random.SampleBernoulli(drop_probability) &&
                             !(remove_quality && minutia.quality < 30);
    new_indexes.push_back(is_retained ? std::ssize(retained_minutiae) : -1);
    if (remove_quality) minutia.quality = 0;
    if (is_retained) retained_minutiae.push_back(minutia);
  }
  features.minutiae = std::move(retained_minutiae);
  return new_indexes;
}

// Augments `pair` and writes a record for each minutia that remains in both prints.
void WriteRecords(MatedPair pair, uint8_t finger_id, RandomGenerator& random) {
  const bool is_mirrored = random.SampleBernoulli(0.5F);
  const float scale = std::exp(random.SampleNormal(0.08F));
  std::array<std::vector<int>, 2> new_indexes, center_indexes;
  for (const int i : {0, 1}) {
    FingerprintFeatures& features = pair.prints[i];
    features.field = {};
    if (is_mirrored) print::MirrorPrint(features);
    const float force = random.SampleUniform(0, 1);
    synth::DistortPrint(features, scale, force, random);
    new_indexes[i] = DegradePrint(features, random);
  }
  for (const auto& [a, b] : pair.minutia_pairs) {
    if (new_indexes[0][a] < 0 || new_indexes[1][b] < 0) continue;
    center_indexes[0].push_back(new_indexes[0][a]);
    center_indexes[1].push_back(new_indexes[1][b]);
  }
  const FingerprintFeatures& first = pair.prints[0];
  const Activations rows[] = {
      index::EncodeNeighborhoods(first.minutiae, center_indexes[0]),
      index::EncodeNeighborhoods(pair.prints[1].minutiae, center_indexes[1])};
  for (int i = 0; i < rows[0].width(); ++i) {
    for (const Activations& row : rows) std::fwrite(row.at(i, 0), row.channel_count(), 1, stdout);
    std::putchar(first.minutiae[center_indexes[0][i]].angle - first.pose.rotation);
    std::putchar(finger_id);
  }
}

void WriteCylinders(uint64_t pair_count, std::span<char*> image_paths) {
  const std::vector<MatedPair> real_pairs = ReadRealPairs(image_paths);
  RandomGenerator random(1);
  for (uint64_t i = 0; i < pair_count; ++i) {
    if (!real_pairs.empty() && random.SampleBernoulli(kRealFraction)) {
      WriteRecords(real_pairs[i % real_pairs.size()], i % real_pairs.size(), random);
    } else {
      WriteRecords(GenerateSyntheticPair(kFirstSeed + i), i, random);
    }
  }
}

}  // namespace
}  // namespace whorl::training

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: write_cylinders COUNT [IMAGE IMAGE...]\n", stderr);
    return 2;
  }
  whorl::training::WriteCylinders(std::strtoull(argv[1], nullptr, 10), {argv + 2, argv + argc});
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0 ? 0 : 1;
}
