#pragma once

#include "matcher/index/kernels.h"
#include "matcher/index/stage_features.h"

namespace whorl::index {

// Geometric verification, the second stage of a search, for one reference print and one probe
// finger. It reads only index data.
class GeometricVerifier {
 public:
  // Pairs each minutia of `reference` with the probe minutia of the most similar code, and finds
  // the pairs that are consistent with one rotation and translation. `reference` must be followed
  // by Block::kPaddingBytes readable bytes. Its data and the other arguments must outlive this
  // object.
  GeometricVerifier(CodedPrint reference, const ProbeFinger& probe, const PoseTolerance& tolerance);

  PairConsistencyFeatures ComputePairConsistency() const;

  // Aligns the reference to the probe by the consistent pairs, and evaluates all its minutiae. One
  // that is near a similar probe minutia is evidence for a match; one that is inside the probe's
  // area but unpaired is evidence against.
  AlignedOverlapFeatures ComputeAlignedOverlap() const;

 private:
  CodedPrint reference_;
  const ProbeFinger& probe_;
  const PoseTolerance& tolerance_;
  CandidatePairs pairs_;
  int total_weight_ = 0;
  ConsistentPairs consistent_pairs_;
  print::Angle mean_rotation_ = 0;  // Of the consistent pairs.
  print::Point mean_translation_;
};

}  // namespace whorl::index
