#include "matcher/formats/nist_itl.h"

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "matcher/formats/byte_reader.h"
#include "matcher/formats/image_codec.h"
#include "matcher/formats/limits.h"
#include "matcher/formats/nist_itl_fields.h"
#include "matcher/formats/nist_itl_minutiae.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

using print::FingerPosition;
using print::kPrintPpi;
using print::ToFingerPosition;

constexpr std::string_view kNistItlFormat = "ANSI/NIST-ITL";

Resolution ParsePixelsPerMillimeter(std::string_view value) {
  float density = 0;
  return absl::SimpleAtof(value, &density) ? MakeResolutionFromPpi(density * 25.4f, 0)
                                           : Resolution{};
}

// Consumes one record.
absl::StatusOr<std::string_view> ReadTransactionRecord(ByteReader& reader, int type) {
  uint32_t length = 0;
  if (IsBinaryRecordType(type)) {
    length = reader.PeekUint32();
  } else {
    constexpr size_t kMaxLengthFieldBytes = 32;
    const std::string_view prefix = reader.remaining().substr(0, kMaxLengthFieldBytes);
    if (!prefix.contains(kFieldSeparator) || !absl::SimpleAtoi(TaggedFields(prefix)[1], &length)) {
      length = 0;
    }
  }
  const std::string_view record = reader.ReadBytes(length);
  if (!record.empty()) return record;
  return absl::InvalidArgumentError(absl::StrCat(
      "the ", kNistItlFormat, " transaction is truncated or corrupt at a record of type ", type));
}

// Accumulates the records of a transaction and resolves the references between them.
class TransactionParser {
 public:
  explicit TransactionParser(const TaggedFields& header)
      : native_resolution_(ParseNativeResolution(header[11], header[12])) {}

  absl::Status AddRecord(int type, std::string_view record) {
    record_types_.insert(type);
    if (type == 2) AddMissingFingers(TaggedFields(record)[84]);  // Field 2.084, defined by the FBI.
    if (type == 4) ABSL_RETURN_IF_ERROR(AddBinaryImage(ByteReader(record)));
    if (type == 9) minutiae_records_.push_back(record);
    if (type == 13 || type == 14) AddTaggedImage(type, TaggedFields(record));
    return CheckFingerCount(image_records_.size() + minutiae_records_.size());
  }

  absl::StatusOr<FileContents> BuildContents() {
    FileContents contents{.format = kNistItlFormat, .image_records = image_records_};
    for (ImageRecord& image : contents.image_records) {
      image.missing_fingers.assign(missing_fingers_.begin(), missing_fingers_.end());
      image.partial_fingers.assign(partial_fingers_.begin(), partial_fingers_.end());
    }
    for (const std::string_view record : minutiae_records_) {
      const TaggedFields fields(record);
      ABSL_ASSIGN_OR_RETURN(std::optional<MinutiaeRecord> minutiae,
                            ParseType9Record(fields, metadata_by_idc_[ParseFirstItem(fields[2])]));
      if (minutiae) contents.minutiae_records.push_back(*std::move(minutiae));
    }
    if (contents.record_count() == 0) return MakeNoFingerRecordError();
    return contents;
  }

 private:
  void AddMissingFingers(std::string_view value) {
    for (const std::string_view subfield : SplitSubfields(value)) {
      const std::string_view reason = SplitItems(subfield)[1];
      const FingerPosition finger = ToFingerPosition(ParseFirstItem(subfield));
      if (reason == "UP") missing_fingers_.insert(finger);  // Unable to print.
      if (reason == "XX") partial_fingers_.insert(finger);  // A partial print, or an amputation.
    }
  }

  absl::Status AddBinaryImage(ByteReader reader) {
    reader.SkipBytes(4);
    ImageMetadata& image_metadata = metadata_by_idc_[reader.ReadUint8()];
    reader.SkipBytes(1);  // Impression type.
    const int primary_position = reader.ReadUint8();
    image_metadata.position_code = primary_position == 255 ? 0 : primary_position;
    reader.SkipBytes(5);  // Alternative positions.
    image_metadata.resolution =
        reader.ReadUint8() == 0 ? Resolution{kPrintPpi, kPrintPpi} : native_resolution_;
    image_metadata.width = reader.ReadUint16();
    image_metadata.height = reader.ReadUint16();
    const bool is_compressed = reader.ReadUint8() != 0;
    if (reader.has_overrun()) return MakeTruncationError(kNistItlFormat);
    AddImage(image_metadata, reader.remaining(), is_compressed, 8);
    return absl::OkStatus();
  }

  void AddTaggedImage(int type, const TaggedFields& fields) {
    if (type == 14) AddMissingFingers(fields[18]);
    ImageMetadata& image_metadata = metadata_by_idc_[ParseFirstItem(fields[2])];
    image_metadata = {
        .width = ParseFirstItem(fields[6]),
        .height = ParseFirstItem(fields[7]),
        .resolution = MakeResolutionFromScaleUnit(
            ParseFirstItem(fields[8]), ParseFirstItem(fields[9]), ParseFirstItem(fields[10])),
        .position_code = ParsePositionField(fields[13])};
    const bool is_compressed = fields[11] != "NONE";
    std::string_view data = fields[kDataField];
    // Some encoders write the data field twice, and only the second contains the image.
    if (const size_t duplicate_tag_offset = data.find(".999:");
        is_compressed && !DetectImageFormat(data) &&
        duplicate_tag_offset != std::string_view::npos) {
      data.remove_prefix(duplicate_tag_offset + 5);
    }
    AddImage(image_metadata, data, is_compressed, ParseFirstItem(fields[12]));
  }

  // Ignores empty `data`, as in the record of an amputated finger.
  void AddImage(const ImageMetadata& image_metadata, std::string_view data, bool is_compressed,
                int bit_depth) {
    if (data.empty()) return;
    ImageRecord& image =
        image_records_.emplace_back(ImageRecord{.bytes = data,
                                                .resolution = image_metadata.resolution,
                                                .position_code = image_metadata.position_code});
    if (!is_compressed) {
      image.raw_layout = RawLayout{image_metadata.width, image_metadata.height, bit_depth};
    }
  }

  absl::Status MakeNoFingerRecordError() const {
    const auto append_type = [](std::string* output, int type) {
      absl::StrAppend(output, ", type-", type);
      if (type == 3) output->append(" (obsolete: low-resolution prints)");
      if (type == 5 || type == 6) output->append(" (obsolete: binary prints)");
      if (type == 9) output->append(" (without minutiae in a standard block)");
    };
    return absl::InvalidArgumentError(absl::StrCat(
        "the ", kNistItlFormat, " transaction contains no finger image or minutiae of record ",
        "type 4, 9, 13 or 14; its records are type-1",
        absl::StrJoin(record_types_, "", append_type)));
  }

  Resolution native_resolution_;
  absl::btree_set<int> record_types_;
  absl::btree_set<FingerPosition> missing_fingers_;
  absl::btree_set<FingerPosition> partial_fingers_;
  absl::btree_map<int, ImageMetadata> metadata_by_idc_;
  std::vector<ImageRecord> image_records_;
  std::vector<std::string_view> minutiae_records_;
};

}  // namespace

bool IsNistItl(std::string_view bytes) {
  return std::ranges::any_of(std::array{"1.001:", "1.01:", "1.1:", "01.001:"},
                             [&](std::string_view tag) { return bytes.starts_with(tag); });
}

Resolution ParseNativeResolution(std::string_view scanning_density,
                                 std::string_view transmitting_density) {
  return ParsePixelsPerMillimeter(transmitting_density)
      .ValueOr(ParsePixelsPerMillimeter(scanning_density));
}

absl::Status CheckTransactionRecordCount(int record_count) {
  if (record_count <= kMaxTransactionRecords) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the transaction exceeds the limit of ", kMaxTransactionRecords, " records"));
}

absl::StatusOr<FileContents> ParseNistItl(std::string_view bytes) {
  ByteReader reader(bytes);
  ABSL_ASSIGN_OR_RETURN(const std::string_view first_record, ReadTransactionRecord(reader, 1));
  const TaggedFields header(first_record);
  TransactionParser parser(header);
  // Field 1.003 lists the record types in order, starting with this type-1 record.
  int record_count = 0;
  for (const std::string_view entry : SplitSubfields(header[3])) {
    if (record_count++ == 0) continue;
    ABSL_RETURN_IF_ERROR(CheckTransactionRecordCount(record_count));
    const int type = ParseFirstItem(entry);
    ABSL_ASSIGN_OR_RETURN(const std::string_view record, ReadTransactionRecord(reader, type));
    ABSL_RETURN_IF_ERROR(parser.AddRecord(type, record));
  }
  return parser.BuildContents();
}

}  // namespace whorl::formats
