#include "services/cli/model_prints.h"

#include <absl/status/status_macros.h>

namespace whorl::command_line {

void ModelPrintOptions::DeclareOptions(Command command) {
  command
      .AddOption("--prints", &directory,
                 "Measure the model's parameters on these images, and compare with its predictions")
      .SetValueName("DIR");
  sample_options.DeclareOptions(command);
}

absl::StatusOr<print::FingerprintFeatures> ModelPrintOptions::ReadPrint(
    const std::string& file_name) const {
  ABSL_ASSIGN_OR_RETURN(
      const auto fingers,
      ExtractFingersFromFile(std::filesystem::path(directory) / file_name, sample_options));
  print::FingerprintFeatures features = GetUsablePrints(fingers)[0];
  if (!features.field.empty()) return features;
  return absl::InvalidArgumentError(
      "the model requires an image: a minutiae record has no foreground area");
}

}  // namespace whorl::command_line
