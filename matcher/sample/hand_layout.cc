#include "matcher/sample/hand_layout.h"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <span>
#include <utility>

#include "matcher/print/angle.h"

namespace whorl::sample {
namespace {

using print::kPi;
using print::Plane;

// Lengths are in cells of 0.8 mm. A fingertip is detected as a box that is filled with ridges.
constexpr int kBoxWidths[] = {10, 12, 14, 16, 18, 21, 24, 27};  // From a child's finger to a thumb.
constexpr int kMinBoxLength = 16;
constexpr int kSideGap = 1;  // Between the box and the strips that should be empty.
constexpr int kSideStripWidth = 2;
constexpr int kTipGap = 2;
constexpr int kTipStripLength = 3;
// Ridges within this distance beyond a box indicate a lower phalanx.
constexpr int kTipClearance = 24;
constexpr int kMaxTipLength = 34;

// Subtracted per finger, so a thumb outscores its two halves.
constexpr float kMinBoxScore = 0.25f;
constexpr int kMaxFingerSpacing = 56;  // Between adjacent axes, even across a missing finger.
constexpr int kMaxTipOffset = 44;      // Between adjacent tips, along the hand.

constexpr int kRotationCount = 24;  // Evenly spaced over 360 degrees.

// The score favors upright hands, and layouts whose inner fingers extend beyond the outer ones.
constexpr float kUprightBonus = 0.15f;
constexpr float kArchBonus = 0.4f;
constexpr float kMaxArchHeight = 10;

// The integral image of the presence map in a HandFrame. Gives the mean of any box in constant
// time.
class RotatedIntegralImage {
 public:
  RotatedIntegralImage(const Plane<float>& presence, const HandFrame& frame) {
    float right = 0;
    float bottom = 0;
    for (const int x : {0, presence.width}) {
      for (const int y : {0, presence.height}) {
        const auto [across, along] = frame.ToHand(x, y);
        left_ = std::min(left_, across);
        top_ = std::min(top_, along);
        right = std::max(right, across);
        bottom = std::max(bottom, along);
      }
    }
    sums_ = Plane<float>(right - left_ + 2, bottom - top_ + 2);
    for (int row = 1; row < sums_.height; ++row) {
      float row_sum = 0;
      for (int column = 1; column < sums_.width; ++column) {
        const auto [x, y] = frame.ToMap(left_ + column - 0.5f, top_ + row - 0.5f);
        if (x >= 0 && y >= 0 && presence.contains(x, y)) row_sum += presence.at(x, y);
        sums_.at(column, row) = sums_.at(column, row - 1) + row_sum;
      }
    }
  }

  int column_count() const { return sums_.width - 1; }
  int row_count() const { return sums_.height - 1; }
  float left() const { return left_; }
  float top() const { return top_; }

  float ComputeMean(int x, int y, int width, int height) const {
    return (sums_.GetClamped(x + width, y + height) - sums_.GetClamped(x, y + height) -
            sums_.GetClamped(x + width, y) + sums_.GetClamped(x, y)) /
           (width * height);
  }

 private:
  float left_ = 0;
  float top_ = 0;
  Plane<float> sums_;
};

int GetBoxLength(int width) { return std::max(kMinBoxLength, width * 5 / 4); }

// Returns the fingertip score of a box. May return early with a value of at most `best_score`,
// because each remaining factor can only lower the score.
float ScoreBox(const RotatedIntegralImage& integral_image, int x, int y, int width,
               float best_score) {
  const int length = GetBoxLength(width);
  // A wide box is stronger evidence than a narrow one.
  float score = std::min(1.0f, 0.6f + width / 40.0f);
  score *= 1 - integral_image.ComputeMean(x, y - kTipGap - kTipClearance, width, kTipClearance);
  if (score <= best_score) return score;
  score *= integral_image.ComputeMean(x, y, width, length);
  if (score <= best_score) return score;
  const float left =
      integral_image.ComputeMean(x - kSideGap - kSideStripWidth, y, kSideStripWidth, length);
  const float right = integral_image.ComputeMean(x + width + kSideGap, y, kSideStripWidth, length);
  const float tip_presence =
      integral_image.ComputeMean(x, y - kTipGap - kTipStripLength, width, kTipStripLength);
  return score * (1 - 0.5f * (left + right)) * (1 - 0.5f * tip_presence);
}

// Returns the distance from the tip to the first crease, or else to the row of minimum presence.
int EstimateTipLength(const RotatedIntegralImage& integral_image, int x, int y, int width) {
  constexpr float kMaxCreasePresence = 0.25f;
  int tip_length = kMaxTipLength;
  float min_presence = 1;
  for (int length = GetBoxLength(width);
       length < kMaxTipLength && min_presence > kMaxCreasePresence; ++length) {
    const float row_presence = integral_image.ComputeMean(x, y + length, width, 1);
    if (row_presence < min_presence &&
        (row_presence <= kMaxCreasePresence || length > kMaxTipLength * 3 / 4)) {
      min_presence = row_presence;
      tip_length = length;
    }
  }
  return tip_length;
}

// Returns the highest-scoring box of each column, from left to right.
std::vector<Fingertip> FindFingertipCandidates(const RotatedIntegralImage& integral_image) {
  constexpr float kMinCorePresence = 0.2f;
  std::vector<Fingertip> candidates;
  for (int axis = 0; axis < integral_image.column_count(); ++axis) {
    float best_score = kMinBoxScore;
    int best_y = 0;
    int best_width = 0;
    for (int y = 0; y < integral_image.row_count(); ++y) {
      if (integral_image.ComputeMean(axis - kBoxWidths[0] / 2, y, kBoxWidths[0],
                                     kMinBoxLength / 2) < kMinCorePresence) {
        continue;
      }
      for (const int width : kBoxWidths) {
        const float score = ScoreBox(integral_image, axis - width / 2, y, width, best_score);
        if (score <= best_score) continue;
        best_score = score;
        best_y = y;
        best_width = width;
      }
    }
    if (best_width == 0) continue;
    const int x = axis - best_width / 2;
    candidates.push_back(
        {.center_across = integral_image.left() + x + best_width / 2.0f,
         .tip_along = integral_image.top() + best_y,
         .width = static_cast<float>(best_width),
         .length = static_cast<float>(EstimateTipLength(integral_image, x, best_y, best_width)),
         .score = best_score});
  }
  return candidates;
}

bool CanBeAdjacent(const Fingertip& left, const Fingertip& right) {
  const float spacing = right.center_across - left.center_across;
  return spacing >= (left.width + right.width) / 2 + kSideGap && spacing <= kMaxFingerSpacing &&
         std::abs(right.tip_along - left.tip_along) <= kMaxTipOffset;
}

// Returns the sequence of adjacent fingertips with the highest total score, by dynamic programming.
std::vector<Fingertip> SelectBestFingerRow(std::span<const Fingertip> candidates,
                                           int max_finger_count) {
  struct Chain {
    float score = 0;
    int previous_index = -1;
  };
  // Indexed by (last candidate, predecessor count).
  Plane<Chain> chains(candidates.size(), max_finger_count);
  int last_index = -1;
  int best_predecessor_count = 0;
  for (int predecessor_count = 0; predecessor_count < max_finger_count; ++predecessor_count) {
    for (int i = 0; i < chains.width; ++i) {
      const float gain = candidates[i].score - kMinBoxScore;
      Chain& chain = chains.at(i, predecessor_count) = {gain};
      for (int j = 0; predecessor_count > 0 && j < i; ++j) {
        const float score = chains.at(j, predecessor_count - 1).score + gain;
        if (score > chain.score && CanBeAdjacent(candidates[j], candidates[i])) chain = {score, j};
      }
      if (last_index < 0 || chain.score > chains.at(last_index, best_predecessor_count).score) {
        last_index = i;
        best_predecessor_count = predecessor_count;
      }
    }
  }
  std::vector<Fingertip> row;
  for (; last_index >= 0;
       last_index = chains.at(last_index, best_predecessor_count--).previous_index) {
    row.push_back(candidates[last_index]);
  }
  std::ranges::reverse(row);
  return row;
}

// Returns the mean distance by which the inner fingertips extend beyond the line between the outer
// ones.
float ComputeArchHeight(std::span<const Fingertip> fingers) {
  if (fingers.size() < 3) return 0;
  const Fingertip& first = fingers.front();
  const Fingertip& last = fingers.back();
  float sum = 0;
  for (const Fingertip& finger : fingers) {
    const float fraction =
        (finger.center_across - first.center_across) / (last.center_across - first.center_across);
    sum += std::lerp(first.tip_along, last.tip_along, fraction) - finger.tip_along;
  }
  return sum / (fingers.size() - 2);
}

HandLayout FindLayoutAtRotation(const Plane<float>& presence, float rotation,
                                int max_finger_count) {
  HandLayout layout{.rotation = rotation};
  layout.fingers = SelectBestFingerRow(
      FindFingertipCandidates(RotatedIntegralImage(presence, HandFrame(rotation))),
      max_finger_count);
  for (const Fingertip& finger : layout.fingers) layout.score += finger.score - kMinBoxScore;
  layout.score *= 1 + kUprightBonus * std::cos(rotation);
  layout.score +=
      kArchBonus * std::clamp(ComputeArchHeight(layout.fingers) / kMaxArchHeight, -1.0f, 1.0f);
  return layout;
}

// Returns the angle between the prints' major axes, from their second moments, and the layout's
// rotation.
float EstimateResidualRotation(const Plane<float>& presence, const HandLayout& layout) {
  constexpr float kMargin = 3;
  const HandFrame frame(layout.rotation);
  std::complex<float> doubled_axis = 0;
  for (const Fingertip& finger : layout.fingers) {
    float cell_count = 0;
    std::complex<float> sum = 0;
    std::complex<float> sum_of_squares = 0;
    for (int y = 0; y < presence.height; ++y) {
      for (int x = 0; x < presence.width; ++x) {
        if (presence.at(x, y) < 0.5f) continue;
        const auto [across, along] = frame.ToHand(x + 0.5f, y + 0.5f);
        const std::complex<float> offset(along - finger.tip_along - finger.length / 2,
                                         across - finger.center_across);
        if (std::abs(offset.real()) > finger.length / 2 + kMargin ||
            std::abs(offset.imag()) > finger.width / 2 + kMargin) {
          continue;
        }
        ++cell_count;
        sum += offset;
        sum_of_squares += offset * offset;
      }
    }
    if (cell_count > 0) doubled_axis += sum_of_squares - sum * sum / cell_count;
  }
  const float max_angle = 2 * kPi / kRotationCount;
  return std::clamp(std::arg(doubled_axis) / 2, -max_angle, max_angle);
}

}  // namespace

float HandLayout::ComputeHandedness() const {
  if (fingers.size() != 4) return 0;
  // In a right hand, the first (index) finger extends further than the last and has a larger print,
  // and the second extends further than the third. The sum is typically 35 cells, and a rotation
  // error of 5 degrees changes it by 8.
  constexpr float kConclusiveAsymmetry = 14;
  const float tip_asymmetry =
      fingers[3].tip_along - fingers[0].tip_along + fingers[2].tip_along - fingers[1].tip_along;
  const float size_asymmetry =
      2 * (fingers[0].width - fingers[3].width) + fingers[0].length - fingers[3].length;
  return (tip_asymmetry + size_asymmetry) / kConclusiveAsymmetry;
}

HandLayout FindHandLayout(const Plane<float>& presence, int max_finger_count) {
  std::vector<HandLayout> layouts(kRotationCount);
  tbb::parallel_for(-kRotationCount / 2, kRotationCount / 2, [&](int rotation_index) {
    layouts[rotation_index + kRotationCount / 2] =
        FindLayoutAtRotation(presence, rotation_index * 2 * kPi / kRotationCount, max_finger_count);
  });
  HandLayout best_layout;
  for (HandLayout& layout : layouts) {
    if (layout.score > best_layout.score) best_layout = std::move(layout);
  }
  // The box score is insensitive to small rotations, so refine the angle with the prints' major
  // axes.
  for (int iteration = 0; iteration < 2 && !best_layout.fingers.empty(); ++iteration) {
    HandLayout layout = FindLayoutAtRotation(
        presence, best_layout.rotation + EstimateResidualRotation(presence, best_layout),
        max_finger_count);
    if (layout.fingers.size() != best_layout.fingers.size()) break;
    best_layout = std::move(layout);
  }
  best_layout.rotation = std::remainder(best_layout.rotation, 2 * kPi);
  return best_layout;
}

}  // namespace whorl::sample
