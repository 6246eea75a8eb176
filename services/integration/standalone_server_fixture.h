#pragma once

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "services/testing/error_matchers.h"
#include "services/testing/programs.h"
#include "services/testing/test_cluster.h"
#include "storage/testing/test_files.h"
#include "storage/testing/wait_until.h"

namespace whorl::integration {

// Runs `whorl serve` with all roles in a child process, and runs commands against it.
class StandaloneServerTest : public testing::Test {
 protected:
  void SetUp() override {
    server_.data_directory = directory_ / "data";
    server_.log_path = directory_ / "log";
    server_.command = {
        test_support::kWhorlProgram,          "serve",       "--data=" + server_.data_directory,
        "--listen=" + server_.port.address(), "--threads=2", "--purge-interval=0.2"};
    StartServer();
  }

  // Starts the server and waits until it serves requests.
  void StartServer() {
    server_.Start();
    ASSERT_TRUE(storage_testing::WaitUntil([&] { return client_.ListSubjectIds().ok(); }))
        << storage_testing::ReadFile(server_.log_path);
  }

  // Runs `whorl` with `arguments` and --server, and expects it to exit with `expected_status`.
  test_support::CommandResult RunClient(int expected_status,
                                        std::vector<std::string> arguments) const {
    arguments.push_back("--server=" + client_.address());
    test_support::CommandResult result = test_support::RunWhorl(std::move(arguments));
    const std::string all_output = result.standard_output + result.standard_error;
    EXPECT_EQ(result.exit_status, expected_status) << all_output;
    EXPECT_TRUE(expected_status != 2 || !all_output.empty());
    return result;
  }

  // Returns the standard output of RunClient.
  std::string CaptureOutput(int expected_status, std::vector<std::string> arguments) const {
    return RunClient(expected_status, std::move(arguments)).standard_output;
  }

  // Returns the standard error of a command that must exit with status 2.
  std::string CaptureError(std::vector<std::string> arguments) const {
    return RunClient(2, std::move(arguments)).standard_error;
  }

  // Enrolls synthetic templates of `person_id`.
  absl::Status EnrollPerson(std::string_view subject_id, int person_id) const {
    return client_
        .Enroll(test_support::MakeEnrollRequest(subject_id,
                                                test_support::MakeSyntheticSamples(person_id)))
        .status();
  }

  const storage_testing::TemporaryDirectory directory_;
  test_support::TestServer server_;
  const test_support::TestClient client_{server_.port.address()};
};

}  // namespace whorl::integration
