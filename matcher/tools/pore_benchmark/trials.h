#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <vector>

#include "matcher/compare/finger_template.h"
#include "matcher/tools/evaluation/error_rates.h"
#include "matcher/tools/synth/finger_image.h"

// Pore experiments, shared by the tests and the benchmark.
namespace whorl::pore_benchmark {

// Counts from pairing detected and annotated pores one to one, within 4 pixels.
struct DetectionCounts {
  int annotated_count = 0;
  int detected_count = 0;
  int paired_count = 0;

  double recall() const { return static_cast<double>(paired_count) / annotated_count; }
  double precision() const { return static_cast<double>(paired_count) / detected_count; }
};

// Templates indexed by finger, then by impression. A failed extraction is empty, and scores 0.
using Impressions = std::vector<std::vector<compare::FingerTemplate>>;

// The L3-SF images are 00.jpg to 39.jpg, at 1200 ppi, each with its annotations in a .tsv file.
inline constexpr int kAnnotatedImageCount = 40;

// Extracts L3-SF image `image_index` in `directory` and adds its pores to `counts`. If decoding or
// extraction fails, adds only the annotations and returns the error.
absl::StatusOr<print::FingerprintFeatures> ScoreDetections(const std::filesystem::path& directory,
                                                           int image_index,
                                                           DetectionCounts& counts);

// Renders and extracts synthetic fingers with consecutive seeds, starting at `first_seed`.
Impressions CaptureFingers(const synth::SyntheticSensor& sensor, int finger_count,
                           int impression_count, int first_seed);

Impressions RemovePores(Impressions fingers);

using Scorer = double (*)(const compare::FingerTemplate&, const compare::FingerTemplate&);

// Returns the score of the pores alone, or 0 unless both prints have pores.
double ComputePoreScore(const compare::FingerTemplate& a, const compare::FingerTemplate& b);

// Returns the trials of all mated pairs and of the non-mated pairs with equal impression indexes,
// sorted by descending score.
std::vector<evaluation::Trial> RunTrials(const Impressions& fingers, Scorer scorer);

// Returns the fraction of the non-mated `trials` that score at least `threshold`.
double ComputeFalseMatchRate(const std::vector<evaluation::Trial>& trials, double threshold);

}  // namespace whorl::pore_benchmark
