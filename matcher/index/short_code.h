#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "matcher/index/pose_model.h"
#include "matcher/print/print.h"

namespace whorl::index {

inline constexpr int kCodeBits = 64;
// The network scores the low kScanBits of a code for the scan, which reads the low kPostedBits. The
// low kPrefixBits are part of the minutia's key.
inline constexpr int kScanBits = 32;
inline constexpr int kPostedBits = 28;
inline constexpr int kPrefixBits = 4;
// Only a print's most confident and most central minutiae get codes. The others remain neighbors.
inline constexpr int kMaxCodedMinutiae = 64;
// The unit of a coded minutia's coordinates, in pixels.
inline constexpr int kCoordinateUnit = 3;

// A linear model of the natural log odds that the low `kBits` of a code belong to a given minutia:
// `bias`, plus the weights of the set bits, minus the weights of the clear bits.
template <int kBits>
struct BitOdds {
  std::array<float, kBits> weights;
  float bias;
};

// A minutia in coordinates that are centered on the finger and rotated upright.
struct CodedMinutia {
  uint64_t code = 0;
  int8_t x = 0;
  int8_t y = 0;
  print::Angle angle = 0;

  // Used only for probes. The member order is that of the network's outputs.
  struct Odds {
    BitOdds<kPrefixBits> prefix;
    BitOdds<kScanBits> scan;
    BitOdds<kCodeBits> code;
  } odds{};
};

struct CodedFinger {
  std::vector<CodedMinutia> minutiae;  // At most kMaxCodedMinutiae, sorted by direction.
  PoseError pose_error;
};

// Returns the pose error of EncodeFinger's result, in less time.
PoseError EstimatePoseError(const print::FingerprintFeatures& features);

// Returns the codes of `features` with its lengths multiplied by `scale`. Without a ridge field, as
// in a standard minutiae record, the pose is unknown. Thread-safe.
CodedFinger EncodeFinger(const print::FingerprintFeatures& features, float scale);

// A non-owning view of a print's coded minutiae, in the layout of index entries and blocks: byte 0
// of every code, byte 1 of every code and so on, then every x, every y and every direction.
struct CodedPrint {
  static constexpr int kCodeBytes = kCodeBits / 8;
  static constexpr int kBytesPerMinutia = kCodeBytes + 3;

  // Appends `minutiae` to `output` in this layout.
  static void AppendMinutiae(std::span<const CodedMinutia> minutiae, std::string& output);

  int byte_count() const { return minutia_count * kBytesPerMinutia; }
  const uint8_t* code_bytes(int byte_index) const { return data + minutia_count * byte_index; }
  const int8_t* x() const { return reinterpret_cast<const int8_t*>(code_bytes(kCodeBytes)); }
  const int8_t* y() const { return x() + minutia_count; }
  const print::Angle* angles() const { return code_bytes(kCodeBytes + 2); }

  const uint8_t* data = nullptr;
  int minutia_count = 0;
};

}  // namespace whorl::index
