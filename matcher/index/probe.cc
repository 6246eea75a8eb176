#include "matcher/index/probe.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <optional>

#include "matcher/index/probe_finger.h"

namespace whorl::index {
namespace {

// Returns a value that is higher for a finger that finds its mate more surely and more cheaply.
float RateFinger(const print::FingerprintFeatures& features) {
  constexpr float kTypicalLocationError = 3, kMaxLocationError = 30;
  constexpr int kSufficientMinutiaCount = 48;
  const float location_error = std::min(EstimatePoseError(features).location, kMaxLocationError);
  return (features.quality + 1.0F) *
         std::min<int>(features.minutiae.size(), kSufficientMinutiaCount) /
         (kTypicalLocationError + location_error);
}

// Returns the rank of each of `fingers`.
std::vector<int> RankFingers(std::span<const compare::FingerTemplate> fingers) {
  std::vector<int> ranks(fingers.size());
  if (fingers.size() == 1) return ranks;
  std::vector<float> ratings;
  for (const compare::FingerTemplate& finger : fingers) ratings.push_back(RateFinger(finger.print));
  std::vector<int> order(fingers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return ratings[i]; });
  // Several impressions of one position, such as rolled and plain, count as one finger.
  std::vector<print::FingerPosition> positions;
  for (const int i : order) {
    const print::FingerPosition position = fingers[i].print.position;
    const auto entry = position == print::FingerPosition::kUnknown
                           ? positions.end()
                           : std::ranges::find(positions, position);
    ranks[i] = entry - positions.begin();
    if (entry == positions.end()) positions.push_back(position);
  }
  return ranks;
}

}  // namespace

struct ProbeView::LazyTables {
  const print::FingerprintFeatures* features = nullptr;
  std::once_flag once;
  std::unique_ptr<ProbeFinger> tables;
};

const ProbeFinger& ProbeView::GetTables() const {
  std::call_once(lazy_tables->once, [&] {
    lazy_tables->tables =
        std::make_unique<ProbeFinger>(EncodeFinger(*lazy_tables->features, scale.factor));
  });
  return *lazy_tables->tables;
}

Probe::Probe(std::vector<compare::FingerTemplate> fingers) : fingers_(std::move(fingers)) {
  const std::vector<int> ranks = RankFingers(fingers_);
  for (size_t i = 0; i < fingers_.size(); ++i) {
    const print::FingerprintFeatures& features = fingers_[i].print;
    rank_count_ = std::max(rank_count_, ranks[i] + 1);
    for (const ProbeScale& scale : GetProbeScales(features)) {
      views_.emplace_back(i, ranks[i], features.position, scale,
                          std::make_shared<ProbeView::LazyTables>(&features));
    }
  }
}

}  // namespace whorl::index
