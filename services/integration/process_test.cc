// Tests the durability, memory hygiene and disk fault handling of a standalone server process.

#include <absl/strings/str_cat.h>
#include <sys/resource.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "services/integration/standalone_server_fixture.h"
#include "services/testing/workload.h"

namespace whorl::integration {
namespace {

using storage_testing::ReadFile;
using storage_testing::WaitUntil;
using test_support::MakeEnrollRequest;
using test_support::MakeIdentifyRequest;
using test_support::MakeSyntheticSamples;
using test_support::Succeeds;
using testing::ElementsAre;
using testing::HasSubstr;

using ServerProcessTest = StandaloneServerTest;

// Returns whether the anonymous writable memory (heaps and stacks) of `child_pid` contains `bytes`.
bool ProcessMemoryContains(pid_t child_pid, std::string_view bytes) {
  constexpr uint64_t kMaxRegionBytes = 1 << 30;  // Only sanitizers map larger regions.
  std::ifstream memory_map(absl::StrCat("/proc/", child_pid, "/maps"));
  for (std::string line; std::getline(memory_map, line);) {
    uint64_t begin = 0, end = 0;
    char separator = 0;
    std::istringstream(line) >> std::hex >> begin >> separator >> end;
    if (!line.contains(" rw") || line.contains('/') || end - begin > kMaxRegionBytes) continue;
    std::string region(end - begin, '\0');
    std::ifstream(absl::StrCat("/proc/", child_pid, "/mem"))
        .seekg(begin)
        .read(region.data(), region.size());
    if (memmem(region.data(), region.size(), bytes.data(), bytes.size()) != nullptr) return true;
  }
  return false;
}

TEST_F(ServerProcessTest, SigkillUnderLoadPreservesAcknowledgedWrites) {
  test_support::Workload workload({client_.address()}, absl::Milliseconds(5));
  for (int restart_count = 0; restart_count < 5; ++restart_count) {
    ASSERT_TRUE(workload.WaitForProgress());
    server_.Kill();
    StartServer();
  }
  EXPECT_THAT(workload.StopAndFindViolations(), testing::IsEmpty());
}

TEST_F(ServerProcessTest, ErasedTemplateIsRemovedFromMemory) {
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  GTEST_SKIP() << "sanitizers retain freed memory";
#endif
  const std::string marker = MakeSyntheticSamples(1)[0].whorl_template().substr(40, 80);
  // A temporary client is used because the buffers of an open connection retain request bytes.
  ASSERT_THAT(test_support::TestClient(client_.address())
                  .Enroll(MakeEnrollRequest("marked", MakeSyntheticSamples(1))),
              Succeeds());
  ASSERT_THAT(client_.FindMatchingIds(MakeIdentifyRequest(MakeSyntheticSamples(1, 2))).value(),
              ElementsAre("marked"));
  if (!ProcessMemoryContains(server_.pid(), "marked")) {
    GTEST_SKIP() << "/proc/PID/mem of a child process is not readable";
  }
  ASSERT_TRUE(ProcessMemoryContains(server_.pid(), marker));
  RunClient(0, {"erase", "--subject=marked", "--wait"});
  EXPECT_TRUE(
      WaitUntil([&] { return !ProcessMemoryContains(server_.pid(), marker); }, absl::Seconds(20)));
}

TEST_F(ServerProcessTest, CoreDumpFilterExcludesAllMemory) {
  EXPECT_EQ(ReadFile(absl::StrCat("/proc/", server_.pid(), "/coredump_filter")), "00000000\n");
}

TEST_F(ServerProcessTest, FailedWriteIsReportedAndStoreRecovers) {
  ASSERT_OK(EnrollPerson("before", 1));
  const auto set_file_size_limit = [&](rlim_t limit_bytes) {
    const rlimit limit = {limit_bytes, RLIM_INFINITY};
    ASSERT_EQ(prlimit(server_.pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  };
  set_file_size_limit(1000);
  EXPECT_THAT(client_.WithTimeout(absl::Seconds(2))
                  .Enroll(MakeEnrollRequest("during", MakeSyntheticSamples(2))),
              testing::Not(Succeeds()));
  // The replica serves reads until its attempt to reopen the store fails.
  const auto matching_ids =
      client_.FindMatchingIds(MakeIdentifyRequest(MakeSyntheticSamples(1, 2)));
  EXPECT_TRUE(matching_ids.ok() ? matching_ids->contains("before")
                                : absl::IsUnavailable(matching_ids.status()));
  set_file_size_limit(RLIM_INFINITY);
  EXPECT_OK(EnrollPerson("after", 3));
  EXPECT_THAT(client_.ListSubjectIds().value(), ElementsAre("after", "before"));
}

TEST_F(ServerProcessTest, CorruptStoreIsReportedAndPreventsStartup) {
  ASSERT_OK(EnrollPerson("a", 1));
  server_.Kill();
  for (const auto& entry : std::filesystem::recursive_directory_iterator(server_.data_directory)) {
    if (entry.path().extension() != ".log") continue;
    std::fstream(entry.path()).seekp(entry.file_size() / 2) << "garbage";
  }
  server_.Start();
  EXPECT_EQ(server_.WaitForExit(), 2);
  EXPECT_THAT(ReadFile(server_.log_path), HasSubstr("shards/0000 cannot be used: Corruption"));
}

}  // namespace
}  // namespace whorl::integration
