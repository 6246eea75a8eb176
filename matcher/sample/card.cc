#include "matcher/sample/card.h"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "matcher/formats/position_code.h"
#include "matcher/print/angle.h"
#include "matcher/sample/card_layout.h"
#include "matcher/sample/ridge_presence.h"
#include "matcher/sample/segment.h"
#include "matcher/sample/slap.h"

namespace whorl::sample {
namespace {

using formats::kLeftSlapCode;
using formats::kRightSlapCode;
using formats::kThumbsCode;
using formats::Resolution;
using print::FingerPosition;
using print::Image;
using print::kMaxPrintSide;
using print::kPrintPpi;

// The usual settings of a flatbed scanner, tried if the declared resolution shows no card.
// At a lower resolution, the fingers of a slap would have the pitch of the boxes.
constexpr float kFlatbedResolutions[] = {500, 600, 1000};
constexpr float kMinCardRowHeight = 500;  // Pixels at 500 ppi.

struct CardDetection {
  Resolution resolution;
  print::Plane<float> presence;
  CardLayout layout;
};

CardDetection DetectCardAtResolution(const Image& image, Resolution resolution) {
  if (!resolution.is_known()) return {};
  const float width = image.width * kPrintPpi / resolution.x;
  const float height = image.height * kPrintPpi / resolution.y;
  const auto [short_side, long_side] = std::minmax(width, height);
  if (short_side < kMinCardRowHeight || long_side < kMinCardWidth * kPresenceCellSize ||
      long_side >= kMaxPrintSide - 1) {
    return {};
  }
  CardDetection card{resolution, ComputeRidgePresence(image, resolution), {}};
  card.layout = FindCardLayout(card.presence);
  return card;
}

CardDetection DetectCard(const Image& image) {
  CardDetection best_card = DetectCardAtResolution(image, {image.ppi_x, image.ppi_y});
  if (best_card.layout.score > 0) return best_card;
  for (const float ppi : kFlatbedResolutions) {
    if (ppi == image.ppi_x) continue;
    CardDetection card = DetectCardAtResolution(image, {ppi, ppi});
    if (card.layout.score > best_card.layout.score) best_card = std::move(card);
  }
  return best_card;
}

Segment CropRectangle(const Image& image, Resolution resolution, const CellRectangle& box) {
  const auto to_pixels = [](int cell, float ppi, int min_pixel, int max_pixel) {
    return std::clamp<int>(cell * kPresenceCellSize * ppi / kPrintPpi, min_pixel, max_pixel);
  };
  const int left = to_pixels(box.left, resolution.x, 0, image.width - 1);
  const int top = to_pixels(box.top, resolution.y, 0, image.height - 1);
  const int width = to_pixels(box.right, resolution.x, left + 1, image.width) - left;
  const int height = to_pixels(box.bottom, resolution.y, top + 1, image.height) - top;
  Segment segment{
      {width, height, std::vector<uint8_t>(static_cast<size_t>(width) * height)}, left, top};
  for (int y = 0; y < height; ++y) {
    std::copy_n(&image.pixels[static_cast<size_t>(top + y) * image.width + left], width,
                &segment.image.at(0, y));
  }
  return segment;
}

// Returns whether coordinate order is right to left on the card.
bool AreColumnsReversed(const CardLayout& layout, bool are_rows_reversed) {
  return are_rows_reversed != layout.is_sideways;
}

// Returns the position of the thumb of a single rolled row, or kUnknown if the hand is unknown.
FingerPosition IdentifySingleRow(const CardLayout& layout, int position_code) {
  if (layout.is_plain_row_adjacent || position_code == kLeftSlapCode)
    return FingerPosition::kLeftThumb;
  return position_code == kRightSlapCode ? FingerPosition::kRightThumb : FingerPosition::kUnknown;
}

std::vector<SampleFinger> ExtractRolledRows(const Image& image, const CardDetection& card,
                                            int position_code) {
  const CardLayout& layout = card.layout;
  const int row_count = layout.rolled_rows.size();
  std::vector<SampleFinger> boxes(layout.rolled_rows.size() * kCardColumnCount);
  tbb::parallel_for(size_t{0}, boxes.size(), [&](size_t i) {
    const auto& box = layout.rolled_rows[i / kCardColumnCount][i % kCardColumnCount];
    boxes[i].extraction =
        box ? ExtractSegment(image, CropRectangle(image, card.resolution, *box), card.resolution)
            : extract::NoFingerError("its box on the card shows no ridges");
  });

  // The grid is symmetric, so the poses of the prints determine which side is up.
  float upright_vote = 0;
  for (const SampleFinger& box : boxes) {
    if (!box.extraction.ok()) continue;
    upright_vote += ProjectOnCardAxis(layout.is_sideways,
                                      print::ToRadians(box.extraction->print.pose.rotation));
  }
  const bool are_rows_reversed = upright_vote < 0;
  const bool are_columns_reversed = AreColumnsReversed(layout, are_rows_reversed);
  const FingerPosition first_position =
      row_count == 1 ? IdentifySingleRow(layout, position_code) : FingerPosition::kRightThumb;

  std::vector<SampleFinger> fingers;
  for (int i = 0; i < std::ssize(boxes); ++i) {
    const int row = are_rows_reversed ? row_count - 1 - i / kCardColumnCount : i / kCardColumnCount;
    const int column =
        are_columns_reversed ? kCardColumnCount - 1 - i % kCardColumnCount : i % kCardColumnCount;
    SampleFinger& finger = fingers.emplace_back(std::move(boxes[row * kCardColumnCount + column]));
    if (first_position == FingerPosition::kUnknown) {
      finger.warning =
          "the hand of a single card row is unknown: specify the position right-slap or left-slap";
    } else {
      finger.position = print::ToFingerPosition(static_cast<int>(first_position) + i);
    }
  }
  return fingers;
}

std::vector<SampleFinger> ExtractPlainRow(const Image& image, const CardDetection& card,
                                          const PlainRow& row,
                                          std::span<const FingerPosition> missing_fingers) {
  const auto get_vote = [&](const HandLayout& hand) {
    return ProjectOnCardAxis(card.layout.is_sideways, hand.rotation);
  };
  const bool are_rows_reversed = get_vote(row.slaps[0]) + get_vote(row.slaps[1]) < 0;
  const int left_side = AreColumnsReversed(card.layout, are_rows_reversed) ? 1 : 0;
  // The shape of two thumbs does not show which side is up.
  HandLayout thumbs = row.thumbs;
  if ((get_vote(thumbs) < 0) != are_rows_reversed) {
    std::ranges::reverse(thumbs.fingers);
    thumbs.rotation += print::kPi;
    for (Fingertip& thumb : thumbs.fingers) {
      thumb.center_across = -thumb.center_across;
      thumb.tip_along = -thumb.tip_along - thumb.length;
    }
  }
  std::vector<SampleFinger> fingers;
  for (const auto& [hand, position_code] : {std::pair(row.slaps[left_side], kLeftSlapCode),
                                            {thumbs, kThumbsCode},
                                            {row.slaps[1 - left_side], kRightSlapCode}}) {
    std::ranges::move(
        ExtractSlap(image, {card.resolution, card.presence, hand}, position_code, missing_fingers),
        std::back_inserter(fingers));
  }
  return fingers;
}

}  // namespace

std::vector<SampleFinger> ExtractCard(const Image& image, int position_code,
                                      std::span<const FingerPosition> missing_fingers) {
  const CardDetection card = DetectCard(image);
  std::vector<SampleFinger> fingers = ExtractRolledRows(image, card, position_code);
  if (card.layout.rolled_rows.size() == 2) {
    const std::vector<FingerPosition> selection = formats::GetFingerPositions(position_code);
    std::erase_if(fingers, [&](const SampleFinger& finger) {
      return !selection.empty() && !std::ranges::contains(selection, finger.position);
    });
  } else if (card.layout.plain_row) {
    std::ranges::move(ExtractPlainRow(image, card, *card.layout.plain_row, missing_fingers),
                      std::back_inserter(fingers));
  }
  return fingers;
}

}  // namespace whorl::sample
