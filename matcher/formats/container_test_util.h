#pragma once

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "matcher/formats/test_util.h"

// Builders of BER-TLV and XML containers, for tests.

namespace whorl::formats {

// Encodes a BER-TLV data object whose value is the concatenation of `parts`.
std::string MakeTlv(uint32_t tag, const auto&... parts) {
  const std::string value = absl::StrCat(parts...);
  return absl::StrCat(PackBigEndian({{tag > 0xFF ? 2 : 1, tag}}),
                      value.size() < 0x80 ? PackBigEndian({{1, value.size()}})
                                          : PackBigEndian({{1, 0x83}, {3, value.size()}}),
                      value);
}

inline std::string MakeIntegerTlv(uint32_t tag, int value) {
  return MakeTlv(tag, PackBigEndian({{value < 0x80 ? 1 : 2, value}}));
}

// Builds an ISO 39794-4 record with one representation, which consists of `fields`.
std::string MakeIso39794Record(const auto&... fields) {
  return MakeTlv(0x64, MakeTlv(0xA0, MakeIntegerTlv(0x80, 3), MakeIntegerTlv(0x81, 2019)),
                 MakeTlv(0xA1, MakeTlv(0x30, fields...)));
}

inline std::string MakeDg3Template(int subtype, std::string_view data_object) {
  return MakeTlv(0x7F60, MakeTlv(0xA1, MakeIntegerTlv(0x81, 8), MakeIntegerTlv(0x82, subtype)),
                 data_object);
}

std::string MakeDg3(const auto&... templates) {
  return MakeTlv(0x63, MakeTlv(0x7F61, MakeIntegerTlv(0x02, sizeof...(templates)), templates...));
}

// Encodes an XML element whose content is the concatenation of `parts`.
std::string MakeElement(std::string_view name, const auto&... parts) {
  return absl::StrCat("<", name, ">", parts..., "</", name, ">");
}

inline std::string MakeBir(std::string_view type, std::string_view subtype,
                           std::string_view base64_block) {
  return MakeElement(
      "BIR", MakeElement("BDBInfo", MakeElement("Type", type), MakeElement("Subtype", subtype)),
      MakeElement("BDB", base64_block));
}

// Builds an XML record with IDC 1.
std::string MakeXmlRecord(std::string_view name, int type, const auto&... parts) {
  return MakeElement(
      name, MakeElement("biom:RecordCategoryCode", type),
      MakeElement("biom:ImageReferenceIdentification", MakeElement("nc:IdentificationID", "01")),
      parts...);
}

// Builds an uncompressed type-4 record of the native resolution.
inline std::string MakeXmlType4Record(int position_code, int width, std::string_view pixels) {
  return MakeXmlRecord(
      "itl:PackageHighResolutionGrayscaleImageRecord", 4,
      MakeElement(
          "biom:FingerprintImage", MakeElement("nc:BinaryBase64Object", absl::Base64Escape(pixels)),
          MakeElement("biom:ImageCaptureDetail", MakeElement("biom:CaptureResolutionCode", 1)),
          MakeElement("biom:ImageCompressionAlgorithmCode", 0),
          MakeElement("biom:ImageHorizontalLineLengthPixelQuantity", width),
          MakeElement("biom:ImageVerticalLineLengthPixelQuantity", pixels.size() / width),
          MakeElement("biom:FingerprintImagePosition",
                      MakeElement("biom:FingerPositionCode", position_code),
                      MakeElement("biom:FingerPositionCode", 255))));
}

// Builds an XML transaction with a native resolution of 1000 ppi.
std::string MakeXmlTransaction(const auto&... records) {
  return MakeElement(
      "itl:NISTBiometricInformationExchangePackage",
      MakeXmlRecord(
          "itl:PackageInformationRecord", 1,
          MakeElement("biom:Transaction",
                      MakeElement("biom:TransactionImageResolutionDetails",
                                  MakeElement("biom:NativeScanningResolutionValue", "39.37")))),
      records...);
}

}  // namespace whorl::formats
