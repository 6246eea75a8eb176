// Measures each stage of the search in one process: the mated pairs that it keeps, the real and
// synthetic non-mated pairs that pass it, and its time.

#include <absl/container/flat_hash_map.h>
#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "load-tests/harness/real_prints.h"
#include "matcher/index/index_entry.h"
#include "matcher/index/search.h"
#include "matcher/score/threshold.h"
#include "matcher/simd/targets.h"
#include "matcher/tools/fit/print_set.h"
#include "matcher/tools/synth/synthetic_print.h"
#include "services/cli/command.h"
#include "services/cli/output.h"

namespace whorl::benchmarks {
namespace {

using load_harness::AreNonMated;
using load_harness::GroupPrintsByPerson;
using load_harness::MakeDistractor;
using load_harness::MatedPrint;
using load_harness::ReadRealPrints;
using load_harness::RealPrint;
using load_harness::ScoreMatedPrints;

using Row = std::vector<std::string>;

class MemoryGallery : public index::TemplateSource {
 public:
  explicit MemoryGallery(std::span<const RealPrint> prints) {
    for (const RealPrint& print : prints) prints_[print.id] = &print;
  }

  absl::Status BuildIndex() {
    std::vector<index::SubjectUpdate> updates;
    for (const auto& [id, print] : prints_) {
      updates.push_back({std::string(id), {index::MakeIndexEntry({&print->features, 1})}, ""});
    }
    return index_.ApplyUpdates(updates);
  }

  absl::StatusOr<std::vector<std::vector<score::Encounter>>> ReadEncounters(
      std::span<const std::string_view> ids) const override {
    std::vector<std::vector<score::Encounter>> subjects;
    for (const std::string_view id : ids) subjects.push_back({{"", {prints_.at(id)->features}}});
    return subjects;
  }

  // Searches the prints that pass `filter`, with the thresholds for `gallery_size` prints.
  absl::StatusOr<index::SearchResult> SearchPrints(
      const index::Probe& probe, int64_t gallery_size,
      const std::function<bool(const RealPrint&)>& filter) const {
    index::SearchOptions options{
        .gallery_print_count = gallery_size,
        .max_candidates = 100,
        .min_score = score::ComputeFpirThreshold(score::kDefaultFpir, gallery_size)};
    if (filter) {
      options.filter = [&](std::string_view id, auto /*tag*/) { return filter(*prints_.at(id)); };
    }
    return index::SearchIndex(*index_.GetSnapshot(), *this, probe, options);
  }

 private:
  absl::flat_hash_map<std::string_view, const RealPrint*> prints_;
  index::GalleryIndex index_;
};

// An index that contains one subject.
class SingleSubjectGallery : public index::TemplateSource {
 public:
  explicit SingleSubjectGallery(std::span<const print::FingerprintFeatures> prints) {
    for (const print::FingerprintFeatures& print : prints)
      encounter_.fingers.push_back(compare::MakeTemplate(print));
    const index::SubjectUpdate update{"person", {index::MakeIndexEntry(encounter_.fingers)}, ""};
    index_.ApplyUpdates({&update, 1}).IgnoreError();  // The entry is valid.
  }

  absl::StatusOr<std::vector<std::vector<score::Encounter>>> ReadEncounters(
      std::span<const std::string_view> /*ids*/) const override {
    return std::vector<std::vector<score::Encounter>>{{encounter_}};
  }

  bool IsMatched(const index::Probe& probe, int64_t gallery_size, bool exhaustive) const {
    const index::SearchOptions options{
        .gallery_print_count = gallery_size,
        .exhaustive = exhaustive,
        .min_score =
            score::ComputeFpirThreshold(score::kDefaultFpir, gallery_size / print::kFingerCount)};
    return !index::SearchIndex(*index_.GetSnapshot(), *this, probe, options)->candidates.empty();
  }

 private:
  score::Encounter encounter_;
  index::GalleryIndex index_;
};

// Measures the recall of mated probes of `item_count` real fingers. The prints are cropped to
// several sizes, so that many probes reach the threshold only through fusion.
Row MeasureFusedRecall(std::span<const RealPrint> real, size_t item_count, int64_t gallery_size) {
  int passing_count = 0, returned_count = 0;
  for (const auto& [reference_impression, probe_impression] :
       {std::pair("a", "b"), {"b", "a"}, {"1", "2"}, {"3", "4"}}) {
    auto probes_by_person = GroupPrintsByPerson(real, probe_impression);
    for (const auto& [name, prints] : GroupPrintsByPerson(real, reference_impression)) {
      const SingleSubjectGallery person(prints);
      fit::PrintSet uncropped;
      for (const print::FingerprintFeatures& print : probes_by_person[name])
        uncropped.fingers.push_back(compare::MakeTemplate(print));
      uncropped.print_names.resize(uncropped.fingers.size());
      for (const int side : {120, 160, 220, 1000}) {
        const std::vector<compare::FingerTemplate> cropped =
            fit::CropPrints(uncropped, side, side * 4 / 3).fingers;
        for (auto first = cropped.begin(); cropped.end() - first >= static_cast<int>(item_count);
             first += item_count) {
          const index::Probe probe({first, first + item_count});
          if (!person.IsMatched(probe, gallery_size, true)) continue;
          ++passing_count;
          returned_count += person.IsMatched(probe, gallery_size, false);
        }
      }
    }
  }
  return {absl::StrCat(gallery_size), absl::StrCat(item_count), absl::StrCat(passing_count),
          absl::StrFormat("%.2f%% (%d)", 100.0 * returned_count / passing_count, returned_count)};
}

struct NonMatedStatistics {
  void Add(const index::SearchResult& result) {
    print_count += result.searched_print_count;
    counters += result.counters;
  }

  Row FormatRow(int64_t gallery_size, const std::string& name) const {
    const auto format_fraction = [&](int64_t item_count) {
      return absl::StrFormat("%.3g%% (%d)", 100.0 * item_count / print_count, item_count);
    };
    return {absl::StrCat(gallery_size),
            name,
            absl::StrCat(print_count),
            format_fraction(counters.verified_pair_count),
            format_fraction(counters.consistent_pair_count),
            format_fraction(counters.scored_subject_count),
            FormatTimePerPrint(counters.geometry_time + counters.score_time)};
  }

  std::string FormatTimePerPrint(absl::Duration time) const {
    return absl::StrFormat("%.1f", absl::ToDoubleNanoseconds(time) / print_count);
  }

  int64_t print_count = 0;
  index::SearchCounters counters;
};

double ComputeMeanMinutiaCount(std::span<const RealPrint> prints) {
  double sum = 0;
  for (const RealPrint& print : prints) sum += print.features.print.minutiae.size();
  return sum / prints.size();
}

class StageBenchmark {
 public:
  void DeclareOptions(command_line::Command command) {
    command.AddOption("--sizes", &size_exponents_, "Gallery sizes to measure, as powers of ten")
        .SetCommaSeparated()
        .SetChoices({"3", "4", "5", "6", "7", "8", "9"});
    command.AddOption("--synthetic", &synthetic_count_, "Synthetic non-mated prints")
        .SetRange(1, 1e6);
  }

  absl::StatusOr<command_line::ExitStatus> Run() {
    ABSL_ASSIGN_OR_RETURN(real_prints_, ReadRealPrints());
    const std::vector<RealPrint> generated =
        GeneratePrints([](int i) { return synth::GenerateSyntheticPrint(i, 0); });
    ABSL_ASSIGN_OR_RETURN(const std::vector<RealPrint> originals,
                          load_harness::ReadDistractorOriginals(real_prints_));
    const std::vector<RealPrint> distractors =
        GeneratePrints([&](int i) { return MakeDistractor(originals, i); });
    mated_prints_.resize(real_prints_.size());
    tbb::parallel_for(size_t{0}, real_prints_.size(), [&](size_t i) {
      mated_prints_[i] = ScoreMatedPrints(real_prints_[i], real_prints_);
    });
    std::cout << absl::StrFormat(
        "%d real prints of %.1f minutiae, %d generated ones of %.1f; %s\n\n", real_prints_.size(),
        ComputeMeanMinutiaCount(real_prints_), generated.size(), ComputeMeanMinutiaCount(generated),
        simd::GetTargetName());

    MemoryGallery galleries[] = {MemoryGallery(real_prints_), MemoryGallery(distractors),
                                 MemoryGallery(generated)};
    for (MemoryGallery& gallery : galleries) ABSL_RETURN_IF_ERROR(gallery.BuildIndex());
    for (const std::string& exponent : size_exponents_) {
      ABSL_RETURN_IF_ERROR(MeasureGallerySize(std::pow(10, exponent[0] - '0'), galleries[0],
                                              galleries[1], galleries[2]));
    }
    command_line::PrintTable(pass_rate_rows_);
    std::cout << '\n';
    command_line::PrintTable(recall_rows_);
    std::cout << '\n';
    command_line::PrintTable(fusion_rows_);
    return command_line::ExitStatus::kSuccess;
  }

 private:
  std::vector<RealPrint> GeneratePrints(
      const std::function<print::FingerprintFeatures(int)>& generate) const {
    std::vector<RealPrint> prints(synthetic_count_);
    tbb::parallel_for(0, synthetic_count_, [&](int i) {
      prints[i] = {.id = absl::StrCat(i), .features = compare::MakeTemplate(generate(i))};
    });
    return prints;
  }

  absl::Status MeasureGallerySize(int64_t gallery_size, const MemoryGallery& real,
                                  const MemoryGallery& distractors,
                                  const MemoryGallery& generated) {
    // The low stage thresholds of small galleries pass so many pairs that a few probes suffice.
    const size_t stride = std::clamp<int64_t>(1'000'000 / gallery_size, 1, 61);
    NonMatedStatistics same_set, any_set, mirrored, synthetic_references, synthetic_pairs;
    // Indexed by whether the print's set was left out of the cascade's fit.
    std::array<int64_t, 2> passing_counts{}, returned_counts{};
    for (size_t i = 0; i < real_prints_.size(); ++i) {
      const RealPrint& print = real_prints_[i];
      const index::Probe probe({print.features});
      ABSL_ASSIGN_OR_RETURN(index::SearchResult result,
                            real.SearchPrints(probe, gallery_size, [&](const RealPrint& other) {
                              return other.finger_name == print.finger_name && other.id != print.id;
                            }));
      const bool is_held_out = !print.set_name.starts_with("fvc");
      returned_counts[is_held_out] += result.candidates.size();
      passing_counts[is_held_out] +=
          std::ranges::count_if(mated_prints_[i], [&](const MatedPrint& mate) {
            return mate.score >= score::ComputeFpirThreshold(score::kDefaultFpir, gallery_size);
          });
      if (i % stride != 0) continue;
      for (const bool is_same_set : {true, false}) {
        ABSL_ASSIGN_OR_RETURN(
            result, real.SearchPrints(probe, gallery_size, [&](const RealPrint& other) {
              return AreNonMated(print, other) && (other.set_name == print.set_name) == is_same_set;
            }));
        any_set.Add(result);
        if (is_same_set) same_set.Add(result);
      }
      ABSL_ASSIGN_OR_RETURN(result, distractors.SearchPrints(probe, gallery_size, nullptr));
      mirrored.Add(result);
      ABSL_ASSIGN_OR_RETURN(result, generated.SearchPrints(probe, gallery_size, nullptr));
      synthetic_references.Add(result);
      const index::Probe generated_probe(
          {compare::MakeTemplate(synth::GenerateSyntheticPrint(synthetic_count_ + i, 0))});
      ABSL_ASSIGN_OR_RETURN(result, generated.SearchPrints(generated_probe, gallery_size, nullptr));
      synthetic_pairs.Add(result);
    }
    pass_rate_rows_.push_back(same_set.FormatRow(gallery_size, "real, same sensor"));
    pass_rate_rows_.push_back(any_set.FormatRow(gallery_size, "real"));
    pass_rate_rows_.push_back(mirrored.FormatRow(gallery_size, "distractors"));
    pass_rate_rows_.push_back(synthetic_references.FormatRow(gallery_size, "generated"));
    pass_rate_rows_.push_back(synthetic_pairs.FormatRow(gallery_size, "generated, the probes too"));
    for (const bool is_held_out : {false, true}) {
      const int64_t passing_count = passing_counts[is_held_out];
      const int64_t returned_count = returned_counts[is_held_out];
      recall_rows_.push_back(
          {absl::StrCat(gallery_size), is_held_out ? "held out" : "fitted",
           absl::StrCat(passing_count),
           absl::StrFormat("%.2f%% (%d)", 100.0 * returned_count / passing_count, returned_count)});
    }
    for (const int fingers : {1, 2, 4, 8})
      fusion_rows_.push_back(MeasureFusedRecall(real_prints_, fingers, gallery_size));
    return absl::OkStatus();
  }

  std::vector<std::string> size_exponents_ = {"4", "5", "6", "7", "8"};
  int synthetic_count_ = 10'000;

  std::vector<RealPrint> real_prints_;
  std::vector<std::vector<MatedPrint>> mated_prints_;
  std::vector<Row> pass_rate_rows_ = {{"gallery", "non-mated", "pairs", "pass scan",
                                       "pass consistency", "pass overlap", "ns after scan"}};
  std::vector<Row> recall_rows_ = {{"gallery", "sets", "mates above threshold", "returned"}};
  std::vector<Row> fusion_rows_ = {{"gallery", "fingers", "probes above threshold", "returned"}};
};

}  // namespace
}  // namespace whorl::benchmarks

int main(int argc, char** argv) {
  return whorl::command_line::Command::RunProgram(
      argc, argv, "Measures the stages of the search on real probes",
      whorl::command_line::DefineCommand<whorl::benchmarks::StageBenchmark>);
}
