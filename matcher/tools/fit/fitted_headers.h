#pragma once

#include <absl/status/status.h>

#include <filesystem>

#include "matcher/tools/fit/cascade_fit.h"
#include "matcher/tools/fit/score_fit.h"

// Writers of the generated fitted.h files. The output needs clang-format. Each returns INTERNAL if
// a file cannot be written.
namespace whorl::fit {

// Overwrites fitted.h in the subdirectories compare, score and extract of `matcher_directory`.
absl::Status WriteScoreHeaders(const ScoreParameters& parameters,
                               const std::filesystem::path& matcher_directory);

// Overwrites fitted.h in the subdirectory index of `matcher_directory`.
absl::Status WriteCascadeHeader(const CascadeParameters& parameters,
                                const std::filesystem::path& matcher_directory);

}  // namespace whorl::fit
