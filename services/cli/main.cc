#include <absl/log/globals.h>

#include "services/cli/command.h"
#include "services/cli/commands.h"

namespace whorl::command_line {
namespace {

// The help text lists the commands in this order.
void DefineCommands(Command program) {
  AddDemoCommand(program);
  AddServeCommand(program);
  AddEnrollCommand(program);
  AddSubjectsCommand(program);
  AddGalleriesCommand(program);
  AddEraseCommand(program);
  AddIdentifyCommand(program);
  AddVerifyCommand(program);
  AddDuplicatesCommand(program);
  AddImportCommand(program);
  AddExportCommand(program);
  AddSynthCommand(program);
  AddClusterCommand(program);
  AddBackupCommand(program);
  AddRestoreCommand(program);
  AddCertsCommand(program);
  AddPolicyCommand(program);
  AddKeyCommand(program);
  AddCompareCommand(program);
  AddInspectCommand(program);
  AddConvertCommand(program);
  AddEvaluateCommand(program);
  AddAlgorithmCommand(program);

  Command scanner = program.AddSubcommand("scanner", "Evaluate a scanner from its images");
  AddScannerMeasureCommand(scanner);
  AddScannerCheckCommand(scanner);
  AddScannerSimulateCommand(scanner);

  Command model = program.AddSubcommand("model", "Predict uniqueness and error rates");
  AddModelMinutiaeCommand(model);
  AddModelPoresCommand(model);
  AddModelErrorsCommand(model);
}

}  // namespace
}  // namespace whorl::command_line

int main(int argc, char** argv) {
  // gRPC logs each failed handshake at INFO, which would duplicate the command's error message.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kWarning);
  return whorl::command_line::Command::RunProgram(
      argc, argv, "Whorl: 1:N fingerprint identification", whorl::command_line::DefineCommands);
}
