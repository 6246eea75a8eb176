#include "services/cli/synthetic_subject.h"

#include <absl/strings/str_format.h>

#include <array>

#include "matcher/formats/image_codec.h"
#include "matcher/print/print_codec.h"
#include "matcher/tools/synth/synthetic_print.h"
#include "storage/shard/subject_key.h"

namespace whorl::command_line {

SyntheticSubject::SyntheticSubject(uint64_t seed, int64_t subject_number)
    : id_(absl::StrFormat("synth-%d-%07d", seed, subject_number)) {}

print::FingerPosition SyntheticSubject::GetFingerPosition(int finger_index) {
  constexpr std::array kPositionCodes = {2, 7, 1, 6, 3, 8, 4, 9, 5, 10};
  return print::ToFingerPosition(kPositionCodes[finger_index]);
}

absl::StatusOr<std::string> SyntheticSubject::RenderPng(
    int finger_index, uint64_t impression_number, const synth::SyntheticSensor& sensor) const {
  const synth::SyntheticFinger finger(shard::ComputeStableHash(id_) + finger_index);
  return formats::EncodePng(finger.RenderImpression(impression_number, sensor));
}

v1::Sample SyntheticSubject::MakeTemplateSample(int finger_index,
                                                uint64_t impression_number) const {
  v1::Sample sample;
  print::EncodePrint(
      synth::GenerateSyntheticPrint(shard::ComputeStableHash(id_), GetFingerPosition(finger_index),
                                    impression_number),
      *sample.mutable_whorl_template());
  return sample;
}

}  // namespace whorl::command_line
