#include "matcher/index/index_entry.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <bitset>
#include <utility>

#include "matcher/index/block.h"
#include "matcher/index/scales.h"

namespace whorl::index {
namespace {

using compare::FingerTemplate;

// An entry is this byte, then a PrintHeader and a CodedPrint for each print. Increment it when the
// layout or the weights of the code or center network change.
constexpr uint8_t kEntryVersion = 5;

struct PrintHeader {
  uint8_t minutia_count, position, pose_level;
  uint8_t coverage : 2, period_band : 2, has_ridge_map : 1, is_rescaled : 3;
};

// Encounters with at most this many positions share the blocks of unlabeled prints.
constexpr size_t kMaxUnclassifiedPositionCount = 2;

EncounterCoverage GetCoverage(std::span<const FingerTemplate> fingers, size_t position_count) {
  if (position_count == print::kFingerCount) return EncounterCoverage::kComplete;
  if (position_count >= print::kFingerCount - 2) return EncounterCoverage::kNearlyComplete;
  return HasIndexFingers(fingers) ? EncounterCoverage::kIndexFingers : EncounterCoverage::kPartial;
}

absl::Status MakeCorruptEntryError(std::string_view detail) {
  return absl::DataLossError(absl::StrFormat("corrupt index entry: %s", detail));
}

}  // namespace

std::string MakeIndexEntry(std::span<const FingerTemplate> fingers,
                           std::span<const FingerCodes> codes) {
  std::bitset<print::kFingerCount + 1> positions;
  for (const FingerTemplate& finger : fingers) {
    positions.set(static_cast<int>(finger.print.position));
  }
  const size_t known_position_count = positions.reset(0).count();

  std::string entry(1, kEntryVersion);
  for (size_t i = 0; i < fingers.size(); ++i) {
    const print::FingerprintFeatures& features = fingers[i].print;
    const int position = known_position_count > kMaxUnclassifiedPositionCount
                             ? static_cast<int>(features.position)
                             : 0;
    const EncounterCoverage coverage = features.position == print::FingerPosition::kUnknown
                                           ? EncounterCoverage::kPartial
                                           : GetCoverage(fingers, known_position_count);
    bool is_rescaled = false;
    for (const auto& [band, factor] : GetReferenceScales(features)) {
      const FingerCodes finger_codes =
          is_rescaled || codes.empty() ? FingerCodes(features, factor) : codes[i];
      const PrintHeader header(finger_codes.minutia_count(), position,
                               QuantizePoseError(finger_codes.pose_error()),
                               std::to_underlying(coverage), std::to_underlying(band),
                               !features.field.phases.empty(), std::exchange(is_rescaled, true));
      entry.append(reinterpret_cast<const char*>(&header), sizeof header);
      entry.append(finger_codes.bytes());
    }
  }
  return entry;
}

bool IsCurrentIndexEntry(std::string_view entry) { return entry.starts_with(kEntryVersion); }

absl::Status ParseIndexEntry(std::string_view entry, std::vector<EntryPrint>& prints) {
  if (entry.empty()) return MakeCorruptEntryError("size is 0 bytes");
  if (!IsCurrentIndexEntry(entry)) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "index entry version mismatch: expected %d, actual %d; rebuild it from its templates",
        kEntryVersion, static_cast<uint8_t>(entry[0])));
  }
  for (entry.remove_prefix(1); !entry.empty();) {
    PrintHeader header{};
    if (entry.copy(reinterpret_cast<char*>(&header), sizeof header) < sizeof header) {
      return MakeCorruptEntryError(
          absl::StrFormat("print header is %d bytes; expected %d", entry.size(), sizeof header));
    }
    entry.remove_prefix(sizeof header);
    if (header.minutia_count > kMaxCodedMinutiae) {
      return MakeCorruptEntryError(absl::StrFormat("minutia count is %d; the maximum is %d",
                                                   header.minutia_count, kMaxCodedMinutiae));
    }
    if (header.position > print::kFingerCount) {
      return MakeCorruptEntryError(absl::StrFormat("finger position is %d; the maximum is %d",
                                                   header.position, print::kFingerCount));
    }
    if (header.pose_level >= kPoseLevelCount) {
      return MakeCorruptEntryError(absl::StrFormat("pose level is %d; the maximum is %d",
                                                   header.pose_level, kPoseLevelCount - 1));
    }
    const CodedPrint coded_print{reinterpret_cast<const uint8_t*>(entry.data()),
                                 header.minutia_count};
    if (std::ssize(entry) < coded_print.byte_count()) {
      return MakeCorruptEntryError(absl::StrFormat("print data is %d bytes; expected %d",
                                                   entry.size(), coded_print.byte_count()));
    }
    if (!std::is_sorted(coded_print.angles(), coded_print.angles() + coded_print.minutia_count)) {
      return MakeCorruptEntryError("minutiae are not sorted by angle");
    }
    entry.remove_prefix(coded_print.byte_count());
    prints.push_back({.print_class = {print::ToFingerPosition(header.position),
                                      static_cast<EncounterCoverage>(header.coverage),
                                      static_cast<PeriodBand>(header.period_band),
                                      header.has_ridge_map != 0, header.pose_level},
                      .coded_print = coded_print,
                      .is_rescaled = header.is_rescaled != 0});
  }
  return absl::OkStatus();
}

}  // namespace whorl::index
