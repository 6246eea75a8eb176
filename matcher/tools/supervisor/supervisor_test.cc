#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <set>
#include <thread>

#include "matcher/formats/parse_file.h"
#include "matcher/tools/evaluation/summary.h"
#include "matcher/tools/supervisor/external_algorithm.h"
#include "matcher/tools/supervisor/supervised_process.h"

namespace whorl::supervisor {
namespace {

using evaluation::Experiment;
using evaluation::FailureCause;
using evaluation::SummarizeExperiment;
using evaluation::Summary;

namespace fs = std::filesystem;
using enum FailureCause;
using testing::HasSubstr;

constexpr int64_t kMiB = 1 << 20;
constexpr std::string_view kCopyCommand = "cp {pgm} {template}";
constexpr std::string_view kEqualityCommand = "cmp -s {template} {other} && echo 1 || echo 0.25";

class SupervisorTest : public testing::Test {
 protected:
  // The shell metacharacters in the directory name verify that paths are quoted.
  SupervisorTest() : temporary_directory_(fs::path(testing::TempDir()) / "it's $odd") {
    fs::create_directory(temporary_directory_);
    setenv("TMPDIR", temporary_directory_.c_str(), 1);
    fs::current_path(testing::TempDir());
  }
  ~SupervisorTest() override { EXPECT_TRUE(fs::is_empty(temporary_directory_)); }

  ProcessResult RunShellCommand(const std::string& command,
                                ProcessLimits limits = {absl::Seconds(30), 1024 * kMiB}) {
    return RunSupervised(command, ".", limits, stop_requested_).value();
  }

  // Evaluates two impressions each of three fingers. Each image's pixels are its finger's name.
  absl::StatusOr<Experiment> EvaluateCommands(std::string_view enroll_command,
                                              std::string_view compare_command,
                                              AlgorithmLimits limits = kOpenLimits) {
    const auto read_sample = [](const std::string& name, const SampleVisitor& visitor) {
      const std::string bytes = absl::StrCat("P5\n# ", name, "\n3 1\n255\n", name.substr(0, 3));
      return visitor(bytes, formats::ParseFile(bytes).value());
    };
    const auto algorithm =
        CreateExternalAlgorithm({std::string(enroll_command), std::string(compare_command)}, limits,
                                read_sample, stop_requested_);
    if (!algorithm.ok()) return algorithm.status();
    return evaluation::RunExperiment({"AAA_1", "AAA_2", "BBB_1", "BBB_2", "CCC_1", "CCC_2"},
                                     **algorithm, evaluation::PairingProtocol::kFvc);
  }

  const fs::path temporary_directory_;
  std::atomic<bool> stop_requested_ = false;
};

TEST_F(SupervisorTest, ReturnsLastNonemptyOutputLine) {
  EXPECT_EQ(RunShellCommand("echo first; echo last; echo").last_output_line, "last");
}

TEST_F(SupervisorTest, NonzeroExitStatusIsDeclined) {
  EXPECT_EQ(RunShellCommand("echo no finger >&2; exit 3").attempt.reason,
            "exit status 3: no finger");
  EXPECT_EQ(RunShellCommand("exit 255").attempt.failure, kDeclined);
  EXPECT_THAT(RunShellCommand("./absent").attempt.reason, HasSubstr("exit status 127"));
}

TEST_F(SupervisorTest, TerminationBySignalIsCrash) {
  EXPECT_EQ(RunShellCommand("kill -SEGV $$").attempt.failure, kCrash);
  EXPECT_EQ(RunShellCommand("sh -c 'kill -ABRT $$' && true").attempt.failure, kCrash);
}

TEST_F(SupervisorTest, StandardInputIsEmpty) {
  EXPECT_EQ(RunShellCommand("cat").attempt.failure, kNone);
}

TEST_F(SupervisorTest, KillsBackgroundProcessesAfterCommandExits) {
  const ProcessResult result = RunShellCommand("timeout 60 sleep 60 & echo $!");
  EXPECT_EQ(result.attempt.failure, kNone);
  EXPECT_NE(kill(std::stoi(result.last_output_line), 0), 0);
}

TEST_F(SupervisorTest, TimeoutKillsCommandThatIgnoresSigterm) {
  EXPECT_EQ(RunShellCommand("trap '' TERM; sleep 60", {absl::Milliseconds(50), 1024 * kMiB})
                .attempt.failure,
            kTimeout);
}

TEST_F(SupervisorTest, PeakMemoryExcludesParentProcess) {
  const std::string parent_allocation(200 * kMiB, 'x');
  EXPECT_LT(RunShellCommand("true").attempt.memory_bytes, 20 * kMiB) << parent_allocation[0];
}

TEST_F(SupervisorTest, MemoryLimitAppliesToEachProcessAndToTheirSum) {
  const ProcessLimits limits = {absl::Seconds(30), 30 * kMiB};
  EXPECT_EQ(RunShellCommand("dd if=/dev/zero of=/dev/null bs=40M count=1", limits).attempt.failure,
            kMemoryLimit);
  // Two long-running processes that are each below the limit.
  EXPECT_EQ(
      RunShellCommand("hold() { dd if=/dev/zero bs=20M count=1 | sleep 60; }; hold & hold", limits)
          .attempt.failure,
      kMemoryLimit);
}

TEST_F(SupervisorTest, ComparesTemplateWithTemplateOrImage) {
  for (const std::string_view compare_command :
       {kEqualityCommand, std::string_view("cmp -s {template} {pgm} && echo {ppi} || echo 1e-3")}) {
    const Experiment experiment = EvaluateCommands(kCopyCommand, compare_command).value();
    const Summary summary = SummarizeExperiment(experiment);
    EXPECT_EQ(summary.verification.eer.value, 0);
    EXPECT_EQ(summary.failure_to_compare.value, 0);
    EXPECT_EQ(summary.max_template_bytes, 14);
    EXPECT_TRUE(experiment.searches.empty());
  }
}

TEST_F(SupervisorTest, AttemptFilesDoNotRevealSampleNames) {
  fs::remove("listing");
  ASSERT_TRUE(
      EvaluateCommands("cp {pgm} {template}; : {png}; { ls {scratch}; grep -al _ {scratch}/*.pgm; "
                       "echo {scratch} | grep -e AAA_ -e BBB_; } >>listing; true",
                       "ls {scratch} >>listing; : {template} {other}; echo 1")
          .ok());
  std::ifstream listing("listing");
  EXPECT_THAT(std::set<std::string>(std::istream_iterator<std::string>(listing), {}),
              testing::ElementsAre("image.pgm", "image.png", "other", "template"));
}

TEST_F(SupervisorTest, CountsEachFailureCauseAndContinues) {
  const std::pair<std::string_view, FailureCause> faults[] = {
      {"exit 1", kDeclined},
      {"rm {template}", kDeclined},
      {"kill -SEGV $$", kCrash},
      {"sleep 60", kTimeout},
      {"dd if=/dev/zero of=/dev/null bs=40M count=1", kMemoryLimit},
      {"head -c 2049 /dev/zero >{template}", kTemplateLimit}};
  for (const auto& [fault, expected_cause] : faults) {
    SCOPED_TRACE(fault);
    const absl::Duration timeout = absl::Seconds(expected_cause == kTimeout ? 2 : 30);
    const Experiment experiment =
        EvaluateCommands(absl::StrCat(kCopyCommand, "; if grep -q CCC {pgm}; then ", fault, "; fi"),
                         kEqualityCommand, {timeout, absl::Seconds(30), 30 * kMiB, 2048})
            .value();
    EXPECT_EQ(experiment.enrollment_statistics.failures.at(expected_cause).count, 2);
    EXPECT_EQ(experiment.comparison_statistics.failures.at(kMissingTemplate).count, 3);
    EXPECT_DOUBLE_EQ(SummarizeExperiment(experiment).verification.zero_fmr.value, 1.0 / 3);
  }
}

TEST_F(SupervisorTest, InvalidScoreIsFailureToCompare) {
  for (const std::string_view output : {"", "match", "0,5", "-1", "nan", "1e99"}) {
    const Experiment experiment =
        EvaluateCommands(kCopyCommand, absl::StrCat(": {template} {other}; echo ", output)).value();
    EXPECT_EQ(experiment.comparison_statistics.failures.at(kDeclined).count, 6) << output;
  }
}

TEST_F(SupervisorTest, SummarizesAlgorithmThatEnrollsNoFile) {
  const Summary summary =
      SummarizeExperiment(EvaluateCommands("false {pgm} {template}", kEqualityCommand).value());
  EXPECT_EQ(summary.failure_to_enroll.value, 1);
  EXPECT_EQ(summary.verification.eer.value, 0.5);
  EXPECT_EQ(summary.mean_template_bytes, 0);
}

TEST_F(SupervisorTest, StopRequestCancelsExperimentAndRemovesFiles) {
  fs::remove("started");
  const std::jthread interrupt_thread([&](const std::stop_token& stop_token) {
    while (!fs::exists("started") && !stop_token.stop_requested()) std::this_thread::yield();
    stop_requested_ = true;
  });
  EXPECT_EQ(EvaluateCommands("touch started {pgm} {template}; sleep 60", kEqualityCommand)
                .status()
                .code(),
            absl::StatusCode::kCancelled);
}

TEST_F(SupervisorTest, RejectsMissingOrUnknownPlaceholders) {
  EXPECT_THAT(EvaluateCommands("x {image} {template}", kEqualityCommand).status().message(),
              HasSubstr("unknown placeholder {image}"));
  EXPECT_THAT(EvaluateCommands("x {png}", kEqualityCommand).status().message(),
              HasSubstr("--enrol command must contain {template}"));
  EXPECT_THAT(EvaluateCommands(kCopyCommand, "x {template}").status().message(),
              HasSubstr("compare command"));
}

TEST_F(SupervisorTest, AcceptsShellBracesThatAreNotPlaceholders) {
  EXPECT_TRUE(
      AlgorithmCommands("${x} {png} | awk '{print $1}' >{template}", std::string(kEqualityCommand))
          .ValidatePlaceholders()
          .ok());
}

}  // namespace
}  // namespace whorl::supervisor
