#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <string>

#include "matcher/extract/extractor.h"
#include "matcher/extract/resample.h"
#include "matcher/formats/image_codec.h"
#include "matcher/tools/synth/finger_image.h"

namespace whorl::sample {

inline const synth::SyntheticFinger& GetSyntheticFinger(int finger_index) {
  static const std::array fingers = {synth::SyntheticFinger(1), synth::SyntheticFinger(2),
                                     synth::SyntheticFinger(3), synth::SyntheticFinger(4)};
  return fingers[finger_index];
}

// Returns the features of impression 2 of a synthetic finger. Tests use impression 1 as the probe.
inline print::FingerprintFeatures ExtractReference(int finger_index) {
  return extract::ExtractPrint(GetSyntheticFinger(finger_index).RenderImpression(2)).value().print;
}

inline std::string EncodeTaggedPng(print::Image image, float ppi_x = 0, float ppi_y = 0) {
  image.ppi_x = ppi_x;
  image.ppi_y = ppi_y > 0 ? ppi_y : ppi_x;
  return formats::EncodePng(image).value();
}

inline print::Image RenderImage(int width, int height,
                                const std::function<int(int x, int y)>& gray) {
  print::Image image = {width, height, std::vector<uint8_t>(static_cast<size_t>(width) * height)};
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) image.at(x, y) = std::clamp(gray(x, y), 0, 255);
  }
  return image;
}

inline print::Image ScaleToPpi(const print::Image& image, float ppi_x, float ppi_y) {
  return extract::ResampleImage(image, image.width * ppi_x / print::kPrintPpi,
                                image.height * ppi_y / print::kPrintPpi);
}

}  // namespace whorl::sample
