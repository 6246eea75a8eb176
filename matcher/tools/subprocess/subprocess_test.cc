#include "matcher/tools/subprocess/subprocess.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <iterator>

namespace whorl::subprocess {
namespace {

std::string ReadFile(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST(RunAndCaptureTest, ReturnsExitStatusAndBothStreams) {
  const CommandResult result =
      RunAndCapture({"sh", "-c", "echo output; echo error >&2; exit 3"}).value();
  EXPECT_EQ(result.exit_status, 3);
  EXPECT_EQ(result.standard_output, "output\n");
  EXPECT_EQ(result.standard_error, "error\n");
}

TEST(RunAndCaptureTest, CapturesOutputLargerThanPipeBuffer) {
  EXPECT_EQ(RunAndCapture({"head", "-c", "1000000", "/dev/zero"}).value().standard_output.size(),
            1'000'000u);
}

TEST(SubprocessTest, MissingProgramIsNotFound) {
  const absl::Status status = Subprocess::Start({"./missing-program"}).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kNotFound);
  EXPECT_THAT(status.message(), testing::HasSubstr("./missing-program"));
}

TEST(SubprocessTest, ExitStatusIncludesSignalNumber) {
  Subprocess process = Subprocess::Start({"sleep", "60"}).value();
  EXPECT_FALSE(process.HasExited());
  process.SendSignal(SIGTERM);
  EXPECT_EQ(process.Wait(), kSignalExitStatusBase + SIGTERM);
  EXPECT_TRUE(process.HasExited());
}

TEST(SubprocessTest, DestructorTerminatesChild) {
  const pid_t pid = Subprocess::Start({"sleep", "60"}).value().pid();
  EXPECT_NE(kill(pid, 0), 0);
}

TEST(SubprocessTest, AppendsOutputUnlessTruncateOutputIsSet) {
  const std::string path = testing::TempDir() + "/output.log";
  Subprocess::Start({"echo", "1"}, {.stdout_path = path}).value().Wait();
  Subprocess::Start({"echo", "2"}, {.stdout_path = path, .truncate_output = true}).value().Wait();
  Subprocess::Start({"echo", "3"}, {.stdout_path = path}).value().Wait();
  EXPECT_EQ(ReadFile(path), "2\n3\n");
}

TEST(SubprocessTest, MaxCpuCountRestrictsAffinity) {
  const Subprocess process = Subprocess::Start({"sleep", "60"}, {.max_cpu_count = 1}).value();
  cpu_set_t cpus = {};
  ASSERT_EQ(sched_getaffinity(process.pid(), sizeof cpus, &cpus), 0);
  EXPECT_EQ(CPU_COUNT(&cpus), 1);
}

TEST(SubprocessTest, NewSessionMakesChildSessionLeader) {
  const Subprocess process = Subprocess::Start({"sleep", "60"}, {.new_session = true}).value();
  EXPECT_EQ(getsid(process.pid()), process.pid());
}

}  // namespace
}  // namespace whorl::subprocess
