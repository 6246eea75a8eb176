#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "matcher/pores/matching.h"
#include "matcher/print/print.h"
#include "matcher/tools/model/score_model.h"
#include "matcher/tools/model/uniqueness.h"

// Measures the models' inputs on prints. Only features inside a print's ridge field are counted.

namespace whorl::model {

// A feature type and the scale at which it is modeled. Lengths are in a print's pixels.
struct FeatureKind {
  std::vector<pores::ComplexPoint> (*list_points)(const print::FingerprintFeatures&) = nullptr;
  float cell_size = 0;  // The side of a cell in the uniqueness models.
  int block_size = 0;   // Cells along each side of a block, in which occupied cells are counted.
  float search_window_size = 0;  // The side of the square in which a feature counts as matched.
  float segment_radius = 0;      // The comparison radius around the first aligned feature.
};

extern const FeatureKind kMinutiaKind;
extern const FeatureKind kPoreKind;

// Accumulates feature statistics over prints. Not thread-safe.
class FeatureStatistics {
 public:
  explicit FeatureStatistics(const FeatureKind& kind);

  void AddPrint(const print::FingerprintFeatures& print);

  int64_t CountCells() const;
  // Returns the fraction of cells that are occupied.
  double ComputeDensity() const;
  // A predecessor count that never occurred gets the overall density.
  AdjacencyRates ComputeAdjacencyRates() const;
  // Returns the fraction of blocks with 0, 1, 2 and more occupied cells; all 0 if no block fits a
  // print.
  std::vector<double> ComputeBlockOccupancyDistribution() const;
  // For minutiae, returns the fractions of cells with none, an ending, a bifurcation or several.
  PerFeature<double> ComputeFeatureFrequencies() const;

 private:
  FeatureKind kind_;
  PerFeature<int64_t> feature_counts_{};
  std::array<int64_t, 5> cell_counts_by_adjacency_{};
  std::array<int64_t, 5> occupied_by_adjacency_{};
  std::vector<int64_t> block_counts_;
};

// The counts of section VII for one comparison, in the area that both prints show.
struct FeatureCounts {
  float cell_count = 0;
  int enrolled_count = 0;
  int detected_count = 0;
  int matched_count = 0;

  // Returns the score of eq. 15, or -1 if the overlap has under a quarter of the model's features,
  // because the score would then be mostly noise.
  double ComputeScore(const SegmentModel& model) const;
};

// Aligns `b` to `a` by the rotation and translation that best fit `pairs`, whose first is the
// segment's center, and counts the features. With fewer than two pairs, aligns the prints' centers.
FeatureCounts CountFeatures(const print::FingerprintFeatures& a,
                            const print::FingerprintFeatures& b,
                            std::span<const pores::PointCorrespondence> pairs,
                            const FeatureKind& kind);

// Returns the model with the means of these comparisons, or INVALID_ARGUMENT if they have too few
// features.
absl::StatusOr<SegmentModel> FitModel(std::span<const FeatureCounts> genuine,
                                      std::span<const FeatureCounts> impostor);

}  // namespace whorl::model
