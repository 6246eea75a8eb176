#include "matcher/sample/segment.h"

#include <absl/status/status_macros.h>

#include <algorithm>
#include <cmath>

#include "matcher/sample/finger_check.h"

namespace whorl::sample {
namespace {

using print::FingerprintFeatures;
using print::Image;
using print::kMaxPrintSide;
using print::kPrintPpi;
using print::Minutia;
using print::Pore;

// Translates `print` from the coordinates of `segment` to those of its source `image`.
absl::Status TranslateToSource(const Image& image, const Segment& segment,
                               FingerprintFeatures& print) {
  const float scale_x = kPrintPpi / print.source_ppi_x;
  const float scale_y = kPrintPpi / print.source_ppi_y;
  const int left = std::lround(segment.left * scale_x);
  const int top = std::lround(segment.top * scale_y);
  print.width = std::max<int>(left + print.width, std::lround(image.width * scale_x));
  print.height = std::max<int>(top + print.height, std::lround(image.height * scale_y));
  if (std::max(print.width, print.height) > kMaxPrintSide) {
    return absl::InvalidArgumentError(
        "the ridge spacing contradicts the resolution; specify the resolution");
  }
  for (Minutia& minutia : print.minutiae) {
    minutia.x += left;
    minutia.y += top;
  }
  for (Pore& pore : print.pores) {
    pore.x += left * Pore::kScale;
    pore.y += top * Pore::kScale;
  }
  print.field.left += left;
  print.field.top += top;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<extract::ExtractionResult> ExtractSegment(const Image& source, Segment segment,
                                                         formats::Resolution resolution) {
  if (source.ppi_x == resolution.x) {  // Otherwise the resolution is an estimate.
    segment.image.ppi_x = source.ppi_x;
    segment.image.ppi_y = source.ppi_y;
  }
  ABSL_ASSIGN_OR_RETURN(extract::ExtractionResult extraction,
                        ExtractSingleFinger(segment.image, resolution.x));
  ABSL_RETURN_IF_ERROR(TranslateToSource(source, segment, extraction.print));
  return extraction;
}

}  // namespace whorl::sample
