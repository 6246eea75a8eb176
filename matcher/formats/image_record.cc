#include "matcher/formats/image_record.h"

#include <absl/status/status_macros.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "matcher/formats/byte_reader.h"
#include "matcher/formats/iso_representation.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

using print::FingerPosition;
using print::ToFingerPosition;

constexpr size_t kHeaderSize2005 = 32;
constexpr size_t kImageHeaderSize2005 = 14;
constexpr int kAnnotationExtension = 2;  // Lists amputated and unprintable fingers.

// Reads the fields common to both editions: scale unit, resolutions, bit depth and compression. A
// compressed image's format is detected from its content, because the compression codes differ
// between editions and encoders confuse them.
ImageRecord ReadEncoding(ByteReader& reader) {
  const int scale_unit = reader.ReadUint8();
  reader.SkipBytes(4);  // The capture resolution; the image resolution follows.
  const int x = reader.ReadUint16();
  ImageRecord image{.resolution = MakeResolutionFromScaleUnit(scale_unit, x, reader.ReadUint16())};
  const int bit_depth = reader.ReadUint8();
  const int compression = reader.ReadUint8();
  if (compression <= 1) {
    image.raw_layout = RawLayout{.bit_depth = bit_depth, .is_packed = compression == 1};
  }
  return image;
}

void ReadRawDimensions(ByteReader& reader, ImageRecord& image) {
  const int width = reader.ReadUint16();
  const int height = reader.ReadUint16();
  if (!image.raw_layout) return;
  image.raw_layout->width = width;
  image.raw_layout->height = height;
}

bool HasImageAtOffset(std::string_view bytes, size_t offset) {
  ByteReader reader(bytes);
  reader.SkipBytes(offset);
  const size_t length = reader.ReadUint32();
  return length >= kImageHeaderSize2005 && offset + length <= bytes.size();
}

absl::StatusOr<FileContents> ParseImageRecord2005(std::string_view bytes) {
  // ANSI 381 has the same version string, and a header that is four bytes longer.
  const bool is_ansi =
      !HasImageAtOffset(bytes, kHeaderSize2005) && HasImageAtOffset(bytes, kHeaderSize2005 + 4);
  FileContents contents{.format = is_ansi ? "ANSI 381-2004" : "ISO 19794-4:2005"};
  ByteReader reader(bytes);
  reader.SkipBytes(10);
  const size_t declared_size = reader.ReadUint32();
  reader.SkipBytes(is_ansi ? 8 : 4);
  const size_t finger_count = reader.ReadUint8();
  const ImageRecord shared_fields = ReadEncoding(reader);
  reader.SkipBytes(2);

  // The header counts fingers, not views, so the record length determines the last image.
  while (contents.image_records.size() < finger_count ||
         bytes.size() - reader.remaining().size() + kImageHeaderSize2005 <
             std::min(declared_size, bytes.size())) {
    ABSL_RETURN_IF_ERROR(CheckFingerCount(contents.image_records.size() + 1));
    ByteReader field_reader(reader.ReadBytes(reader.PeekUint32()));
    ImageRecord& image = contents.image_records.emplace_back(shared_fields);
    field_reader.SkipBytes(4);
    image.position_code = field_reader.ReadUint8();
    field_reader.SkipBytes(4);  // View count, view number, quality, impression type.
    ReadRawDimensions(field_reader, image);
    field_reader.SkipBytes(1);
    if (field_reader.has_overrun()) return MakeTruncationError(contents.format);
    image.bytes = field_reader.remaining();
  }
  return contents;
}

void ReadExtensions(ByteReader reader, ImageRecord& image) {
  while (!reader.remaining().empty()) {
    const int type = reader.ReadUint16();
    ByteReader payload(reader.ReadBytes(reader.ReadUint16() - size_t{4}));
    if (type != kAnnotationExtension) continue;
    for (int annotation_count = payload.ReadUint8();
         annotation_count > 0 && !payload.remaining().empty(); --annotation_count) {
      const FingerPosition finger = ToFingerPosition(payload.ReadUint8());
      payload.SkipBytes(1);  // The annotation code: amputated or unprintable.
      if (!std::ranges::contains(image.missing_fingers, finger)) {
        image.missing_fingers.push_back(finger);
      }
    }
  }
}

absl::StatusOr<FileContents> ParseImageRecord2011(std::string_view bytes) {
  FileContents contents{.format = "ISO 19794-4:2011"};
  ByteReader reader(bytes);
  reader.SkipBytes(12);
  const int image_count = reader.ReadUint16();
  const bool has_certifications = reader.ReadUint8() != 0;
  reader.SkipBytes(1);
  if (reader.has_overrun()) return MakeTruncationError(contents.format);
  ABSL_RETURN_IF_ERROR(CheckFingerCount(image_count));
  for (int i = 0; i < image_count; ++i) {
    ByteReader field_reader = ReadIsoRepresentation(reader, has_certifications);
    const int position_code = field_reader.ReadUint8();
    field_reader.SkipBytes(1);  // Representation number.
    ImageRecord& image = contents.image_records.emplace_back(ReadEncoding(field_reader));
    image.position_code = position_code;
    field_reader.SkipBytes(1);  // Impression type.
    ReadRawDimensions(field_reader, image);
    image.bytes = field_reader.ReadBytes(field_reader.ReadUint32());
    if (field_reader.has_overrun()) return MakeTruncationError(contents.format);
    ReadExtensions(field_reader, image);
  }
  return contents;
}

}  // namespace

absl::StatusOr<FileContents> ParseImageRecord(std::string_view bytes) {
  if (bytes.size() < kHeaderSize2005) return MakeTruncationError("ISO 19794-4");
  const std::string_view version = bytes.substr(kImageRecordMagic.size(), 3);
  if (version == "010") return ParseImageRecord2005(bytes);
  if (version == "020") return ParseImageRecord2011(bytes);
  return absl::InvalidArgumentError(
      absl::StrCat("the finger image record has the unknown version \"", absl::CHexEscape(version),
                   "\"; supported editions are ISO 19794-4:2005 and :2011"));
}

}  // namespace whorl::formats
