#include "matcher/formats/passport_dg3.h"

#include <absl/status/status_macros.h>

#include "matcher/formats/ber_tlv.h"
#include "matcher/formats/cbeff_block.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

constexpr std::string_view kDg3Format = "ICAO 9303 DG3";
constexpr uint32_t kDg3Tag = 0x63;
constexpr uint32_t kTemplateGroupTag = 0x7F61;

// The two low bits of a subtype are the hand (1 right, 2 left), and the next three are the finger
// (1 thumb to 5 little). Returns 0 unless both are specified.
int ConvertSubtypeToPositionCode(int subtype) {
  const int hand = subtype & 3;
  const int finger = subtype >> 2;
  return (hand == 1 || hand == 2) && finger >= 1 && finger <= 5 ? 5 * (hand - 1) + finger : 0;
}

absl::Status AppendBiometricTemplate(std::string_view bytes, FileContents& contents) {
  constexpr uint32_t kHeaderTag = 0xA1;
  constexpr uint32_t kSubtypeTag = 0x82;
  constexpr uint32_t kStandardDataTag = 0xA1;
  ABSL_ASSIGN_OR_RETURN(const TlvList fields, TlvList::Parse(bytes, kDg3Format));
  ABSL_ASSIGN_OR_RETURN(const TlvList header,
                        TlvList::Parse(fields.FindValue(kHeaderTag), kDg3Format));
  std::string_view block = fields.FindValue(kPrimitiveBlockTag);
  if (block.empty()) block = fields.FindValue(kConstructedBlockTag);
  if (block.empty()) return absl::OkStatus();
  // An ISO 39794-4 record has one more wrapper.
  ByteReader reader(block);
  if (const auto wrapper = ReadTlvObject(reader); wrapper && wrapper->tag == kStandardDataTag) {
    block = wrapper->value;
  }
  return AppendDataBlock(
      block, ConvertSubtypeToPositionCode(header.FindInteger(kSubtypeTag).value_or(0)), contents);
}

}  // namespace

bool IsPassportDg3(std::string_view bytes) {
  return StartsWithTlvTags(bytes, {kDg3Tag, kTemplateGroupTag});
}

absl::StatusOr<FileContents> ParsePassportDg3(std::string_view bytes) {
  constexpr uint32_t kTemplateTag = 0x7F60;
  ByteReader reader(bytes);  // A dump of a chip's file can have padding after the data group.
  const std::optional<TlvObject> data_group = ReadTlvObject(reader);
  if (!data_group) return MakeTruncationError(kDg3Format);
  ABSL_ASSIGN_OR_RETURN(const TlvList fields, TlvList::Parse(data_group->value, kDg3Format));
  ABSL_ASSIGN_OR_RETURN(const TlvList templates,
                        TlvList::Parse(fields.FindValue(kTemplateGroupTag), kDg3Format));
  FileContents contents{.format = kDg3Format};
  for (const std::string_view biometric_template : templates.FindAllValues(kTemplateTag)) {
    ABSL_RETURN_IF_ERROR(AppendBiometricTemplate(biometric_template, contents));
  }
  return contents;
}

}  // namespace whorl::formats
