#pragma once

#include <string>

#include "services/cli/command.h"

namespace whorl::command_line {

// Declares the option `name` for a request's false match rate or false positive identification
// rate.
inline void AddErrorRateOption(Command command, const std::string& name, double* rate,
                               const std::string& help) {
  constexpr double kMinRate = 1e-30;
  constexpr double kMaxRate = 0.999999;
  command.AddOption(name, rate, help).SetRange(kMinRate, kMaxRate).SetValueName("RATE");
}

}  // namespace whorl::command_line
