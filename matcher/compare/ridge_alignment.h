#pragma once

#include <span>

#include "matcher/compare/phase_unwrapping.h"
#include "matcher/compare/ridge_waves.h"
#include "matcher/mcc/consolidation.h"
#include "matcher/print/geometry.h"
#include "matcher/print/plane.h"
#include "matcher/print/print.h"

namespace whorl::compare {

// A smooth, dense mapping from print `a` to print `b` that superimposes their ridges. It has one
// node per cell of `a`'s ridge field.
class RidgeAlignment {
 public:
  // The agreement of the two ridge maps in one cell of `a`.
  struct Agreement {
    float weight = 0;  // The reliable area that both prints show, in cells of typical ridges.
    float cosine = 0;  // The cosine of the phase difference, times `weight`.
    float sine = 0;    // Its sine, times `weight`.
  };

  // Interpolates the minutia `pairs`, which must not be empty and have the most confident first,
  // and refines the result in a few Lucas-Kanade steps. Both prints must have ridge maps, and all
  // arguments must outlive this object.
  RidgeAlignment(const print::FingerprintFeatures& a, const print::FingerprintFeatures& b,
                 std::span<const mcc::ScoredPair> pairs);

  const print::Plane<Agreement>& agreements() const { return agreements_; }
  // The location in `b` of the center of each cell.
  const print::Plane<print::Point>& targets() const { return targets_; }
  // The same before the refinement.
  const print::Plane<print::Point>& initial_targets() const { return initial_targets_; }

  // Returns the phase difference of each cell.
  print::Plane<WrappedPhase> GetPhaseDifferences() const;

  // Returns the index of the cell that is nearest to `point`, in pixels of `a`.
  int FindCellIndex(print::Point point) const;

  // Returns the location in `b` of `point`, in pixels of `a`.
  print::Point MapPoint(print::Point point) const;

  // Returns the vector in `b` that corresponds to `vector` in cell `cell_index` of `a`.
  print::Point MapVector(int cell_index, print::Point vector) const {
    const auto& [x_step, y_step] = jacobians_.values[cell_index];
    return {x_step.x * vector.x + y_step.x * vector.y, x_step.y * vector.x + y_step.y * vector.y};
  }

 private:
  // The vectors in `b` that correspond to one pixel along each axis of `a`.
  struct Jacobian {
    print::Point x_step, y_step;
  };
  struct RefinementStep;

  void UpdateJacobians();
  void MeasureAgreements();
  void Refine(const RefinementStep& step, const print::Plane<float>& squared_pair_distances);

  const print::FingerprintFeatures &a_, &b_;
  std::span<const mcc::ScoredPair> pairs_;
  RidgeWaves waves_a_, waves_b_;
  print::Plane<print::Point> initial_targets_, targets_;
  print::Plane<Jacobian> jacobians_;
  print::Plane<Agreement> agreements_;
};

}  // namespace whorl::compare
