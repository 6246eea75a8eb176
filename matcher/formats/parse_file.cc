#include "matcher/formats/parse_file.h"

#include <absl/status/status_macros.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "matcher/formats/cbeff_block.h"
#include "matcher/formats/cbeff_xml.h"
#include "matcher/formats/image_codec.h"
#include "matcher/formats/limits.h"
#include "matcher/formats/nist_itl.h"
#include "matcher/formats/nist_itl_xml.h"
#include "matcher/formats/passport_dg3.h"
#include "matcher/formats/validation.h"
#include "matcher/formats/xml.h"

namespace whorl::formats {
namespace {

// The base64 prefixes of ISO records, WSQ, PNG, JPEG and XML, and the prefix of a data URL. Clients
// that copy a sample from JSON or XML may omit to decode it.
constexpr std::string_view kBase64Prefixes[] = {"Rk1SA", "RklSA",   "/6D/", "iVBORw",
                                                "/9j/",  "PD94bWw", "data:"};

absl::Status MakeUnknownFormatError(std::string_view bytes) {
  for (const std::string_view prefix : kBase64Prefixes) {
    if (bytes.starts_with(prefix)) {
      return absl::InvalidArgumentError("the file is base64 text: decode it and send the bytes");
    }
  }
  return absl::InvalidArgumentError(
      "unknown format; supported formats are PNG, TIFF, BMP, JPEG, JPEG 2000, PGM, WSQ, ISO "
      "19794-2, ANSI 378, ISO 19794-4, ISO 39794-4, ANSI/NIST-ITL, CBEFF XML, passport DG3, "
      "compact card templates if that format is specified, and raw pixels with their "
      "width and height (for a file, in its name, as in left-400x500.gray)");
}

absl::StatusOr<FileContents> ParseXmlContainer(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const pugi::xml_document document, ParseXml(bytes));
  const pugi::xml_node root = document.document_element();
  const std::string_view root_name = GetLocalName(root);
  if (root_name == kCbeffXmlRootName) return ParseCbeffXml(root);
  if (root_name == kNistItlXmlRootName) return ParseNistItlXml(root);
  constexpr size_t kMaxQuotedNameBytes = 64;
  return absl::InvalidArgumentError(
      absl::StrCat("unknown format: the XML root element is \"",
                   absl::CHexEscape(root_name.substr(0, kMaxQuotedNameBytes)), "\"; expected ",
                   kCbeffXmlRootName, " (CBEFF) or ", kNistItlXmlRootName, " (ANSI/NIST-ITL)"));
}

bool HasXmlContainerRoot(std::string_view prefix) {
  if (!IsXml(prefix)) return false;
  const std::string root_name = GetXmlRootName(prefix.substr(0, kSignatureBytes));
  return root_name == kCbeffXmlRootName || root_name == kNistItlXmlRootName;
}

absl::StatusOr<FileContents> ParseBySignature(std::string_view bytes) {
  if (IsFingerRecord(bytes)) return ParseFingerRecord(bytes);
  if (IsPassportDg3(bytes)) return ParsePassportDg3(bytes);
  if (IsXml(bytes)) return ParseXmlContainer(bytes);
  if (IsNistItl(bytes)) return ParseNistItl(bytes);
  const std::optional<std::string_view> format = DetectImageFormat(bytes);
  if (!format) return MakeUnknownFormatError(bytes);
  FileContents contents{.format = *format};
  const int page_count = CountPages(bytes, kMaxSampleFingers + 1);
  for (int page_index = 0; page_index < page_count; ++page_index) {
    contents.image_records.push_back({.bytes = bytes, .page_index = page_index});
  }
  return contents;
}

}  // namespace

bool HasKnownSignature(std::string_view prefix) {
  return IsFingerRecord(prefix) || IsPassportDg3(prefix) || HasXmlContainerRoot(prefix) ||
         IsNistItl(prefix) || DetectImageFormat(prefix);
}

std::optional<RawLayout> ParseRawLayoutFromFileName(std::string_view file_name, size_t byte_count) {
  for (const std::string_view token : absl::StrSplit(file_name, absl::ByAnyChar("-_. "))) {
    const std::pair<std::string_view, std::string_view> dimensions =
        absl::StrSplit(token, absl::ByAnyChar("xX"));
    RawLayout layout;
    if (absl::SimpleAtoi(dimensions.first, &layout.width) &&
        absl::SimpleAtoi(dimensions.second, &layout.height) &&
        static_cast<size_t>(layout.width) * layout.height == byte_count) {
      return layout;
    }
  }
  return std::nullopt;
}

absl::StatusOr<FileContents> ParseFile(std::string_view bytes) {
  if (bytes.empty()) return absl::InvalidArgumentError("the file is empty (0 bytes)");
  if (bytes.size() > kMaxSampleBytes) {
    return absl::InvalidArgumentError(absl::StrCat("the file size of ", bytes.size(),
                                                   " bytes exceeds the limit of ",
                                                   kMaxSampleBytes >> 20, " MiB"));
  }
  ABSL_ASSIGN_OR_RETURN(FileContents contents, ParseBySignature(bytes));
  const size_t record_count = contents.record_count();
  if (record_count == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the ", contents.format, " file contains no finger record"));
  }
  ABSL_RETURN_IF_ERROR(CheckFingerCount(record_count));
  return contents;
}

}  // namespace whorl::formats
