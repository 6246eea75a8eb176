#include "matcher/formats/iso_39794.h"

#include <absl/status/status_macros.h>

#include <algorithm>
#include <utility>

#include "matcher/formats/ber_tlv.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

constexpr std::string_view kIso39794Format = "ISO 39794-4";
constexpr uint32_t kFingerImageDataTag = 0x64;
constexpr uint32_t kSequenceTag = 0x30;

absl::StatusOr<TlvList> ParseDerSequence(std::string_view bytes) {
  return TlvList::Parse(bytes, kIso39794Format);
}

// Parses a CHOICE of a code and an extension block, which starts with a fallback code.
absl::StatusOr<int> ParseExtensibleCode(std::string_view bytes) {
  constexpr uint32_t kCodeTag = 0x80;
  constexpr uint32_t kExtensionBlockTag = 0xA1;
  ABSL_ASSIGN_OR_RETURN(const TlvList choice, ParseDerSequence(bytes));
  ABSL_ASSIGN_OR_RETURN(const TlvList extension,
                        ParseDerSequence(choice.FindValue(kExtensionBlockTag)));
  return choice.FindInteger(kCodeTag).value_or(extension.FindInteger(kCodeTag).value_or(0));
}

absl::StatusOr<Resolution> ParseSamplingRate(std::string_view bytes) {
  constexpr uint32_t kSamplesPerUnitTag = 0x80;
  constexpr uint32_t kUnitTag = 0x81;  // 0 is the inch and 1 the centimeter.
  ABSL_ASSIGN_OR_RETURN(const TlvList fields, ParseDerSequence(bytes));
  return MakeResolutionFromScaleUnit(fields.FindInteger(kUnitTag).value_or(0) + 1,
                                     fields.FindInteger(kSamplesPerUnitTag).value_or(0), 0);
}

// The image's format is detected from its content, as in ISO 19794-4.
absl::StatusOr<ImageRecord> ParseRepresentation(std::string_view bytes) {
  constexpr uint32_t kPositionTag = 0xA0;
  constexpr uint32_t kImageDataTag = 0x83;
  constexpr uint32_t kSamplingRateTag = 0xA7;
  constexpr uint32_t kAnnotationsTag = 0xAD;  // Lists amputated and unprintable fingers.
  ABSL_ASSIGN_OR_RETURN(const TlvList fields, ParseDerSequence(bytes));
  ImageRecord image{.bytes = fields.FindValue(kImageDataTag)};
  ABSL_ASSIGN_OR_RETURN(image.position_code, ParseExtensibleCode(fields.FindValue(kPositionTag)));
  ABSL_ASSIGN_OR_RETURN(image.resolution, ParseSamplingRate(fields.FindValue(kSamplingRateTag)));
  ABSL_ASSIGN_OR_RETURN(const TlvList annotations,
                        ParseDerSequence(fields.FindValue(kAnnotationsTag)));
  for (const std::string_view annotation : annotations.FindAllValues(kSequenceTag)) {
    ABSL_ASSIGN_OR_RETURN(const TlvList annotation_fields, ParseDerSequence(annotation));
    ABSL_ASSIGN_OR_RETURN(const int position_code,
                          ParseExtensibleCode(annotation_fields.FindValue(kPositionTag)));
    const print::FingerPosition finger = print::ToFingerPosition(position_code);
    if (!std::ranges::contains(image.missing_fingers, finger)) {
      image.missing_fingers.push_back(finger);
    }
  }
  return image;
}

}  // namespace

bool IsIso39794Record(std::string_view bytes) {
  constexpr uint32_t kVersionTag = 0xA0;
  constexpr uint32_t kGenerationTag = 0x80;
  return StartsWithTlvTags(bytes, {kFingerImageDataTag, kVersionTag, kGenerationTag});
}

absl::StatusOr<FileContents> ParseIso39794Record(std::string_view bytes) {
  constexpr uint32_t kRepresentationsTag = 0xA1;
  ByteReader reader(bytes);
  const std::optional<TlvObject> record = ReadTlvObject(reader);
  if (!record) return MakeTruncationError(kIso39794Format);
  ABSL_ASSIGN_OR_RETURN(const TlvList fields, ParseDerSequence(record->value));
  ABSL_ASSIGN_OR_RETURN(const TlvList representations,
                        ParseDerSequence(fields.FindValue(kRepresentationsTag)));
  FileContents contents{.format = kIso39794Format};
  for (const std::string_view representation : representations.FindAllValues(kSequenceTag)) {
    ABSL_ASSIGN_OR_RETURN(ImageRecord image, ParseRepresentation(representation));
    if (!image.bytes.empty()) contents.image_records.push_back(std::move(image));
    ABSL_RETURN_IF_ERROR(CheckFingerCount(contents.record_count()));
  }
  return contents;
}

}  // namespace whorl::formats
