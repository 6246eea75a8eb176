#include "matcher/tools/fit/population.h"

#include <absl/strings/str_format.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include "matcher/print/reflection.h"
#include "matcher/tools/evaluation/experiment.h"

namespace whorl::fit {
namespace {

// A set with fewer prints has too few pairs to measure a false match rate of 0.01%.
constexpr size_t kMinPopulationPrintCount = 300;
constexpr int64_t kMaxCroppedPairCount = 200'000;  // Per set.

}  // namespace

ComparedSet::ComparedSet(PrintSet set, const compare::FeatureWeights& weights,
                         int64_t max_non_mated_count)
    : set_(std::move(set)) {
  const std::vector<compare::FingerTemplate>& fingers = set_.fingers;
  const double sample_fraction =
      max_non_mated_count / (fingers.size() * (fingers.size() - 1) / 2.0);
  for (size_t i = 0; i < fingers.size() && sample_fraction >= 2; ++i) {
    print::FingerprintFeatures features = fingers[i].print;
    print::MirrorPrint(features);
    mirrored_fingers_.push_back(compare::MakeTemplate(std::move(features)));
  }
  std::minstd_rand random(fingers.size());
  for (size_t i = 0; i < fingers.size(); ++i) {
    const std::string_view finger_name = evaluation::GetFingerName(set_.print_names[i]);
    for (size_t j = i + 1; j < fingers.size(); ++j) {
      if (finger_name == evaluation::GetFingerName(set_.print_names[j])) {
        mated_.emplace_back(&fingers[i], &fingers[j]);
      } else if (random() <= sample_fraction * std::minstd_rand::max()) {
        non_mated_.emplace_back(&fingers[i], &fingers[j]);
        if (!mirrored_fingers_.empty()) non_mated_.emplace_back(&fingers[i], &mirrored_fingers_[j]);
      }
    }
  }
  for (std::vector<PairSample>* pairs : {&mated_, &non_mated_}) {
    tbb::parallel_for_each(*pairs, [&](PairSample& pair) {
      const compare::ComparisonResult result = ComparePair(*pair.first, *pair.second, weights);
      pair.log_odds = result.log_odds;
      pair.effective_minutia_count = result.effective_minutia_count;
    });
  }
}

std::string_view ComparedSet::GetPrintName(const compare::FingerTemplate* finger) const {
  const std::span<const compare::FingerTemplate> fingers = set_.fingers;
  if (std::less()(finger, fingers.data()) || std::less()(&fingers.back(), finger)) return "";
  return set_.print_names[finger - fingers.data()];
}

std::vector<Population> BuildPopulations(std::span<const PrintSet> sets,
                                         const compare::FeatureWeights& weights,
                                         int64_t max_non_mated_count) {
  std::vector<Population> populations(1);
  populations[0].name = "small sets";
  for (const PrintSet& set : sets) {
    Population& population = set.fingers.size() < kMinPopulationPrintCount
                                 ? populations[0]
                                 : populations.emplace_back(set.name);
    population.sets.emplace_back(set, weights, max_non_mated_count);
  }
  for (const auto& [min_side, max_side] : kCropSides) {
    Population& population =
        populations.emplace_back(absl::StrFormat("%d-%d px crops", min_side, max_side));
    for (const PrintSet& set : sets) {
      population.sets.emplace_back(CropPrints(set, min_side, max_side), weights,
                                   kMaxCroppedPairCount);
    }
  }
  return populations;
}

}  // namespace whorl::fit
