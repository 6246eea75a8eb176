#pragma once

#include <span>

// Multiple-testing corrections for scores, which are -10 log10 of a false match rate. Each function
// returns a score on that scale, or a conservative (lower) one.
namespace whorl::score {

// Returns `score` Bonferroni-corrected for `comparison_count` comparisons. Valid under any
// dependence.
double ApplyBonferroniCorrection(double score, int comparison_count);

// Returns `score` corrected for a test that is allocated the fraction `weight` of the false match
// rate.
double ApplyWeightedBonferroni(double score, double weight);

// Returns the fused score of distinct fingers, or 0 if `scores` is empty. Accounts for the
// correlation between one person's fingers. Low scores do not mask a single high score.
double FuseFingerScores(std::span<const double> scores);

}  // namespace whorl::score
