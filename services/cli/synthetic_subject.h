#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>

#include "matcher/print/print.h"
#include "matcher/tools/synth/finger_image.h"
#include "whorl/v1/resources.pb.h"

namespace whorl::command_line {

// A subject of `synth` and `demo`, fully determined by `seed` and `subject_number`.
class SyntheticSubject {
 public:
  SyntheticSubject(uint64_t seed, int64_t subject_number);

  const std::string& id() const { return id_; }

  // Returns the position of `finger_index`, from 0 to 9. Fingers are ordered as systems that
  // capture fewer than ten select them: index fingers first, then thumbs.
  static print::FingerPosition GetFingerPosition(int finger_index);

  // Returns a PNG image of one impression of a finger.
  absl::StatusOr<std::string> RenderPng(int finger_index, uint64_t impression_number,
                                        const synth::SyntheticSensor& sensor = {}) const;

  // Returns a template of one impression of a finger. It is unrelated to the image of that finger.
  v1::Sample MakeTemplateSample(int finger_index, uint64_t impression_number) const;

 private:
  std::string id_;
};

}  // namespace whorl::command_line
