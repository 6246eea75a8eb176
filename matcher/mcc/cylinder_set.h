#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "matcher/print/print.h"

namespace whorl::mcc {

// The bit-based MCC cylinders of the default matcher, one per minutia. The base is 8 cells in
// diameter, so each section and the mask of valid cells are one 64-bit word each.
class CylinderSet {
 public:
  // Increment whenever the same minutiae would produce different bits.
  static constexpr uint8_t kVersion = 1;
  static constexpr int kSectionCount = 5;
  static constexpr int kCellCount = 52;  // Base cells inside the cylinder.
  // Planes are padded with empty cylinders to a multiple of this, for SIMD.
  static constexpr int kPadding = 16;

  CylinderSet() = default;
  explicit CylinderSet(std::span<const print::Minutia> minutiae);

  int size() const { return size_; }
  int padded_size() const { return (size_ + kPadding - 1) / kPadding * kPadding; }

  // Arrays of padded_size() words, one per cylinder. Bits of invalid cells are 0, and an invalid
  // cylinder has no valid cells.
  const uint64_t* section(int index) const { return words_.data() + index * padded_size(); }
  const uint64_t* valid_cells() const { return section(kSectionCount); }

  // Appends the encoding, 39 bytes per cylinder, to `output`.
  void Encode(std::string& output) const;
  // Inverts Encode. Returns false unless `bytes` holds exactly `cylinder_count` cylinders.
  bool Decode(std::string_view bytes, int cylinder_count);

  bool operator==(const CylinderSet&) const = default;

 private:
  void Reset(int cylinder_count);
  uint64_t& word(int plane_index, int cylinder_index) {
    return words_[plane_index * padded_size() + cylinder_index];
  }

  int size_ = 0;
  std::vector<uint64_t> words_;
};

}  // namespace whorl::mcc
