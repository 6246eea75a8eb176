#pragma once

#include <absl/status/status.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "matcher/compare/finger_template.h"
#include "matcher/index/scales.h"
#include "matcher/index/short_code.h"

namespace whorl::index {

// How many of the ten positions an encounter has. The more it has, the fewer of a probe's fingers
// must be scanned to meet two of them.
enum class EncounterCoverage : uint8_t {
  kPartial,         // Up to 7.
  kIndexFingers,    // Up to 7, including both index fingers.
  kNearlyComplete,  // 8 or 9.
  kComplete,
};

inline bool HasIndexFingers(std::span<const compare::FingerTemplate> fingers) {
  const auto get_position = [](const auto& finger) { return finger.print.position; };
  return std::ranges::contains(fingers, print::FingerPosition::kRightIndex, get_position) &&
         std::ranges::contains(fingers, print::FingerPosition::kLeftIndex, get_position);
}

// The properties that all prints of a block or segment share. They determine which probe fingers
// are compared with the prints, and with what tolerances.
struct PrintClass {
  // Also kUnknown if the encounter has few fingers; such prints are compared with all probe
  // fingers.
  print::FingerPosition position = print::FingerPosition::kUnknown;
  EncounterCoverage coverage = EncounterCoverage::kPartial;
  PeriodBand period_band = PeriodBand::kUnknown;
  bool has_ridge_map = false;
  uint8_t pose_level = 0;  // Into kPoseLevels.

  auto operator<=>(const PrintClass&) const = default;
};

struct EntryPrint {
  PrintClass print_class;
  CodedPrint coded_print;
  bool is_rescaled = false;  // True if this is the preceding print at another scale.
};

// Appends the prints of `entry`, a result of MakeIndexEntry, to `prints`. They point into `entry`.
// Returns DATA_LOSS if `entry` is corrupt and FAILED_PRECONDITION if it has another version.
absl::Status ParseIndexEntry(std::string_view entry, std::vector<EntryPrint>& prints);

// The coded minutiae of up to kMaxPrints prints, which geometric verification reads. Immutable: a
// write builds a new block.
class Block {
 public:
  static constexpr int kMaxPrints = 512;
  // Kernels may read this many bytes past the end of a coded print.
  static constexpr int kPaddingBytes = 64;

  struct Member {
    uint32_t subject_index = 0;
    CodedPrint coded_print;
  };

  // Copies the prints of `members`, of which there may be at most kMaxPrints.
  Block(PrintClass print_class, std::span<const Member> members);

  PrintClass print_class() const { return print_class_; }
  int size() const { return subject_indexes_.size(); }
  int minutia_count() const { return print_offsets_.back(); }
  uint32_t subject_index(int slot) const { return subject_indexes_[slot]; }
  CodedPrint coded_print(int slot) const {
    return {&records_[print_offsets_[slot] * CodedPrint::kBytesPerMinutia],
            print_offsets_[slot + 1] - print_offsets_[slot]};
  }

  int64_t GetMemoryBytes() const;

 private:
  PrintClass print_class_;
  std::vector<uint16_t> print_offsets_;  // The number of minutiae before each slot, then the total.
  std::vector<uint32_t> subject_indexes_;
  std::vector<uint8_t> records_;
};

}  // namespace whorl::index
