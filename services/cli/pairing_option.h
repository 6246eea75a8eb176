#pragma once

#include <string>

#include "matcher/tools/evaluation/experiment.h"
#include "services/cli/command.h"

namespace whorl::command_line {

// The option --pairs, which selects the pairs of files that an experiment compares.
struct PairingOption {
  std::string name = "fvc";

  void DeclareOptions(Command command) {
    command
        .AddOption("--pairs", &name,
                   "Pairing protocol; fvc uses only first impressions for non-mated pairs")
        .SetChoices({"fvc", "all"});
  }

  evaluation::PairingProtocol GetProtocol() const {
    return name == "all" ? evaluation::PairingProtocol::kAll : evaluation::PairingProtocol::kFvc;
  }
};

}  // namespace whorl::command_line
