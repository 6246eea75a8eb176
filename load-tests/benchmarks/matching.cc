// Measures on real prints what `whorl evaluate` does not; docs/accuracy.md has the results.
//
//   matching DIRECTORY speed|quality|rotation|people
//
// DIRECTORY contains sets.tsv and the sets that it names.

#include <absl/log/check.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <oneapi/tbb/global_control.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "matcher/compare/compare.h"
#include "matcher/compare/fitted.h"
#include "matcher/index/index_entry.h"
#include "matcher/index/search.h"
#include "matcher/score/threshold.h"
#include "matcher/tools/evaluation/error_rates.h"
#include "matcher/tools/evaluation/experiment.h"
#include "matcher/tools/fit/print_set.h"

namespace whorl::benchmarks {
namespace {

constexpr int64_t kMillion = 1'000'000;

double GetCpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

bool AreMated(const fit::PrintSet& set, int a, int b) {
  return evaluation::GetFingerName(set.print_names[a]) ==
         evaluation::GetFingerName(set.print_names[b]);
}

// Prints the CPU time from a file's bytes to its template, and that of one comparison.
void ReportSpeed(std::span<const fit::PrintSetLocation> locations) {
  const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  constexpr int kProbeCount = 16, kRoundCount = 3;
  for (const fit::PrintSetLocation& location : locations) {
    double start = GetCpuSeconds(), comparison_seconds = 1;
    const fit::PrintSet set = fit::ReadPrintSet(location).value();
    for (const compare::FingerTemplate& finger : set.fingers) finger.cylinders();
    const double extraction_seconds = (GetCpuSeconds() - start) / set.fingers.size();
    for (int round = 0; round < kRoundCount; ++round) {
      start = GetCpuSeconds();
      for (int probe = 0; probe < kProbeCount; ++probe) {
        const compare::FingerTemplate& finger =
            set.fingers[probe * set.fingers.size() / kProbeCount];
        for (const compare::FingerTemplate& other : set.fingers)
          compare::CompareFingers(finger, other);
      }
      comparison_seconds = std::min(comparison_seconds,
                                    (GetCpuSeconds() - start) / (kProbeCount * set.fingers.size()));
    }
    absl::PrintF("%-14s template %6.2f ms, comparison %5.1f us\n", set.name,
                 1e3 * extraction_seconds, 1e6 * comparison_seconds);
  }
}

// Prints the FNMR at an FMR of 0.1%, with all prints and without each set's worst tenth.
void ReportQuality(std::span<const fit::PrintSetLocation> locations) {
  std::array<double, 2> means{};
  for (const fit::PrintSetLocation& location : locations) {
    const fit::PrintSet set = fit::ReadPrintSet(location).value();
    std::vector<std::pair<int, int>> ranking;
    ranking.reserve(set.fingers.size());
    for (const compare::FingerTemplate& finger : set.fingers) {
      ranking.emplace_back(finger.print.quality, ranking.size());
    }
    std::ranges::sort(ranking);
    std::vector<bool> is_low_quality(ranking.size());
    for (size_t i = 0; i < ranking.size() / 10; ++i) is_low_quality[ranking[i].second] = true;
    std::array<std::vector<evaluation::Trial>, 2> trials;
    for (const fit::ComparedPair& pair :
         fit::ComparePairs(set, compare::kImageModel.weights, std::nullopt)) {
      const double score = compare::kImageModel.ComputeScore(pair.result);
      trials[0].emplace_back(score, pair.is_mated);
      if (!is_low_quality[pair.first_index] && !is_low_quality[pair.second_index])
        trials[1].emplace_back(score, pair.is_mated);
    }
    absl::PrintF("%-14s", set.name);
    for (const int i : {0, 1}) {
      std::ranges::sort(trials[i], std::greater(), &evaluation::Trial::score);
      const double fnmr = 100 * evaluation::ErrorCurve(trials[i]).GetFnmrAtFmr(1e-3);
      means[i] += fnmr / locations.size();
      absl::PrintF(" %5.2f%%", fnmr);
    }
    absl::PrintF("  quality: lowest %d, tenth %d, median %d\n", ranking.front().first,
                 ranking[ranking.size() / 10].first, ranking[ranking.size() / 2].first);
  }
  absl::PrintF("%-14s %5.2f%% %5.2f%%\n", "mean", means[0], means[1]);
}

// Each print of a set as a subject, whose id is its index.
class PrintSetGallery : public index::TemplateSource {
 public:
  explicit PrintSetGallery(const fit::PrintSet& set) : set_(set) {
    std::vector<index::SubjectUpdate> updates;
    updates.reserve(set.fingers.size());
    for (const compare::FingerTemplate& finger : set.fingers) {
      updates.push_back(
          {std::to_string(updates.size()), {index::MakeIndexEntry({&finger, 1})}, ""});
    }
    CHECK_OK(index_.ApplyUpdates(updates));
  }

  absl::StatusOr<std::vector<std::vector<score::Encounter>>> ReadEncounters(
      std::span<const std::string_view> ids) const override {
    std::vector<std::vector<score::Encounter>> subjects;
    for (const std::string_view id : ids) {
      subjects.push_back({{"", {set_.fingers[std::stoi(std::string(id))]}}});
    }
    return subjects;
  }

  // Returns which prints match `finger`, with the thresholds for one million prints.
  std::vector<bool> FindMatches(const compare::FingerTemplate& finger) const {
    const index::SearchOptions options{
        .gallery_print_count = kMillion,
        .max_candidates = 100,
        .min_score = score::ComputeFpirThreshold(score::kDefaultFpir, kMillion)};
    std::vector<bool> found(set_.fingers.size());
    const index::SearchResult result =
        index::SearchIndex(*index_.GetSnapshot(), *this, index::Probe({finger}), options).value();
    for (const index::Candidate& candidate : result.candidates) {
      found[std::stoi(candidate.subject_id)] = true;
    }
    return found;
  }

 private:
  const fit::PrintSet& set_;
  index::GalleryIndex index_;
};

void ReportRotation(std::span<const fit::PrintSetLocation> locations) {
  std::array<double, 4> totals{};
  for (const fit::PrintSetLocation& location : locations) {
    const fit::PrintSet upright = fit::ReadPrintSet(location).value();
    const PrintSetGallery gallery(upright);
    std::array<double, 4> found{};
    std::map<std::string, std::vector<int>>
        mates;  // The mates that each print matches when upright.
    double uncertainty = 0;
    for (size_t a = 0; a < upright.fingers.size(); ++a) {
      uncertainty += upright.fingers[a].print.pose.uncertainty * 360.0 / print::kFullCircle;
      const std::vector<bool> matches = gallery.FindMatches(upright.fingers[a]);
      for (size_t b = 0; b < matches.size(); ++b) {
        if (a != b && matches[b] && AreMated(upright, a, b))
          mates[upright.print_names[a]].push_back(b);
      }
      found[0] += mates[upright.print_names[a]].size();
    }
    for (const int quarter_turns : {1, 2, 3}) {
      const fit::PrintSet rotated = fit::ReadPrintSet(location, quarter_turns).value();
      for (size_t a = 0; a < rotated.fingers.size(); ++a) {
        const std::vector<bool> matches = gallery.FindMatches(rotated.fingers[a]);
        for (const int b : mates[rotated.print_names[a]]) found[quarter_turns] += matches[b];
      }
    }
    absl::PrintF(
        "%-14s %5.0f mates found upright; rotated %5.1f%% %5.1f%% %5.1f%%; pose +-%.0f deg\n",
        upright.name, found[0], 100 * found[1] / found[0], 100 * found[2] / found[0],
        100 * found[3] / found[0], uncertainty / upright.fingers.size());
    std::ranges::transform(totals, found, totals.begin(), std::plus());
  }
  absl::PrintF("%-14s %5.0f mates found upright; rotated %5.1f%% %5.1f%% %5.1f%%\n", "all",
               totals[0], 100 * totals[1] / totals[0], 100 * totals[2] / totals[0],
               100 * totals[3] / totals[0]);
}

// Compares every capture with every other. Names are person_position_capture.
void ReportFusion(const fit::PrintSet& set, bool use_positions, bool only_index_fingers) {
  std::map<std::pair<std::string, std::string>, score::Encounter> captures;
  for (size_t i = 0; i < set.fingers.size(); ++i) {
    const std::vector<std::string> parts = absl::StrSplit(set.print_names[i], '_');
    const int code = std::stoi(parts.at(1));
    if (only_index_fingers && code % 5 != 2) continue;
    compare::FingerTemplate& finger =
        captures[{parts[0], parts.at(2)}].fingers.emplace_back(set.fingers[i]);
    if (use_positions) finger.print.position = print::ToFingerPosition(code);
  }
  std::vector<double> mates, non_mated_scores;
  for (const auto& [a, probe] : captures) {
    for (const auto& [b, reference] : captures) {
      if (a >= b) continue;
      (a.first == b.first ? mates : non_mated_scores)
          .push_back(score::ScoreSubject(probe.fingers, {&reference, 1}).score);
    }
  }
  const auto count_reaching = [](const std::vector<double>& scores, double threshold) {
    return std::ranges::count_if(scores, [&](double score) { return score >= threshold; });
  };
  absl::PrintF(
      "%-5s fingers, %-10s: %d of %d people reach 90; of %d non-mated pairs %d reach 20, and "
      "the highest %.1f\n",
      only_index_fingers ? "index" : "all", use_positions ? "labeled" : "unlabeled",
      count_reaching(mates, 90), mates.size(), non_mated_scores.size(),
      count_reaching(non_mated_scores, 20), std::ranges::max(non_mated_scores));
}

void ReportMultiFingerScores(std::span<const fit::PrintSetLocation> locations) {
  for (const fit::PrintSetLocation& location : locations) {
    if (location.directory.filename() != "minex") continue;
    const fit::PrintSet set = fit::ReadPrintSet(location).value();
    for (const bool use_positions : {true, false}) {
      for (const bool only_index_fingers : {false, true})
        ReportFusion(set, use_positions, only_index_fingers);
    }
  }
}

}  // namespace
}  // namespace whorl::benchmarks

int main(int argc, char** argv) try {
  using namespace whorl;
  using namespace whorl::benchmarks;
  const std::map<std::string_view, void (*)(std::span<const fit::PrintSetLocation>)> reports = {
      {"speed", ReportSpeed},
      {"quality", ReportQuality},
      {"rotation", ReportRotation},
      {"people", ReportMultiFingerScores}};
  if (argc != 3 || !reports.contains(argv[2])) {
    std::fputs("usage: matching DIRECTORY speed|quality|rotation|people\n", stderr);
    return 2;
  }
  reports.at(argv[2])(fit::ListPrintSets(argv[1]).value());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
