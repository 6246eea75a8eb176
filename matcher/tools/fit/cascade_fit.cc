#include "matcher/tools/fit/cascade_fit.h"

#include <absl/strings/str_format.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <deque>
#include <random>
#include <utility>

#include "matcher/compare/compare.h"
#include "matcher/index/cascade_thresholds.h"
#include "matcher/index/geometric_verifier.h"
#include "matcher/score/threshold.h"
#include "matcher/tools/evaluation/experiment.h"
#include "matcher/tools/fit/regression.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::fit {
namespace {

using compare::FingerTemplate;
using index::CascadeThresholds;
using index::PairKind;
using index::ScanDensity;
using index::ThresholdSetting;

// Uncropped prints rarely score near a threshold, so each set is also cropped to these ranges of
// side lengths, in pixels.
constexpr std::array<int, 2> kCascadeCropSides[] = {{160, 240}, {220, 320}};
constexpr int kNonMatedPairsPerProbe = 24;
// The weights need fewer non-mated pairs than the thresholds do.
constexpr int kNonMatedPairsPerExample = 3;
// Synthetic mated pairs are noisier than the real ones, which adds a margin for worse sensors.
constexpr int kSyntheticFingerCount = 1000;
constexpr uint64_t kFirstSeed = uint64_t{1} << 59;  // Disjoint from the test and training seeds.
// The weights are fitted to the mated pairs from this score on. Most pairs with a ridge map reach
// it.
constexpr float kMinTrainingScore = 60;
constexpr float kCroppedPairWeight = 0.25F;
constexpr int kStageCount = 3;

// Returns the microseconds that a non-mated pair of `kind` costs if it passes each stage.
std::array<double, kStageCount> GetPassCosts(PairKind kind) {
  return {0.5, 2, kind == PairKind::kMinutiae ? 50.0 : 150.0};
}

// The fraction of the mated pairs above the decision threshold, cropped or not, that the cascade
// may reject, for each PairKind. The rate of kRidgeMaps trades recall for time: see docs/search.md.
struct MissRates {
  int log2_print_count;
  std::array<double, index::kPairKindCount> rates;
};
constexpr MissRates kTargetMissRates[] = {
    {6, {0.003, 0.003, 0.005, 0.01}},  {10, {0.005, 0.004, 0.01, 0.03}},
    {12, {0.006, 0.004, 0.015, 0.04}}, {14, {0.008, 0.0035, 0.02, 0.05}},
    {17, {0.009, 0.0035, 0.04, 0.12}}, {20, {0.009, 0.004, 0.045, 0.15}},
    {24, {0.009, 0.005, 0.045, 0.15}}, {30, {0.009, 0.006, 0.045, 0.15}}};

struct MeasuredPair {
  bool is_mated = false;
  bool is_cropped = false;
  bool has_ridge_maps = false;
  bool is_unrestricted = false;  // True if measured without poses, as in a small gallery.
  float score = 0;
  float minutiae_score = 0;                                         // The score without ridge maps.
  std::array<index::ScanFeatures, index::kScanDensityCount> scans;  // Indexed by ScanDensity.
  index::PairConsistencyFeatures pair_consistency;
  index::AlignedOverlapFeatures aligned_overlap;
};

// A set of prints, prepared as probes and as references.
struct PreparedSet {
  explicit PreparedSet(PrintSet print_set) : set(std::move(print_set)) {
    std::array<std::vector<index::Block::Member>, index::kPoseLevelCount> members_by_level;
    std::vector<std::string> buffers(set.fingers.size());
    for (size_t i = 0; i < set.fingers.size(); ++i) {
      print::FingerprintFeatures features = set.fingers[i].print;
      index::CodedFinger finger = index::EncodeFinger(features, 1);
      index::CodedPrint::AppendMinutiae(finger.minutiae, buffers[i]);
      members_by_level[index::QuantizePoseError(finger.pose_error)].emplace_back(
          i, index::CodedPrint(reinterpret_cast<const uint8_t*>(buffers[i].data()),
                               finger.minutiae.size()));
      probes.emplace_back(std::move(finger));
      features.field.phases.clear();
      without_ridge_maps.push_back(compare::MakeTemplate(std::move(features)));
    }
    for (uint8_t level = 0; level < index::kPoseLevelCount; ++level) {
      for (std::span members = members_by_level[level]; !members.empty();) {
        const size_t count = std::min<size_t>(members.size(), index::Block::kMaxPrints);
        segments.emplace_back(index::Segment::Blocks{std::make_shared<index::Block>(
            index::PrintClass{.pose_level = level}, members.first(count))});
        members = members.subspan(count);
      }
    }
  }

  PrintSet set;
  std::vector<FingerTemplate> without_ridge_maps;
  std::deque<index::ProbeFinger> probes;
  std::deque<index::Segment> segments;  // Their subject indexes are those of the prints.
};

// Returns the pair of print `i` of `probes` and print `j` of `gallery`, without stage features.
MeasuredPair ScorePair(const PreparedSet& probes, size_t i, const PreparedSet& gallery, size_t j) {
  const FingerTemplate &a = probes.set.fingers[i], &b = gallery.set.fingers[j];
  MeasuredPair pair{
      .is_mated = evaluation::GetFingerName(probes.set.print_names[i]) ==
                  evaluation::GetFingerName(gallery.set.print_names[j]),
      .is_cropped = &probes != &gallery,
      .has_ridge_maps = !a.print.field.phases.empty() && !b.print.field.phases.empty()};
  if (!pair.is_mated) return pair;
  pair.minutiae_score =
      compare::CompareFingers(probes.without_ridge_maps[i], gallery.without_ridge_maps[j]);
  pair.score = pair.has_ridge_maps ? compare::CompareFingers(a, b) : pair.minutiae_score;
  return pair;
}

// For each print of `probes`, appends to `pairs` all its mated pairs in `gallery`, and about
// `non_mated_count` non-mated pairs.
void MeasurePairs(const PreparedSet& probes, const PreparedSet& gallery, size_t non_mated_count,
                  std::vector<MeasuredPair>& pairs) {
  std::vector<std::vector<MeasuredPair>> pairs_by_probe(probes.probes.size());
  tbb::parallel_for(size_t{0}, probes.probes.size(), [&](size_t i) {
    const index::ProbeFinger& finger = probes.probes[i];
    std::minstd_rand random(i + 1);
    for (const index::Segment& segment : gallery.segments) {
      const int level = segment.print_class().pose_level;
      // The plan without poses, then that of each density.
      std::array<const index::ScanPlan*, 1 + index::kScanDensityCount> plans;
      std::array<index::ScanEvidence, plans.size()> evidence;
      for (size_t k = 0; k < plans.size(); ++k) {
        plans[k] = k == 0 ? &finger.GetScanPlan(index::kUnknownPoseLevel, ScanDensity::kDense)
                          : &finger.GetScanPlan(level, static_cast<ScanDensity>(k - 1));
        ScanSegment(segment, *plans[k], evidence[k]);
      }
      for (int slot = 0; slot < segment.size(); ++slot) {
        const size_t j = segment.subject_index(slot);
        if (probes.set.print_names[i] == gallery.set.print_names[j]) continue;
        MeasuredPair pair = ScorePair(probes, i, gallery, j);
        if (!pair.is_mated && random() % gallery.probes.size() >= non_mated_count) continue;
        const index::CodedPrint reference = segment.GetCodedPrint(slot);
        for (const bool is_unrestricted : {false, true}) {
          pair.is_unrestricted = is_unrestricted;
          const index::PoseTolerance& tolerance = plans[is_unrestricted ? 0 : 1]->tolerance;
          for (size_t k = 0; k < pair.scans.size(); ++k) {
            pair.scans[k] =
                index::MakeScanFeatures(evidence[is_unrestricted ? 0 : k + 1][slot],
                                        finger.minutia_count, reference.minutia_count, tolerance);
          }
          const index::GeometricVerifier verifier(reference, finger, tolerance);
          pair.pair_consistency = verifier.ComputePairConsistency();
          pair.aligned_overlap = verifier.ComputeAlignedOverlap();
          pairs_by_probe[i].push_back(pair);
        }
      }
    }
  });
  for (const std::vector<MeasuredPair>& probe_pairs : pairs_by_probe) {
    pairs.append_range(probe_pairs);
  }
}

// Returns two impressions of each of kSyntheticFingerCount synthetic fingers.
PrintSet GenerateSyntheticSet() {
  PrintSet set;
  for (int i = 0; i < 2 * kSyntheticFingerCount; ++i) {
    set.print_names.push_back(absl::StrFormat("%d_%d", i / 2, i % 2));
    set.fingers.push_back(
        compare::MakeTemplate(synth::GenerateSyntheticPrint(kFirstSeed + i / 2, i % 2)));
  }
  return set;
}

// Fits the weights for pairs with ridge maps, or those for pairs without.
index::StageWeights FitStageWeights(std::span<const MeasuredPair> pairs, bool with_ridge_maps) {
  Regression scan(index::ScanFeatures().size());
  Regression pair_consistency(index::PairConsistencyFeatures().size());
  Regression aligned_overlap(index::AlignedOverlapFeatures().size());
  for (int non_mated_count = 0; const MeasuredPair& pair : pairs) {
    if (with_ridge_maps && !pair.has_ridge_maps) continue;
    // Pairs with and without poses alternate, so the divisor must be odd.
    if (!pair.is_mated && ++non_mated_count % kNonMatedPairsPerExample != 0) continue;
    const float score = with_ridge_maps ? pair.score : pair.minutiae_score;
    if (pair.is_mated && score < kMinTrainingScore) continue;
    const float weight = pair.is_mated && pair.is_cropped ? kCroppedPairWeight : 1;
    scan.AddExample(pair.scans.front(), pair.is_mated, weight);
    pair_consistency.AddExample(pair.pair_consistency, pair.is_mated, weight);
    aligned_overlap.AddExample(pair.aligned_overlap, pair.is_mated, weight);
  }
  return {scan.FitWeightArray<index::ScanFeatures>(LinkFunction::kLogit),
          pair_consistency.FitWeightArray<index::PairConsistencyFeatures>(LinkFunction::kLogit),
          aligned_overlap.FitWeightArray<index::AlignedOverlapFeatures>(LinkFunction::kLogit)};
}

using StageLogOdds = std::array<float, kStageCount>;

StageLogOdds ComputePairLogOdds(const MeasuredPair& pair, const CascadeParameters& parameters,
                                PairKind kind) {
  const index::ScanFeatures& scan = pair.scans[std::to_underlying(index::GetScanDensity(kind))];
  const index::StageWeights& weights =
      kind == PairKind::kMinutiae ? parameters.minutiae_weights : parameters.ridge_map_weights;
  return {index::ComputeStageLogOdds(weights.scan, scan),
          index::ComputeStageLogOdds(weights.pair_consistency, pair.pair_consistency),
          index::ComputeStageLogOdds(weights.aligned_overlap, pair.aligned_overlap)};
}

// Returns true if `pair` was measured as one of `kind` in a gallery of that size and, if mated,
// matches in it.
bool IsRelevantPair(const MeasuredPair& pair, PairKind kind, int log2_print_count) {
  const bool is_unrestricted =
      log2_print_count <= CascadeThresholds::kMaxUnrestrictedLog2PrintCount;
  if (pair.is_unrestricted != is_unrestricted) return false;
  if (kind == PairKind::kRidgeMaps && !pair.has_ridge_maps) return false;
  const float score = kind == PairKind::kMinutiae ? pair.minutiae_score : pair.score;
  return !pair.is_mated ||
         score >= score::ComputeFpirThreshold(score::kDefaultFpir, int64_t{1} << log2_print_count);
}

int CountPassedStages(const StageLogOdds& log_odds, const StageLogOdds& thresholds) {
  int stage = 0;
  while (stage < kStageCount && log_odds[stage] >= thresholds[stage]) ++stage;
  return stage;
}

// Returns the thresholds at which each stage rejects its `miss_rates` of the remaining `mated`.
StageLogOdds FindThresholdsForMissRates(std::vector<StageLogOdds> mated,
                                        const std::array<double, kStageCount>& miss_rates) {
  StageLogOdds thresholds;
  for (int stage = 0; stage < kStageCount; ++stage) {
    const auto first_passing =
        mated.begin() + static_cast<ptrdiff_t>(miss_rates[stage] * mated.size());
    std::ranges::nth_element(mated, first_passing, {},
                             [&](const StageLogOdds& log_odds) { return log_odds[stage]; });
    mated.erase(mated.begin(), first_passing);
    thresholds[stage] = mated.front()[stage];
  }
  return thresholds;
}

// Returns the thresholds whose division of `miss_rate` among the stages minimizes the search time.
ThresholdSetting FitThresholds(std::span<const MeasuredPair> pairs,
                               const CascadeParameters& parameters, PairKind kind,
                               int log2_print_count, double miss_rate) {
  constexpr int kStepCount = 10;
  const double step = miss_rate / kStepCount;
  std::vector<StageLogOdds> mated, non_mated;
  for (const MeasuredPair& pair : pairs) {
    if (!IsRelevantPair(pair, kind, log2_print_count)) continue;
    (pair.is_mated ? mated : non_mated).push_back(ComputePairLogOdds(pair, parameters, kind));
  }
  const std::array pass_costs = GetPassCosts(kind);
  std::pair<double, StageLogOdds> best{INFINITY, {}};
  for (int i = 1; i < kStepCount; ++i) {
    for (int j = 1; i + j < kStepCount; ++j) {
      const StageLogOdds thresholds =
          FindThresholdsForMissRates(mated, {i * step, j * step, (kStepCount - i - j) * step});
      double cost = 0;
      for (const StageLogOdds& log_odds : non_mated) {
        cost += std::reduce(pass_costs.begin(),
                            pass_costs.begin() + CountPassedStages(log_odds, thresholds));
      }
      best = std::min(best, {cost, thresholds});
    }
  }
  return {log2_print_count, best.second[0], best.second[1], best.second[2]};
}

CascadeParameters FitMeasuredPairs(std::span<const MeasuredPair> pairs) {
  CascadeParameters parameters{.ridge_map_weights = FitStageWeights(pairs, true),
                               .minutiae_weights = FitStageWeights(pairs, false)};
  for (int kind = 0; kind < index::kPairKindCount; ++kind) {
    for (const auto& [log2_print_count, rates] : kTargetMissRates) {
      parameters.threshold_settings[kind].push_back(FitThresholds(
          pairs, parameters, static_cast<PairKind>(kind), log2_print_count, rates[kind]));
    }
  }
  return parameters;
}

// Prints the pass rates of each stage for the uncropped `pairs` of `kind`.
void PrintPassRates(std::span<const MeasuredPair> pairs, const CascadeParameters& parameters,
                    PairKind kind) {
  for (const ThresholdSetting& setting : parameters.threshold_settings[std::to_underlying(kind)]) {
    const StageLogOdds thresholds{setting.scan, setting.pair_consistency, setting.aligned_overlap};
    // Element i is the number of pairs that passed at least i stages.
    std::array<double, kStageCount + 1> mated{}, non_mated{};
    for (const MeasuredPair& pair : pairs) {
      if (pair.is_cropped || !IsRelevantPair(pair, kind, setting.log2_print_count)) continue;
      const int passed_count =
          CountPassedStages(ComputePairLogOdds(pair, parameters, kind), thresholds);
      for (int stage = 0; stage <= passed_count; ++stage) {
        ++(pair.is_mated ? mated : non_mated)[stage];
      }
    }
    absl::PrintF(
        "  2^%-2d prints: %.2f%% of %.0f mated pairs pass; non-mated pass rates %.3g%%, %.3g%%, "
        "%.3g%%\n",
        setting.log2_print_count, 100 * mated[3] / mated[0], mated[0],
        100 * non_mated[1] / non_mated[0], 100 * non_mated[2] / non_mated[0],
        100 * non_mated[3] / non_mated[0]);
  }
}

void PrintReport(std::string_view title, std::span<const MeasuredPair> pairs,
                 const CascadeParameters& parameters) {
  absl::PrintF("%s, with ridge maps:\n", title);
  PrintPassRates(pairs, parameters, PairKind::kRidgeMaps);
  absl::PrintF("%s, without ridge maps:\n", title);
  PrintPassRates(pairs, parameters, PairKind::kMinutiae);
}

std::vector<MeasuredPair> MeasureSets(std::span<const PrintSet> sets,
                                      std::span<const std::array<int, 2>> crop_sides) {
  std::vector<MeasuredPair> pairs;
  for (const PrintSet& set : sets) {
    const PreparedSet whole(set);
    MeasurePairs(whole, whole, kNonMatedPairsPerProbe, pairs);
    for (const auto& [min_side, max_side] : crop_sides) {
      const PreparedSet cropped(CropPrints(set, min_side, max_side));
      MeasurePairs(cropped, whole, kNonMatedPairsPerProbe, pairs);
      MeasurePairs(whole, cropped, kNonMatedPairsPerProbe, pairs);
    }
  }
  return pairs;
}

}  // namespace

CascadeParameters FitCascade(std::span<const PrintSet> sets, std::span<const PrintSet> test_sets) {
  std::vector<MeasuredPair> pairs = MeasureSets(sets, kCascadeCropSides);
  const PreparedSet synthetic(GenerateSyntheticSet());
  MeasurePairs(synthetic, synthetic, 0, pairs);
  const CascadeParameters parameters = FitMeasuredPairs(pairs);
  PrintReport("Fitted sets", pairs, parameters);
  PrintReport("Test sets", MeasureSets(test_sets, {}), parameters);
  return parameters;
}

}  // namespace whorl::fit
