#pragma once

#include "services/cli/command.h"

namespace whorl::faults {

// Adds one subcommand for each scripted incident. Each prints what it measured, and exits with 1 if
// the service did not meet its target; see docs/cluster.md.
void AddScenarioCommands(command_line::Command program);

}  // namespace whorl::faults
