// Transcodes the fields that Whorl reads to the traditional encoding, so that one parser defines
// the units, defaults and limits of both encodings.

#include "matcher/formats/nist_itl_xml.h"

#include <absl/status/status_macros.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <initializer_list>
#include <memory>
#include <string>
#include <utility>

#include "matcher/formats/nist_itl.h"
#include "matcher/formats/nist_itl_fields.h"
#include "matcher/formats/xml.h"

namespace whorl::formats {
namespace {

// Builds a tagged record.
class RecordWriter {
 public:
  explicit RecordWriter(int type) : type_(type) {}

  void AddField(int field_number, std::string_view value) {
    absl::StrAppendFormat(&fields_, "%c%d.%03d:%s", kFieldSeparator, type_, field_number, value);
  }

  std::string Encode() const {
    constexpr int kLengthDigitCount = 10;
    const std::string tag = absl::StrCat(type_, ".001:");
    return absl::StrFormat("%s%0*d%s%c", tag, kLengthDigitCount,
                           tag.size() + kLengthDigitCount + fields_.size() + 1, fields_,
                           kRecordEnd);
  }

 private:
  int type_;
  std::string fields_;
};

std::string JoinItems(std::initializer_list<std::string_view> items) {
  return absl::StrJoin(items, {&kItemSeparator, 1});
}

// Returns a field with one subfield for each child of `parent` that is named `name`.
std::string JoinSubfields(pugi::xml_node parent, std::string_view name, auto encode_subfield) {
  return absl::StrJoin(FindChildren(parent, name), {&kSubfieldSeparator, 1},
                       [&](std::string* output, pugi::xml_node child) {
                         absl::StrAppend(output, encode_subfield(child));
                       });
}

// Returns the first child with the first of `names` that is present, or a null node.
pugi::xml_node FindChildWithAnyName(pugi::xml_node parent,
                                    std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const pugi::xml_node child = FindChild(parent, name)) return child;
  }
  return {};
}

// Returns the text of an image property. NIEM 4 drops the prefix "Image" from some of their names.
std::string_view GetImageProperty(pugi::xml_node image, std::string_view name) {
  const std::string_view text = GetChildText(image, absl::StrCat("Image", name));
  return text.empty() ? GetChildText(image, name) : text;
}

// Returns the position codes among the children of `parent`, as subfields.
std::string JoinPositionCodes(pugi::xml_node parent) {
  const pugi::xml_node first_code =
      FindChildWithAnyName(parent, {"FingerPositionCode", "ExemplarFingerPositionCode",
                                    "FrictionRidgePositionCode", "MinutiaeFingerPositionCode"});
  if (!first_code) return "";
  return JoinSubfields(parent, GetLocalName(first_code), [](pugi::xml_node code) {
    return absl::StripAsciiWhitespace(code.child_value());
  });
}

std::string_view GetRecordIdc(pugi::xml_node record) {
  const pugi::xml_node identification = FindChild(record, "ImageReferenceIdentification");
  return identification ? GetChildText(identification, "IdentificationID")
                        : GetChildText(record, "ImageReferenceID");
}

// Writes the width, height, scale unit and both densities to five consecutive fields.
void AddGeometryFields(pugi::xml_node image, int field_number, RecordWriter& writer) {
  for (const std::string_view name :
       {"HorizontalLineLengthPixelQuantity", "VerticalLineLengthPixelQuantity", "ScaleUnitsCode",
        "HorizontalPixelDensityValue", "VerticalPixelDensityValue"}) {
    if (const std::string_view value = GetImageProperty(image, name); !value.empty()) {
      writer.AddField(field_number, value);
    }
    ++field_number;
  }
}

// Writes the type-14 fields that a type-4 record implies or encodes differently.
void AddType4Fields(pugi::xml_node image, Resolution native_resolution, RecordWriter& writer) {
  const bool has_native_resolution =
      GetChildText(FindChild(image, "ImageCaptureDetail"), "CaptureResolutionCode") == "1";
  const float ppi = has_native_resolution ? native_resolution.x : print::kPrintPpi;
  writer.AddField(8, "1");
  writer.AddField(9, absl::StrFormat("%.0f", ppi));
  writer.AddField(12, "8");
  // The first position is the primary one.
  writer.AddField(13,
                  SplitItems(JoinPositionCodes(FindChild(image, "FingerprintImagePosition")))[0]);
}

absl::Status AddImageFields(pugi::xml_node record, int type, Resolution native_resolution,
                            RecordWriter& writer) {
  const pugi::xml_node image =
      FindChildWithAnyName(record, {"FingerprintImage", "FingerImpressionImage",
                                    "FrictionRidgeImage", "FingerImpressionImageDetail"});
  if (type == 4) {
    AddType4Fields(image, native_resolution, writer);
  } else {
    writer.AddField(12, GetImageProperty(image, "BitsPerPixelQuantity"));
    writer.AddField(13, JoinPositionCodes(image));
  }
  AddGeometryFields(image, 6, writer);
  const bool is_uncompressed =
      GetImageProperty(image, "CompressionAlgorithmText") == "NONE" ||
      ParseBoundedInt(GetImageProperty(image, "CompressionAlgorithmCode")) == 0;
  if (is_uncompressed) writer.AddField(11, "NONE");
  writer.AddField(
      18, JoinSubfields(image, "FingerprintImageFingerMissing", [](pugi::xml_node entry) {
        return JoinItems({JoinPositionCodes(entry), GetChildText(entry, "FingerMissingCode")});
      }));
  pugi::xml_node data_element = FindChild(image, "BinaryBase64Object");
  if (!data_element) data_element = FindChild(record, "Base64BinaryObject");
  ABSL_ASSIGN_OR_RETURN(const std::string data, DecodeBase64Element(data_element));
  writer.AddField(kDataField, data);
  return absl::OkStatus();
}

void AddIncitsFields(pugi::xml_node block, RecordWriter& writer) {
  const pugi::xml_node image = FindChild(block, "FingerImpressionImage");
  AddGeometryFields(image, 128, writer);
  writer.AddField(134, JoinPositionCodes(image));
  writer.AddField(
      137, JoinSubfields(block, "INCITSMinutia", [](pugi::xml_node minutia) {
        const pugi::xml_node location = FindChild(minutia, "INCITSMinutiaLocation");
        return JoinItems({"", GetChildText(location, "PositionHorizontalCoordinateValue"),
                          GetChildText(location, "PositionVerticalCoordinateValue"),
                          GetChildText(location, "ImageLocationThetaAngleMeasure"),
                          GetChildText(minutia, "INCITSMinutiaCategoryCode"),
                          GetChildText(minutia, "MinutiaQualityValue")});
      }));
}

void AddExtendedFields(pugi::xml_node block, RecordWriter& writer) {
  const pugi::xml_node region = FindChild(block, "FrictionRidgeImageRegionOfInterest");
  writer.AddField(300,
                  JoinItems({"", "", GetChildText(region, "ImageSegmentHorizontalOffsetMeasure"),
                             GetChildText(region, "ImageSegmentVerticalOffsetMeasure")}));
  const pugi::xml_node orientation = FindChild(block, "FingerprintImageFingerprintOrientation");
  writer.AddField(301, JoinItems({GetChildText(orientation, "OrientationAngleValue"),
                                  GetChildText(orientation, "OrientationAngleUncertaintyValue")}));
  writer.AddField(302, JoinSubfields(block, "MinutiaeFrictionRidgeLocation", JoinPositionCodes));
  writer.AddField(
      331, JoinSubfields(block, "EFSMinutia", [](pugi::xml_node minutia) {
        return JoinItems({GetChildText(minutia, "ImageLocationHorizontalCoordinateMeasure"),
                          GetChildText(minutia, "ImageLocationVerticalCoordinateMeasure"),
                          GetChildText(minutia, "ImageLocationThetaAngleMeasure"),
                          GetChildText(minutia, "EFSMinutiaCategoryCode")});
      }));
}

// Returns the item XXXXXYYYYYTTT, or an empty string, which is malformed, if a value is invalid.
std::string PackLegacyMinutia(pugi::xml_node minutia) {
  const auto x = ParseBoundedInt(GetChildText(minutia, "PositionHorizontalCoordinateValue"));
  const auto y = ParseBoundedInt(GetChildText(minutia, "PositionVerticalCoordinateValue"));
  const auto angle = ParseBoundedInt(GetChildText(minutia, "PositionThetaAngleMeasure"));
  return x && y && angle ? absl::StrFormat("%05d%05d%03d", *x, *y, *angle) : "";
}

void AddLegacyFields(pugi::xml_node block, RecordWriter& writer) {
  writer.AddField(6, JoinPositionCodes(block));
  writer.AddField(12,
                  JoinSubfields(FindChild(block, "MinutiaeNISTStandard"), "MinutiaDetail",
                                [](pugi::xml_node minutia) {
                                  return JoinItems({"", PackLegacyMinutia(minutia), "",
                                                    GetChildText(minutia, "MinutiaCategoryCode")});
                                }));
}

// Returns 0 if the type is unknown. NIEM 4 records have no RecordCategoryCode.
int GetRecordType(pugi::xml_node record) {
  if (GetLocalName(record) == "PackageFingerImpressionImageRecord") return 14;
  return ParseFirstItem(GetChildText(record, "RecordCategoryCode"));
}

// Returns a record of `type` in the traditional encoding, except that type 4 becomes type 14. A
// record that holds no finger is encoded without content, so that an error can still list its type.
absl::StatusOr<std::string> TranscodeRecord(pugi::xml_node record, int type,
                                            Resolution native_resolution) {
  if (type != 4 && IsBinaryRecordType(type)) return std::string("\0\0\0\4", 4);
  RecordWriter writer(type == 4 ? 14 : type);
  writer.AddField(2, GetRecordIdc(record));
  if (type == 4 || type == 13 || type == 14) {
    ABSL_RETURN_IF_ERROR(AddImageFields(record, type, native_resolution, writer));
  } else if (type == 9) {
    AddIncitsFields(FindChild(record, "INCITSMinutiae"), writer);
    AddExtendedFields(FindChild(record, "ExtendedFeatureSetMinutiae"), writer);
    AddLegacyFields(FindChild(record, "Minutiae"), writer);
  }
  return writer.Encode();
}

absl::StatusOr<std::string> TranscodeTransaction(pugi::xml_node root) {
  const pugi::xml_node resolutions =
      FindChild(FindChild(FindChild(root, "PackageInformationRecord"), "Transaction"),
                "TransactionImageResolutionDetails");
  const Resolution native_resolution =
      ParseNativeResolution(GetChildText(resolutions, "NativeScanningResolutionValue"),
                            GetChildText(resolutions, "NominalTransmittingResolutionValue"));
  std::string record_types = "1";
  std::string records;
  int record_count = 1;
  for (const pugi::xml_node record : root) {
    const int type = GetRecordType(record);
    if (type <= 1) continue;
    ABSL_RETURN_IF_ERROR(CheckTransactionRecordCount(++record_count));
    absl::StrAppendFormat(&record_types, "%c%d", kSubfieldSeparator, type == 4 ? 14 : type);
    ABSL_ASSIGN_OR_RETURN(const std::string bytes,
                          TranscodeRecord(record, type, native_resolution));
    records += bytes;
  }
  RecordWriter header(1);
  header.AddField(3, record_types);
  return header.Encode() + std::move(records);
}

}  // namespace

absl::StatusOr<FileContents> ParseNistItlXml(pugi::xml_node root) {
  ABSL_ASSIGN_OR_RETURN(std::string bytes, TranscodeTransaction(root));
  auto transaction = std::make_shared<const std::string>(std::move(bytes));
  ABSL_ASSIGN_OR_RETURN(FileContents contents, ParseNistItl(*transaction));
  contents.format = "ANSI/NIST-ITL XML";
  contents.decoded_buffers.push_back(std::move(transaction));
  return contents;
}

}  // namespace whorl::formats
