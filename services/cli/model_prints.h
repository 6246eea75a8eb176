#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "matcher/print/print.h"
#include "services/cli/command.h"
#include "services/cli/local_sample.h"

namespace whorl::command_line {

// The options of `whorl model` that select the images on which a model's parameters are measured.
struct ModelPrintOptions {
  std::string directory;
  SampleOptions sample_options;

  void DeclareOptions(Command command);
  bool has_directory() const { return !directory.empty(); }

  // Returns the first usable finger of `file_name` in `directory`, or INVALID_ARGUMENT if the file
  // is not an image. Thread-safe.
  absl::StatusOr<print::FingerprintFeatures> ReadPrint(const std::string& file_name) const;
};

}  // namespace whorl::command_line
