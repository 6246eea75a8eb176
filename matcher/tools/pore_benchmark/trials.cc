#include "matcher/tools/pore_benchmark/trials.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <string>
#include <tuple>

#include "matcher/compare/compare.h"
#include "matcher/extract/extractor.h"
#include "matcher/formats/image_codec.h"

namespace whorl::pore_benchmark {

using compare::ComparePores;
using compare::FingerTemplate;
using compare::MakeTemplate;
using evaluation::Trial;
using extract::ExtractionResult;
using extract::ExtractPrint;
using formats::DecodeImage;
using pores::PoreMatch;
using print::FingerprintFeatures;
using print::Image;
using print::Pore;
using synth::SyntheticFinger;
using synth::SyntheticSensor;

absl::StatusOr<FingerprintFeatures> ScoreDetections(const std::filesystem::path& directory,
                                                    int image_index, DetectionCounts& counts) {
  constexpr float kPpi = 1200, kTolerance = 4;
  const std::filesystem::path image_path = directory / absl::StrFormat("%02d.jpg", image_index);
  std::ifstream annotation_file(std::filesystem::path(image_path).replace_extension(".tsv"));
  std::string header_line;
  std::getline(annotation_file, header_line);
  std::vector<std::pair<float, float>> annotations;
  for (float x = 0, y = 0; annotation_file >> x >> y;) annotations.emplace_back(x, y);
  counts.annotated_count += annotations.size();

  std::ifstream file(image_path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  ABSL_ASSIGN_OR_RETURN(const Image decoded,
                        DecodeImage({.bytes = bytes, .resolution = {kPpi, kPpi}}));
  ABSL_ASSIGN_OR_RETURN(const ExtractionResult extraction, ExtractPrint(decoded));
  const FingerprintFeatures& print = extraction.print;
  counts.detected_count += print.pores.size();

  std::vector<std::tuple<float, size_t, size_t>> candidate_pairs;
  for (size_t pore_index = 0; pore_index < print.pores.size(); ++pore_index) {
    const int x = Pore::ToSourcePixel(print.pores[pore_index].x, print.source_ppi_x);
    const int y = Pore::ToSourcePixel(print.pores[pore_index].y, print.source_ppi_y);
    for (size_t annotation_index = 0; annotation_index < annotations.size(); ++annotation_index) {
      const float distance = std::hypot(x - annotations[annotation_index].first,
                                        y - annotations[annotation_index].second);
      if (distance <= kTolerance)
        candidate_pairs.emplace_back(distance, pore_index, annotation_index);
    }
  }
  std::ranges::sort(candidate_pairs);
  std::vector<bool> is_pore_paired(print.pores.size()), is_annotation_paired(annotations.size());
  for (const auto& [distance, pore_index, annotation_index] : candidate_pairs) {
    if (is_pore_paired[pore_index] || is_annotation_paired[annotation_index]) continue;
    is_pore_paired[pore_index] = is_annotation_paired[annotation_index] = true;
    ++counts.paired_count;
  }
  return print;
}

Impressions CaptureFingers(const SyntheticSensor& sensor, int finger_count, int impression_count,
                           int first_seed) {
  Impressions templates(finger_count);
  for (int finger_index = 0; finger_index < finger_count; ++finger_index) {
    const SyntheticFinger finger(first_seed + finger_index);
    for (int i = 0; i < impression_count; ++i) {
      const absl::StatusOr<ExtractionResult> extraction =
          ExtractPrint(finger.RenderImpression(i, sensor));
      templates[finger_index].push_back(extraction.ok() ? MakeTemplate(extraction->print)
                                                        : FingerTemplate{});
    }
  }
  return templates;
}

Impressions RemovePores(Impressions fingers) {
  for (std::vector<FingerTemplate>& impressions : fingers) {
    for (FingerTemplate& impression : impressions) impression.print.pores.clear();
  }
  return fingers;
}

double ComputePoreScore(const FingerTemplate& a, const FingerTemplate& b) {
  return ComparePores(a, b).value_or(PoreMatch{}).score;
}

double ComputeFalseMatchRate(const std::vector<Trial>& trials, double threshold) {
  const auto is_false_match = [&](const Trial& trial) {
    return !trial.is_genuine && trial.score >= threshold;
  };
  return static_cast<double>(std::ranges::count_if(trials, is_false_match)) /
         std::ranges::count(trials, false, &Trial::is_genuine);
}

std::vector<Trial> RunTrials(const Impressions& fingers, Scorer scorer) {
  std::vector<Trial> trials;
  const auto add_trial = [&](int finger_index, size_t i, int other_finger_index, size_t j) {
    const FingerTemplate &a = fingers[finger_index][i], &b = fingers[other_finger_index][j];
    const bool extraction_failed = a.print.minutiae.empty() || b.print.minutiae.empty();
    trials.emplace_back(extraction_failed ? 0 : scorer(a, b), finger_index == other_finger_index,
                        finger_index, other_finger_index);
  };
  for (int finger_index = 0; finger_index < std::ssize(fingers); ++finger_index) {
    for (size_t i = 0; i < fingers[finger_index].size(); ++i) {
      for (size_t j = 0; j < i; ++j) add_trial(finger_index, i, finger_index, j);
      for (int other_finger_index = 0; other_finger_index < finger_index; ++other_finger_index)
        add_trial(finger_index, i, other_finger_index, i);
    }
  }
  std::ranges::sort(trials, std::greater(), &Trial::score);
  return trials;
}

}  // namespace whorl::pore_benchmark
