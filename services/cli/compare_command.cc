#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>

#include <string>
#include <vector>

#include "matcher/compare/compare.h"
#include "matcher/formats/position_code.h"
#include "matcher/score/fusion.h"
#include "matcher/score/threshold.h"
#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "services/cli/response_output.h"
#include "services/cli/sample_output.h"
#include "services/samples/non_match.h"

namespace whorl::command_line {
namespace {

using sample::SampleFinger;

std::vector<compare::FingerTemplate> MakeFingerTemplates(const std::vector<SampleFinger>& fingers) {
  std::vector<compare::FingerTemplate> templates;
  for (print::FingerprintFeatures& features : GetUsablePrints(fingers)) {
    templates.push_back(compare::MakeTemplate(std::move(features)));
  }
  return templates;
}

// Prints a warning about `file` for each capture defect of its usable `fingers`.
void PrintDefectAdvice(const LocalSample& file, const std::vector<const SampleFinger*>& fingers) {
  for (const SampleFinger* finger : fingers) {
    const std::string prefix =
        fingers.size() > 1 ? absl::StrCat(print::GetFingerPositionName(finger->position), ": ")
                           : "";
    for (const extract::Defect defect : finger->extraction->defects) {
      file.PrintWarning(absl::StrCat(prefix, extract::GetDefectAdvice(defect)));
    }
  }
}

void PrintCompareResult(const cli::v1::CompareResult& result) {
  absl::PrintF("%s: score %.1f, threshold %.1f\n", result.matched() ? "match" : "no match",
               result.score(), result.threshold());
  if (result.sequence_error()) PrintSequenceError();
  if (result.pairs().size() < 2) return;
  TextRows rows = {{"A", "B", "SCORE"}};
  for (const auto& pair : result.pairs()) {
    rows.push_back({formats::GetPositionCodeName(pair.position_a()),
                    formats::GetPositionCodeName(pair.position_b()),
                    absl::StrFormat("%.1f", pair.score())});
  }
  PrintTable(rows);
}

struct CompareCommand {
  std::string argument_a;
  std::string argument_b;
  std::string picture_file;
  double fmr = score::kDefaultFmr;
  bool print_json = false;
  SampleOptions sample_options;

  void DeclareOptions(Command command) {
    command.AddOption("A", &argument_a, "Probe sample, as FILE or POSITION=FILE").SetRequired();
    command.AddOption("B", &argument_b, "Reference sample, as FILE or POSITION=FILE").SetRequired();
    command.AddOption("--fmr", &fmr, "Target false match rate")
        .SetRange(1e-15, 1)
        .SetValueName("RATE");
    command.AddOption("--picture", &picture_file, "Draw the paired minutiae to a .png or .jpg file")
        .SetValueName("OUT");
    command.AddOption("--json", &print_json, "Print the result as one line of JSON");
    sample_options.DeclareOptions(command);
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(const LocalSample file_a, LocalSample::Load(argument_a, sample_options));
    ABSL_ASSIGN_OR_RETURN(const LocalSample file_b, LocalSample::Load(argument_b, sample_options));
    ABSL_RETURN_IF_ERROR(file_a.CheckNotOverwrittenBy(picture_file));
    ABSL_RETURN_IF_ERROR(file_b.CheckNotOverwrittenBy(picture_file));
    ABSL_ASSIGN_OR_RETURN(const std::vector<SampleFinger> fingers_a, file_a.ExtractFingers());
    ABSL_ASSIGN_OR_RETURN(const std::vector<SampleFinger> fingers_b, file_b.ExtractFingers());
    cli::v1::CompareResult result;
    const auto usable_a = PartitionFingers(file_a, fingers_a, *result.mutable_unusable_a());
    const auto usable_b = PartitionFingers(file_b, fingers_b, *result.mutable_unusable_b());
    *result.mutable_fingers_a() = MakeFingerReports(fingers_a);
    *result.mutable_fingers_b() = MakeFingerReports(fingers_b);

    const score::Encounter reference = {.fingers = MakeFingerTemplates(fingers_b)};
    const std::vector<compare::FingerTemplate> probe = MakeFingerTemplates(fingers_a);
    const score::SubjectScore subject_score = score::ScoreSubject(probe, {&reference, 1});
    result.set_score(subject_score.score);
    result.set_sequence_error(subject_score.has_sequence_error);
    result.set_threshold(score::ComputeFmrThreshold(fmr));
    result.set_matched(result.score() >= result.threshold());
    if (!result.matched()) {
      result.set_matching_correction(
          samples::FindMatchingCorrection(probe, {&reference, 1}, result.threshold()));
      PrintMatchingCorrection(result.matching_correction(), {&argument_a, 1});
      PrintDefectAdvice(file_a, usable_a);
      PrintDefectAdvice(file_b, usable_b);
    }
    std::vector<report::FingerPair> finger_pairs;
    for (const score::FingerScore& finger : subject_score.fingers) {
      const SampleFinger* finger_a = usable_a[finger.probe_finger_index];
      const SampleFinger* finger_b = usable_b[finger.reference_finger_index];
      finger_pairs.push_back({finger_a, finger_b});
      cli::v1::CompareResult::Pair& pair = *result.add_pairs();
      pair.set_position_a(ToPositionProto(finger_a->position));
      pair.set_position_b(ToPositionProto(finger_b->position));
      pair.set_score(finger.score);
      const auto pore_match = compare::ComparePores(
          probe[finger.probe_finger_index], reference.fingers[finger.reference_finger_index]);
      if (pore_match) pair.set_pore_agreement(pore_match->ComputeAgreement());
    }
    if (!picture_file.empty()) {
      if (finger_pairs.empty()) finger_pairs.push_back({usable_a[0], usable_b[0]});
      ABSL_RETURN_IF_ERROR(WritePicture(picture_file, report::DrawPairs(finger_pairs)));
    }
    print_json ? PrintJson(result) : PrintCompareResult(result);
    return result.matched() ? ExitStatus::kSuccess : ExitStatus::kNegativeResult;
  }
};

}  // namespace

void AddCompareCommand(Command parent) {
  DefineCommand<CompareCommand>(
      parent.AddSubcommand("compare", "Compare two samples, without a server"));
}

}  // namespace whorl::command_line
