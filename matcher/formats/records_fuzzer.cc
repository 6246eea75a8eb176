// Fuzzes the parsers of minutiae records, card templates, image records and containers, and the raw
// decoder.

#include <absl/log/check.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "matcher/formats/card_template.h"
#include "matcher/formats/image_codec.h"
#include "matcher/formats/minutiae_record.h"
#include "matcher/formats/parse_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace whorl::formats;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (DetectImageFormat(bytes)) return 0;
  const auto contents = HasKnownSignature(bytes) || bytes.starts_with('<')
                            ? ParseFile(bytes)
                            : ParseCompactCardTemplate(bytes);
  if (!contents.ok()) return 0;
  for (const ImageRecord& record : contents->image_records) {
    if (!DetectImageFormat(record.bytes)) DecodeImage(record).IgnoreError();
  }
  for (const MinutiaeRecord& record : contents->minutiae_records) {
    const auto print = ToPrint(record);
    if (!print.ok()) continue;
    // Every accepted record must round-trip.
    const auto encoded = EncodeMinutiaeRecord({&*print, 1}, MinutiaeFormat::kIso2011);
    CHECK(ParseFile(encoded.value()).value().minutiae_records[0].minutiae == print->minutiae);
  }
  return 0;
}
