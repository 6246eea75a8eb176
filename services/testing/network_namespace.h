#pragma once

#include <string>
#include <vector>

#include "matcher/tools/subprocess/subprocess.h"

namespace whorl::test_support {

// A network namespace, joined to this process's by a veth pair. Both ends have loopback addresses,
// and the namespace reaches this process's 127.0.0.1. The process must be root in a network
// namespace of its own, which load-tests/faults/run creates; otherwise the constructor aborts.
class NetworkNamespace {
 public:
  // `index` must be unique among the namespaces of this process, and below 256.
  explicit NetworkNamespace(int index);

  std::string host() const { return subnet_ + "2"; }
  // Returns a command that runs `command` in the namespace.
  std::vector<std::string> WrapCommand(const std::vector<std::string>& command) const;
  // While `is_dropping`, the packets that enter or leave the namespace are silently discarded.
  void DropIncomingPackets(bool is_dropping) const;
  void DropOutgoingPackets(bool is_dropping) const;

 private:
  const std::string subnet_, device_;
  const subprocess::Subprocess owner_;  // Keeps the namespace alive.
};

}  // namespace whorl::test_support
