#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

namespace whorl::matcher_testing {

// A fixture for tests on real fingerprints. Skips the test unless the environment variable
// WHORL_DATA names the data directory.
class RealDataTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const char* directory = std::getenv("WHORL_DATA");
    if (directory == nullptr || *directory == '\0') GTEST_SKIP() << "WHORL_DATA is not set";
    data_directory_ = directory;
  }

  // Returns `relative_path` resolved against the data directory.
  std::filesystem::path GetDataPath(const std::filesystem::path& relative_path) const {
    return data_directory_ / relative_path;
  }

  // Returns the contents of a data file. Fails the test if the file cannot be opened.
  std::string ReadDataFile(const std::filesystem::path& relative_path) const {
    std::ifstream file(GetDataPath(relative_path), std::ios::binary);
    EXPECT_TRUE(file.is_open()) << relative_path;
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  std::filesystem::path data_directory_;
};

}  // namespace whorl::matcher_testing
