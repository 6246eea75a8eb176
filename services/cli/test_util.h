#pragma once

#include <string>
#include <vector>

#include "storage/testing/test_files.h"

// Helpers for tests that run the `whorl` binary.
namespace whorl::command_line {

// Runs `whorl`, expects it to exit with `expected_exit_status`, and returns its standard output.
std::string RunAndGetOutput(std::vector<std::string> arguments, int expected_exit_status = 0);

// Runs `whorl`, expects it to exit with status 2, and returns its standard error.
std::string RunAndGetError(std::vector<std::string> arguments);

// A directory with impressions 1 and 2 of the synthetic fingers 1 and 2, named as `whorl evaluate`
// expects.
class SyntheticImageSet {
 public:
  SyntheticImageSet();

  std::string directory() const { return directory_.path(); }
  std::string GetImagePath(int finger_number, int impression_number) const;

 private:
  storage_testing::TemporaryDirectory directory_;
};

// Returns an image set that is rendered on first use and shared by all tests.
const SyntheticImageSet& GetSyntheticImageSet();

}  // namespace whorl::command_line
