#include "matcher/formats/nist_itl_minutiae.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "matcher/formats/limits.h"

namespace whorl::formats {
namespace {

using print::Angle;
using print::kFullCircle;
using print::kPrintPpi;
using print::Minutia;
using print::MinutiaType;

constexpr float kHundredthsOfMmPerInch = 2540;

// The field numbers of one of the four minutiae encodings of a type-9 record.
struct MinutiaeBlock {
  int minutiae_field = 0;
  int position_field = 0;
};

constexpr MinutiaeBlock kIncitsBlock = {137, 134};
constexpr MinutiaeBlock kExtendedBlock = {331, 302};
constexpr MinutiaeBlock kIafisBlock = {23, 14};
constexpr MinutiaeBlock kLegacyBlock = {12, 6};

// The unparsed items of one minutia, in the units of its block.
struct MinutiaItems {
  std::string_view x;
  std::string_view y;
  std::string_view angle;
  MinutiaType type = MinutiaType::kUnknown;
  int quality = 0;
};

MinutiaType ParseMinutiaType(std::string_view item, std::string_view ending_code,
                             std::string_view bifurcation_code) {
  if (item == ending_code) return MinutiaType::kEnding;
  return item == bifurcation_code ? MinutiaType::kBifurcation : MinutiaType::kUnknown;
}

MinutiaItems SplitMinutia(std::string_view subfield, int field_number) {
  const auto items = SplitItems(subfield);
  if (field_number == kIncitsBlock.minutiae_field) {
    return {items[1], items[2], items[3], ParseMinutiaType(items[4], "1", "2"),
            ParseFirstItem(items[5])};
  }
  if (field_number == kExtendedBlock.minutiae_field) {
    return {items[0], items[1], items[2], ParseMinutiaType(items[3], "E", "B")};
  }
  // XXXXYYYYTTT, or five digits for each coordinate.
  const std::string_view packed = items[1];
  if (packed.size() != 11 && packed.size() != 13) return {};
  const size_t digit_count = (packed.size() - 3) / 2;
  return {packed.substr(0, digit_count), packed.substr(digit_count, digit_count),
          packed.substr(2 * digit_count), ParseMinutiaType(items[3], "A", "B")};
}

Angle ConvertDegreesToAngle(int degrees) {
  return std::lround(degrees * (kFullCircle / 360.0)) & 255;
}

// Converts a block's units to pixels from the top left corner, and to degrees.
struct UnitConversion {
  float pixels_per_x = 1;
  float pixels_per_y = 1;
  int left = 0;
  int top = 0;
  int degrees_per_unit = 1;
};

// Reads the block's size, resolution and pose into `record`, and returns its unit conversion.
UnitConversion ReadBlockHeader(const TaggedFields& fields, int field_number,
                               MinutiaeRecord& record) {
  if (field_number == kIncitsBlock.minutiae_field) {
    record.width = ParseFirstItem(fields[128]);
    record.height = ParseFirstItem(fields[129]);
    record.resolution =
        MakeResolutionFromScaleUnit(ParseFirstItem(fields[130]), ParseFirstItem(fields[131]),
                                    ParseFirstItem(fields[132]))
            .ValueOr(record.resolution);
    return {.degrees_per_unit = 2};
  }
  record.resolution = record.resolution.ValueOr({kPrintPpi, kPrintPpi});
  UnitConversion conversion{.pixels_per_x = record.resolution.x / kHundredthsOfMmPerInch,
                            .pixels_per_y = record.resolution.y / kHundredthsOfMmPerInch};
  if (field_number == kExtendedBlock.minutiae_field) {
    const auto region = SplitItems(fields[300]);
    conversion.left = ParseFirstItem(region[2]);
    conversion.top = ParseFirstItem(region[3]);
    const auto orientation = SplitItems(fields[301]);
    const int uncertainty =
        ConvertDegreesToAngle(std::clamp(ParseFirstItem(orientation[1]), 0, 180));
    record.pose.rotation = ConvertDegreesToAngle(ParseFirstItem(orientation[0]));
    record.pose.uncertainty = std::max<int>(record.pose.uncertainty, uncertainty);
  }
  return conversion;
}

// The legacy block has its origin at the bottom, and its directions are rotated by 180 degrees.
void FlipLegacyMinutiae(MinutiaeRecord& record) {
  int bottom = std::clamp(record.height, 0, kMaxImageSide);
  for (const Minutia& minutia : record.minutiae) bottom = std::max<int>(bottom, minutia.y);
  for (Minutia& minutia : record.minutiae) {
    minutia.y = bottom - minutia.y;
    minutia.angle += kFullCircle / 2;
  }
}

absl::StatusOr<MinutiaeRecord> ParseMinutiaeBlock(const TaggedFields& fields,
                                                  const MinutiaeBlock& block,
                                                  const ImageMetadata& image_metadata) {
  const int field_number = block.minutiae_field;
  const int position_code = ParsePositionField(fields[block.position_field]);
  MinutiaeRecord record{
      .position_code = position_code != 0 ? position_code : image_metadata.position_code,
      .width = image_metadata.width,
      .height = image_metadata.height,
      .resolution = image_metadata.resolution};
  const UnitConversion conversion = ReadBlockHeader(fields, field_number, record);
  for (const std::string_view subfield : SplitSubfields(fields[field_number])) {
    if (record.minutiae.size() == kMaxRecordMinutiae) {
      return absl::InvalidArgumentError(
          absl::StrCat("a type-9 record exceeds the limit of ", kMaxRecordMinutiae, " minutiae"));
    }
    const MinutiaItems minutia_items = SplitMinutia(subfield, field_number);
    const std::optional<int> x = ParseBoundedInt(minutia_items.x);
    const std::optional<int> y = ParseBoundedInt(minutia_items.y);
    const std::optional<int> angle = ParseBoundedInt(minutia_items.angle);
    const int64_t column = x ? std::lround((*x + conversion.left) * conversion.pixels_per_x) : -1;
    const int64_t row = y ? std::lround((*y + conversion.top) * conversion.pixels_per_y) : -1;
    if (!angle || std::min(column, row) < 0 || std::max(column, row) > kMaxImageSide) {
      return absl::InvalidArgumentError(
          absl::StrCat("minutia ", record.minutiae.size() + 1, " of field 9.",
                       absl::Dec(field_number, absl::kZeroPad3),
                       " is malformed or has out-of-range coordinates"));
    }
    record.minutiae.push_back(
        {.x = static_cast<int16_t>(column),
         .y = static_cast<int16_t>(row),
         .angle = ConvertDegreesToAngle(*angle * conversion.degrees_per_unit),
         .type = minutia_items.type,
         .quality = static_cast<uint8_t>(
             minutia_items.quality <= 100 ? std::max(minutia_items.quality, 0) : 0)});
  }
  if (field_number == kLegacyBlock.minutiae_field) FlipLegacyMinutiae(record);
  return record;
}

}  // namespace

absl::StatusOr<std::optional<MinutiaeRecord>> ParseType9Record(
    const TaggedFields& fields, const ImageMetadata& image_metadata) {
  for (const MinutiaeBlock& block : {kIncitsBlock, kExtendedBlock, kIafisBlock, kLegacyBlock}) {
    if (!fields[block.minutiae_field].empty()) {
      return ParseMinutiaeBlock(fields, block, image_metadata);
    }
  }
  return std::nullopt;
}

}  // namespace whorl::formats
