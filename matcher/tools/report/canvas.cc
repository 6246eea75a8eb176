#include "matcher/tools/report/canvas.h"

#include <absl/log/check.h>
#include <leptonica/allheaders.h>

#include <algorithm>
#include <cmath>

namespace whorl::report {
namespace {

constexpr int kFontPoints = 6;  // Leptonica's fonts assume 300 ppi.
constexpr int kJpegQuality = 80;

l_uint32 PackRgbPixel(Color color) {
  l_uint32 pixel = 0;
  composeRGBPixel(color.red, color.green, color.blue, &pixel);
  return pixel;
}

// Returns the fraction of a pixel covered by a stroke of `width` whose center is at `distance`.
float ComputeStrokeCoverage(float distance, float width) {
  return std::clamp((width + 1) / 2 - distance, 0.0f, 1.0f);
}

}  // namespace

Canvas::Canvas(int width, int height)
    : pix_(pixCreate(width, height, 32), [](PIX* pix) { pixDestroy(&pix); }),
      font_(bmfCreate(nullptr, kFontPoints), [](L_BMF* font) { bmfDestroy(&font); }) {
  CHECK(pix_ != nullptr && font_ != nullptr)
      << "cannot allocate a canvas of " << width << "x" << height << " pixels";
  pixSetAll(pix_.get());
  pixSetZlibCompression(pix_.get(), 1);  // The default takes twice as long.
}

void Canvas::SetGrayPixel(int x, int y, uint8_t gray) {
  pixSetPixel(pix_.get(), x, y, PackRgbPixel({gray, gray, gray}));
}

template <typename CoverageFunction>
void Canvas::BlendRegion(CanvasPoint top_left, CanvasPoint bottom_right, float margin, Color color,
                         CoverageFunction compute_coverage) {
  const int right = std::min<int>(bottom_right.x + margin + 1, pixGetWidth(pix_.get()) - 1);
  const int bottom = std::min<int>(bottom_right.y + margin + 1, pixGetHeight(pix_.get()) - 1);
  for (int y = std::max<int>(top_left.y - margin, 0); y <= bottom; ++y) {
    for (int x = std::max<int>(top_left.x - margin, 0); x <= right; ++x) {
      const float coverage =
          compute_coverage(CanvasPoint{static_cast<float>(x), static_cast<float>(y)});
      if (coverage == 0) continue;
      int red = 0;
      int green = 0;
      int blue = 0;
      pixGetRGBPixel(pix_.get(), x, y, &red, &green, &blue);
      pixSetRGBPixel(pix_.get(), x, y, std::lerp(red, color.red, coverage),
                     std::lerp(green, color.green, coverage),
                     std::lerp(blue, color.blue, coverage));
    }
  }
}

void Canvas::DrawLine(CanvasPoint from, CanvasPoint to, float width, Color color, float opacity) {
  const float dx = to.x - from.x;
  const float dy = to.y - from.y;
  const float squared_length = std::max(dx * dx + dy * dy, 1e-6f);
  BlendRegion({std::min(from.x, to.x), std::min(from.y, to.y)},
              {std::max(from.x, to.x), std::max(from.y, to.y)}, width, color,
              [&](CanvasPoint point) {
                const float x = point.x - from.x;
                const float y = point.y - from.y;
                const float projection = std::clamp((x * dx + y * dy) / squared_length, 0.0f, 1.0f);
                const float offset_x = x - projection * dx;
                const float offset_y = y - projection * dy;
                return opacity * ComputeStrokeCoverage(
                                     std::sqrt(offset_x * offset_x + offset_y * offset_y), width);
              });
}

void Canvas::DrawCircle(CanvasPoint center, float radius, float width, Color color) {
  BlendRegion(center, center, radius + width, color, [&](CanvasPoint point) {
    return ComputeStrokeCoverage(
        std::abs(std::hypot(point.x - center.x, point.y - center.y) - radius), width);
  });
}

void Canvas::DrawText(CanvasPoint origin, const std::string& text, Color color) {
  pixSetTextline(pix_.get(), font_.get(), text.c_str(), PackRgbPixel(color), origin.x, origin.y,
                 nullptr, nullptr);
}

absl::StatusOr<std::string> Canvas::Encode(ImageFormat format) const {
  l_uint8* data = nullptr;
  size_t size = 0;
  const int error_code = format == ImageFormat::kPng
                             ? pixWriteMemPng(&data, &size, pix_.get(), /*gamma=*/0)
                             : pixWriteMemJpeg(&data, &size, pix_.get(), kJpegQuality, 0);
  const std::unique_ptr<l_uint8, decltype(&lept_free)> owner(data, lept_free);
  if (error_code != 0)
    return absl::InternalError(format == ImageFormat::kPng ? "PNG encoding failed"
                                                           : "JPEG encoding failed");
  return std::string(reinterpret_cast<const char*>(data), size);
}

}  // namespace whorl::report
