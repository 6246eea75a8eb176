// `whorl algorithm` lets `whorl evaluate` supervise the built-in matchers like external algorithms.

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <string>
#include <vector>

#include "matcher/formats/validation.h"
#include "matcher/print/print_codec.h"
#include "matcher/tools/evaluation/matcher.h"
#include "services/cli/commands.h"
#include "services/cli/local_sample.h"

namespace whorl::command_line {
namespace {

using evaluation::Matcher;
using print::FingerprintFeatures;

// The template file omits the cylinders, which take less time to rebuild than a process takes to
// start.
struct AlgorithmEnrollCommand {
  std::string sample_file;
  std::string template_file;
  SampleOptions sample_options;

  void DeclareOptions(Command command) {
    command.AddOption("FILE", &sample_file, "Sample").SetRequired();
    command.AddOption("TEMPLATE", &template_file, "Output template file").SetRequired();
    sample_options.DeclareOptions(command);
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(const LocalSample file, LocalSample::Load(sample_file, sample_options));
    ABSL_RETURN_IF_ERROR(file.CheckNotOverwrittenBy(template_file));
    ABSL_ASSIGN_OR_RETURN(const std::vector<sample::SampleFinger> fingers, file.ExtractFingers());
    std::string bytes;
    for (const FingerprintFeatures& features : GetUsablePrints(fingers))
      print::EncodePrint(features, bytes);
    ABSL_RETURN_IF_ERROR(WriteOutputFile(template_file, bytes));
    return ExitStatus::kSuccess;
  }
};

absl::StatusOr<Matcher::Template> ReadTemplateFile(const Matcher& matcher,
                                                   const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadSampleFile(path));
  std::vector<FingerprintFeatures> prints;
  std::string_view remaining_bytes = bytes;
  do {
    absl::StatusOr<FingerprintFeatures> features = print::DecodePrint(remaining_bytes);
    if (!features.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(path, ": not a template written by `whorl algorithm enrol`"));
    }
    prints.push_back(*std::move(features));
    ABSL_RETURN_IF_ERROR(formats::CheckFingerCount(prints.size()));
  } while (!remaining_bytes.empty());
  return matcher.MakeTemplate(std::move(prints));
}

struct AlgorithmCompareCommand {
  std::string first_file;
  std::string second_file;
  std::string matcher_name{Matcher::kDefaultName};

  void DeclareOptions(Command command) {
    command.AddOption("TEMPLATE", &first_file, "First template file").SetRequired();
    command.AddOption("OTHER", &second_file, "Second template file").SetRequired();
    command.AddOption("--matcher", &matcher_name, "Matcher; see `whorl evaluate`")
        .SetChoices(Matcher::ListNames());
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(const Matcher matcher, Matcher::FromName(matcher_name));
    ABSL_ASSIGN_OR_RETURN(const Matcher::Template first_template,
                          ReadTemplateFile(matcher, first_file));
    ABSL_ASSIGN_OR_RETURN(const Matcher::Template second_template,
                          ReadTemplateFile(matcher, second_file));
    absl::PrintF("%.9g\n", static_cast<float>(matcher.Compare(first_template, second_template)));
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddAlgorithmCommand(Command parent) {
  Command algorithm =
      parent.AddSubcommand("algorithm", "Run Whorl as the two programs of a supervised evaluation");
  DefineCommand<AlgorithmEnrollCommand>(
      algorithm.AddSubcommand("enrol", "Write the template of a sample"));
  DefineCommand<AlgorithmCompareCommand>(
      algorithm.AddSubcommand("compare", "Print the comparison score of two templates"));
}

}  // namespace whorl::command_line
