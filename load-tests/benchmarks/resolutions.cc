// Counts the results for real prints whose resolution is missing or wrong. One impression of each
// finger is rescaled, given a tag or none, and compared with another at its true resolution.

#include <absl/log/check.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "matcher/compare/compare.h"
#include "matcher/extract/extractor.h"
#include "matcher/extract/resample.h"
#include "matcher/formats/image_codec.h"
#include "matcher/index/gallery_index.h"
#include "matcher/index/index_entry.h"
#include "matcher/index/search.h"
#include "matcher/score/threshold.h"
#include "matcher/tools/evaluation/experiment.h"
#include "matcher/tools/fit/print_set.h"

namespace whorl::benchmarks {
namespace {

namespace fs = std::filesystem;

constexpr int kGalleryPrintCount = 40'000;

// One enrolled print, searched with the thresholds for kGalleryPrintCount prints.
class SinglePrintGallery : public index::TemplateSource {
 public:
  explicit SinglePrintGallery(const compare::FingerTemplate& finger)
      : encounter_{.fingers = {finger}} {
    const index::SubjectUpdate update{.subject_id = "mate",
                                      .entries = {index::MakeIndexEntry(encounter_.fingers)}};
    CHECK_OK(index_.ApplyUpdates({&update, 1}));
  }

  bool IsFoundBy(const compare::FingerTemplate& finger) const {
    const index::SearchOptions options{
        .gallery_print_count = kGalleryPrintCount,
        .min_score = score::ComputeFpirThreshold(score::kDefaultFpir, kGalleryPrintCount)};
    return !index::SearchIndex(*index_.GetSnapshot(), *this, index::Probe({finger}), options)
                .value()
                .candidates.empty();
  }

  absl::StatusOr<std::vector<std::vector<score::Encounter>>> ReadEncounters(
      std::span<const std::string_view> ids) const override {
    return std::vector(ids.size(), std::vector{encounter_});
  }

 private:
  score::Encounter encounter_;
  index::GalleryIndex index_;
};

struct ResolutionCase {
  int ppi = 0;
  int tagged_ppi = 0;  // 0 for none.
  int pair_count = 0;
  int rejection_count = 0;
  int comparison_miss_count = 0;
  int below_threshold_count = 0;  // Below the search threshold, regardless of the cascade.
  int probe_miss_count = 0;
  int reference_miss_count = 0;
};

print::Image ReadImage(const fs::path& path, float ppi) {
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  return formats::DecodeImage({.bytes = bytes, .resolution = {ppi, ppi}}).value();
}

// Adds the pair's results to `cases`, unless a search misses it at the true resolution.
void MeasurePair(const print::Image& image, const print::Image& other,
                 std::span<ResolutionCase> cases) {
  const absl::StatusOr<extract::ExtractionResult> control = extract::ExtractPrint(image),
                                                  mate = extract::ExtractPrint(other);
  if (!control.ok() || !mate.ok()) return;
  const compare::FingerTemplate reference = compare::MakeTemplate(mate->print);
  const compare::FingerTemplate original = compare::MakeTemplate(control->print);
  const SinglePrintGallery gallery(reference);
  if (!gallery.IsFoundBy(original) || !SinglePrintGallery(original).IsFoundBy(reference)) return;
  for (ResolutionCase& test_case : cases) {
    const float scale = test_case.ppi / image.ppi_x;
    print::Image scaled = extract::ResampleImage(image, std::lrint(image.width * scale),
                                                 std::lrint(image.height * scale));
    scaled.ppi_x = scaled.ppi_y = test_case.tagged_ppi;
    const absl::StatusOr<extract::ExtractionResult> extraction = extract::ExtractPrint(scaled);
    ++test_case.pair_count;
    if (!extraction.ok()) {
      ++test_case.rejection_count;
      continue;
    }
    const compare::FingerTemplate finger = compare::MakeTemplate(extraction->print);
    const double pair_score = compare::CompareFingers(finger, reference);
    test_case.comparison_miss_count += pair_score < score::ComputeFmrThreshold(score::kDefaultFmr);
    test_case.below_threshold_count +=
        pair_score < score::ComputeFpirThreshold(score::kDefaultFpir, kGalleryPrintCount);
    test_case.probe_miss_count += !gallery.IsFoundBy(finger);
    test_case.reference_miss_count += !SinglePrintGallery(finger).IsFoundBy(reference);
  }
}

// Measures every `stride`-th finger.
void MeasureSets(const fs::path& directory, int stride, std::span<ResolutionCase> cases) {
  int finger_index = 0;
  const std::vector<fit::PrintSetLocation> sets = fit::ListPrintSets(directory).value();
  for (const fit::PrintSetLocation& set : sets) {
    if (set.directory.filename().string().contains("db4")) continue;  // FVC's synthetic sets.
    std::map<std::string, std::set<fs::path>> fingers;
    for (const fs::path& path : fs::directory_iterator(set.directory)) {
      fingers[std::string(evaluation::GetFingerName(path.filename().string()))].insert(path);
    }
    for (const auto& [name, files] : fingers) {
      if (files.size() < 2 || finger_index++ % stride != 0) continue;
      MeasurePair(ReadImage(*files.begin(), set.ppi), ReadImage(*files.rbegin(), set.ppi), cases);
    }
  }
}

}  // namespace
}  // namespace whorl::benchmarks

int main(int argc, char** argv) try {
  if (argc < 3) {
    absl::FPrintF(stderr, "usage: resolutions PRINTS_DIRECTORY [--stride=N] PPI[:TAG]...\n");
    return 2;
  }
  std::vector<whorl::benchmarks::ResolutionCase> cases;
  int stride = 1;
  for (std::string_view argument : std::span(argv + 2, argv + argc)) {
    if (absl::ConsumePrefix(&argument, "--stride=")) {
      stride = std::max(1, std::stoi(std::string(argument)));
      continue;
    }
    const std::pair<std::string, std::string> fields = absl::StrSplit(argument, ':');
    cases.emplace_back(std::stoi(fields.first),
                       fields.second.empty() ? 0 : std::stoi(fields.second));
  }
  whorl::benchmarks::MeasureSets(argv[1], stride, cases);
  absl::PrintF("  ppi   tag pairs rejected no-match below-threshold as-probe as-reference\n");
  for (const whorl::benchmarks::ResolutionCase& row : cases) {
    absl::PrintF("%5d %5d %5d %8d %8d %15d %8d %12d\n", row.ppi, row.tagged_ppi, row.pair_count,
                 row.rejection_count, row.comparison_miss_count, row.below_threshold_count,
                 row.probe_miss_count, row.reference_miss_count);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
