#include "services/cli/test_util.h"

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include <utility>

#include "services/cli/synthetic_subject.h"
#include "services/testing/programs.h"

namespace whorl::command_line {

std::string RunAndGetOutput(std::vector<std::string> arguments, int expected_exit_status) {
  const test_support::CommandResult result = test_support::RunWhorl(std::move(arguments));
  EXPECT_EQ(result.exit_status, expected_exit_status)
      << result.standard_output << result.standard_error;
  return result.standard_output;
}

std::string RunAndGetError(std::vector<std::string> arguments) {
  const test_support::CommandResult result = test_support::RunWhorl(std::move(arguments));
  EXPECT_EQ(result.exit_status, 2) << result.standard_output << result.standard_error;
  return result.standard_error;
}

SyntheticImageSet::SyntheticImageSet() {
  for (const int finger_number : {1, 2}) {
    const SyntheticSubject subject(/*seed=*/1, finger_number);
    for (const int impression_number : {1, 2}) {
      storage_testing::WriteFile(GetImagePath(finger_number, impression_number),
                                 subject.RenderPng(/*finger_index=*/0, impression_number).value());
    }
  }
}

std::string SyntheticImageSet::GetImagePath(int finger_number, int impression_number) const {
  return directory_ / absl::StrCat(finger_number, "_", impression_number, ".png");
}

const SyntheticImageSet& GetSyntheticImageSet() {
  static const SyntheticImageSet image_set;
  return image_set;
}

}  // namespace whorl::command_line
