#include "services/cli/algorithm_options.h"

#include <absl/container/flat_hash_set.h>
#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <filesystem>

#include "matcher/tools/supervisor/supervised_process.h"

namespace whorl::command_line {
namespace {

using evaluation::Matcher;
using supervisor::AlgorithmCommands;

// Returns the `whorl algorithm` commands for `matcher_name`. They read the original files only if
// `use_original_files` is true, so that they get the same input as the external algorithms.
absl::StatusOr<AlgorithmCommands> MakeBuiltInCommands(std::string_view matcher_name,
                                                      bool use_original_files, float ppi) {
  std::error_code error;
  const std::filesystem::path executable = std::filesystem::canonical("/proc/self/exe", error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot resolve /proc/self/exe");
  const std::string prefix =
      absl::StrCat("exec ", supervisor::QuoteShellWord(executable.string()), " algorithm ");
  std::string input_arguments = use_original_files ? "{file}" : "{png}";
  if (ppi > 0) absl::StrAppend(&input_arguments, " --ppi ", ppi);
  return AlgorithmCommands{
      absl::StrCat(prefix, "enrol ", input_arguments, " {template}"),
      absl::StrCat(prefix, "compare {template} {other} --matcher ", matcher_name)};
}

}  // namespace

void AlgorithmOptions::DeclareOptions(Command command) {
  command
      .AddOption(
          "--matcher", &matcher_names,
          "The server's matcher (default) or baselines from Ferrara's thesis; several are ranked")
      .SetCommaSeparated()
      .SetChoices(Matcher::ListNames());
  command
      .AddOption("--algorithm", &external_names,
                 "Name of an external algorithm to rank; repeatable")
      .SetValueName("NAME");
  command
      .AddOption(
          "--enrol", &enroll_commands,
          "Shell command of --algorithm that reads {png}, {pgm} or {file} and writes {template}")
      .SetValueName("COMMAND");
  command
      .AddOption("--compare", &compare_commands,
                 "Shell command of --algorithm that prints the score of {template} against {other} "
                 "or a sample")
      .SetValueName("COMMAND");
  command
      .AddOption("--category", &category,
                 "FVC2006 category, which sets the default limits (default: open)")
      .SetChoices({"open", "light"});
  command
      .AddOption("--enrol-seconds", &enroll_timeout_seconds,
                 "Enrollment timeout (open: 10, light: 0.3)")
      .SetRange(1e-3, 1e5);
  command
      .AddOption("--compare-seconds", &compare_timeout_seconds,
                 "Comparison timeout (open: 5, light: 0.1)")
      .SetRange(1e-3, 1e5);
  command.AddOption("--memory-mib", &max_memory_mib, "Memory limit (open: 4096, light: 4)")
      .SetRange(1, 1e7);
  command
      .AddOption("--template-bytes", &max_template_bytes,
                 "Template size limit (open: 67108864, light: 2048)")
      .SetRange(1, 1e9);
}

bool AlgorithmOptions::IsSupervised() const {
  return !external_names.empty() || category || enroll_timeout_seconds || compare_timeout_seconds ||
         max_memory_mib || max_template_bytes;
}

supervisor::AlgorithmLimits AlgorithmOptions::GetLimits() const {
  supervisor::AlgorithmLimits limits =
      category == "light" ? supervisor::kLightLimits : supervisor::kOpenLimits;
  if (enroll_timeout_seconds) limits.enrollment_timeout = absl::Seconds(*enroll_timeout_seconds);
  if (compare_timeout_seconds) limits.comparison_timeout = absl::Seconds(*compare_timeout_seconds);
  if (max_memory_mib) limits.max_memory_bytes = *max_memory_mib * kBytesPerMebibyte;
  if (max_template_bytes) limits.max_template_bytes = *max_template_bytes;
  return limits;
}

absl::StatusOr<std::vector<AlgorithmSpec>> AlgorithmOptions::ListAlgorithms(float ppi) const {
  const size_t external_count = external_names.size();
  if (enroll_commands.size() != external_count || compare_commands.size() != external_count) {
    return absl::InvalidArgumentError("each --algorithm requires one --enrol and one --compare");
  }
  std::vector<AlgorithmSpec> algorithms;
  bool use_original_files = true;
  for (size_t i = 0; i < external_count; ++i) {
    const AlgorithmSpec& algorithm = algorithms.emplace_back(AlgorithmSpec{
        .name = external_names[i], .commands = {enroll_commands[i], compare_commands[i]}});
    if (const absl::Status status = algorithm.commands.ValidatePlaceholders(); !status.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(algorithm.name, ": ", status.message()));
    }
    use_original_files = use_original_files && algorithm.commands.ReadsOriginalFiles();
  }
  std::vector<std::string> built_in_names = matcher_names;
  if (built_in_names.empty()) built_in_names.emplace_back(Matcher::kDefaultName);
  for (const std::string& name : built_in_names) {
    AlgorithmSpec& algorithm =
        algorithms.emplace_back(name == Matcher::kDefaultName ? "whorl" : name);
    ABSL_ASSIGN_OR_RETURN(algorithm.matcher, Matcher::FromName(name));
    if (!IsSupervised()) continue;
    ABSL_ASSIGN_OR_RETURN(algorithm.commands, MakeBuiltInCommands(name, use_original_files, ppi));
    algorithm.commands.is_calibrated = algorithm.matcher.is_calibrated();
  }
  absl::flat_hash_set<std::string_view> unique_names;
  for (const AlgorithmSpec& algorithm : algorithms) {
    if (unique_names.insert(algorithm.name).second) continue;
    return absl::InvalidArgumentError(absl::StrCat("duplicate algorithm name: ", algorithm.name));
  }
  return algorithms;
}

}  // namespace whorl::command_line
