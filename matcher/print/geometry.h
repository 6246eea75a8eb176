#pragma once

#include <span>
#include <vector>

#include "matcher/print/print.h"

namespace whorl::print {

// A point or vector in pixels, with y pointing down.
struct Point {
  float x = 0;
  float y = 0;
};

constexpr float Square(float value) { return value * value; }

constexpr float ComputeDotProduct(Point p, Point q) { return p.x * q.x + p.y * q.y; }

// Returns the unit vector of `angle`, from a lookup table.
Point GetUnitVector(Angle angle);

// Rotates `offset` into the frame of a minutia whose unit vector is `axis`: x along `axis`, y to
// its right.
inline Point ToLocal(Point axis, Point offset) {
  return {offset.x * axis.x + offset.y * axis.y, offset.y * axis.x - offset.x * axis.y};
}

// Inverts ToLocal.
inline Point FromLocal(Point axis, Point local) { return ToLocal({axis.x, -axis.y}, local); }

// Returns the per-coordinate median of `minutiae`, which is robust to outliers, or the origin if
// `minutiae` is empty.
Point ComputeMedianPoint(std::span<const Minutia> minutiae);

// Returns the vertices of the convex hull of `minutiae`, clockwise on screen.
std::vector<Point> ComputeConvexHull(std::span<const Minutia> minutiae);

// Returns whether `point` is inside `hull` or within `margin` pixels of it.
bool IsNearHull(std::span<const Point> hull, Point point, float margin);

}  // namespace whorl::print
