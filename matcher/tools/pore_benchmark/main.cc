// Measures the figures in docs/pores.md. Given sensor sizes in millimeters, it matches synthetic
// partial prints. Without arguments, it times extraction and, if WHORL_DATA is set, scores
// detection.

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <random>
#include <ranges>
#include <string>

#include "matcher/compare/compare.h"
#include "matcher/extract/extractor.h"
#include "matcher/tools/pore_benchmark/trials.h"

namespace whorl::pore_benchmark {
namespace {

using compare::CompareFingers;
using compare::FingerTemplate;
using compare::MakeTemplate;
using evaluation::ErrorCurve;
using evaluation::Trial;
using extract::ExtractPrint;
using print::FingerprintFeatures;
using print::Image;
using print::kFullCircle;
using print::kMinPorePpi;
using print::kPrintPpi;
using print::Minutia;
using synth::SyntheticFinger;

constexpr int kBenchmarkFingerCount = 100;
constexpr int kImpressionCount = 8;
constexpr int kFirstSeed = 1000;  // The constants were tuned on seeds 1 to 40.

double GetCpuMilliseconds() { return 1000.0 * std::clock() / CLOCKS_PER_SEC; }

void ReportRates(const char* name, const Impressions& fingers, Scorer scorer) {
  const double start_milliseconds = GetCpuMilliseconds();
  const std::vector<Trial> trials = RunTrials(fingers, scorer);
  const double microseconds = 1000 * (GetCpuMilliseconds() - start_milliseconds) / trials.size();
  absl::PrintF("  %-9s %3.0f us; FMR at scores 10, 20, 30, 40:", name, microseconds);
  for (const int score : {10, 20, 30, 40})
    absl::PrintF(" %.1e", ComputeFalseMatchRate(trials, score));
  const auto is_false_non_match = [](const Trial& trial) {
    return trial.is_genuine && trial.score < 40;
  };
  if (const auto mated_count = std::ranges::count(trials, true, &Trial::is_genuine);
      mated_count > 0) {
    absl::PrintF("; EER %.2f%%; FNMR at score 40: %.1f%%",
                 100 * ErrorCurve(trials).ComputeEqualErrorRate(),
                 100.0 * std::ranges::count_if(trials, is_false_non_match) / mated_count);
  }
  absl::PrintF("\n");
}

// Reverses a random half of the minutia directions. Most synthetic minutiae arise where ridges
// diverge, so they otherwise point the same way in all fingers of a pattern class.
Impressions FlipRandomMinutiae(Impressions fingers) {
  std::minstd_rand random(kFirstSeed);
  for (FingerTemplate& impression : fingers | std::views::join) {
    for (Minutia& minutia : impression.print.minutiae)
      minutia.angle += random() % 2 * kFullCircle / 2;
    impression = MakeTemplate(std::move(impression.print));
  }
  return fingers;
}

void ReportMatching(const Impressions& fingers) {
  ReportRates("minutiae", RemovePores(fingers), CompareFingers);
  ReportRates("pores", fingers, ComputePoreScore);
  ReportRates("both", fingers, CompareFingers);
}

void ReportDetection(const std::filesystem::path& directory) {
  DetectionCounts all_counts, held_out_counts;
  Impressions non_mated_prints;
  for (int i = 0; i < kAnnotatedImageCount; ++i) {
    const absl::StatusOr<FingerprintFeatures> print = ScoreDetections(directory, i, all_counts);
    if (i % 4 != 0) ScoreDetections(directory, i, held_out_counts).IgnoreError();
    if (print.ok()) {
      non_mated_prints.push_back({MakeTemplate(*print)});
    } else {
      absl::PrintF("image %d: %s\n", i, print.status().message());
    }
  }
  for (const auto& [name, counts] :
       {std::pair{"L3-SF", all_counts}, {"L3-SF, held out", held_out_counts}}) {
    absl::PrintF("%s: %d pores, recall %.1f%%, precision %.1f%%\n", name, counts.annotated_count,
                 100 * counts.recall(), 100 * counts.precision());
  }
  ReportMatching(non_mated_prints);
}

void ReportSensor(int millimeters) {
  const int side = std::lrint(millimeters * kPrintPpi / 25.4);
  const Impressions fingers =
      CaptureFingers({1000, side, side}, kBenchmarkFingerCount, kImpressionCount, kFirstSeed);
  double minutia_count = 0, pore_count = 0;
  int failure_count = 0;
  for (const std::vector<FingerTemplate>& impressions : fingers) {
    for (const FingerTemplate& impression : impressions) {
      minutia_count += impression.print.minutiae.size();
      pore_count += impression.print.pores.size();
      failure_count += impression.print.minutiae.empty();
    }
  }
  const int success_count = kBenchmarkFingerCount * kImpressionCount - failure_count;
  absl::PrintF("%d mm: %.0f minutiae, %.0f pores, %d failed extractions\n", millimeters,
               minutia_count / success_count, pore_count / success_count, failure_count);
  ReportMatching(fingers);
  ReportRates("scrambled", FlipRandomMinutiae(RemovePores(fingers)), CompareFingers);
}

void ReportExtraction() {
  constexpr int kRepetitionCount = 20;
  for (const int ppi : {500, kMinPorePpi - 1, 1000}) {
    const Image image = SyntheticFinger(kFirstSeed).RenderImpression(0, {.ppi = ppi});
    const double start_milliseconds = GetCpuMilliseconds();
    size_t pore_count = 0;
    for (int i = 0; i < kRepetitionCount; ++i) pore_count = ExtractPrint(image)->print.pores.size();
    absl::PrintF("whole finger at %d ppi: %d pores, extracted in %.1f ms\n", ppi, pore_count,
                 (GetCpuMilliseconds() - start_milliseconds) / kRepetitionCount);
  }
}

}  // namespace
}  // namespace whorl::pore_benchmark

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    int millimeters = 0;
    if (!absl::SimpleAtoi(argv[i], &millimeters) || millimeters < 4 || millimeters > 20) {
      absl::FPrintF(stderr,
                    "invalid sensor size '%s': expected an integer from 4 to 20 (millimeters)\n",
                    argv[i]);
      return 2;
    }
    whorl::pore_benchmark::ReportSensor(millimeters);
  }
  if (argc > 1) return 0;
  if (const char* data_directory = std::getenv("WHORL_DATA"))
    whorl::pore_benchmark::ReportDetection(std::filesystem::path(data_directory) / "pores");
  whorl::pore_benchmark::ReportExtraction();
}
