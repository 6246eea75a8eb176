#include "services/testing/network_namespace.h"

#include <absl/log/check.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/substitute.h>

#include <filesystem>

#include "services/testing/programs.h"
#include "storage/testing/wait_until.h"

namespace whorl::test_support {
namespace {

// The hardware addresses of the outer and inner devices, and one that neither has.
constexpr char kOuterMac[] = "02:00:00:00:00:01", kInnerMac[] = "02:00:00:00:00:02",
               kUnusedMac[] = "02:00:00:00:00:03";

std::vector<std::string> MakeShellCommand(const std::string& script) {
  return {"/bin/sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; " + script};
}

void RunOrAbort(const std::vector<std::string>& command) {
  const CommandResult result = RunCommand(command);
  CHECK_EQ(result.exit_status, 0) << command.back() << ": " << result.standard_error;
}

}  // namespace

NetworkNamespace::NetworkNamespace(int index)
    : subnet_(absl::StrCat("127.1.", index, ".")),
      device_(absl::StrCat("whorl", index)),
      owner_(StartProcess({"/usr/bin/unshare", "--net", "sleep", "infinity"}, "/dev/null")) {
  RunOrAbort(MakeShellCommand(R"(test "${WHORL_PRIVATE_NETWORK:?use load-tests/faults/run}")"));
  CHECK(storage_testing::WaitUntil([&] {
    return std::filesystem::read_symlink(absl::StrCat("/proc/", owner_.pid(), "/ns/net")) !=
           std::filesystem::read_symlink("/proc/self/ns/net");
  }));
  const auto configure_device = [&](std::string_view host_number) {
    return absl::Substitute(
        "echo 1 >/proc/sys/net/ipv4/conf/$0/route_localnet; ip address add $1$2/30 dev $0 scope "
        "global; ip link set $0 up",
        device_, subnet_, host_number);
  };
  RunOrAbort(MakeShellCommand(
      absl::Substitute("ip link add $0 address $1 type veth peer name $0 address $2 netns $3; $4",
                       device_, kOuterMac, kInnerMac, owner_.pid(), configure_device("1"))));
  RunOrAbort(WrapCommand(MakeShellCommand(
      absl::Substitute("$0; ip route add default via $1", configure_device("2"), subnet_ + "1"))));
}

std::vector<std::string> NetworkNamespace::WrapCommand(
    const std::vector<std::string>& command) const {
  std::vector<std::string> wrapped = {"/usr/bin/nsenter",
                                      absl::StrCat("--net=/proc/", owner_.pid(), "/ns/net")};
  wrapped.append_range(command);
  return wrapped;
}

void NetworkNamespace::DropIncomingPackets(bool is_dropping) const {
  RunOrAbort(MakeShellCommand(absl::Substitute("ip neighbor replace $0 lladdr $1 dev $2", host(),
                                               is_dropping ? kUnusedMac : kInnerMac, device_)));
}

void NetworkNamespace::DropOutgoingPackets(bool is_dropping) const {
  RunOrAbort(WrapCommand(
      MakeShellCommand(absl::Substitute("ip neighbor replace $0 lladdr $1 dev $2", subnet_ + "1",
                                        is_dropping ? kUnusedMac : kOuterMac, device_))));
}

}  // namespace whorl::test_support
