#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "matcher/tools/evaluation/matcher.h"
#include "matcher/tools/supervisor/external_algorithm.h"
#include "services/cli/command.h"

namespace whorl::command_line {

inline constexpr double kBytesPerMebibyte = 1 << 20;

// An algorithm to evaluate.
struct AlgorithmSpec {
  std::string name;
  evaluation::Matcher matcher;             // Used in an unsupervised evaluation.
  supervisor::AlgorithmCommands commands;  // Used in a supervised evaluation.
};

// The options of `evaluate` that select the algorithms and their resource limits.
struct AlgorithmOptions {
  std::vector<std::string> matcher_names;
  std::vector<std::string> external_names;
  std::vector<std::string> enroll_commands;
  std::vector<std::string> compare_commands;
  std::optional<std::string> category;
  std::optional<double> enroll_timeout_seconds;
  std::optional<double> compare_timeout_seconds;
  std::optional<double> max_memory_mib;
  std::optional<int> max_template_bytes;

  void DeclareOptions(Command command);

  // Returns whether each attempt runs in a subprocess, which an external algorithm or a limit
  // requires.
  bool IsSupervised() const;

  supervisor::AlgorithmLimits GetLimits() const;

  // Returns the external algorithms, followed by the built-in matchers. A positive `ppi` overrides
  // the sample resolution for supervised built-in matchers. Returns INVALID_ARGUMENT for missing or
  // invalid commands, or duplicate names.
  absl::StatusOr<std::vector<AlgorithmSpec>> ListAlgorithms(float ppi) const;
};

}  // namespace whorl::command_line
