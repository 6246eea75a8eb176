#include "matcher/sample/slap.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "matcher/formats/position_code.h"
#include "matcher/formats/resolution.h"
#include "matcher/sample/finger_check.h"
#include "matcher/sample/ridge_presence.h"
#include "matcher/sample/segment.h"

namespace whorl::sample {
namespace {

using formats::GetFingerPositions;
using formats::GetPositionCodeName;
using formats::GetSingleFingerPosition;
using formats::kLeftSlapCode;
using formats::kRightSlapCode;
using formats::kThumbsCode;
using formats::Resolution;
using print::FingerPosition;
using print::Image;
using print::kMaxPrintSide;
using print::kPrintPpi;
using print::Plane;

// Minimum image sizes, in pixels at 500 ppi, for detecting more fingers than the label specifies.
// The smallest two-finger scanners have 800 x 750 pixels, and three fingers span 1200.
constexpr float kTwoFingerSpan = 750;
constexpr float kThreeFingerSpan = 1200;
constexpr float kFingerLength = 500;

// Regions of a single rolled finger have a mean score of up to 0.44; NIST's slaps have at least
// 0.55.
constexpr float kMinConfidentMeanScore = 0.5f;
constexpr float kMinConfidentScore = 0.35f;

constexpr float kMinHandedness = 0.4f;    // Compared with HandLayout::ComputeHandedness.
constexpr float kMaxThumbTipOffset = 8;   // Cells. The two thumbs have about the same length.
constexpr float kMaxPairRotation = 0.6f;  // Radians. Two phalanges resemble a rotated pair.
constexpr float kSegmentMargin = 4;       // Cells.

// Returns the declared resolution, then 500 and 1000 ppi, omitting those at which the image is too
// large or smaller than `min_span`. The size of a hand reveals a wrong resolution.
std::vector<Resolution> GetCandidateResolutions(const Image& image, float min_span) {
  std::vector<Resolution> resolutions;
  for (const Resolution resolution : {Resolution{image.ppi_x, image.ppi_y},
                                      {kPrintPpi, kPrintPpi},
                                      {2 * kPrintPpi, 2 * kPrintPpi}}) {
    if (!resolution.is_known() || (!resolutions.empty() && resolutions[0].x == resolution.x)) {
      continue;
    }
    const float width = image.width * kPrintPpi / resolution.x;
    const float height = image.height * kPrintPpi / resolution.y;
    if (std::max(width, height) >= kMaxPrintSide - 1) continue;
    if (min_span == 0 ||
        (std::max(width, height) >= min_span && std::min(width, height) >= kFingerLength)) {
      resolutions.push_back(resolution);
    } else if (resolutions.empty()) {
      break;  // A typical single-finger image skips the layout search.
    }
  }
  return resolutions;
}

// Returns the detection at the first resolution with a confident layout, or else the
// highest-scoring detection.
SlapDetection DetectSlap(const Image& image, float min_span) {
  SlapDetection best_slap;
  for (const Resolution resolution : GetCandidateResolutions(image, min_span)) {
    SlapDetection slap{resolution, ComputeRidgePresence(image, resolution), {}};
    slap.layout = FindHandLayout(slap.presence, kMaxSlapFingerCount);
    if (GetConfidentLayout(slap.layout)) return slap;
    if (slap.layout.score > best_slap.layout.score) best_slap = std::move(slap);
  }
  return best_slap;
}

// Returns the median gray level of the cells without ridges.
uint8_t EstimateBackgroundLevel(const Image& image, const Plane<float>& presence) {
  std::vector<uint8_t> gray_levels;
  for (int y = 0; y < presence.height; ++y) {
    for (int x = 0; x < presence.width; ++x) {
      if (presence.at(x, y) > 0) continue;
      gray_levels.push_back(
          image.at(x * image.width / presence.width, y * image.height / presence.height));
    }
  }
  if (gray_levels.empty()) return 255;
  const auto median = gray_levels.begin() + std::ssize(gray_levels) / 2;
  std::ranges::nth_element(gray_levels, median);
  return *median;
}

// Returns one finger of `slap`, with all other pixels set to `background`.
Segment CropFinger(const Image& image, const SlapDetection& slap, int finger_index,
                   uint8_t background) {
  const std::vector<Fingertip>& fingers = slap.layout.fingers;
  const auto get_edge = [&](int i, int side) {
    return fingers[i].center_across + side * fingers[i].width / 2;
  };
  float min_across = get_edge(finger_index, -1) - kSegmentMargin;
  float max_across = get_edge(finger_index, 1) + kSegmentMargin;
  if (finger_index > 0) {
    min_across =
        std::max(min_across, (get_edge(finger_index - 1, 1) + get_edge(finger_index, -1)) / 2);
  }
  if (finger_index + 1 < slap.finger_count()) {
    max_across =
        std::min(max_across, (get_edge(finger_index, 1) + get_edge(finger_index + 1, -1)) / 2);
  }
  const float min_along = fingers[finger_index].tip_along - kSegmentMargin;
  const float max_along = fingers[finger_index].tip_along + fingers[finger_index].length + 1;

  const float cell_width = kPresenceCellSize * slap.resolution.x / kPrintPpi;
  const float cell_height = kPresenceCellSize * slap.resolution.y / kPrintPpi;
  const HandFrame frame(slap.layout.rotation);
  int left = image.width - 1;
  int top = image.height - 1;
  int right = 0;
  int bottom = 0;
  for (const float across : {min_across, max_across}) {
    for (const float along : {min_along, max_along}) {
      const auto [x, y] = frame.ToMap(across, along);
      left = std::clamp<int>(x * cell_width, 0, left);
      top = std::clamp<int>(y * cell_height, 0, top);
      right = std::clamp<int>(x * cell_width, right, image.width - 1);
      bottom = std::clamp<int>(y * cell_height, bottom, image.height - 1);
    }
  }

  Segment segment{{.width = right - left + 1, .height = bottom - top + 1}, left, top};
  segment.image.pixels.resize(static_cast<size_t>(segment.image.width) * segment.image.height,
                              background);
  const int width = segment.image.width;
  for (int y = top; y <= bottom; ++y) {
    const auto is_outside = [&](int x) {
      const auto [across, along] = frame.ToHand((left + x) / cell_width, y / cell_height);
      return across < min_across || across > max_across || along < min_along || along > max_along;
    };
    int begin_x = 0, end_x = width;
    while (begin_x < end_x && is_outside(begin_x)) ++begin_x;
    while (begin_x < end_x && is_outside(end_x - 1)) --end_x;
    std::copy_n(&image.pixels[static_cast<size_t>(y) * image.width + left] + begin_x,
                end_x - begin_x, &segment.image.at(0, y - top) + begin_x);
  }
  return segment;
}

std::vector<FingerPosition> GetPresentFingers(int position_code,
                                              std::span<const FingerPosition> missing_fingers) {
  std::vector<FingerPosition> fingers = GetFingerPositions(position_code);
  std::erase_if(fingers,
                [&](auto finger) { return std::ranges::contains(missing_fingers, finger); });
  return fingers;
}

// Returns the position code that the shape of `layout` implies, or 0 if it is ambiguous.
int InferPositionCode(const HandLayout& layout, std::span<const FingerPosition> missing_fingers) {
  const std::vector<Fingertip>& fingers = layout.fingers;
  if (const float handedness = layout.ComputeHandedness(); std::abs(handedness) >= kMinHandedness) {
    return handedness > 0 ? kRightSlapCode : kLeftSlapCode;
  }
  const bool matches_right_count =
      GetPresentFingers(kRightSlapCode, missing_fingers).size() == fingers.size();
  const bool matches_left_count =
      GetPresentFingers(kLeftSlapCode, missing_fingers).size() == fingers.size();
  if (fingers.size() == 3 && matches_right_count != matches_left_count) {
    return matches_right_count ? kRightSlapCode : kLeftSlapCode;
  }
  const bool are_tips_aligned =
      fingers.size() == 2 &&
      std::abs(fingers[0].tip_along - fingers[1].tip_along) <= kMaxThumbTipOffset;
  return are_tips_aligned && !matches_right_count && !matches_left_count ? kThumbsCode : 0;
}

// Returns one result per finger of `layout`, with only the position and the warning set.
std::vector<SampleFinger> AssignPositions(const HandLayout& layout, int position_code,
                                          std::span<const FingerPosition> missing_fingers) {
  std::vector<SampleFinger> fingers(layout.fingers.size());
  std::string warning;
  const int inferred_code = InferPositionCode(layout, missing_fingers);
  if (position_code == 0) {
    position_code = inferred_code;
  } else if (inferred_code != position_code && std::abs(layout.ComputeHandedness()) >= 1) {
    warning =
        absl::StrFormat("wrong hand: labeled %s, but shaped like a %s and read as one",
                        GetPositionCodeName(position_code), GetPositionCodeName(inferred_code));
    position_code = inferred_code;
  }
  std::vector<FingerPosition> positions = GetFingerPositions(position_code);
  if (positions.size() != fingers.size()) {
    positions = GetPresentFingers(position_code, missing_fingers);
  }
  if (positions.size() < fingers.size() && position_code != 0) {
    warning = absl::StrFormat(
        "found %d fingers, but all except %d of the %s are declared missing, so their positions "
        "are unknown",
        fingers.size(), positions.size(), GetPositionCodeName(position_code));
  } else if (positions.size() > fingers.size()) {
    warning = absl::StrFormat(
        "found %d of the %d fingers of the %s, so their positions are unknown: capture again, or "
        "specify the missing fingers",
        fingers.size(), positions.size(), GetPositionCodeName(position_code));
  }
  for (size_t i = 0; i < fingers.size(); ++i) {
    if (positions.size() == fingers.size()) fingers[i].position = positions[i];
    fingers[i].warning = warning;
  }
  return fingers;
}

std::vector<SampleFinger> MakeUnusableResult(int position_code, const auto&... reason) {
  return {{.position = GetSingleFingerPosition(position_code),
           .extraction = absl::InvalidArgumentError(absl::StrCat(reason...))}};
}

}  // namespace

std::optional<HandLayout> GetConfidentLayout(HandLayout layout) {
  std::erase_if(layout.fingers, [](auto& finger) { return finger.score < kMinConfidentScore; });
  float score_sum = 0;
  for (const Fingertip& finger : layout.fingers) score_sum += finger.score;
  const size_t finger_count = layout.fingers.size();
  const bool is_confident = finger_count >= 2 &&
                            score_sum >= kMinConfidentMeanScore * finger_count &&
                            (finger_count > 2 || std::abs(layout.rotation) <= kMaxPairRotation);
  if (!is_confident) return std::nullopt;
  return layout;
}

std::vector<SampleFinger> ExtractSlap(const Image& image, const SlapDetection& slap,
                                      int position_code,
                                      std::span<const FingerPosition> missing_fingers) {
  std::vector<SampleFinger> fingers = AssignPositions(slap.layout, position_code, missing_fingers);
  const uint8_t background = EstimateBackgroundLevel(image, slap.presence);
  tbb::parallel_for(0, slap.finger_count(), [&](int finger_index) {
    fingers[finger_index].extraction =
        ExtractSegment(image, CropFinger(image, slap, finger_index, background), slap.resolution);
  });
  return fingers;
}

std::vector<SampleFinger> ExtractFingers(const Image& image, int position_code,
                                         std::span<const FingerPosition> missing_fingers) {
  const int labeled_count = GetFingerPositions(position_code).size();
  SlapDetection slap = DetectSlap(image, labeled_count == 0   ? kTwoFingerSpan
                                         : labeled_count == 1 ? kThreeFingerSpan
                                                              : 0);
  std::optional<HandLayout> confident_layout = GetConfidentLayout(slap.layout);
  const int confident_count = confident_layout ? std::ssize(confident_layout->fingers) : 0;
  const int present_count = GetPresentFingers(position_code, missing_fingers).size();

  if (labeled_count > 0 && confident_count > std::max(labeled_count, 2)) {
    return MakeUnusableResult(
        position_code, "the image is labeled ", GetPositionCodeName(position_code), " but shows ",
        confident_count, " fingers",
        image.ppi_x > 0 ? "" : ", or its unknown resolution was assumed incorrectly");
  }
  if (labeled_count == 0 && confident_layout) {
    slap.layout = *std::move(confident_layout);
  } else if (labeled_count <= 1 || slap.finger_count() == 0) {
    return {{.position = GetSingleFingerPosition(position_code),
             .extraction = ExtractSingleFinger(image)}};
  } else if (const int expected_count = std::max(present_count, confident_count);
             expected_count > 0 && slap.finger_count() > expected_count) {
    // A confidently detected finger is kept even if it is declared missing.
    slap.layout = FindHandLayout(slap.presence, expected_count);
  }
  return ExtractSlap(image, slap, position_code, missing_fingers);
}

}  // namespace whorl::sample
