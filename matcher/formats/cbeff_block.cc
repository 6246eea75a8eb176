#include "matcher/formats/cbeff_block.h"

#include <absl/status/status_macros.h>

#include <utility>
#include <vector>

#include "matcher/formats/image_record.h"
#include "matcher/formats/iso_39794.h"
#include "matcher/formats/minutiae_record.h"
#include "matcher/formats/position_code.h"
#include "matcher/formats/validation.h"

namespace whorl::formats {
namespace {

template <typename Record>
void AppendRecords(std::vector<Record> records, int subtype_position_code,
                   std::vector<Record>& output) {
  for (Record& record : records) {
    const bool is_only_finger =
        records.size() == 1 &&
        GetSingleFingerPosition(record.position_code) != print::FingerPosition::kUnknown;
    if (subtype_position_code != 0 && (record.position_code == 0 || is_only_finger)) {
      record.position_code = subtype_position_code;
    }
    output.push_back(std::move(record));
  }
}

}  // namespace

bool IsFingerRecord(std::string_view bytes) {
  return bytes.starts_with(kMinutiaeRecordMagic) || bytes.starts_with(kImageRecordMagic) ||
         IsIso39794Record(bytes);
}

absl::StatusOr<FileContents> ParseFingerRecord(std::string_view bytes) {
  if (bytes.starts_with(kMinutiaeRecordMagic)) return ParseMinutiaeRecord(bytes);
  if (bytes.starts_with(kImageRecordMagic)) return ParseImageRecord(bytes);
  return ParseIso39794Record(bytes);
}

absl::Status AppendDataBlock(std::string_view block, int subtype_position_code,
                             FileContents& contents) {
  // If the block is no image either, decoding reports an error for this finger only.
  FileContents block_contents{.image_records = {{.bytes = block}}};
  if (IsFingerRecord(block)) {
    ABSL_ASSIGN_OR_RETURN(block_contents, ParseFingerRecord(block));
  }
  AppendRecords(std::move(block_contents.image_records), subtype_position_code,
                contents.image_records);
  AppendRecords(std::move(block_contents.minutiae_records), subtype_position_code,
                contents.minutiae_records);
  return CheckFingerCount(contents.record_count());
}

}  // namespace whorl::formats
