#include "matcher/sample/card_layout.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "matcher/sample/slap.h"

namespace whorl::sample {
namespace {

using print::Plane;

constexpr int kCardWidth = kCardColumnCount * kCardBoxWidth;
constexpr int kCardBoxHeight = 47;   // 1.5 inches.
constexpr int kPlainRowHeight = 63;  // 2 inches.
constexpr int kCardRowCount = 3;
constexpr int kMinRowSpacing = 36;
constexpr int kMinPrintSpacing = 32;  // The mean between the prints of two rolled rows.
constexpr int kMaxRolledRowSpacing = 62;
constexpr int kMaxPlainRowSpacing = 76;  // From the nearest rolled row.

// The fill of a print is the mean presence in a square that is wider than a plain impression.
constexpr int kFillRadius = 12;
constexpr float kMinBoxFill = 0.15f;
// A print may be off the center of its box, at a cost that is reached at the maximum offset.
constexpr int kMaxPrintOffset = 14;
constexpr float kMaxOffsetPenalty = 0.3f;

// A slap spans at most three boxes, so a card needs more in one of its rows.
constexpr int kMinFullRowPrintCount = 4;
constexpr int kMinRowPrintCount = 3;
// The presence between prints relative to their fill. A palm or a texture has no gaps.
constexpr float kMaxGapFraction = 0.6f;

// The product of the two slaps' projections on the card's axis; both may be rotated by 50 degrees.
// Two rolled prints and their lower phalanges can resemble a slap that is parallel to the row.
constexpr float kMinSlapAlignment = 0.4f;

// Returns the maximum of `get_value(index)`, less the offset penalty, near `center`, and its index.
std::pair<float, int> FindNearbyMaximum(int center, const auto& get_value) {
  std::pair<float, int> best = {0, center};
  for (int offset = -kMaxPrintOffset; offset <= kMaxPrintOffset; ++offset) {
    const float penalty = kMaxOffsetPenalty * offset * offset / (kMaxPrintOffset * kMaxPrintOffset);
    const float value = get_value(center + offset) * (1 - penalty);
    if (value > best.first) best = {value, center + offset};
  }
  return best;
}

// Searches for card rows that are parallel to the x axis or, if `is_sideways`, to the y axis. In
// the private methods, x is along the rows in both cases.
class CardRowFinder {
 public:
  CardRowFinder(const Plane<float>& presence, bool is_sideways)
      : presence_(presence),
        is_sideways_(is_sideways),
        width_(is_sideways ? presence.height : presence.width),
        height_(is_sideways ? presence.width : presence.height),
        sums_(width_ + 1, height_ + 1) {
    for (int y = 0; y < height_; ++y) {
      float row_sum = 0;
      for (int x = 0; x < width_; ++x) {
        row_sum += is_sideways ? presence.at(y, x) : presence.at(x, y);
        sums_.at(x + 1, y + 1) = sums_.at(x + 1, y) + row_sum;
      }
    }
  }

  CardLayout FindLayout() const {
    CardLayout layout{.is_sideways = is_sideways_};
    if (width_ < kMinCardWidth) return layout;
    const Grid grid = FindGrid();
    std::vector<int> rolled_ys;
    int plain_y = 0;
    for (const int y : grid.row_ys) {
      layout.plain_row = FindPlainRow(grid.left, y);
      plain_y = y;
      if (layout.plain_row) break;
    }
    for (const int y : grid.row_ys) {
      if (layout.plain_row && IsInPlainRow(y, plain_y)) continue;
      if (CountSeparatePrints(grid.left, y) < kMinRowPrintCount) continue;
      if (rolled_ys.empty() ||
          (rolled_ys.size() == 1 && AreAdjacentRows(grid.left, rolled_ys[0], y))) {
        rolled_ys.push_back(y);
      }
    }
    if (std::ranges::none_of(rolled_ys, [&](int y) {
          return CountSeparatePrints(grid.left, y) >= kMinFullRowPrintCount;
        })) {
      rolled_ys.clear();
    }
    std::ranges::sort(rolled_ys);
    for (const int y : rolled_ys) {
      layout.rolled_rows.push_back(SegmentRolledRow(grid.left, y));
      layout.is_plain_row_adjacent |=
          layout.plain_row && std::abs(y - plain_y) <= kMaxPlainRowSpacing;
    }
    if (layout.plain_row || !rolled_ys.empty()) layout.score = grid.score;
    return layout;
  }

 private:
  struct Grid {
    int left = 0;
    std::vector<int> row_ys;  // Row centers, by decreasing score.
    float score = 0;
  };

  struct BoxPrint {
    int x = 0;  // The center.
    int y = 0;
    float fill = 0;
  };

  float ComputeMean(const CellRectangle& box) const {
    return (sums_.GetClamped(box.right, box.bottom) - sums_.GetClamped(box.left, box.bottom) -
            sums_.GetClamped(box.right, box.top) + sums_.GetClamped(box.left, box.top)) /
           ((box.right - box.left) * (box.bottom - box.top));
  }

  float ComputeFill(int x, int y) const {
    return ComputeMean({x - kFillRadius, y - kFillRadius, x + kFillRadius, y + kFillRadius});
  }

  CellRectangle ToMap(const CellRectangle& box) const {
    return is_sideways_ ? CellRectangle{box.top, box.left, box.bottom, box.right} : box;
  }

  static int GetBoxCenter(int left, int column) {
    return left + column * kCardBoxWidth + kCardBoxWidth / 2;
  }

  // Returns the column offset and the rows at which the boxes have the highest total fill.
  Grid FindGrid() const {
    Plane<float> box_scores(width_, height_);
    for (int y = 0; y < height_; ++y) {
      for (int x = 0; x < width_; ++x) {
        box_scores.at(x, y) =
            FindNearbyMaximum(x, [&](int print_x) { return ComputeFill(print_x, y); }).first;
      }
    }
    constexpr int kMaxTrim = (kCardWidth - kMinCardWidth) / 2;
    Grid best_grid;
    for (int left = -kMaxTrim; left + kCardWidth <= width_ + kMaxTrim; ++left) {
      std::vector<float> row_scores(height_);
      for (int y = 0; y < height_; ++y) {
        for (int column = 0; column < kCardColumnCount; ++column) {
          row_scores[y] += box_scores.at(GetBoxCenter(left, column), y);
        }
      }
      Grid grid{.left = left};
      for (int i = 0; i < kCardRowCount; ++i) {
        const int y = std::ranges::max_element(row_scores) - row_scores.begin();
        if (row_scores[y] < kMinRowPrintCount * kMinBoxFill) break;
        grid.score += row_scores[y];
        grid.row_ys.push_back(y);
        std::fill(row_scores.begin() + std::max(y - kMinRowSpacing, 0),
                  row_scores.begin() + std::min(y + kMinRowSpacing, height_), 0);
      }
      if (grid.score > best_grid.score) best_grid = std::move(grid);
    }
    return best_grid;
  }

  std::array<BoxPrint, kCardColumnCount> LocatePrints(int left, int row_y) const {
    std::array<BoxPrint, kCardColumnCount> prints;
    for (int column = 0; column < kCardColumnCount; ++column) {
      const auto find_x = [&](int y) {
        return FindNearbyMaximum(GetBoxCenter(left, column),
                                 [&](int x) { return ComputeFill(x, y); });
      };
      const auto [fill, y] =
          FindNearbyMaximum(row_y, [&](int print_y) { return find_x(print_y).first; });
      prints[column] = {find_x(y).second, y, fill};
    }
    return prints;
  }

  // Returns whether the rows are neighbors, and not the upper and lower parts of the same prints.
  bool AreAdjacentRows(int left, int first_y, int second_y) const {
    const auto first_prints = LocatePrints(left, first_y);
    const auto second_prints = LocatePrints(left, second_y);
    int excess_spacing = 0;
    for (int column = 0; column < kCardColumnCount; ++column) {
      if (std::min(first_prints[column].fill, second_prints[column].fill) < kMinBoxFill) continue;
      excess_spacing +=
          std::abs(first_prints[column].y - second_prints[column].y) - kMinPrintSpacing;
    }
    return excess_spacing > 0 && std::abs(first_y - second_y) <= kMaxRolledRowSpacing;
  }

  // Returns the top of the plain row that is nearest to being centered at `row_y` within the map.
  int GetPlainRowTop(int row_y) const {
    return std::clamp(row_y - kPlainRowHeight / 2, 0, std::max(0, height_ - kPlainRowHeight));
  }

  bool IsInPlainRow(int y, int plain_y) const {
    return y >= GetPlainRowTop(plain_y) && y < GetPlainRowTop(plain_y) + kPlainRowHeight;
  }

  // Returns the mean presence and the x of the emptiest strip between two adjacent prints.
  std::pair<float, int> FindGap(const BoxPrint& left, const BoxPrint& right) const {
    const int y = (left.y + right.y) / 2;
    const auto [emptiness, gap_x] = FindNearbyMaximum((left.x + right.x) / 2, [&](int x) {
      return 1 - ComputeMean({x - 1, y - kFillRadius, x + 1, y + kFillRadius});
    });
    return {1 - emptiness, gap_x};
  }

  // Returns the number of boxes with a print, or 0 if the prints form one continuous region.
  int CountSeparatePrints(int left, int row_y) const {
    const auto prints = LocatePrints(left, row_y);
    float gap_sum = 0;
    float fill_sum = 0;
    for (int column = 1; column < kCardColumnCount; ++column) {
      const float fill = std::min(prints[column - 1].fill, prints[column].fill);
      if (fill < kMinBoxFill) continue;
      gap_sum += FindGap(prints[column - 1], prints[column]).first;
      fill_sum += fill;
    }
    if (gap_sum > kMaxGapFraction * fill_sum) return 0;
    return std::ranges::count_if(prints,
                                 [](const BoxPrint& print) { return print.fill >= kMinBoxFill; });
  }

  // Separates the prints at the gaps between them, because a print often crosses its box's border.
  RolledRow SegmentRolledRow(int left, int row_y) const {
    const auto prints = LocatePrints(left, row_y);
    RolledRow row;
    for (int column = 0; column < kCardColumnCount; ++column) {
      const BoxPrint& print = prints[column];
      if (print.fill < kMinBoxFill) continue;
      CellRectangle box = {print.x - kCardBoxWidth / 2, print.y - kCardBoxHeight / 2,
                           print.x + kCardBoxWidth / 2, print.y + kCardBoxHeight / 2};
      if (column > 0) box.left = std::max(box.left, FindGap(prints[column - 1], print).second);
      if (column + 1 < kCardColumnCount) {
        box.right = std::min(box.right, FindGap(print, prints[column + 1]).second);
      }
      row[column] = ToMap(box);
    }
    return row;
  }

  HandLayout FindHandInRegion(const CellRectangle& region, int max_finger_count) const {
    const CellRectangle box = ToMap(region);
    Plane<float> masked(presence_.width, presence_.height);
    for (int y = std::max(box.top, 0); y < std::min(box.bottom, masked.height); ++y) {
      for (int x = std::max(box.left, 0); x < std::min(box.right, masked.width); ++x) {
        masked.at(x, y) = presence_.at(x, y);
      }
    }
    return FindHandLayout(masked, max_finger_count);
  }

  // Returns the row at `row_y` if the two boxes at each end show more than two fingers.
  std::optional<PlainRow> FindPlainRow(int left, int row_y) const {
    left = std::clamp(left, std::min(0, width_ - kCardWidth), std::max(0, width_ - kCardWidth));
    const int top = GetPlainRowTop(row_y);
    const auto find_hand = [&](int first_column, int column_count, int max_finger_count) {
      return FindHandInRegion(
          {left + first_column * kCardBoxWidth, top,
           left + (first_column + column_count) * kCardBoxWidth, top + kPlainRowHeight},
          max_finger_count);
    };
    PlainRow row;
    for (const int side : {0, 1}) {
      row.slaps[side] = find_hand(3 * side, 2, kMaxSlapFingerCount);
      const std::optional<HandLayout> confident_layout = GetConfidentLayout(row.slaps[side]);
      if (!confident_layout || confident_layout->fingers.size() <= 2) return std::nullopt;
    }
    const float first_alignment = ProjectOnCardAxis(is_sideways_, row.slaps[0].rotation);
    const float second_alignment = ProjectOnCardAxis(is_sideways_, row.slaps[1].rotation);
    if (first_alignment * second_alignment < kMinSlapAlignment) return std::nullopt;
    row.thumbs = find_hand(2, 1, 2);
    return row;
  }

  const Plane<float>& presence_;
  bool is_sideways_;
  int width_;
  int height_;
  Plane<float> sums_;  // The integral image of the presence.
};

}  // namespace

float ProjectOnCardAxis(bool is_sideways, float rotation) {
  return is_sideways ? std::sin(rotation) : std::cos(rotation);
}

CardLayout FindCardLayout(const Plane<float>& presence) {
  return std::ranges::max(CardRowFinder(presence, /*is_sideways=*/false).FindLayout(),
                          CardRowFinder(presence, /*is_sideways=*/true).FindLayout(), {},
                          &CardLayout::score);
}

}  // namespace whorl::sample
