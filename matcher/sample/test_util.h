#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "matcher/compare/compare.h"
#include "matcher/sample/sample.h"
#include "matcher/score/threshold.h"

// Assertions on samples, for tests.

namespace whorl::sample {

// Returns the error message for `sample`, or an empty string if it has a usable finger.
inline std::string GetSampleError(const Sample& sample) {
  const absl::StatusOr<std::vector<SampleFinger>> fingers = ReadSample(sample);
  return std::string((fingers.ok() ? CheckAnyUsable(*fingers) : fingers.status()).message());
}

// Returns the prints of the usable fingers.
inline std::vector<print::FingerprintFeatures> ReadPrints(const Sample& sample) {
  std::vector<print::FingerprintFeatures> prints;
  for (const SampleFinger& finger : ReadSample(sample).value_or(std::vector<SampleFinger>())) {
    if (finger.extraction.ok()) prints.push_back(finger.extraction->print);
  }
  return prints;
}

inline std::vector<int> GetPositionCodes(const std::vector<print::FingerprintFeatures>& prints) {
  std::vector<int> codes;
  codes.reserve(prints.size());
  for (const print::FingerprintFeatures& finger : prints) {
    codes.push_back(static_cast<int>(finger.position));
  }
  return codes;
}

inline double ComputeScore(const print::FingerprintFeatures& a,
                           const print::FingerprintFeatures& b) {
  return compare::CompareFingers(compare::MakeTemplate(a), compare::MakeTemplate(b));
}

inline testing::AssertionResult MatchesReference(const Sample& sample,
                                                 const print::FingerprintFeatures& reference) {
  const std::vector<print::FingerprintFeatures> prints = ReadPrints(sample);
  if (prints.size() != 1) {
    return testing::AssertionFailure() << prints.size() << " prints; " << GetSampleError(sample);
  }
  const double match_score = ComputeScore(prints[0], reference);
  return testing::AssertionResult(match_score >= score::ComputeFmrThreshold(score::kDefaultFmr))
         << "score " << match_score;
}

// Accepts both correct results for an image with a wrong resolution: a match, or an error that
// mentions the resolution.
inline testing::AssertionResult MatchesOrReportsResolution(
    const Sample& sample, const print::FingerprintFeatures& reference) {
  return GetSampleError(sample).contains("resolution") ? testing::AssertionSuccess()
                                                       : MatchesReference(sample, reference);
}

}  // namespace whorl::sample
