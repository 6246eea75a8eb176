#include <absl/status/status_macros.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "services/cli/commands.h"
#include "services/cli/report_document.h"
#include "services/cli/scanner_images.h"

namespace whorl::command_line {
namespace {

// Indexed by `scanner::Compliance`.
constexpr std::array kComplianceNames = {"pass", "fail", "not measured"};

struct ScannerCheckCommand {
  ScannerImageOptions image_options;
  std::vector<std::string> specification_keys;
  bool is_slap_scanner = false;
  ReportOptions report_options;

  void DeclareOptions(Command command) {
    image_options.DeclareOptions(command);
    command
        .AddOption("--spec", &specification_keys,
                   "Check only these specifications, and exit with status 1 if a requirement fails")
        .SetCommaSeparated()
        .SetChoices(scanner::ListSpecificationKeys());
    command.AddOption("--four-fingers", &is_slap_scanner,
                      "The scanner captures slaps, so the IAFIS area requirement applies");
    report_options.DeclareOptions(command);
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(MeasuredScanner result, MeasureScanner(image_options));
    result.measurements.is_four_finger_scanner = is_slap_scanner;
    ReportDocument document = {"Scanner check"};
    ReportTable summary_table = {
        "summary",
        "Summary",
        {{}, {"passed", "Pass"}, {"failed", "Fail"}, {"not_measured", "Not measured"}},
        "A requirement that was not measured is not met. This check is not a certification."};
    bool has_failure = false;
    for (const scanner::Specification& specification : scanner::ListSpecifications()) {
      if (!specification_keys.empty() &&
          !std::ranges::contains(specification_keys, specification.key))
        continue;
      ReportTable table = {std::string(specification.key),
                           std::string(specification.name),
                           {{"parameter", "Parameter"},
                            {"requirement", "Requirement"},
                            {"verdict", "Verdict"},
                            {"evidence", "Evidence"}}};
      std::array<int, kComplianceNames.size()> counts{};
      for (const auto& check : scanner::CheckScanner(specification, result.measurements)) {
        const int compliance_index = static_cast<int>(check.verdict);
        ++counts[compliance_index];
        has_failure |= check.verdict == scanner::Compliance::kFail;
        table.AddRow({TableCell::FromText(check.parameter), TableCell::FromText(check.requirement),
                      TableCell::FromText(kComplianceNames[compliance_index]),
                      TableCell::FromText(check.evidence)});
      }
      summary_table.AddKeyedRow(table.json_key, table.title,
                                {TableCell::FromCount(counts[0]), TableCell::FromCount(counts[1]),
                                 TableCell::FromCount(counts[2])});
      document.tables.push_back(table);
    }
    document.tables.push_back(summary_table);
    ABSL_RETURN_IF_ERROR(report_options.WriteReport(document));
    return has_failure && !specification_keys.empty() ? ExitStatus::kNegativeResult
                                                      : ExitStatus::kSuccess;
  }
};

}  // namespace

void AddScannerCheckCommand(Command parent) {
  DefineCommand<ScannerCheckCommand>(parent.AddSubcommand(
      "check", "Check the measurements against IAFIS, PIV, PassDEÜV and CNIPA"));
}

}  // namespace whorl::command_line
