#pragma once

#include "services/cli/command.h"

// Each function adds one subcommand to `parent`.
namespace whorl::command_line {

// Subcommands of `whorl` that run or call a server.
void AddBackupCommand(Command parent);
void AddClusterCommand(Command parent);
void AddDemoCommand(Command parent);
void AddDuplicatesCommand(Command parent);
void AddEnrollCommand(Command parent);
void AddEraseCommand(Command parent);
void AddExportCommand(Command parent);
void AddGalleriesCommand(Command parent);
void AddIdentifyCommand(Command parent);
void AddImportCommand(Command parent);
void AddRestoreCommand(Command parent);
void AddServeCommand(Command parent);
void AddSubjectsCommand(Command parent);
void AddSynthCommand(Command parent);
void AddVerifyCommand(Command parent);

// Subcommands of `whorl` that need no server.
void AddAlgorithmCommand(Command parent);
void AddCertsCommand(Command parent);
void AddCompareCommand(Command parent);
void AddConvertCommand(Command parent);
void AddEvaluateCommand(Command parent);
void AddInspectCommand(Command parent);
void AddKeyCommand(Command parent);
void AddPolicyCommand(Command parent);

// Subcommands of `whorl scanner`.
void AddScannerCheckCommand(Command parent);
void AddScannerMeasureCommand(Command parent);
void AddScannerSimulateCommand(Command parent);

// Subcommands of `whorl model`.
void AddModelErrorsCommand(Command parent);
void AddModelMinutiaeCommand(Command parent);
void AddModelPoresCommand(Command parent);

}  // namespace whorl::command_line
