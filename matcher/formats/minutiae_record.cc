#include "matcher/formats/minutiae_record.h"

#include <absl/status/status_macros.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <vector>

#include "matcher/formats/byte_reader.h"
#include "matcher/formats/iso_representation.h"
#include "matcher/formats/position_code.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

using print::FingerprintFeatures;
using print::kFingerCount;
using print::kFullCircle;
using print::kMaxMinutiae;
using print::Minutia;
using print::MinutiaType;

using enum MinutiaeFormat;

constexpr std::string_view kFirstEditionVersion{" 20\0", 4};
constexpr std::string_view kSecondEditionVersion{"030\0", 4};
constexpr int kAnsiFullTurn = 180;  // The ANSI angle unit is 2 degrees.
constexpr int kCoordinateMask = 0x3FFF;
constexpr int kQualityNotReported = 254;  // In the second editions; the first editions use 0.
constexpr int kUnknownVendor = 0x0103;
constexpr int kPixelsPerCentimeter = 197;
constexpr int kMaxViewsPerFinger = 16;

bool IsAnsi(MinutiaeFormat format) { return format == kAnsi2004 || format == kAnsi2009; }
bool IsFirstEdition(MinutiaeFormat format) { return format == kIso2005 || format == kAnsi2004; }

std::string_view GetFormatName(MinutiaeFormat format) {
  constexpr std::string_view kNames[] = {"ISO 19794-2:2005", "ISO 19794-2:2011", "ANSI 378-2004",
                                         "ANSI 378-2009"};
  return kNames[static_cast<int>(format)];
}

// Distinguishes the first editions by the record length field: four bytes in ISO; in ANSI, two
// bytes, or two zero bytes and then four.
MinutiaeFormat DetectFirstEditionFormat(ByteReader reader) {
  const int first_word = reader.ReadUint16();
  const int second_word = reader.ReadUint16();
  return first_word >= 26 || (first_word == 0 && second_word < 24) ? kAnsi2004 : kIso2005;
}

// Distinguishes the second editions: only in ISO does each view start with its length, and these
// lengths sum to the record length.
MinutiaeFormat DetectSecondEditionFormat(ByteReader reader) {
  const size_t size = 8 + reader.remaining().size();
  const size_t declared_size = reader.ReadUint32();
  const int view_count = reader.ReadUint16();
  reader.SkipBytes(1);
  size_t total_length = 15;
  for (int view_index = 0; view_index < view_count; ++view_index) {
    const bool is_truncated = size < declared_size && reader.remaining().size() < 4;
    if (view_index > 0 && is_truncated && total_length < declared_size) return kIso2011;
    const size_t length = reader.PeekUint32();
    if (length < 34) return kAnsi2009;
    total_length += length;
    reader.SkipBytes(length);
  }
  return total_length == declared_size || total_length == size ? kIso2011 : kAnsi2009;
}

// The 2007 draft of ANSI 378-2009 has a sensor field of two bytes instead of three. Its reserved
// byte, 0, is therefore at the offset of the view count.
bool HasAnsi2007Header(std::string_view bytes) {
  constexpr size_t kViewCountOffset2009 = 19;
  return bytes.size() > kViewCountOffset2009 + 2 && bytes[kViewCountOffset2009] == 0 &&
         bytes[kViewCountOffset2009 - 1] != 0;
}

absl::StatusOr<MinutiaeFormat> DetectMinutiaeFormat(ByteReader& reader) {
  reader.SkipBytes(kMinutiaeRecordMagic.size());
  const std::string_view version = reader.ReadBytes(4).substr(0, 3);
  if (reader.has_overrun()) return MakeTruncationError("minutiae");
  // The example in ANSI 378-2004 has the erroneous version "020".
  if (version == " 20" || version == "020") return DetectFirstEditionFormat(reader);
  if (version == "030" || version == "035") return DetectSecondEditionFormat(reader);
  return absl::InvalidArgumentError(absl::StrCat(
      "the minutiae record has the unknown version \"", absl::CHexEscape(version),
      "\"; supported editions are ISO 19794-2:2005 and :2011, and ANSI 378-2004 and -2009"));
}

void ReadViewDimensions(ByteReader& reader, MinutiaeRecord& view) {
  view.width = reader.ReadUint16();
  view.height = reader.ReadUint16();
}

void ReadViewResolution(ByteReader& reader, MinutiaeRecord& view) {
  const int x = reader.ReadUint16();
  view.resolution = MakeResolutionFromPpcm(x, reader.ReadUint16());
}

// Reads a view's minutiae, and leaves their angles in the record's unit.
void ReadViewMinutiae(ByteReader& reader, bool has_quality, MinutiaeRecord& view) {
  view.minutiae.resize(reader.ReadUint8());
  for (Minutia& minutia : view.minutiae) {
    const int type_and_x = reader.ReadUint16();
    minutia.type = static_cast<MinutiaType>((type_and_x >> 14) % 3);  // 3 is undefined.
    minutia.x = type_and_x & kCoordinateMask;
    minutia.y = reader.ReadUint16() & kCoordinateMask;
    minutia.angle = reader.ReadUint8();
    const int quality = has_quality ? reader.ReadUint8() : 0;
    minutia.quality = quality <= 100 ? quality : 0;
  }
}

absl::StatusOr<std::vector<MinutiaeRecord>> ReadIso2011Views(ByteReader reader) {
  reader.SkipBytes(4);
  const int view_count = reader.ReadUint16();
  const bool has_certifications = reader.ReadUint8() != 0;
  ABSL_RETURN_IF_ERROR(CheckFingerCount(view_count));
  std::vector<MinutiaeRecord> views(view_count);
  for (MinutiaeRecord& view : views) {
    ByteReader field_reader = ReadIsoRepresentation(reader, has_certifications);
    view.position_code = field_reader.ReadUint8();
    field_reader.SkipBytes(1);  // View number.
    ReadViewResolution(field_reader, view);
    field_reader.SkipBytes(1);  // Impression type.
    ReadViewDimensions(field_reader, view);
    ReadViewMinutiae(field_reader, /*has_quality=*/field_reader.ReadUint8() >> 4 != 5, view);
    if (field_reader.has_overrun()) return MakeTruncationError(GetFormatName(kIso2011));
  }
  return views;
}

// Reads the views of any edition but ISO 2011. Ignores the record length, which many encoders write
// incorrectly.
absl::StatusOr<std::vector<MinutiaeRecord>> ReadViews(ByteReader reader, MinutiaeFormat format,
                                                      bool is_ansi_2007) {
  if (format != kAnsi2004 || reader.ReadUint16() == 0) reader.SkipBytes(4);  // Length.
  if (IsAnsi(format)) reader.SkipBytes(4);                                   // Product.
  reader.SkipBytes(IsFirstEdition(format) || is_ansi_2007 ? 2 : 3);          // Sensor.
  MinutiaeRecord shared_fields;
  if (IsFirstEdition(format)) {
    ReadViewDimensions(reader, shared_fields);
    ReadViewResolution(reader, shared_fields);
  }
  const int view_count = reader.ReadUint8();
  reader.SkipBytes(1);
  if (reader.has_overrun()) return MakeTruncationError(GetFormatName(format));
  ABSL_RETURN_IF_ERROR(CheckFingerCount(view_count));

  std::vector<MinutiaeRecord> views(view_count, shared_fields);
  for (MinutiaeRecord& view : views) {
    view.position_code = reader.ReadUint8();
    reader.SkipBytes(IsFirstEdition(format) ? 2 : 7);  // View number, impression type, quality.
    if (!IsFirstEdition(format)) {
      ReadViewDimensions(reader, view);
      ReadViewResolution(reader, view);
    }
    ReadViewMinutiae(reader, /*has_quality=*/true, view);
    if (reader.has_overrun()) return MakeTruncationError(GetFormatName(format));
    reader.SkipBytes(
        reader.ReadUint16());  // Extended data, which may be corrupt or absent in the last view.
  }
  return views;
}

void ConvertAnsiAngles(std::vector<MinutiaeRecord>& views) {
  for (const MinutiaeRecord& view : views) {
    // An angle above a full turn indicates that the encoder used the ISO unit.
    if (std::ranges::any_of(view.minutiae,
                            [](const Minutia& minutia) { return minutia.angle > kAnsiFullTurn; })) {
      return;
    }
  }
  for (MinutiaeRecord& view : views) {
    for (Minutia& minutia : view.minutiae) {
      minutia.angle = (minutia.angle * kFullCircle + kAnsiFullTurn / 2) / kAnsiFullTurn;
    }
  }
}

void AppendBigEndian(std::string& output, int byte_count, uint32_t value) {
  while (byte_count-- > 0) output.push_back(static_cast<char>(value >> 8 * byte_count));
}

void AppendUint16Pair(std::string& output, int first, int second) {
  AppendBigEndian(output, 4, first << 16 | second);
}

void AppendMinutiae(std::string& output, const FingerprintFeatures& print, MinutiaeFormat format) {
  AppendBigEndian(output, 1, print.minutiae.size());
  for (const Minutia& minutia : print.minutiae) {
    AppendUint16Pair(output, static_cast<int>(minutia.type) << 14 | minutia.x, minutia.y);
    const int ansi_angle = (minutia.angle * kAnsiFullTurn + kFullCircle / 2) / kFullCircle;
    AppendBigEndian(output, 1, IsAnsi(format) ? ansi_angle % kAnsiFullTurn : minutia.angle);
    AppendBigEndian(
        output, 1,
        minutia.quality > 0 || IsFirstEdition(format) ? minutia.quality : kQualityNotReported);
  }
  AppendBigEndian(output, 2, 0);  // No extended data.
}

// Writes the impression type as 0 (live-scan plain), because a print does not record it.
std::string EncodeView(const FingerprintFeatures& print, int view_number, MinutiaeFormat format) {
  std::string output;
  const int position = static_cast<int>(print.position);
  if (format == kIso2011) {
    output.append(9, '\xFF');  // Capture time unknown.
    output.append(5, '\0');    // Sensor unknown.
    AppendBigEndian(output, 2, 1 << 8 | print.quality);
    AppendUint16Pair(output, kUnknownVendor, 1);
    AppendBigEndian(output, 2, position << 8 | view_number);
    AppendUint16Pair(output, kPixelsPerCentimeter, kPixelsPerCentimeter);
    AppendBigEndian(output, 1, 0);
    AppendUint16Pair(output, print.width, print.height);
    AppendBigEndian(output, 1, 6 << 4);  // Bytes per minutia.
  } else if (format == kAnsi2009) {
    AppendUint16Pair(output, position << 8 | view_number, print.quality);
    AppendUint16Pair(output, kUnknownVendor, 1);
    AppendUint16Pair(output, print.width, print.height);
    AppendUint16Pair(output, kPixelsPerCentimeter, kPixelsPerCentimeter);
  } else {
    AppendBigEndian(output, 3, position << 16 | view_number << 12 | print.quality);
  }
  AppendMinutiae(output, print, format);
  std::string length;
  if (format == kIso2011) AppendBigEndian(length, 4, 4 + output.size());
  return length + output;
}

// Encodes the header fields that follow the record length.
std::string EncodeRecordHeader(std::span<const FingerprintFeatures> prints, MinutiaeFormat format) {
  std::string output;
  if (format == kIso2011) {
    AppendBigEndian(output, 3, prints.size() << 8);  // Count; no certifications.
    return output;
  }
  if (IsAnsi(format)) AppendUint16Pair(output, kUnknownVendor, 0);
  output.append(IsFirstEdition(format) ? 2 : 3, '\0');  // Sensor unknown.
  if (IsFirstEdition(format)) {
    AppendUint16Pair(output,
                     std::ranges::max_element(prints, {}, &FingerprintFeatures::width)->width,
                     std::ranges::max_element(prints, {}, &FingerprintFeatures::height)->height);
    AppendUint16Pair(output, kPixelsPerCentimeter, kPixelsPerCentimeter);
  }
  AppendBigEndian(output, 2, prints.size() << 8);
  return output;
}

}  // namespace

absl::StatusOr<FileContents> ParseMinutiaeRecord(std::string_view bytes) {
  ByteReader reader(bytes);
  ABSL_ASSIGN_OR_RETURN(const MinutiaeFormat format, DetectMinutiaeFormat(reader));
  const bool is_ansi_2007 = format == kAnsi2009 && HasAnsi2007Header(bytes);
  FileContents contents{.format = is_ansi_2007 ? "ANSI 378-2007" : GetFormatName(format)};
  ABSL_ASSIGN_OR_RETURN(contents.minutiae_records, format == kIso2011
                                                       ? ReadIso2011Views(reader)
                                                       : ReadViews(reader, format, is_ansi_2007));
  if (IsAnsi(format)) ConvertAnsiAngles(contents.minutiae_records);
  // These standards define no palm positions, so a higher code is an encoder error.
  for (MinutiaeRecord& view : contents.minutiae_records) {
    if (view.position_code > kThumbsCode) view.position_code = 0;
  }
  return contents;
}

absl::StatusOr<std::string> EncodeMinutiaeRecord(std::span<const FingerprintFeatures> prints,
                                                 MinutiaeFormat format) {
  if (prints.empty()) {
    return absl::InvalidArgumentError("a minutiae record requires at least one print");
  }
  ABSL_RETURN_IF_ERROR(CheckFingerCount(prints.size()));
  std::string body = EncodeRecordHeader(prints, format);
  std::array<int, kFingerCount + 1> view_count_by_position{};
  for (const FingerprintFeatures& print : prints) {
    const int view_number = view_count_by_position[static_cast<int>(print.position)]++;
    if (view_number == kMaxViewsPerFinger || print.minutiae.size() > kMaxMinutiae) {
      return absl::InvalidArgumentError(
          absl::StrCat(GetFormatName(format), " supports at most ", kMaxViewsPerFinger,
                       " views per finger, each with at most ", kMaxMinutiae, " minutiae"));
    }
    body += EncodeView(print, view_number, format);
  }

  std::string output = absl::StrCat(
      kMinutiaeRecordMagic, IsFirstEdition(format) ? kFirstEditionVersion : kSecondEditionVersion);
  int length_size = 4;
  if (format == kAnsi2004) {
    const bool fits_two_bytes = output.size() + 2 + body.size() <= UINT16_MAX;
    if (fits_two_bytes) {
      length_size = 2;
    } else {
      AppendBigEndian(output, 2, 0);
    }
  }
  AppendBigEndian(output, length_size, output.size() + length_size + body.size());
  return output + body;
}

}  // namespace whorl::formats
