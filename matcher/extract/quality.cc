#include "matcher/extract/quality.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "matcher/extract/fitted.h"

namespace whorl::extract {
namespace {

using print::FingerprintFeatures;
using print::Minutia;
using print::RidgeField;

constexpr size_t kMinMatchableMinutiae = 5;
constexpr int kMinutiaGridSize = 8;  // In pixels.

constexpr std::string_view kDefectsPayloadUrl = "whorl/defects";

}  // namespace

std::string_view GetDefectAdvice(Defect defect) {
  switch (defect) {
    case Defect::kTooSmall:
      return "too small: lay the pad of the finger flat on the middle of the sensor";
    case Defect::kTooDry:
      return "too dry: moisten the finger or press harder";
    case Defect::kSmudged:
      return "smudged: dry the finger, clean the sensor and press more lightly";
    case Defect::kOutOfFocus:
      return "out of focus: hold the finger still, and have the scanner checked if it persists";
  }
  return "";
}

QualityFeatures ComputeQualityFeatures(const FingerprintFeatures& print) {
  const float minutia_count = print.minutiae.size();
  // Third-party extractors add false minutiae to poor prints, so higher counts do not indicate
  // quality.
  constexpr float kMaxCountedMinutiae = 50;
  if (print.field.empty()) return {1, std::sqrt(std::min(minutia_count, kMaxCountedMinutiae))};
  float reliable_count = 0, foreground_count = 0, clarity_sum = 0;
  for (const Minutia& minutia : print.minutiae)
    reliable_count += minutia.quality * minutia.quality / 1e4F;
  for (const RidgeField::Cell& cell : print.field.cells) {
    foreground_count += cell.clarity > 0;
    clarity_sum += cell.clarity * (1.0F / RidgeField::kMaxClarity);
  }
  return {1,
          std::sqrt(reliable_count),
          reliable_count / (minutia_count + 1),
          std::sqrt(clarity_sum),
          clarity_sum / (foreground_count + 1),
          std::log(print.pose.uncertainty + 1.0F)};
}

int ComputeQuality(const FingerprintFeatures& print) {
  const QualityFeatures& weights =
      print.field.empty() ? kMinutiaeQualityWeights : kImageQualityWeights;
  const QualityFeatures features = ComputeQualityFeatures(print);
  const float quality = std::inner_product(features.begin(), features.end(), weights.begin(), 0.0F);
  return std::lrint(std::clamp(quality, 0.0F, 100.0F));
}

absl::Status CheckMatchable(const FingerprintFeatures& print, std::span<const Defect> defects) {
  // Counts distinct locations, because a faulty encoder may put all minutiae at one point, and such
  // records match each other.
  std::set<std::pair<int, int>> occupied_cells;
  for (const Minutia& minutia : print.minutiae) {
    occupied_cells.emplace(minutia.x / kMinutiaGridSize, minutia.y / kMinutiaGridSize);
    if (occupied_cells.size() >= kMinMatchableMinutiae) return absl::OkStatus();
  }
  std::string message =
      absl::StrCat("too few minutiae to match: ", occupied_cells.size(),
                   " at distinct locations; the minimum is ", kMinMatchableMinutiae);
  std::string payload;
  for (const Defect defect : defects) {
    absl::StrAppend(&message, "; ", GetDefectAdvice(defect));
    payload.push_back(static_cast<char>(defect));
  }
  absl::Status error = absl::InvalidArgumentError(message);
  error.SetPayload(kDefectsPayloadUrl, absl::Cord(payload));
  return error;
}

std::optional<std::vector<Defect>> GetUnmatchableDefects(const absl::Status& status) {
  const auto payload = status.GetPayload(kDefectsPayloadUrl);
  if (!payload) return std::nullopt;
  std::vector<Defect> defects;
  for (const char code : payload->Chars()) defects.push_back(static_cast<Defect>(code));
  return defects;
}

}  // namespace whorl::extract
