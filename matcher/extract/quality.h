#pragma once

#include <absl/status/status.h>

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "matcher/print/print.h"

namespace whorl::extract {

// A capture problem that an operator can correct by recapturing the finger.
enum class Defect : uint8_t { kTooSmall, kTooDry, kSmudged, kOutOfFocus };

// Returns the defect and its remedy, such as "too dry: moisten the finger or press harder".
std::string_view GetDefectAdvice(Defect defect);

// Quality is a weighted sum of these features: 1; the square root of the reliable minutia count;
// and, with a ridge field, the mean minutia confidence, the square root of the clear area, the mean
// clarity, and the log of the pose uncertainty, which is high if the core is missing.
using QualityFeatures = std::array<float, 6>;
QualityFeatures ComputeQualityFeatures(const print::FingerprintFeatures& print);

// Quality is fitted to 100 * (1 - exp(-minutia score / kQualityScale)): 63 for a print with this
// mated score before the ridge verification, and 86 for twice this score.
inline constexpr double kQualityScale = 96;

// Returns a predictor of the mated score of `print`, in [0, 100]. Uses only the minutiae if there
// is no ridge field.
int ComputeQuality(const print::FingerprintFeatures& print);

// Returns INVALID_ARGUMENT if `print` has too few distinct minutiae to match. The error includes
// the capture `defects` and their advice.
absl::Status CheckMatchable(const print::FingerprintFeatures& print,
                            std::span<const Defect> defects = {});

// Returns the `defects` of an error from CheckMatchable, or nullopt for any other `status`.
std::optional<std::vector<Defect>> GetUnmatchableDefects(const absl::Status& status);

}  // namespace whorl::extract
