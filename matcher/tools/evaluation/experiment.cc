#include "matcher/tools/evaluation/experiment.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <oneapi/tbb/combinable.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>
#include <span>
#include <tuple>
#include <utility>

namespace whorl::evaluation {
namespace {

using print::FingerprintFeatures;

using Clock = std::chrono::steady_clock;

// Adapts a Matcher to the Algorithm interface.
class BuiltInAlgorithm : public Algorithm {
 public:
  BuiltInAlgorithm(const Matcher& matcher, const ExperimentHooks& hooks)
      : matcher_(matcher), hooks_(hooks) {}

  AlgorithmTraits GetTraits() const override { return {.is_calibrated = matcher_.is_calibrated()}; }
  void BeginExperiment(int file_count) override { templates_.resize(file_count); }

  AttemptResult Enroll(int file_index, const std::string& name) override {
    const Clock::time_point start_time = Clock::now();
    // Without isolation, a blocked thread steals the task of another file and inflates this timing.
    auto prints = tbb::this_task_arena::isolate([&] { return hooks_.read_prints(name); });
    if (!prints.ok()) {
      return {.failure = FailureCause::kDeclined, .reason = std::string(prints.status().message())};
    }
    AttemptResult attempt;
    for (const FingerprintFeatures& features : *prints)
      attempt.quality = std::max(attempt.quality, features.quality);
    templates_[file_index] = matcher_.MakeTemplate(*std::move(prints));
    attempt.time = absl::FromChrono(Clock::now() - start_time);
    attempt.template_bytes = templates_[file_index].GetByteCount();
    return attempt;
  }

  AttemptResult Compare(int first_index, int second_index) override {
    if (templates_[first_index].empty() || templates_[second_index].empty())
      return {.failure = FailureCause::kMissingTemplate};
    const Clock::time_point start_time = Clock::now();
    const float score = matcher_.Compare(templates_[first_index], templates_[second_index]);
    return {.time = absl::FromChrono(Clock::now() - start_time), .score = score};
  }

 private:
  const Matcher& matcher_;
  const ExperimentHooks& hooks_;
  std::vector<Matcher::Template> templates_;
};

class ExperimentRunner {
 public:
  ExperimentRunner(Algorithm& algorithm, PairingProtocol protocol, const StageCallback& begin_stage)
      : algorithm_(algorithm), protocol_(protocol), begin_stage_(begin_stage) {}

  absl::StatusOr<Experiment> RunStages(std::vector<std::string> file_names) {
    result_.traits = algorithm_.GetTraits();
    ABSL_RETURN_IF_ERROR(GroupByFinger(std::move(file_names)));
    ABSL_RETURN_IF_ERROR(PlanComparisons());
    algorithm_.BeginExperiment(impression_count());
    result_.enrollment_statistics =
        RunStage("Enrolling", impression_count(), [&](int i) { return Enroll(i); });
    ABSL_RETURN_IF_ERROR(algorithm_.GetStatus());
    result_.comparison_statistics =
        RunStage("Comparing", row_offsets_.back(), [&](int i) { return Compare(i); });
    ABSL_RETURN_IF_ERROR(algorithm_.GetStatus());
    if (!result_.traits.is_supervised || protocol_ == PairingProtocol::kAll) SearchGallery();
    return std::move(result_);
  }

 private:
  int impression_count() const { return result_.impressions.size(); }
  bool IsFirstImpression(int index) const {
    return first_impression_indexes_[result_.impressions[index].finger_index] == index;
  }

  absl::Status GroupByFinger(std::vector<std::string> file_names) {
    // Sorts shorter stems first, so that impression 2 precedes impression 10.
    std::ranges::sort(file_names, {}, [](std::string_view name) {
      return std::tuple(GetFingerName(name), name.rfind('.'), name);
    });
    for (std::string& name : file_names) {
      if (first_impression_indexes_.empty() ||
          GetFingerName(name) != GetFingerName(result_.impressions.back().name)) {
        first_impression_indexes_.push_back(impression_count());
      }
      result_.impressions.push_back(
          {.name = std::move(name),
           .finger_index = static_cast<int>(first_impression_indexes_.size()) - 1});
    }
    result_.finger_count = first_impression_indexes_.size();
    if (result_.finger_count >= 2) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("an evaluation needs two fingers, named like 101_1.png and 102_1.png; found ",
                     impression_count(), " files of ", result_.finger_count, " fingers"));
  }

  // Returns the end of the index range, starting at `first_index + 1`, of the impressions that the
  // protocol compares with impression `first_index`.
  int GetPartnerRangeEnd(int first_index) const {
    const int next_finger_index = result_.impressions[first_index].finger_index + 1;
    return protocol_ == PairingProtocol::kAll || next_finger_index == result_.finger_count
               ? impression_count()
               : first_impression_indexes_[next_finger_index];
  }

  // Returns the indexes beyond that range that the protocol also compares with `first_index`.
  std::span<const int> GetExtraPartners(int first_index) const {
    if (protocol_ == PairingProtocol::kAll || !IsFirstImpression(first_index)) return {};
    return std::span(first_impression_indexes_)
        .subspan(result_.impressions[first_index].finger_index + 1);
  }

  absl::Status PlanComparisons() {
    row_offsets_ = {0};
    for (int first_index = 0; first_index < impression_count(); ++first_index) {
      row_offsets_.push_back(row_offsets_.back() + GetPartnerRangeEnd(first_index) - first_index -
                             1 + std::ssize(GetExtraPartners(first_index)));
    }
    if (row_offsets_.back() > kMaxComparisons) {
      return absl::InvalidArgumentError(
          absl::StrCat(row_offsets_.back(), " comparisons exceed the limit of ", kMaxComparisons,
                       ": evaluate fewer files at a time"));
    }
    result_.comparisons.reserve(row_offsets_.back());
    for (int first_index = 0; first_index < impression_count(); ++first_index) {
      for (int second_index = first_index + 1; second_index < GetPartnerRangeEnd(first_index);
           ++second_index)
        result_.comparisons.push_back({first_index, second_index});
      for (const int second_index : GetExtraPartners(first_index))
        result_.comparisons.push_back({first_index, second_index});
    }
    return absl::OkStatus();
  }

  std::function<void(int64_t)> BeginStageProgress(std::string_view stage,
                                                  int64_t step_count) const {
    return begin_stage_ ? begin_stage_(stage, step_count) : [](int64_t) {};
  }

  AttemptStatistics RunStage(std::string_view stage, int step_count,
                             const std::function<AttemptResult(int)>& run_step) const {
    const auto report_progress = BeginStageProgress(stage, step_count);
    std::vector<int> order(step_count);
    std::iota(order.begin(), order.end(), 0);
    if (result_.traits.is_supervised) std::ranges::shuffle(order, std::random_device());
    tbb::combinable<AttemptStatistics> thread_statistics;
    tbb::parallel_for(0, step_count, [&](int i) {
      const AttemptResult attempt = run_step(order[i]);
      thread_statistics.local().Add(attempt);
      report_progress(1);
    });
    AttemptStatistics total;
    thread_statistics.combine_each(
        [&](const AttemptStatistics& statistics) { total.Add(statistics); });
    return total;
  }

  AttemptResult Enroll(int index) {
    Impression& impression = result_.impressions[index];
    AttemptResult attempt = algorithm_.Enroll(index, impression.name);
    if (attempt.failure != FailureCause::kNone) {
      impression.enrollment_status = absl::InvalidArgumentError(attempt.reason);
    }
    impression.quality = attempt.quality;
    impression.template_bytes = attempt.template_bytes;
    return attempt;
  }

  AttemptResult Compare(int index) {
    Comparison& comparison = result_.comparisons[index];
    AttemptResult attempt = algorithm_.Compare(comparison.first_index, comparison.second_index);
    comparison.score = attempt.score;
    comparison.failed = attempt.failure != FailureCause::kNone;
    return attempt;
  }

  // Returns the score of a pair, reusing the protocol's comparison if there is one.
  float GetScore(int first_index, int second_index) const {
    if (first_index > second_index) std::swap(first_index, second_index);
    if (second_index < GetPartnerRangeEnd(first_index))
      return result_.comparisons[row_offsets_[first_index] + second_index - first_index - 1].score;
    return algorithm_.Compare(first_index, second_index).score;
  }

  void SearchGallery() {
    result_.searches.resize(impression_count() - result_.finger_count);
    const auto report_progress = BeginStageProgress("Searching", std::ssize(result_.searches));
    tbb::parallel_for(0, impression_count(), [&](int probe_index) {
      if (IsFirstImpression(probe_index)) return;
      const int finger_index = result_.impressions[probe_index].finger_index;
      SearchResult search{
          .finger_index = finger_index,
          .genuine_score = GetScore(first_impression_indexes_[finger_index], probe_index),
          .genuine_rank = 1};
      for (const int reference_index : first_impression_indexes_) {
        if (reference_index == first_impression_indexes_[finger_index]) continue;
        const float score = GetScore(reference_index, probe_index);
        search.best_impostor_score = std::max(search.best_impostor_score, score);
        search.genuine_rank += score >= search.genuine_score;
      }
      result_.searches[probe_index - finger_index - 1] = search;
      report_progress(1);
    });
  }

  Algorithm& algorithm_;
  const PairingProtocol protocol_;
  const StageCallback& begin_stage_;
  Experiment result_;
  std::vector<int> first_impression_indexes_;  // Indexed by finger.
  std::vector<int64_t> row_offsets_;           // Offset in `comparisons` for each first_index.
};

}  // namespace

std::string_view GetFingerName(std::string_view name) {
  const std::string_view stem = name.substr(0, name.rfind('.'));
  return stem.substr(0, stem.rfind('_'));
}

absl::Status Experiment::CheckHasGenuinePairs() const {
  if (std::ssize(impressions) > finger_count) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a second impression of a finger is required, named like 101_1.png and "
                   "101_2.png; found one file for each of ",
                   finger_count, " fingers"));
}

void AttemptStatistics::Add(const AttemptResult& attempt) {
  max_memory_bytes = std::max(max_memory_bytes, attempt.memory_bytes);
  if (attempt.failure == FailureCause::kNone) {
    ++success_count;
    total_time += attempt.time;
  } else if (FailureSummary& summary = failures[attempt.failure]; summary.count++ == 0) {
    summary.example_reason = attempt.reason;
  }
}

void AttemptStatistics::Add(const AttemptStatistics& other) {
  success_count += other.success_count;
  total_time += other.total_time;
  max_memory_bytes = std::max(max_memory_bytes, other.max_memory_bytes);
  for (const auto& [failure, summary] : other.failures) {
    failures[failure] = {failures[failure].count + summary.count, summary.example_reason};
  }
}

absl::StatusOr<Experiment> RunExperiment(std::vector<std::string> file_names, Algorithm& algorithm,
                                         PairingProtocol protocol,
                                         const StageCallback& begin_stage) {
  return ExperimentRunner(algorithm, protocol, begin_stage).RunStages(std::move(file_names));
}

absl::StatusOr<Experiment> RunExperiment(std::vector<std::string> file_names,
                                         const Matcher& matcher, PairingProtocol protocol,
                                         const ExperimentHooks& hooks) {
  BuiltInAlgorithm algorithm(matcher, hooks);
  ABSL_ASSIGN_OR_RETURN(Experiment experiment, RunExperiment(std::move(file_names), algorithm,
                                                             protocol, hooks.begin_stage));
  if (experiment.enrollment_statistics.success_count > 0) return experiment;
  const Impression& first_impression = experiment.impressions[0];
  return absl::InvalidArgumentError(absl::StrCat("no file could be enrolled; ",
                                                 first_impression.name, ": ",
                                                 first_impression.enrollment_status.message()));
}

}  // namespace whorl::evaluation
