#include "matcher/pores/matching.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <vector>

#include "matcher/print/plane.h"

namespace whorl::pores {
namespace {

using mcc::ScoredPair;
using print::FingerprintFeatures;
using print::Minutia;
using print::Plane;
using print::Pore;
using print::ToRadians;

// A minutia locates and orients a segment only approximately, so shifts and rotations are searched.
constexpr int kShiftCount = 16;  // Per axis, in steps of one pixel.
constexpr int kMaxRotationSteps = 6;
// The error at the segment's rim is at most one pixel.
constexpr float kRotationStep = ToRadians(2);

// Pores lie on ridges, so where ridges coincide, non-mated pores match this many times more often
// than on average. The synthetic non-mated pairs of Whorl and L3-SF require about 1.25.
constexpr float kCoincidentRidgeFactor = 2;
// If the runner-up alignment pairs this fraction of the pores, they are too dense or regular to be
// evidence.
constexpr double kSaturationFraction = 0.6;
// Where the borders of two prints coincide, the runner-up alignment shifts about this fraction of a
// segment outside the other print.
constexpr double kRunnerUpCorrection = 0.06;
// A safety factor on the evidence, because it was not validated on real non-mated pores.
constexpr double kEvidenceDiscount = 0.8;

// Counts are bytes; a real segment has a third of this.
constexpr size_t kMaxSegmentPores = UINT8_MAX;
constexpr int kMapRadius = kPoreSegmentRadius + kShiftCount / 2;

ComplexPoint GetLocation(const Minutia& minutia) { return ComplexPoint(minutia.x, minutia.y); }

// Returns the rotation from the frame of `minutia` to the print's frame.
ComplexPoint GetAxis(const Minutia& minutia) { return std::polar(1.0F, -ToRadians(minutia.angle)); }

// Returns the pores within `radius` pixels of `origin`, in the frame of `origin`.
std::vector<ComplexPoint> ExtractSegment(const FingerprintFeatures& print, const Minutia& origin,
                                         int radius) {
  std::vector<ComplexPoint> segment;
  const ComplexPoint inverse_axis = std::conj(GetAxis(origin));
  for (const Pore& pore : print.pores) {
    const ComplexPoint offset = ToComplexPoint(pore) - GetLocation(origin);
    if (std::norm(offset) > radius * radius) continue;
    segment.push_back(offset * inverse_axis);
    if (segment.size() == kMaxSegmentPores) break;
  }
  return segment;
}

// For each shift, the number of pores that fall in a search window of the other print.
using ShiftCounts = std::array<uint8_t, kShiftCount * kShiftCount>;

// The rasterized search windows of a segment's pores, so that a row of shifts takes one vector
// addition.
class SearchWindowMap {
 public:
  explicit SearchWindowMap(const std::vector<ComplexPoint>& pores)
      : map_(2 * kCenter + 1, 2 * kCenter + 1) {
    for (const ComplexPoint pore : pores) {
      const int left = ToPixel(pore.real()) - kPoreSearchWindow / 2;
      const int top = ToPixel(pore.imag()) - kPoreSearchWindow / 2;
      for (int y = top; y < top + kPoreSearchWindow; ++y)
        std::fill_n(&map_.at(left, y), kPoreSearchWindow, 1);
    }
  }

  ShiftCounts CountHits(const std::vector<ComplexPoint>& pores, ComplexPoint rotation) const {
    ShiftCounts counts{};
    for (const ComplexPoint pore : pores) {
      const ComplexPoint rotated = pore * rotation;
      const int left = ToPixel(rotated.real()) - kShiftCount / 2,
                top = ToPixel(rotated.imag()) - kShiftCount / 2;
      for (int y = 0; y < kShiftCount; ++y) {
        std::array<uint8_t, kShiftCount> row;
        std::copy_n(&map_.at(left, top + y), kShiftCount, row.begin());
        for (int x = 0; x < kShiftCount; ++x) counts[y * kShiftCount + x] += row[x];
      }
    }
    return counts;
  }

 private:
  static constexpr int kCenter = kMapRadius + kPoreSearchWindow;

  static int ToPixel(float coordinate) { return static_cast<int>(coordinate + (kCenter + 0.5F)); }

  Plane<uint8_t> map_;
};

// The best rigid alignment of two segments.
struct SegmentAlignment {
  ScoredPair origin;
  ComplexPoint rotation;
  ComplexPoint shift;
  double significance = 0;  // -ln of the nominal false match rate.
};

// Returns the significance of `best_count` relative to `runner_up_count`. Non-mated counts depend
// on pore density and regularity, and on the number of alignments tried. The runner-up is subject
// to the same effects, and the ratio of the tail probabilities of two independent extremes is
// uniform.
double ComputeSignificance(int best_count, int runner_up_count, double mean_count, int pore_count) {
  if (runner_up_count >= kSaturationFraction * pore_count) return 0;
  // Where ridges coincide exactly, the runner-up estimates the chance level better than the mean.
  const double deviation =
      std::sqrt(runner_up_count * (1 - static_cast<double>(runner_up_count) / pore_count));
  const double expected_count =
      std::max({1.0, kCoincidentRidgeFactor * mean_count, runner_up_count - deviation});
  double significance = 0;
  for (int count = runner_up_count + 1; count <= best_count; ++count) {
    // The ratio of consecutive binomial probabilities.
    significance += std::log(std::max(
        1.0, count * (pore_count - expected_count) / (expected_count * (pore_count - count + 1))));
  }
  return significance;
}

SegmentAlignment AlignSegments(const FingerprintFeatures& a, const FingerprintFeatures& b,
                               const ScoredPair& origin) {
  const std::vector<ComplexPoint> pores =
      ExtractSegment(a, a.minutiae[origin.a], kPoreSegmentRadius);
  const SearchWindowMap windows(ExtractSegment(b, b.minutiae[origin.b], kMapRadius));
  SegmentAlignment alignment{.origin = origin, .rotation = 1};
  ShiftCounts max_counts{};  // The maximum over rotations.
  int best_count = 0, count_sum = 0;
  for (int step = -kMaxRotationSteps; step <= kMaxRotationSteps; ++step) {
    const ComplexPoint rotation = std::polar(1.0F, step * kRotationStep);
    const ShiftCounts counts = windows.CountHits(pores, rotation);
    uint8_t max_count = 0;
    for (size_t i = 0; i < counts.size(); ++i) {
      max_counts[i] = std::max(max_counts[i], counts[i]);
      max_count = std::max(max_count, counts[i]);
      count_sum += counts[i];
    }
    if (max_count <= best_count) continue;
    best_count = max_count;
    const int index = std::ranges::find(counts, max_count) - counts.begin();
    const int x = index % kShiftCount - kShiftCount / 2, y = index / kShiftCount - kShiftCount / 2;
    alignment = {origin, rotation, ComplexPoint(x, y)};
  }
  int runner_up_count = 0;
  for (int i = 0; i < kShiftCount * kShiftCount; ++i) {
    const int x = i % kShiftCount - kShiftCount / 2, y = i / kShiftCount - kShiftCount / 2;
    const ComplexPoint offset_from_best = ComplexPoint(x, y) - alignment.shift;
    if (std::norm(offset_from_best) > kPoreSearchWindow * kPoreSearchWindow)
      runner_up_count = std::max<int>(runner_up_count, max_counts[i]);
  }
  runner_up_count += kRunnerUpCorrection * runner_up_count;
  const double mean_count =
      static_cast<double>(count_sum) / ((2 * kMaxRotationSteps + 1) * max_counts.size());
  alignment.significance =
      ComputeSignificance(best_count, runner_up_count, mean_count, pores.size());
  return alignment;
}

// Sets the counts for equation 2 and the control points of `match`.
void ComputeAgreementCounts(const FingerprintFeatures& a, const FingerprintFeatures& b,
                            const SegmentAlignment& alignment, PoreMatch& match) {
  const Minutia &origin_a = a.minutiae[alignment.origin.a],
                &origin_b = b.minutiae[alignment.origin.b];
  const auto is_foreground = [](const FingerprintFeatures& print, const Minutia& origin,
                                ComplexPoint local) {
    const ComplexPoint point = GetLocation(origin) + local * GetAxis(origin);
    return print.field.IsForeground(point.real(), point.imag());
  };
  const auto is_outside_overlap = [&](ComplexPoint point_b) {
    const ComplexPoint point_a = (point_b - alignment.shift) * std::conj(alignment.rotation);
    return std::abs(point_a) > kPoreSegmentRadius || !is_foreground(a, origin_a, point_a) ||
           !is_foreground(b, origin_b, point_b);
  };
  std::vector<ComplexPoint> pores = ExtractSegment(a, origin_a, kPoreSegmentRadius);
  std::vector<ComplexPoint> pores_b = ExtractSegment(b, origin_b, kMapRadius + kShiftCount / 2);
  for (ComplexPoint& pore : pores) pore = pore * alignment.rotation + alignment.shift;
  std::erase_if(pores, is_outside_overlap);
  std::erase_if(pores_b, is_outside_overlap);
  const auto map_control_point = [&](ComplexPoint local) {
    return PointCorrespondence{
        GetLocation(origin_a) + local * GetAxis(origin_a),
        GetLocation(origin_b) + (local * alignment.rotation + alignment.shift) * GetAxis(origin_b)};
  };
  match.control_points = {map_control_point(0), map_control_point(kPoreSearchWindow)};
  match.total_pore_count = pores.size() + pores_b.size();
  match.matched_pair_count = CountMatches(pores, std::move(pores_b), kPoreSearchWindow);
}

}  // namespace

int CountMatches(std::span<const ComplexPoint> enrolled, std::vector<ComplexPoint> detected,
                 float window_size) {
  int matched_pair_count = 0;
  for (const ComplexPoint feature : enrolled) {
    const auto partner = std::ranges::find_if(detected, [&](ComplexPoint other) {
      const ComplexPoint offset = other - feature;
      return std::max(std::abs(offset.real()), std::abs(offset.imag())) < window_size / 2;
    });
    if (partner == detected.end()) continue;
    detected.erase(partner);
    ++matched_pair_count;
  }
  return matched_pair_count;
}

PoreMatch MatchPores(const FingerprintFeatures& a, const FingerprintFeatures& b,
                     std::span<const ScoredPair> origins) {
  if (origins.empty()) return {};
  std::vector<SegmentAlignment> alignments;
  alignments.reserve(origins.size());
  for (const ScoredPair& origin : origins) alignments.push_back(AlignSegments(a, b, origin));
  std::ranges::stable_sort(alignments, std::greater(), &SegmentAlignment::significance);

  // Sums the significance of disjoint segments, each Bonferroni-corrected for the number of
  // origins.
  std::vector<ScoredPair> counted_origins;
  double significance = 0;
  for (const SegmentAlignment& alignment : alignments) {
    const auto overlaps_alignment = [&](const ScoredPair& other) {
      return std::min(std::abs(GetLocation(a.minutiae[other.a]) -
                               GetLocation(a.minutiae[alignment.origin.a])),
                      std::abs(GetLocation(b.minutiae[other.b]) -
                               GetLocation(b.minutiae[alignment.origin.b]))) <
             2 * kPoreSegmentRadius;
    };
    if (std::ranges::any_of(counted_origins, overlaps_alignment)) continue;
    counted_origins.push_back(alignment.origin);
    significance += std::max(0.0, alignment.significance - std::log(origins.size()));
  }
  PoreMatch match{.score = kEvidenceDiscount * significance * 10 / std::numbers::ln10};
  ComputeAgreementCounts(a, b, alignments.front(), match);
  return match;
}

}  // namespace whorl::pores
