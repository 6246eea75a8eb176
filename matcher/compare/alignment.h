#pragma once

#include <span>
#include <vector>

#include "matcher/compare/warp.h"
#include "matcher/mcc/consolidation.h"
#include "matcher/print/geometry.h"
#include "matcher/print/print.h"

namespace whorl::compare {

// Returns whether both prints were extracted from images. If not, only the coordinates, directions
// and types of their minutiae are compared.
inline bool HaveRidgeFields(const print::FingerprintFeatures& a,
                            const print::FingerprintFeatures& b) {
  return !a.field.empty() && !b.field.empty();
}

// Non-owning references to the inputs of one comparison.
struct PrintPair {
  const print::FingerprintFeatures& a;
  const print::FingerprintFeatures& b;
  // Rows index `a`'s minutiae; columns index `b`'s.
  const mcc::SimilarityMatrix& cylinder_similarities;

  bool from_images() const { return HaveRidgeFields(a, b); }
  // Returns the probability that `minutia` is genuine. Constant unless from_images(), because
  // quality values in third-party records are not comparable.
  float GetConfidence(const print::Minutia& minutia) const {
    return from_images() ? minutia.quality * 0.01F : 0.75F;
  }
};

// The rotation and translation that approximately align print `a` with print `b`. Both prints map
// to a common frame that has `b`'s axes and its origin at the centroid of the consistent pairs.
struct RigidTransform {
  print::Point origin_a;
  print::Point origin_b;
  print::Angle rotation = 0;  // Added to the directions of `a`.
  print::Point axis;          // GetUnitVector(rotation).

  print::Point FromA(print::Point p) const {
    return print::FromLocal(axis, {p.x - origin_a.x, p.y - origin_a.y});
  }
  print::Point FromB(print::Point p) const { return {p.x - origin_b.x, p.y - origin_b.y}; }
  print::Point ToA(print::Point p) const {
    const print::Point offset = print::ToLocal(axis, p);
    return {offset.x + origin_a.x, offset.y + origin_a.y};
  }
  print::Point ToB(print::Point p) const { return {p.x + origin_b.x, p.y + origin_b.y}; }
};

inline print::Point ToPoint(const print::Minutia& minutia) {
  return print::Point(minutia.x, minutia.y);
}

// Returns the least-squares transform for the locations and directions of `pairs`, which must not
// be empty.
RigidTransform FitRigidTransform(const print::FingerprintFeatures& a,
                                 const print::FingerprintFeatures& b,
                                 std::span<const mcc::ScoredPair> pairs);

// One hypothesis of the correspondence between the minutiae of two prints.
struct Alignment {
  RigidTransform transform;
  Warp warp;  // Its sites are the minutiae of `a`.
  // In selection order. `similarity` is the natural log likelihood ratio of the pair, mated versus
  // non-mated, conditional on the preceding pairs.
  std::vector<mcc::ScoredPair> pairs;
};

// Estimates a rigid transform from the `candidate_pairs` that are consistent with `seed`, then
// greedily adds the minutia pair with the highest likelihood ratio while that exceeds 1.
// `candidate_pairs` must contain `seed`.
Alignment AlignPrints(const PrintPair& prints, const mcc::ScoredPair& seed,
                      std::span<const mcc::ScoredPair> candidate_pairs);

}  // namespace whorl::compare
