#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <string>

struct Pix;
struct L_Bmf;

namespace whorl::report {

struct Color {
  uint8_t red = 0;
  uint8_t green = 0;
  uint8_t blue = 0;
};

struct CanvasPoint {
  float x = 0;
  float y = 0;
};

enum class ImageFormat : uint8_t { kPng, kJpeg };

// An RGB raster image, initially white, with antialiased drawing operations. Coordinates are in
// pixels, and drawing is clipped to the image. Copies share their pixels.
class Canvas {
 public:
  Canvas(int width, int height);

  void SetGrayPixel(int x, int y, uint8_t gray);
  void DrawLine(CanvasPoint from, CanvasPoint to, float width, Color color, float opacity = 1);
  void DrawCircle(CanvasPoint center, float radius, float width, Color color);
  // Draws one line of ASCII `text`. `origin` is the left end of its baseline.
  void DrawText(CanvasPoint origin, const std::string& text, Color color);

  absl::StatusOr<std::string> Encode(ImageFormat format) const;

 private:
  // Blends `color` into each pixel within `margin` of the bounding box, with the opacity
  // `compute_coverage(point)`, from 0 to 1.
  template <typename CoverageFunction>
  void BlendRegion(CanvasPoint top_left, CanvasPoint bottom_right, float margin, Color color,
                   CoverageFunction compute_coverage);

  std::shared_ptr<Pix> pix_;
  std::shared_ptr<L_Bmf> font_;
};

}  // namespace whorl::report
