#pragma once

namespace whorl::formats {

// Pixels per inch along each axis; 0 if unknown.
struct Resolution {
  float x = 0;
  float y = 0;

  bool is_known() const { return x > 0; }
  Resolution ValueOr(Resolution fallback) const { return is_known() ? *this : fallback; }
};

// Converts a density that a file declares in pixels per inch. A `y` of 0 means square pixels.
// Returns an unknown resolution if a value is outside [kMinPpi, kMaxPpi].
Resolution MakeResolutionFromPpi(float x, float y);

// Like MakeResolutionFromPpi, for pixels per centimeter.
Resolution MakeResolutionFromPpcm(float x, float y);

// Like MakeResolutionFromPpi, for the standards' `scale_unit`: 1 is the inch and 2 the centimeter.
// Returns an unknown resolution for any other unit.
Resolution MakeResolutionFromScaleUnit(int scale_unit, float x, float y);

// Like MakeResolutionFromPpi, for an image file's tag in pixels per inch or, if `is_metric`, per
// centimeter. Rounds to whole pixels per inch, which a metric tag only approximates.
Resolution MakeResolutionFromImageTag(bool is_metric, float x, float y);

}  // namespace whorl::formats
