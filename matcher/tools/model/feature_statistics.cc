#include "matcher/tools/model/feature_statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whorl::model {
namespace {

constexpr float kPixelsPerMillimeter = print::kPrintPpi / 25.4F;
constexpr int kAreaStep = 4;  // Pixels between the points at which an overlap is sampled.
// Figure 22 allows a scan three times the enrolled features.
constexpr int kMaxFeaturesFactor = 3;

std::vector<pores::ComplexPoint> ListMinutiaPoints(const print::FingerprintFeatures& print) {
  std::vector<pores::ComplexPoint> points;
  points.reserve(print.minutiae.size());
  for (const print::Minutia& minutia : print.minutiae) points.emplace_back(minutia.x, minutia.y);
  return points;
}

bool IsOnFinger(const print::FingerprintFeatures& print, pores::ComplexPoint point) {
  return print.field.IsForeground(point.real(), point.imag());
}

std::vector<pores::ComplexPoint> ListPorePoints(const print::FingerprintFeatures& print) {
  std::vector<pores::ComplexPoint> points(print.pores.size());
  std::ranges::transform(print.pores, points.begin(), pores::ToComplexPoint);
  return points;
}

pores::ComplexPoint GetFieldSize(const print::RidgeField& field) {
  return pores::ComplexPoint(field.column_count, field.row_count) *
         float{print::RidgeField::kCellSize};
}

pores::ComplexPoint GetFieldCenter(const print::RidgeField& field) {
  return pores::ComplexPoint(field.left, field.top) + GetFieldSize(field) / 2.0F;
}

// Returns a grid of indexes into kGaltonFeatures. A pore counts as an ending.
print::Plane<uint8_t> BuildFeatureGrid(const print::FingerprintFeatures& print,
                                       const FeatureKind& kind) {
  print::Plane<uint8_t> grid(print.width / kind.cell_size, print.height / kind.cell_size);
  const std::vector<pores::ComplexPoint> points = kind.list_points(print);
  for (size_t i = 0; i < points.size(); ++i) {
    const int x = points[i].real() / kind.cell_size, y = points[i].imag() / kind.cell_size;
    if (!grid.contains(x, y)) continue;
    const bool is_bifurcation = kind.list_points == ListMinutiaPoints &&
                                print.minutiae[i].type == print::MinutiaType::kBifurcation;
    grid.at(x, y) = FindGaltonIndex(grid.at(x, y) != 0 ? 'm' : is_bifurcation ? 'b' : 'e');
  }
  return grid;
}

// Maps points of print `a` to print `b`.
struct RigidTransform {
  pores::ComplexPoint from;
  pores::ComplexPoint to;
  pores::ComplexPoint rotation = 1;

  pores::ComplexPoint Apply(pores::ComplexPoint point) const {
    return to + (point - from) * rotation;
  }
  pores::ComplexPoint ApplyInverse(pores::ComplexPoint point) const {
    return from + (point - to) * std::conj(rotation);
  }
};

RigidTransform FitRigidTransform(std::span<const pores::PointCorrespondence> pairs) {
  RigidTransform transform;
  for (const pores::PointCorrespondence& pair : pairs) {
    transform.from += pair.a / static_cast<float>(pairs.size());
    transform.to += pair.b / static_cast<float>(pairs.size());
  }
  pores::ComplexPoint sum;
  for (const pores::PointCorrespondence& pair : pairs) {
    sum += std::conj(pair.a - transform.from) * (pair.b - transform.to);
  }
  transform.rotation = std::polar(1.0F, std::arg(sum));
  return transform;
}

struct Totals {
  explicit Totals(std::span<const FeatureCounts> counts) {
    for (const FeatureCounts& pair : counts) {
      cell_count += pair.cell_count;
      enrolled_count += pair.enrolled_count;
      detected_count += pair.detected_count;
      matched_count += pair.matched_count;
    }
  }

  double cell_count = 0, enrolled_count = 0, detected_count = 0, matched_count = 0;
};

}  // namespace

const FeatureKind kMinutiaKind = {.list_points = ListMinutiaPoints,
                                  .cell_size = kPixelsPerMillimeter,
                                  .block_size = 4,
                                  .search_window_size = kPixelsPerMillimeter,
                                  .segment_radius = print::kMaxPrintSide};

// The paper's cells are 5 pixels across at 1100 ppi.
const FeatureKind kPoreKind = {.list_points = ListPorePoints,
                               .cell_size = 5.0F * print::kPrintPpi / 1100,
                               .block_size = 4,
                               .search_window_size = pores::kPoreSearchWindow,
                               .segment_radius = pores::kPoreSegmentRadius};

FeatureStatistics::FeatureStatistics(const FeatureKind& kind)
    : kind_(kind), block_counts_(kind.block_size * kind.block_size + 1) {}

void FeatureStatistics::AddPrint(const print::FingerprintFeatures& print) {
  const print::Plane<uint8_t> grid = BuildFeatureGrid(print, kind_);
  const auto are_cells_on_finger = [&](int left, int top, int column_count, int row_count) {
    for (int y = top; y < top + row_count; ++y) {
      for (int x = left; x < left + column_count; ++x) {
        if (!grid.contains(x, y) ||
            !IsOnFinger(print, pores::ComplexPoint(x + 0.5F, y + 0.5F) * kind_.cell_size)) {
          return false;
        }
      }
    }
    return true;
  };
  for (int y = 0; y < grid.height; ++y) {
    for (int x = 0; x < grid.width; ++x) {
      if (are_cells_on_finger(x - 1, y - 1, 3, 2)) {
        const int predecessor_count = CountOccupiedPredecessors(grid, x, y);
        ++feature_counts_[grid.at(x, y)];
        ++cell_counts_by_adjacency_[predecessor_count];
        occupied_by_adjacency_[predecessor_count] += grid.at(x, y) != 0;
      }
      const int side = kind_.block_size;
      if (x % side != 0 || y % side != 0 || !are_cells_on_finger(x, y, side, side)) continue;
      int occupied_count = 0;
      for (int i = 0; i < side * side; ++i)
        occupied_count += grid.at(x + i % side, y + i / side) != 0;
      ++block_counts_[occupied_count];
    }
  }
}

int64_t FeatureStatistics::CountCells() const {
  return std::reduce(feature_counts_.begin(), feature_counts_.end());
}

double FeatureStatistics::ComputeDensity() const {
  return CountCells() == 0 ? 0 : 1 - ComputeFeatureFrequencies()[0];
}

AdjacencyRates FeatureStatistics::ComputeAdjacencyRates() const {
  AdjacencyRates rates;
  for (size_t a = 0; a < rates.size(); ++a) {
    rates[a] = cell_counts_by_adjacency_[a] == 0
                   ? ComputeDensity()
                   : static_cast<double>(occupied_by_adjacency_[a]) / cell_counts_by_adjacency_[a];
  }
  return rates;
}

std::vector<double> FeatureStatistics::ComputeBlockOccupancyDistribution() const {
  const int64_t total =
      std::max<int64_t>(std::reduce(block_counts_.begin(), block_counts_.end()), 1);
  std::vector<double> fractions(block_counts_.begin(), block_counts_.end());
  for (double& fraction : fractions) fraction /= total;
  return fractions;
}

PerFeature<double> FeatureStatistics::ComputeFeatureFrequencies() const {
  const double total = std::max<int64_t>(CountCells(), 1);
  PerFeature<double> fractions;
  std::ranges::transform(feature_counts_, fractions.begin(),
                         [&](int64_t count) { return count / total; });
  return fractions;
}

double FeatureCounts::ComputeScore(const SegmentModel& model) const {
  if (4 * enrolled_count < model.enrolled_count) return -1;
  return std::max(-1.0, ComputeFeatureScore(matched_count, enrolled_count, detected_count,
                                            model.max_feature_count));
}

FeatureCounts CountFeatures(const print::FingerprintFeatures& a,
                            const print::FingerprintFeatures& b,
                            std::span<const pores::PointCorrespondence> pairs,
                            const FeatureKind& kind) {
  const pores::ComplexPoint center = pairs.empty() ? GetFieldCenter(a.field) : pairs[0].a;
  const auto is_in_segment = [&](pores::ComplexPoint point) {
    return std::norm(point - center) <= kind.segment_radius * kind.segment_radius;
  };
  std::vector<pores::PointCorrespondence> segment_pairs;
  std::ranges::copy_if(pairs, std::back_inserter(segment_pairs), is_in_segment,
                       &pores::PointCorrespondence::a);
  const RigidTransform transform =
      segment_pairs.size() < 2 ? RigidTransform{GetFieldCenter(a.field), GetFieldCenter(b.field)}
                               : FitRigidTransform(segment_pairs);
  const auto is_outside_overlap = [&](pores::ComplexPoint point) {
    return !is_in_segment(point) || !IsOnFinger(a, point) || !IsOnFinger(b, transform.Apply(point));
  };

  std::vector<pores::ComplexPoint> enrolled_points = kind.list_points(a),
                                   detected_points = kind.list_points(b);
  for (pores::ComplexPoint& point : detected_points) point = transform.ApplyInverse(point);
  std::erase_if(enrolled_points, is_outside_overlap);
  std::erase_if(detected_points, is_outside_overlap);
  int sample_count = 0;
  const pores::ComplexPoint size = GetFieldSize(a.field);
  for (int y = kAreaStep / 2; y < size.imag(); y += kAreaStep) {
    for (int x = kAreaStep / 2; x < size.real(); x += kAreaStep) {
      sample_count += !is_outside_overlap(pores::ComplexPoint(a.field.left + x, a.field.top + y));
    }
  }
  return FeatureCounts(
      sample_count * kAreaStep * kAreaStep / (kind.search_window_size * kind.search_window_size),
      enrolled_points.size(), detected_points.size(),
      pores::CountMatches(enrolled_points, detected_points, kind.search_window_size));
}

absl::StatusOr<SegmentModel> FitModel(std::span<const FeatureCounts> genuine,
                                      std::span<const FeatureCounts> impostor) {
  const Totals genuine_totals(genuine), impostor_totals(impostor);
  if (genuine.empty() || genuine_totals.enrolled_count < genuine.size() ||
      genuine_totals.cell_count <= genuine_totals.enrolled_count ||
      impostor_totals.cell_count == 0) {
    return absl::InvalidArgumentError(
        "the prints have too few features of this type to fit the model");
  }
  SegmentModel model;
  model.cell_count = std::lround(genuine_totals.cell_count / genuine.size());
  model.enrolled_count = std::lround(genuine_totals.enrolled_count / genuine.size());
  model.max_feature_count = std::min(model.cell_count, kMaxFeaturesFactor * model.enrolled_count);
  model.false_detection = (genuine_totals.detected_count - genuine_totals.matched_count) /
                          (genuine_totals.cell_count - genuine_totals.enrolled_count);
  // Some matches are false detections that fell on a missed feature.
  model.reliability = std::max(
      0.0, (genuine_totals.matched_count / genuine_totals.enrolled_count - model.false_detection) /
               (1 - model.false_detection));
  model.density = impostor_totals.detected_count / impostor_totals.cell_count;
  return model;
}

}  // namespace whorl::model
