#pragma once

#include <array>
#include <optional>
#include <vector>

#include "matcher/print/plane.h"
#include "matcher/sample/hand_layout.h"

// Locates the rows of an FD-258 ten-print card from its prints alone, because printed lines and
// labels vary between forms. All lengths are in cells of the ridge presence map.

namespace whorl::sample {

inline constexpr int kCardColumnCount = 5;
inline constexpr int kCardBoxWidth = 50;  // 1.6 inches.
// The minimum length of an image of a row, which allows for trimmed margins.
inline constexpr int kMinCardWidth = kCardColumnCount * kCardBoxWidth - 26;

// A half-open rectangle, which may extend beyond the map.
struct CellRectangle {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;
};

// The bounds of each rolled print of a row, in coordinate order; nullopt for an empty box.
using RolledRow = std::array<std::optional<CellRectangle>, kCardColumnCount>;

// The plain impressions of a card: a slap at each end of the row, and the thumbs between them.
struct PlainRow {
  std::array<HandLayout, 2> slaps;  // In coordinate order.
  HandLayout thumbs;
};

struct CardLayout {
  bool is_sideways = false;            // Whether the rows are parallel to the map's y axis.
  std::vector<RolledRow> rolled_rows;  // At most two, in coordinate order.
  std::optional<PlainRow> plain_row;
  bool is_plain_row_adjacent = false;  // Whether the plain row borders a rolled row.
  float score = 0;                     // Higher is better; 0 if no row was found.
};

// Returns the component of the direction `rotation` (radians counterclockwise from up) that points
// from the last row in coordinate order to the first.
float ProjectOnCardAxis(bool is_sideways, float rotation);

// Returns the card rows in the ridge presence map `presence`. They must be within a few degrees of
// parallel to an edge of the map. The layout does not determine which side of the card is up.
CardLayout FindCardLayout(const print::Plane<float>& presence);

}  // namespace whorl::sample
