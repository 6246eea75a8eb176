#include "services/samples/proto_conversion.h"

#include <absl/status/status_macros.h>

#include <string>

#include "matcher/formats/minutiae_record.h"
#include "matcher/print/print_codec.h"
#include "services/common/base/errors.h"

namespace whorl::samples {

using formats::EncodeMinutiaeRecord;
using formats::MinutiaeFormat;
using print::EncodePrint;
using print::FingerprintFeatures;

absl::StatusOr<v1::Print> ToPrintProto(const FingerprintFeatures& features,
                                       v1::TemplateFormat format) {
  v1::Print message;
  message.set_position(static_cast<v1::FingerPosition>(features.position));
  message.set_quality(features.quality);
  std::string& bytes = *message.mutable_template_data();
  if (format == v1::TEMPLATE_FORMAT_WHORL) {
    EncodePrint(features, bytes);
  } else if (format == v1::TEMPLATE_FORMAT_ISO_19794_2_2005) {
    ABSL_ASSIGN_OR_RETURN(bytes, EncodeMinutiaeRecord({&features, 1}, MinutiaeFormat::kIso2005));
  } else if (format == v1::TEMPLATE_FORMAT_ANSI_378_2004) {
    ABSL_ASSIGN_OR_RETURN(bytes, EncodeMinutiaeRecord({&features, 1}, MinutiaeFormat::kAnsi2004));
  } else if (format != v1::TEMPLATE_FORMAT_UNSPECIFIED) {
    return base::InvalidFieldError("unknown template format ", format);
  }
  return message;
}

FingerScoreList ToFingerScoreProtos(const score::SubjectScore& subject_score,
                                    std::span<const score::Encounter> encounters) {
  FingerScoreList scores;
  for (const score::FingerScore& finger_score : subject_score.fingers) {
    v1::FingerScore& message = *scores.Add();
    message.set_finger_index(finger_score.probe_finger_index);
    message.set_position(
        static_cast<v1::FingerPosition>(encounters[finger_score.encounter_index]
                                            .fingers[finger_score.reference_finger_index]
                                            .print.position));
    message.set_score(finger_score.score);
  }
  return scores;
}

}  // namespace whorl::samples
