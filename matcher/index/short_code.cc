#include "matcher/index/short_code.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "matcher/index/center.h"
#include "matcher/index/neighborhood.h"
#include "matcher/index/scales.h"
#include "matcher/network/network.h"
#include "matcher/print/geometry.h"

namespace whorl::index {
namespace {

using print::FingerprintFeatures;
using print::Point;

// Trained by matcher/tools/training/train_codes.py. New weights require a new kEntryVersion.
constexpr uint8_t kCodeNetworkWeights[] = {
#include "matcher/index/codes.weights.inc"
};

struct SelectedMinutia {
  int index;
  float priority;
  Point location;  // Centered and upright, in kCoordinateUnit.
  print::Angle angle;
};

// The origin and the x axis of a print's coded minutiae.
struct PrintFrame {
  Point origin;  // In the print's pixels.
  print::Angle rotation = 0;
  PoseError error;
};

PrintFrame EstimateFrame(const FingerprintFeatures& features) {
  const PrintFrame unknown_frame{.origin = print::ComputeMedianPoint(features.minutiae)};
  if (features.field.empty() || features.pose.uncertainty >= print::kFullCircle / 2)
    return unknown_frame;
  const FingerCenter center =
      EstimateCenter(features.field, features.pose.rotation, ComputeNormalizingScale(features));
  // The center's errors assume a pose that is approximately right. If the pose network doubts that,
  // a further sign of a poor field makes a gross error likely.
  constexpr int kMaxCertainPoseUncertainty = 20, kMinDoubtfulPoseUncertainty = 60;
  constexpr PoseError kMaxTrustedError{.location = 2.2F, .rotation = 3};
  const PoseError error{center.location_error / kCoordinateUnit, center.rotation_error};
  float factor = features.pose.uncertainty > kMaxCertainPoseUncertainty ? 1.3F : 1;
  if (features.pose.uncertainty >= kMinDoubtfulPoseUncertainty) {
    if (error.location > kMaxTrustedError.location || error.rotation > kMaxTrustedError.rotation) {
      return {.origin = center.location, .rotation = center.rotation};
    }
    factor = 2;
  }
  return {center.location, center.rotation, {factor * error.location, factor * error.rotation}};
}

// Returns those of `minutiae` that get codes, sorted by direction.
std::vector<SelectedMinutia> SelectMinutiae(std::span<const print::Minutia> minutiae,
                                            const PrintFrame& frame, float scale) {
  // At this distance from the center, in kCoordinateUnit, the priority is reduced by 1.
  constexpr float kDistancePerPriority = 150;
  const std::vector<float> confidences = ComputeConfidences(minutiae);
  const Point axis = print::GetUnitVector(frame.rotation);
  const float factor = scale / kCoordinateUnit;
  std::vector<SelectedMinutia> selection;
  selection.reserve(minutiae.size());
  for (size_t i = 0; i < minutiae.size(); ++i) {
    const print::Minutia& minutia = minutiae[i];
    const Point location = print::ToLocal(
        axis, {(minutia.x - frame.origin.x) * factor, (minutia.y - frame.origin.y) * factor});
    if (std::max(std::abs(location.x), std::abs(location.y)) > std::numeric_limits<int8_t>::max()) {
      continue;
    }
    const float distance = std::sqrt(location.x * location.x + location.y * location.y);
    selection.emplace_back(i, confidences[i] - distance / kDistancePerPriority, location,
                           minutia.angle - frame.rotation);
  }
  // For a plain print, 48 minutiae give the same recall as all. A rolled print keeps more, because
  // a probe may cover any part of it.
  const size_t max_count = std::clamp<size_t>(selection.size() * 3 / 5, 48, kMaxCodedMinutiae);
  if (selection.size() > max_count) {
    std::ranges::stable_sort(selection, std::greater(), &SelectedMinutia::priority);
    selection.resize(max_count);
  }
  std::ranges::sort(selection, {}, [](const SelectedMinutia& minutia) {
    return minutia.angle << 8 | minutia.index;
  });
  return selection;
}

}  // namespace

PoseError EstimatePoseError(const FingerprintFeatures& features) {
  return EstimateFrame(features).error;
}

CodedFinger EncodeFinger(const FingerprintFeatures& features, float scale) {
  static const network::Network kNetwork(kCodeNetworkWeights);
  const PrintFrame frame = EstimateFrame(features);
  const std::vector<SelectedMinutia> selection = SelectMinutiae(features.minutiae, frame, scale);
  if (selection.empty()) return {};
  std::vector<print::Minutia> scaled_minutiae = features.minutiae;
  for (print::Minutia& minutia : scaled_minutiae) {
    minutia.x = std::lrint(minutia.x * scale);
    minutia.y = std::lrint(minutia.y * scale);
  }
  std::vector<int> center_indexes(selection.size());
  std::ranges::transform(selection, center_indexes.begin(), &SelectedMinutia::index);
  const print::Plane<float> all_outputs =
      kNetwork.RunInference(EncodeNeighborhoods(scaled_minutiae, center_indexes));
  std::vector<CodedMinutia> minutiae;
  minutiae.reserve(selection.size());
  for (const SelectedMinutia& selected : selection) {
    const float* outputs =
        &all_outputs.at(minutiae.size() * all_outputs.width / selection.size(), 0);
    CodedMinutia& minutia = minutiae.emplace_back(0, std::lrint(selected.location.x),
                                                  std::lrint(selected.location.y), selected.angle);
    for (int bit = 0; bit < kCodeBits; ++bit) minutia.code |= uint64_t{outputs[bit] > 0} << bit;
    std::memcpy(&minutia.odds, outputs + kCodeBits, sizeof minutia.odds);
  }
  return {std::move(minutiae), frame.error};
}

void CodedPrint::AppendMinutiae(std::span<const CodedMinutia> minutiae, std::string& output) {
  for (int byte = 0; byte < kCodeBytes; ++byte) {
    for (const CodedMinutia& minutia : minutiae) output.push_back(minutia.code >> 8 * byte);
  }
  for (const CodedMinutia& minutia : minutiae) output.push_back(minutia.x);
  for (const CodedMinutia& minutia : minutiae) output.push_back(minutia.y);
  for (const CodedMinutia& minutia : minutiae) output.push_back(minutia.angle);
}

}  // namespace whorl::index
