#include "matcher/formats/cbeff_xml.h"

#include <absl/status/status_macros.h>
#include <absl/strings/match.h>

#include <memory>
#include <utility>

#include "matcher/formats/cbeff_block.h"
#include "matcher/formats/xml.h"

namespace whorl::formats {
namespace {

// Converts a list such as "Left IndexFinger". Returns 0 unless it names one hand and one finger.
int ParseCbeffSubtype(std::string_view subtype) {
  constexpr std::pair<std::string_view, int> kFingerNumbers[] = {
      {"Thumb", 1}, {"Index", 2}, {"Pointer", 2}, {"Middle", 3}, {"Ring", 4}, {"Little", 5}};
  const bool is_left = absl::StrContainsIgnoreCase(subtype, "Left");
  if (is_left == absl::StrContainsIgnoreCase(subtype, "Right")) return 0;
  int position_code = 0;
  for (const auto& [name, finger_number] : kFingerNumbers) {
    if (!absl::StrContainsIgnoreCase(subtype, name)) continue;
    if (position_code != 0) return 0;
    position_code = finger_number + (is_left ? 5 : 0);
  }
  return position_code;
}

// The fields of BDBInfo that a biometric information record (BIR) inherits from its parent.
struct DataBlockInfo {
  enum class Type : uint8_t { kUnspecified, kFinger, kOther };

  Type type = Type::kUnspecified;
  int position_code = 0;
  bool is_encrypted = false;
};

DataBlockInfo ParseDataBlockInfo(pugi::xml_node element, DataBlockInfo info) {
  using enum DataBlockInfo::Type;
  if (const std::string_view type = GetChildText(element, "Type"); !type.empty()) {
    info.type = absl::StrContainsIgnoreCase(type, "Finger") ? kFinger : kOther;
  }
  if (const std::string_view subtype = GetChildText(element, "Subtype"); !subtype.empty()) {
    info.position_code = ParseCbeffSubtype(subtype);
  }
  if (const std::string_view value = GetChildText(element, "Encryption"); !value.empty()) {
    info.is_encrypted = value == "true" || value == "1";
  }
  return info;
}

absl::Status AppendBdbElement(pugi::xml_node element, const DataBlockInfo& info,
                              FileContents& contents) {
  if (info.type == DataBlockInfo::Type::kOther) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(std::string block, DecodeBase64Element(element));
  if (block.empty()) return absl::OkStatus();
  if (info.is_encrypted) {
    return absl::InvalidArgumentError("the CBEFF data block (BDB) is encrypted: decrypt it first");
  }
  if (info.type == DataBlockInfo::Type::kUnspecified && !IsFingerRecord(block)) {
    return absl::OkStatus();
  }
  contents.decoded_buffers.push_back(std::make_shared<const std::string>(std::move(block)));
  ABSL_RETURN_IF_ERROR(
      AppendDataBlock(*contents.decoded_buffers.back(), info.position_code, contents))
          .SetPrepend()
      << "CBEFF finger block " << contents.decoded_buffers.size() << ": ";
  return absl::OkStatus();
}

// ParseXml bounds the depth of the recursion.
absl::Status AppendBirElement(pugi::xml_node element, const DataBlockInfo& parent_info,
                              FileContents& contents) {
  const DataBlockInfo info = ParseDataBlockInfo(FindChild(element, "BDBInfo"), parent_info);
  ABSL_RETURN_IF_ERROR(AppendBdbElement(FindChild(element, "BDB"), info, contents));
  for (const pugi::xml_node child : FindChildren(element, "BIR")) {
    ABSL_RETURN_IF_ERROR(AppendBirElement(child, info, contents));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<FileContents> ParseCbeffXml(pugi::xml_node root) {
  FileContents contents{.format = "CBEFF XML"};
  ABSL_RETURN_IF_ERROR(AppendBirElement(root, {}, contents));
  return contents;
}

}  // namespace whorl::formats
