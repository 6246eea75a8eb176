#include "matcher/tools/report/picture.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "matcher/compare/compare.h"
#include "matcher/compare/finger_template.h"

namespace whorl::report {
namespace {

using print::FingerPosition;
using print::FingerprintFeatures;
using print::Minutia;
using print::Pore;
using print::RidgeField;
using sample::SampleFinger;

// Lengths are in canvas pixels.
constexpr int kPanelGap = 16;
constexpr int kCaptionHeight = 36;
constexpr int kMinPanelWidth = 320;  // Fits a caption.
constexpr int kMaxPanelSide = 1800;
constexpr int kMaxCanvasWidth = 3400;
constexpr float kMarkerRadius = 5;
constexpr float kPoreRadius = 1;
constexpr float kMarkerTailLength = 16;
constexpr int kFingerMargin = 24;

constexpr Color kTextColor = {30, 30, 30};
constexpr Color kBorderColor = {200, 200, 200};
constexpr Color kUnpairedColor = {20, 20, 20};
constexpr Color kPoreColor = {0, 140, 70};
constexpr Color kMinutiaTypeColors[] = {
    {0, 140, 70}, {220, 30, 40}, {0, 90, 230}};  // Indexed by MinutiaType.
constexpr Color kPairColors[] = {{220, 30, 40},  {0, 90, 230},  {0, 150, 60},  {240, 120, 0},
                                 {160, 40, 210}, {0, 160, 180}, {230, 30, 150}};

// Coordinates are in pixels of the print.
struct BoundingBox {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;
};

BoundingBox ComputeBoundingBox(const FingerprintFeatures& features) {
  BoundingBox box = {features.width, features.height, 0, 0};
  const auto expand_box = [&](int x, int y) {
    box = {std::min(box.left, x - kFingerMargin), std::min(box.top, y - kFingerMargin),
           std::max(box.right, x + kFingerMargin), std::max(box.bottom, y + kFingerMargin)};
  };
  for (const Minutia& minutia : features.minutiae) expand_box(minutia.x, minutia.y);
  const RidgeField& field = features.field;
  for (int cell_index = 0; cell_index < std::ssize(field.cells); ++cell_index) {
    if (field.cells[cell_index].clarity == 0) continue;
    expand_box(field.left + cell_index % field.column_count * RidgeField::kCellSize,
               field.top + cell_index / field.column_count * RidgeField::kCellSize);
  }
  return box;
}

// A region of a finger's source image, with its location and scale on the canvas.
class Panel {
 public:
  // Shows the bounding box of the print, unless `show_full_image` is set and there is an image.
  Panel(const SampleFinger& finger, bool show_full_image) : image_(finger.image.get()) {
    if (finger.extraction.ok()) {
      const FingerprintFeatures& features = finger.extraction->print;
      source_scale_ = {features.source_ppi_x / print::kPrintPpi,
                       features.source_ppi_y / print::kPrintPpi};
      box_ = ComputeBoundingBox(features);
    }
    if (image_ != nullptr && show_full_image) {
      box_ = {0, 0, static_cast<int>(image_->width / source_scale_.x),
              static_cast<int>(image_->height / source_scale_.y)};
    }
    const float max_side = std::max(box_.right - box_.left, box_.bottom - box_.top);
    zoom_ = std::min(1.0f, kMaxPanelSide / std::max(max_side, 1.0f));
  }

  int width() const { return std::max<int>((box_.right - box_.left) * zoom_, kMinPanelWidth); }
  int height() const { return std::max<int>((box_.bottom - box_.top) * zoom_, 1); }
  CanvasPoint origin() const { return origin_; }
  void MoveTo(int x, int y) { origin_ = {static_cast<float>(x), static_cast<float>(y)}; }

  CanvasPoint ToCanvasPoint(float x, float y) const {
    return {origin_.x + (x - box_.left) * zoom_, origin_.y + (y - box_.top) * zoom_};
  }

  // Lightens the image to increase the contrast of the markers.
  void DrawBackground(Canvas& canvas) const {
    for (int y = 0; image_ != nullptr && y < height(); ++y) {
      for (int x = 0; x < width(); ++x) {
        const float gray = InterpolatePixel((box_.left + x / zoom_) * source_scale_.x,
                                            (box_.top + y / zoom_) * source_scale_.y);
        canvas.SetGrayPixel(origin_.x + x, origin_.y + y, std::lerp(150.0f, 255.0f, gray / 255));
      }
    }
    const CanvasPoint bottom_right = {origin_.x + width(), origin_.y + height()};
    for (const CanvasPoint& end : {origin_, bottom_right}) {
      canvas.DrawLine(end, {origin_.x, bottom_right.y}, 1, kBorderColor);
      canvas.DrawLine(end, {bottom_right.x, origin_.y}, 1, kBorderColor);
    }
  }

  void DrawMarker(Canvas& canvas, const Minutia& minutia, Color color,
                  float stroke_width = 2) const {
    const CanvasPoint center = ToCanvasPoint(minutia.x, minutia.y);
    const auto get_point_at_distance = [&](float distance) {
      return CanvasPoint{center.x + distance * std::cos(print::ToRadians(minutia.angle)),
                         center.y - distance * std::sin(print::ToRadians(minutia.angle))};
    };
    canvas.DrawCircle(center, kMarkerRadius, stroke_width, color);
    canvas.DrawLine(get_point_at_distance(kMarkerRadius), get_point_at_distance(kMarkerTailLength),
                    stroke_width, color);
  }

  void DrawMarker(Canvas& canvas, const Pore& pore) const {
    const pores::ComplexPoint location = pores::ToComplexPoint(pore);
    canvas.DrawCircle(ToCanvasPoint(location.real(), location.imag()), kPoreRadius, 1, kPoreColor);
  }

  void DrawCaption(Canvas& canvas, const std::string& text) const {
    canvas.DrawText({origin_.x, origin_.y - kCaptionHeight / 4.0f}, text, kTextColor);
  }

 private:
  float InterpolatePixel(float x, float y) const {
    if (x < 0 || y < 0 || x >= image_->width - 1 || y >= image_->height - 1) return 255;
    const int left = x;
    const int top = y;
    const auto interpolate_row = [&](int row) {
      return std::lerp(image_->at(left, row), image_->at(left + 1, row), x - left);
    };
    return std::lerp(interpolate_row(top), interpolate_row(top + 1), y - top);
  }

  const print::Image* image_;
  CanvasPoint source_scale_ = {1, 1};  // Image pixels per print pixel.
  BoundingBox box_;
  float zoom_ = 1;
  CanvasPoint origin_;
};

// Arranges `panels` in rows and returns a canvas with their backgrounds drawn.
Canvas LayOutPanels(std::span<Panel> panels, int max_panels_per_row) {
  int x = kPanelGap;
  int y = kCaptionHeight;
  int width = 1;
  int height = 1;
  int row_panel_count = 0;
  for (Panel& panel : panels) {
    // A row holds at least two panels, so that a pair is never split.
    if (row_panel_count == max_panels_per_row ||
        (row_panel_count >= 2 && x + panel.width() > kMaxCanvasWidth)) {
      x = kPanelGap;
      y = height - kPanelGap + kCaptionHeight;
      row_panel_count = 0;
    }
    panel.MoveTo(x, y);
    x += panel.width() + kPanelGap;
    ++row_panel_count;
    width = std::max(width, x);
    height = std::max(height, y + panel.height() + kPanelGap);
  }
  Canvas canvas(width, height);
  for (const Panel& panel : panels) panel.DrawBackground(canvas);
  return canvas;
}

std::string FormatCaption(const SampleFinger& finger) {
  const bool has_position = finger.position != FingerPosition::kUnknown;
  return absl::StrCat(
      has_position ? print::GetFingerPositionName(finger.position) : "", has_position ? ", " : "",
      finger.extraction.ok() ? absl::StrCat("quality ", finger.extraction->print.quality)
                             : "unusable");
}

void DrawPair(Canvas& canvas, const FingerPair& pair, const Panel& left, const Panel& right) {
  const FingerprintFeatures& probe = pair.probe->extraction->print;
  const FingerprintFeatures& reference = pair.reference->extraction->print;
  left.DrawCaption(canvas, FormatCaption(*pair.probe));
  right.DrawCaption(canvas, FormatCaption(*pair.reference));
  for (const Minutia& minutia : probe.minutiae) left.DrawMarker(canvas, minutia, kUnpairedColor, 1);
  for (const Minutia& minutia : reference.minutiae)
    right.DrawMarker(canvas, minutia, kUnpairedColor, 1);
  size_t pair_index = 0;
  for (const compare::MinutiaPair& minutia_pair : compare::FindPairedMinutiae(
           compare::MakeTemplate(probe), compare::MakeTemplate(reference))) {
    const Color color = kPairColors[pair_index++ % std::size(kPairColors)];
    const Minutia& probe_minutia = probe.minutiae[minutia_pair.a];
    const Minutia& reference_minutia = reference.minutiae[minutia_pair.b];
    canvas.DrawLine(left.ToCanvasPoint(probe_minutia.x, probe_minutia.y),
                    right.ToCanvasPoint(reference_minutia.x, reference_minutia.y), 1, color, 0.4f);
    left.DrawMarker(canvas, probe_minutia, color);
    right.DrawMarker(canvas, reference_minutia, color);
  }
}

}  // namespace

Canvas DrawFingers(std::span<const SampleFinger> fingers) {
  std::vector<std::span<const SampleFinger>> groups;  // The fingers of one image.
  std::vector<Panel> panels;
  while (!fingers.empty()) {
    size_t finger_count = 1;
    while (finger_count < fingers.size() && fingers[0].image &&
           fingers[finger_count].image == fingers[0].image) {
      ++finger_count;
    }
    const auto group = groups.emplace_back(fingers.first(finger_count));
    const auto usable_finger =
        std::ranges::find_if(group, [](auto& f) { return f.extraction.ok(); });
    panels.emplace_back(usable_finger != group.end() ? *usable_finger : group[0],
                        /*show_full_image=*/true);
    fingers = fingers.subspan(finger_count);
  }
  Canvas canvas = LayOutPanels(panels, /*max_panels_per_row=*/4);
  for (size_t i = 0; i < panels.size(); ++i) {
    const Panel& panel = panels[i];
    if (groups[i].size() == 1) panel.DrawCaption(canvas, FormatCaption(groups[i][0]));
    for (const SampleFinger& finger : groups[i]) {
      if (!finger.extraction.ok()) continue;
      const FingerprintFeatures& features = finger.extraction->print;
      for (const Pore& pore : features.pores) panel.DrawMarker(canvas, pore);
      for (const Minutia& minutia : features.minutiae) {
        panel.DrawMarker(canvas, minutia, kMinutiaTypeColors[static_cast<int>(minutia.type)]);
      }
      if (groups[i].size() == 1) continue;
      const BoundingBox box = ComputeBoundingBox(features);
      const CanvasPoint top_left = panel.ToCanvasPoint(std::max(box.left, 0), std::max(box.top, 0));
      canvas.DrawText({top_left.x, top_left.y - kCaptionHeight / 4.0f}, FormatCaption(finger),
                      kTextColor);
    }
  }
  return canvas;
}

Canvas DrawPairs(std::span<const FingerPair> pairs) {
  std::vector<Panel> panels;
  for (const FingerPair& pair : pairs) {
    panels.emplace_back(*pair.probe, /*show_full_image=*/false);
    panels.emplace_back(*pair.reference, /*show_full_image=*/false);
  }
  Canvas canvas = LayOutPanels(panels, /*max_panels_per_row=*/2);
  for (size_t i = 0; i < pairs.size(); ++i) {
    DrawPair(canvas, pairs[i], panels[2 * i], panels[2 * i + 1]);
  }
  return canvas;
}

}  // namespace whorl::report
