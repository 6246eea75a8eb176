#include "matcher/formats/card_template.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "matcher/formats/ber_tlv.h"

namespace whorl::formats {
namespace {

using print::kMaxMinutiae;
using print::kPrintPpi;
using print::Minutia;

constexpr std::string_view kCompactCardFormat = "ISO 19794-2 compact card";

absl::StatusOr<std::string_view> UnwrapCardMinutiae(std::string_view bytes) {
  constexpr uint32_t kMinutiaeTag = 0x81;
  ByteReader reader(bytes);
  const std::optional<TlvObject> object = ReadTlvObject(reader);
  if (!object || !reader.remaining().empty()) return bytes;
  if (object->tag == kPrimitiveBlockTag) return object->value;
  if (object->tag != kConstructedBlockTag) return bytes;
  ABSL_ASSIGN_OR_RETURN(const TlvList fields, TlvList::Parse(object->value, kCompactCardFormat));
  return fields.FindValue(kMinutiaeTag);
}

// A list in ascending order of one coordinate may store it modulo 256, to cover more than 25.5 mm.
// Such a list has a single large descent.
void UnwrapSortedCoordinate(std::span<Minutia> minutiae, int16_t Minutia::* coordinate) {
  // An unsorted list of this size has a single descent with a probability below 1e-5.
  constexpr size_t kMinMinutiaCount = 12;
  constexpr int kModulus = 256;
  const auto descent = std::ranges::is_sorted_until(minutiae, {}, coordinate);
  const std::span<Minutia> wrapped_minutiae(descent, minutiae.end());
  if (minutiae.size() < kMinMinutiaCount || wrapped_minutiae.empty() ||
      !std::ranges::is_sorted(wrapped_minutiae, {}, coordinate) ||
      descent[-1].*coordinate - descent[0].*coordinate < kModulus / 2) {
    return;
  }
  for (Minutia& minutia : wrapped_minutiae) minutia.*coordinate += kModulus;
}

}  // namespace

absl::StatusOr<FileContents> ParseCompactCardTemplate(std::string_view bytes) {
  constexpr size_t kBytesPerMinutia = 3;
  constexpr double kPixelsPerUnit = kPrintPpi / 254.0;  // The unit is 0.1 mm.
  ABSL_ASSIGN_OR_RETURN(bytes, UnwrapCardMinutiae(bytes));
  if (bytes.empty() || bytes.size() % kBytesPerMinutia != 0 ||
      bytes.size() / kBytesPerMinutia > kMaxMinutiae) {
    return absl::InvalidArgumentError(absl::StrCat("an ", kCompactCardFormat, " template has 1 to ",
                                                   kMaxMinutiae, " minutiae of ", kBytesPerMinutia,
                                                   " bytes each; got ", bytes.size(), " bytes"));
  }
  MinutiaeRecord record{.resolution = {kPrintPpi, kPrintPpi}};
  for (ByteReader reader(bytes); !reader.remaining().empty();) {
    Minutia& minutia = record.minutiae.emplace_back();
    minutia.x = reader.ReadUint8();
    minutia.y = reader.ReadUint8();
    const int type_and_angle = reader.ReadUint8();
    if (type_and_angle >> 6 == 3) {
      return absl::InvalidArgumentError(absl::StrCat(
          "minutia ", record.minutiae.size(), " has the undefined type 3: the data is not an ",
          kCompactCardFormat, " template"));
    }
    minutia.type = static_cast<print::MinutiaType>(type_and_angle >> 6);
    minutia.angle = (type_and_angle & 63) * (print::kFullCircle / 64);
  }
  for (const auto coordinate : {&Minutia::x, &Minutia::y}) {
    UnwrapSortedCoordinate(record.minutiae, coordinate);
    for (Minutia& minutia : record.minutiae) {
      minutia.*coordinate = std::lround(minutia.*coordinate * kPixelsPerUnit);
    }
  }
  return FileContents{.format = kCompactCardFormat, .minutiae_records = {std::move(record)}};
}

}  // namespace whorl::formats
