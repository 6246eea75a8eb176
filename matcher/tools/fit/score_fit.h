#pragma once

#include <vector>

#include "matcher/compare/finger_model.h"
#include "matcher/extract/quality.h"
#include "matcher/tools/fit/print_set.h"

namespace whorl::fit {

// The contents of fitted.h in matcher/compare, matcher/score and matcher/extract.
struct ScoreParameters {
  compare::FingerModel image_model;
  compare::FingerModel minutiae_model;
  compare::RidgeModel ridge_model;
  double finger_correlation = 0;
  extract::QualityFeatures image_quality_weights;
  extract::QualityFeatures minutiae_quality_weights;
};

// Fits the feature weights, the calibration, the finger correlation and the quality weights. The
// minutiae model also uses `image_sets`, without their ridge fields. A set without mated pairs
// serves as non-mated examples only. Prints cross-validated error
// rates and the calibration's accuracy to standard output.
ScoreParameters FitScores(const std::vector<PrintSet>& image_sets,
                          std::vector<PrintSet> minutiae_sets);

}  // namespace whorl::fit
