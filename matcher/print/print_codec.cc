#include "matcher/print/print_codec.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <bit>

namespace whorl::print {
namespace {

static_assert(std::endian::native == std::endian::little, "the layouts below are little-endian");

constexpr uint8_t kFormatVersion = 1;

// The encoding is: this header; the minutiae; a bitmap of the foreground cells; the foreground
// cells; if `has_pores`, the pore count and the pores; and, if there is a ridge map, kRidgeMapTag
// and four 4-bit phases per foreground cell.
struct Header {
  uint8_t version, position : 7, ppi_assumed : 1, quality, extractor_version;
  uint8_t rotation, rotation_uncertainty;
  uint8_t minutia_count, has_pores : 1, second_scale : 7;
  uint16_t width, height;
  float source_ppi_x, source_ppi_y;
  uint16_t field_left, field_top, field_column_count, field_row_count;
};
static_assert(sizeof(Header) == 28 && kMaxMinutiae == UINT8_MAX);

struct PackedMinutia {
  uint16_t x_and_type;  // The type is in the top two bits.
  uint16_t y;
  uint8_t angle, quality;
};

// Differs from every version byte that can follow a print. A reader without ridge maps takes it for
// an unknown cylinder version and recomputes the cylinders, so clusters can mix versions.
constexpr char kRidgeMapTag = 'R';

constexpr int kTypeShift = 14;
constexpr int kOrientationBits = 7;
constexpr int kPeriodBits = 6;

template <typename T>
void AppendValue(const T& value, std::string& output) {
  output.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Reads a T from the start of `bytes` and advances past it. Requires bytes.size() >= sizeof(T).
template <typename T>
T ConsumeValue(std::string_view& bytes) {
  T value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

void EncodeCells(const std::vector<RidgeField::Cell>& cells, std::string& output) {
  const size_t bitmap_offset = output.size();
  output.append((cells.size() + 7) / 8, '\0');
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].clarity == 0) continue;
    output[bitmap_offset + i / 8] |= 1 << (i % 8);
    AppendValue<uint16_t>(cells[i].orientation | cells[i].period << kOrientationBits |
                              cells[i].clarity << (kOrientationBits + kPeriodBits),
                          output);
  }
}

bool DecodeCells(std::string_view& bytes, RidgeField& field) {
  const size_t cell_count = static_cast<size_t>(field.column_count) * field.row_count;
  const std::string_view bitmap = bytes.substr(0, (cell_count + 7) / 8);
  if (bitmap.size() * 8 < cell_count) return false;
  bytes.remove_prefix(bitmap.size());
  field.cells.resize(cell_count);
  for (size_t i = 0; i < cell_count; ++i) {
    if ((bitmap[i / 8] >> (i % 8) & 1) == 0) continue;
    if (bytes.size() < sizeof(uint16_t)) return false;
    const auto packed = ConsumeValue<uint16_t>(bytes);
    field.cells[i] = {
        .orientation = static_cast<uint8_t>(packed % (1 << kOrientationBits)),
        .period = static_cast<uint8_t>((packed >> kOrientationBits) % (1 << kPeriodBits)),
        .clarity = static_cast<uint8_t>(packed >> (kOrientationBits + kPeriodBits))};
  }
  return true;
}

// Returns the indexes in `field.phases` of the samples of cell `cell_index`.
std::array<size_t, 4> GetPhaseIndexes(const RidgeField& field, size_t cell_index) {
  const size_t stride = 2 * static_cast<size_t>(field.column_count);
  const size_t first =
      2 * (cell_index / field.column_count * stride + cell_index % field.column_count);
  return {first, first + 1, first + stride, first + stride + 1};
}

void EncodePhases(const RidgeField& field, std::string& output) {
  output.push_back(kRidgeMapTag);
  for (size_t i = 0; i < field.cells.size(); ++i) {
    if (field.cells[i].clarity == 0) continue;
    uint16_t packed = 0;
    for (const size_t index : GetPhaseIndexes(field, i)) packed = packed << 4 | field.phases[index];
    AppendValue(packed, output);
  }
}

bool DecodePhases(std::string_view& bytes, RidgeField& field) {
  bytes.remove_prefix(sizeof kRidgeMapTag);
  field.phases.resize(4 * field.cells.size());
  for (size_t i = 0; i < field.cells.size(); ++i) {
    if (field.cells[i].clarity == 0) continue;
    if (bytes.size() < sizeof(uint16_t)) return false;
    auto packed = ConsumeValue<uint16_t>(bytes);
    for (const size_t index : GetPhaseIndexes(field, i)) {
      field.phases[index] = packed >> 12;
      packed <<= 4;
    }
  }
  return true;
}

bool DecodePores(std::string_view& bytes, std::vector<Pore>& pores) {
  if (bytes.size() < sizeof(uint16_t)) return false;
  const auto pore_count = ConsumeValue<uint16_t>(bytes);
  if (pore_count > kMaxPores || bytes.size() < pore_count * sizeof(Pore)) return false;
  pores.resize(pore_count);
  for (Pore& pore : pores) {
    pore = ConsumeValue<Pore>(bytes);
    if (std::max(pore.x, pore.y) >= kMaxPrintSide * Pore::kScale) return false;
  }
  return true;
}

absl::Status CorruptPrintError(std::string_view section_name) {
  return absl::DataLossError(
      absl::StrCat("encoded print is corrupt: truncated or invalid ", section_name));
}

bool IsValidHeader(const Header& header) {
  return header.position <= kFingerCount &&
         std::max(header.field_column_count, header.field_row_count) <=
             kMaxPrintSide / RidgeField::kCellSize + 1;
}

}  // namespace

void EncodePrint(const FingerprintFeatures& print, std::string& output) {
  const RidgeField& field = print.field;
  AppendValue(
      Header(kFormatVersion, static_cast<uint8_t>(print.position), print.ppi_assumed, print.quality,
             print.extractor_version, print.pose.rotation, print.pose.uncertainty,
             print.minutiae.size(), !print.pores.empty(), print.second_scale, print.width,
             print.height, print.source_ppi_x, print.source_ppi_y, field.left, field.top,
             field.column_count, field.row_count),
      output);
  for (const Minutia& minutia : print.minutiae) {
    AppendValue(PackedMinutia(minutia.x | static_cast<int>(minutia.type) << kTypeShift, minutia.y,
                              minutia.angle, minutia.quality),
                output);
  }
  EncodeCells(field.cells, output);
  if (!print.pores.empty()) AppendValue<uint16_t>(print.pores.size(), output);
  for (const Pore& pore : print.pores) AppendValue(pore, output);
  if (!field.phases.empty()) EncodePhases(field, output);
}

absl::StatusOr<FingerprintFeatures> DecodePrint(std::string_view& bytes) {
  if (bytes.size() < sizeof(Header)) return CorruptPrintError("header");
  const auto header = ConsumeValue<Header>(bytes);
  if (header.version > kFormatVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        "print format version ", header.version, " exceeds the maximum supported version ",
        kFormatVersion, "; a newer release wrote it, so upgrade this node"));
  }
  if (!IsValidHeader(header)) return CorruptPrintError("header");
  if (bytes.size() < header.minutia_count * sizeof(PackedMinutia))
    return CorruptPrintError("minutiae");
  FingerprintFeatures print{.position = ToFingerPosition(header.position),
                            .width = header.width,
                            .height = header.height,
                            .source_ppi_x = header.source_ppi_x,
                            .source_ppi_y = header.source_ppi_y,
                            .ppi_assumed = header.ppi_assumed != 0,
                            .second_scale = header.second_scale,
                            .quality = header.quality,
                            .extractor_version = header.extractor_version,
                            .pose = {header.rotation, header.rotation_uncertainty},
                            .minutiae = std::vector<Minutia>(header.minutia_count),
                            .field = {header.field_left,
                                      header.field_top,
                                      header.field_column_count,
                                      header.field_row_count,
                                      {},
                                      {}}};
  for (Minutia& minutia : print.minutiae) {
    const auto packed = ConsumeValue<PackedMinutia>(bytes);
    const int x = packed.x_and_type % (1 << kTypeShift);
    if (std::max<int>(x, packed.y) >= kMaxPrintSide) return CorruptPrintError("minutiae");
    minutia = Minutia(x, packed.y, packed.angle,
                      static_cast<MinutiaType>(packed.x_and_type >> kTypeShift), packed.quality);
  }
  if (!DecodeCells(bytes, print.field)) return CorruptPrintError("ridge field");
  if (header.has_pores && !DecodePores(bytes, print.pores)) return CorruptPrintError("pores");
  if (bytes.starts_with(kRidgeMapTag) && !DecodePhases(bytes, print.field)) {
    return CorruptPrintError("ridge map");
  }
  return print;
}

}  // namespace whorl::print
