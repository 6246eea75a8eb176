#include "matcher/sample/sample.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "matcher/extract/quality.h"
#include "matcher/formats/card_template.h"
#include "matcher/formats/image_codec.h"
#include "matcher/formats/limits.h"
#include "matcher/formats/parse_file.h"
#include "matcher/formats/position_code.h"
#include "matcher/formats/validation.h"
#include "matcher/sample/card.h"
#include "matcher/sample/slap.h"

namespace whorl::sample {
namespace {

using formats::CheckFingerCount;
using formats::CountPixels;
using formats::DecodeImage;
using formats::FileContents;
using formats::GetFingerPositions;
using formats::GetPositionCodeName;
using formats::GetSingleFingerPosition;
using formats::ImageRecord;
using formats::IsPalmOrFoot;
using formats::kMaxPpi;
using formats::kMaxSamplePixels;
using formats::kMinPpi;
using formats::MinutiaeRecord;
using formats::ParseFile;
using formats::RawLayout;
using formats::Resolution;
using formats::ToPrint;
using print::FingerPosition;
using print::FingerprintFeatures;
using print::GetFingerPositionName;
using print::Image;

// A second scale outside this range produces a warning, for about 1 in 25 adult prints.
constexpr float kFineRidgeScale = 1.2F;
constexpr float kCoarseRidgeScale = 0.7F;

constexpr std::string_view kUnreadablePayloadKey = "whorl/unreadable";

absl::Status MarkUnreadable(absl::Status decoding_error) {
  decoding_error.SetPayload(kUnreadablePayloadKey, {});
  return decoding_error;
}

absl::Status ValidateMetadata(const Sample& sample) {
  if (sample.ppi != 0 && !(sample.ppi >= kMinPpi && sample.ppi <= kMaxPpi)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the resolution of %g ppi is outside the valid range of %g to %g",
                        sample.ppi, kMinPpi, kMaxPpi));
  }
  if (sample.position_code != 0 && GetFingerPositions(sample.position_code).empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("position ", sample.position_code, " is neither a finger nor a slap"));
  }
  return absl::OkStatus();
}

absl::Status CheckTotalPixels(const FileContents& contents) {
  if (CountTotalPixels(contents) <= kMaxSamplePixels) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the total size of the file's images exceeds the limit of ",
                   kMaxSamplePixels / 1'000'000, " million pixels"));
}

// Returns whether a caller's position filters the records instead of overriding their positions.
bool HasMultipleLabeledRecords(const FileContents& contents) {
  const auto is_labeled = [](const auto& record) { return record.position_code != 0; };
  return contents.record_count() > 1 &&
         (std::ranges::any_of(contents.image_records, is_labeled) ||
          std::ranges::any_of(contents.minutiae_records, is_labeled));
}

absl::Status MakePositionNotFoundError(int position_code) {
  return absl::InvalidArgumentError(absl::StrCat("the file contains several fingers, but no ",
                                                 GetPositionCodeName(position_code)));
}

bool HaveCommonFinger(int position_code, int other_code) {
  const std::vector<FingerPosition> other_fingers = GetFingerPositions(other_code);
  return std::ranges::any_of(GetFingerPositions(position_code), [&](FingerPosition finger) {
    return std::ranges::contains(other_fingers, finger);
  });
}

template <typename Record>
void ApplyMetadata(const Sample& sample, bool filter_by_position, std::vector<Record>& records) {
  if (filter_by_position) {
    std::erase_if(records, [&](const Record& record) {
      return !HaveCommonFinger(record.position_code, sample.position_code);
    });
  }
  for (Record& record : records) {
    record.resolution = Resolution{sample.ppi, sample.ppi}.ValueOr(record.resolution);
    if (sample.position_code != 0 && !filter_by_position) {
      record.position_code = sample.position_code;
    }
  }
}

absl::Status CheckIsFinger(int position_code) {
  if (!IsPalmOrFoot(position_code)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the record shows a palm, a whole hand or a foot (position ", position_code,
                   "), not a finger"));
}

absl::StatusOr<extract::ExtractionResult> ReadMinutiaeRecord(const MinutiaeRecord& record) {
  ABSL_ASSIGN_OR_RETURN(FingerprintFeatures print, ToPrint(record));
  ABSL_RETURN_IF_ERROR(extract::CheckMatchable(print));
  ABSL_RETURN_IF_ERROR(CheckIsFinger(record.position_code));
  print.quality = extract::ComputeQuality(print);
  return extract::ExtractionResult{.print = std::move(print)};
}

// Returns a warning if the declared resolution was overridden or the assumed one is implausible,
// otherwise an empty string.
std::string GetResolutionWarning(const Image& image, const FingerprintFeatures& print) {
  if (image.ppi_x > 0) {
    if (std::abs(print.source_ppi_x / image.ppi_x - 1) < 0.02F) {
      return "";  // A rounding difference.
    }
    return absl::StrFormat(
        "the declared resolution of %.0f ppi contradicts the ridge spacing: read at %.0f ppi",
        image.ppi_x, print.source_ppi_x);
  }
  const float scale =
      static_cast<float>(print.second_scale) / FingerprintFeatures::kSecondScaleUnit;
  if (scale == 0 || (scale >= kCoarseRidgeScale && scale <= kFineRidgeScale)) return "";
  return absl::StrFormat(
      "the resolution is unknown and was assumed to be %.0f ppi, at which the ridges are unusually "
      "%s; "
      "specify the resolution, because a wrong one can cause missed matches",
      print.source_ppi_x, scale > 1 ? "fine" : "coarse");
}

// Returns whether `image` has too few pixel transitions to contain a print. Such an image
// compresses to a very small file, so it must not trigger the expensive search for fingers.
bool IsBlank(const Image& image) {
  constexpr int kMinTransitionCount = 500;  // A print with five minutiae has over 1000.
  auto pixel = image.pixels.begin();
  for (int transition_count = 0; transition_count < kMinTransitionCount;
       ++transition_count, ++pixel) {
    pixel = std::adjacent_find(pixel, image.pixels.end(), std::not_equal_to());
    if (pixel == image.pixels.end()) return true;
  }
  return false;
}

// Treats the record's partial fingers as present, unless that leaves positions unknown.
std::vector<SampleFinger> ExtractRecordFingers(const Image& image, const ImageRecord& record) {
  std::vector<SampleFinger> fingers =
      ExtractFingers(image, record.position_code, record.missing_fingers);
  if (record.partial_fingers.empty() ||
      !std::ranges::contains(fingers, FingerPosition::kUnknown, &SampleFinger::position)) {
    return fingers;
  }
  std::vector<FingerPosition> missing_fingers = record.missing_fingers;
  std::ranges::copy(record.partial_fingers, std::back_inserter(missing_fingers));
  return ExtractFingers(image, record.position_code, missing_fingers);
}

void AppendWarning(std::string_view warning, SampleFinger& finger) {
  absl::StrAppend(&finger.warning, finger.warning.empty() || warning.empty() ? "" : "; ", warning);
}

std::vector<SampleFinger> ReadImageRecord(const ImageRecord& record) {
  const FingerPosition position = GetSingleFingerPosition(record.position_code);
  if (absl::Status status = CheckIsFinger(record.position_code); !status.ok()) {
    return {{.extraction = std::move(status)}};
  }
  absl::StatusOr<Image> decoded = DecodeImage(record);
  if (!decoded.ok())
    return {{.position = position, .extraction = MarkUnreadable(decoded.status())}};
  if (IsBlank(*decoded)) {
    return {{.position = position, .extraction = extract::NoFingerError("the image is blank")}};
  }
  const auto image = std::make_shared<const Image>(*std::move(decoded));
  std::vector<SampleFinger> fingers =
      ExtractCard(*image, record.position_code, record.missing_fingers);
  if (fingers.empty()) fingers = ExtractRecordFingers(*image, record);
  // Ignores the record of a single finger: MOSIP's encoder gives each the same two annotations.
  const auto is_declared_missing = [&](const SampleFinger& finger) {
    return position == FingerPosition::kUnknown && finger.position != FingerPosition::kUnknown &&
           std::ranges::contains(record.missing_fingers, finger.position);
  };
  // A stump or a bandage leaves a mark that is not a print.
  if (CheckAnyUsable(fingers).ok()) {
    std::erase_if(fingers, [&](const SampleFinger& finger) {
      return is_declared_missing(finger) && !finger.extraction.ok();
    });
  }
  for (SampleFinger& finger : fingers) {
    finger.image = image;
    if (!finger.extraction.ok()) continue;
    finger.extraction->print.position = finger.position;
    if (is_declared_missing(finger)) {
      AppendWarning(absl::StrCat(GetFingerPositionName(finger.position),
                                 " is declared missing, but its print is visible and was read"),
                    finger);
    }
    AppendWarning(GetResolutionWarning(*image, finger.extraction->print), finger);
  }
  return fingers;
}

}  // namespace

UnusableCause GetUnusableCause(const absl::Status& extraction_error) {
  if (extraction_error.GetPayload(kUnreadablePayloadKey)) return UnusableCause::kUnreadable;
  return extract::IsNoFingerError(extraction_error) ? UnusableCause::kNoFinger
                                                    : UnusableCause::kOther;
}

int64_t CountTotalPixels(const FileContents& contents) {
  int64_t pixel_count = 0;
  for (const ImageRecord& record : contents.image_records) {
    pixel_count += CountPixels(record).value_or(0);
  }
  return pixel_count;
}

absl::StatusOr<FileContents> ParseSample(const Sample& sample) {
  ABSL_RETURN_IF_ERROR(ValidateMetadata(sample));
  FileContents contents{.format = "raw pixels"};
  if (sample.raw_width != 0 || sample.raw_height != 0) {
    contents.image_records = {
        {.bytes = sample.bytes, .raw_layout = RawLayout{sample.raw_width, sample.raw_height}}};
  } else if (sample.is_compact_card) {
    ABSL_ASSIGN_OR_RETURN(contents, formats::ParseCompactCardTemplate(sample.bytes));
    contents.minutiae_records[0].position_code = sample.position_code;
    return contents;
  } else {
    ABSL_ASSIGN_OR_RETURN(contents, ParseFile(sample.bytes));
  }
  const bool filter_by_position = sample.position_code != 0 && HasMultipleLabeledRecords(contents);
  ApplyMetadata(sample, filter_by_position, contents.image_records);
  ApplyMetadata(sample, filter_by_position, contents.minutiae_records);
  if (contents.record_count() == 0) {
    return MakePositionNotFoundError(sample.position_code);
  }
  for (ImageRecord& record : contents.image_records) {
    record.missing_fingers.insert(record.missing_fingers.end(), sample.missing_fingers.begin(),
                                  sample.missing_fingers.end());
  }
  ABSL_RETURN_IF_ERROR(CheckTotalPixels(contents));
  return contents;
}

absl::StatusOr<std::vector<SampleFinger>> ReadSample(const Sample& sample) {
  ABSL_ASSIGN_OR_RETURN(const FileContents contents, ParseSample(sample));
  std::vector<std::vector<SampleFinger>> fingers_by_image(contents.image_records.size());
  tbb::parallel_for(size_t{0}, fingers_by_image.size(), [&](size_t i) {
    const ImageRecord& record = contents.image_records[i];
    fingers_by_image[i] = ReadImageRecord(record);
    if (sample.position_code == 0 || sample.position_code == record.position_code) return;
    // If a slap was selected for one of its fingers, drop its other fingers.
    std::erase_if(fingers_by_image[i], [&](const SampleFinger& finger) {
      return !HaveCommonFinger(static_cast<int>(finger.position), sample.position_code);
    });
  });

  std::vector<SampleFinger> fingers;
  for (std::vector<SampleFinger>& image_fingers : fingers_by_image) {
    std::ranges::move(image_fingers, std::back_inserter(fingers));
  }
  for (const MinutiaeRecord& record : contents.minutiae_records) {
    fingers.push_back({.position = GetSingleFingerPosition(record.position_code),
                       .extraction = ReadMinutiaeRecord(record)});
  }
  ABSL_RETURN_IF_ERROR(CheckFingerCount(fingers.size()));
  if (fingers.empty()) return MakePositionNotFoundError(sample.position_code);
  return fingers;
}

absl::Status CheckAnyUsable(const std::vector<SampleFinger>& fingers) {
  std::vector<std::string> reasons;
  for (const SampleFinger& finger : fingers) {
    if (finger.extraction.ok()) return absl::OkStatus();
    const bool include_position = fingers.size() > 1 && finger.position != FingerPosition::kUnknown;
    std::string reason =
        absl::StrCat(include_position ? GetFingerPositionName(finger.position) : "",
                     include_position ? ": " : "", finger.extraction.status().message());
    if (!std::ranges::contains(reasons, reason)) reasons.push_back(std::move(reason));
  }
  return absl::InvalidArgumentError(absl::StrJoin(reasons, "; "));
}

}  // namespace whorl::sample
