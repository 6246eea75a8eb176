#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>
#include <vector>

#include "matcher/print/image.h"
#include "matcher/tools/scanner/compliance.h"
#include "services/cli/command.h"
#include "services/cli/local_sample.h"

// Loading and measurement of the input images of `whorl scanner`.
namespace whorl::command_line {

// Decodes the image at `path` without normalizing it. Returns INVALID_ARGUMENT unless the file
// contains exactly one image. Error messages include `path`.
absl::StatusOr<print::Image> LoadSingleImage(const std::filesystem::path& path,
                                             const SampleOptions& options);

// Sets the resolution of `image` to 500 ppi if it is unknown. Returns whether it was unknown.
bool ApplyDefaultResolution(print::Image& image);

// The options that list the images of one scanner: fingers, and test targets with their properties.
struct ScannerImageOptions {
  std::vector<std::string> print_paths;  // Files and directories.
  std::string dark_target;
  std::string light_target;
  std::vector<std::string> step_targets;    // REFLECTANCE=FILE
  std::vector<std::string> sine_targets;    // FREQUENCY:MODULATION=FILE
  std::vector<std::string> bar_targets;     // FREQUENCY=FILE
  std::vector<std::string> ruling_targets;  // FREQUENCY=FILE
  SampleOptions sample_options;

  void DeclareOptions(Command command);
};

struct MeasuredScanner {
  scanner::ScannerMeasurements measurements;
  std::vector<std::string> print_files;  // Parallel to `measurements.prints`.
};

// Measures all images of `options`. Fails on any unusable image, because a compliance check must
// not be based on a subset of its inputs.
absl::StatusOr<MeasuredScanner> MeasureScanner(const ScannerImageOptions& options);

}  // namespace whorl::command_line
