#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "matcher/formats/position_code.h"
#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "services/cli/sample_output.h"

namespace whorl::command_line {
namespace {

using cli::v1::InspectResult;
using sample::SampleFinger;

float ToDegrees(int angle) { return angle * 360.0f / print::kFullCircle; }

// `finger` must be usable.
InspectResult::Print ToInspectedPrint(const SampleFinger& finger) {
  const print::FingerprintFeatures& features = finger.extraction->print;
  InspectResult::Print proto;
  proto.set_position(ToPositionProto(features.position));
  proto.set_ppi(features.source_ppi_x);
  proto.set_ppi_y(features.source_ppi_y);
  proto.set_quality(features.quality);
  proto.set_rotation(ToDegrees(print::SubtractAngles(features.pose.rotation, 0)));
  if (!finger.warning.empty()) proto.add_advice(finger.warning);
  for (const extract::Defect defect : finger.extraction->defects) {
    proto.add_advice(extract::GetDefectAdvice(defect));
  }
  for (const print::Minutia& minutia : features.minutiae) {
    InspectResult::Minutia& minutia_proto = *proto.add_minutiae();
    minutia_proto.set_x(std::lround(minutia.x * features.source_ppi_x / print::kPrintPpi));
    minutia_proto.set_y(std::lround(minutia.y * features.source_ppi_y / print::kPrintPpi));
    minutia_proto.set_angle(ToDegrees(minutia.angle));
    minutia_proto.set_type(static_cast<InspectResult::Minutia::Type>(minutia.type));
    minutia_proto.set_quality(minutia.quality);
  }
  for (const print::Pore& pore : features.pores) {
    InspectResult::Pore& pore_proto = *proto.add_pores();
    pore_proto.set_x(print::Pore::ToSourcePixel(pore.x, features.source_ppi_x));
    pore_proto.set_y(print::Pore::ToSourcePixel(pore.y, features.source_ppi_y));
  }
  return proto;
}

void PrintInspectResult(const InspectResult& result, bool include_pores) {
  absl::PrintF("%s\n", result.format());
  TextRows rows = {{"POSITION", "PPI", "QUALITY", "MINUTIAE", "ROTATION", "ADVICE"}};
  for (const auto& print : result.prints()) {
    rows.push_back(
        {formats::GetPositionCodeName(print.position()),
         print.ppi() == print.ppi_y() ? absl::StrFormat("%.0f", print.ppi())
                                      : absl::StrFormat("%.0fx%.0f", print.ppi(), print.ppi_y()),
         absl::StrCat(print.quality()), absl::StrCat(print.minutiae().size()),
         absl::StrFormat("%.0f", print.rotation()), absl::StrJoin(print.advice(), "; ")});
  }
  for (size_t i = 0; include_pores && i < rows.size(); ++i) {
    rows[i].insert(std::prev(rows[i].end()),
                   i == 0 ? "PORES" : absl::StrCat(result.prints(i - 1).pores().size()));
  }
  PrintTable(rows);
}

bool HasPoreResolution(const InspectResult::Print& proto) {
  return std::min(proto.ppi(), proto.ppi_y()) >= print::kMinPorePpi;
}

struct InspectCommand {
  std::string file_argument;
  std::string picture_file;
  bool include_pores = false;
  bool print_json = false;
  SampleOptions sample_options;

  void DeclareOptions(Command command) {
    command.AddOption("FILE", &file_argument, "Sample, as FILE or POSITION=FILE").SetRequired();
    command.AddOption("--pores", &include_pores,
                      "Also list and draw the pores; requires at least 800 ppi");
    command.AddOption("--picture", &picture_file, "Draw the minutiae to a .png or .jpg file")
        .SetValueName("OUT");
    command.AddOption("--json", &print_json,
                      "Print the result, including the minutiae, as one line of JSON");
    sample_options.DeclareOptions(command);
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(const LocalSample file, LocalSample::Load(file_argument, sample_options));
    ABSL_RETURN_IF_ERROR(file.CheckNotOverwrittenBy(picture_file));
    ABSL_ASSIGN_OR_RETURN(const formats::FileContents contents, file.ParseContents());
    ABSL_ASSIGN_OR_RETURN(std::vector<SampleFinger> fingers, file.ExtractFingers());
    for (SampleFinger& finger : fingers) {
      if (finger.extraction.ok() && !include_pores) finger.extraction->print.pores.clear();
    }
    InspectResult result;
    result.set_format(contents.format);
    *result.mutable_fingers() = MakeFingerReports(fingers);
    for (const SampleFinger* finger : PartitionFingers(file, fingers, *result.mutable_unusable())) {
      *result.add_prints() = ToInspectedPrint(*finger);
    }
    if (include_pores && std::ranges::none_of(result.prints(), HasPoreResolution)) {
      file.PrintWarning(
          absl::StrCat("--pores requires an image of at least ", print::kMinPorePpi, " ppi"));
    }
    if (!picture_file.empty()) {
      ABSL_RETURN_IF_ERROR(WritePicture(picture_file, report::DrawFingers(fingers)));
    }
    print_json ? PrintJson(result) : PrintInspectResult(result, include_pores);
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddInspectCommand(Command parent) {
  DefineCommand<InspectCommand>(
      parent.AddSubcommand("inspect", "Show the fingers in a sample, without a server"));
}

}  // namespace whorl::command_line
