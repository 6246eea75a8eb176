#pragma once

#include <string>
#include <vector>

#include "matcher/tools/subprocess/subprocess.h"

// Runs external programs from tests. Failure to start a program aborts the process.
namespace whorl::test_support {

// Runfiles paths, valid in a target that lists the program in `data`.
inline constexpr char kWhorlProgram[] = "services/cli/whorl";
inline constexpr char kEtcdProgram[] = "../deps/tools/etcd";
inline constexpr char kGrpcurlProgram[] = "../deps/tools/grpcurl";

using CommandResult = subprocess::CommandResult;

// Starts `command`, whose first element is the program's path, and appends both of its output
// streams to `log_path`. The process is killed when the result is destroyed or the calling thread
// exits.
subprocess::Subprocess StartProcess(const std::vector<std::string>& command,
                                    const std::string& log_path);

// Runs `command` to completion.
CommandResult RunCommand(const std::vector<std::string>& command);

// Runs kWhorlProgram with `arguments` to completion.
CommandResult RunWhorl(std::vector<std::string> arguments);

}  // namespace whorl::test_support
