#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "matcher/tools/evaluation/experiment.h"
#include "matcher/tools/evaluation/summary.h"
#include "matcher/tools/report/picture.h"
#include "matcher/tools/report/report.h"
#include "services/cli/algorithm_options.h"
#include "services/cli/commands.h"
#include "services/cli/evaluation_output.h"
#include "services/cli/local_sample.h"
#include "services/cli/output.h"
#include "services/cli/pairing_option.h"

namespace whorl::command_line {
namespace {

using evaluation::AlgorithmResult;
using evaluation::Experiment;
using sample::SampleFinger;

// Supervised commands run in their own sessions and do not receive the terminal's signals, so the
// supervisor polls this flag to stop them.
std::atomic<bool> is_interrupted = false;

void InstallInterruptHandlers() {
  for (const int signal_number : {SIGINT, SIGTERM, SIGHUP}) {
    // A signal that is ignored, for example under nohup, remains ignored.
    if (std::signal(signal_number, [](int) { is_interrupted = true; }) == SIG_IGN) {
      std::signal(signal_number, SIG_IGN);
    }
  }
}

// `fingers` must contain a usable finger.
const SampleFinger* FindFirstUsableFinger(const std::vector<SampleFinger>& fingers) {
  return &*std::ranges::find_if(fingers, [](const auto& finger) { return finger.extraction.ok(); });
}

struct EvaluateCommand {
  std::string directory;
  PairingOption pairing;
  AlgorithmOptions algorithm_options;
  SampleOptions sample_options;
  std::string score_file;
  std::string report_file;
  bool print_json = false;

  void DeclareOptions(Command command) {
    command
        .AddOption("DIRECTORY", &directory,
                   "Directory of samples; files whose names are equal up to the last underscore "
                   "are of the same finger")
        .SetRequired();
    pairing.DeclareOptions(command);
    command
        .AddOption("--scores", &score_file, "Write the two file names and the score of each pair")
        .SetValueName("OUT.tsv");
    command
        .AddOption("--report", &report_file,
                   "Write an HTML report with error curves and the worst pairs")
        .SetValueName("OUT.html");
    command.AddOption("--json", &print_json,
                      "Print the metrics of each algorithm as one line of JSON");
    sample_options.DeclareOptions(command);
    algorithm_options.DeclareOptions(command);
  }

  std::filesystem::path GetSamplePath(const std::string& file_name) const {
    return std::filesystem::path(directory) / file_name;
  }

  absl::StatusOr<Experiment> EvaluateAlgorithm(const AlgorithmSpec& spec,
                                               const std::vector<std::string>& file_names) const {
    std::optional<ProgressBar> progress;
    const auto begin_stage = [&](std::string_view stage_name, int64_t step_count) {
      ProgressBar* stage_progress =
          &progress.emplace(absl::StrCat(EscapeText(spec.name), ": ", stage_name), step_count);
      return
          [stage_progress](int64_t completed_count) { stage_progress->Advance(completed_count); };
    };
    if (!algorithm_options.IsSupervised()) {
      const auto read_prints = [&](const std::string& file_name)
          -> absl::StatusOr<std::vector<print::FingerprintFeatures>> {
        ABSL_ASSIGN_OR_RETURN(const auto fingers,
                              ExtractFingersFromFile(GetSamplePath(file_name), sample_options));
        return GetUsablePrints(fingers);
      };
      return evaluation::RunExperiment(file_names, spec.matcher, pairing.GetProtocol(),
                                       {read_prints, begin_stage});
    }
    InstallInterruptHandlers();
    const auto load_sample = [&](const std::string& file_name,
                                 const supervisor::SampleVisitor& visit_sample) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(
          const LocalSample file,
          LocalSample::Load(FileArgument{GetSamplePath(file_name)}, sample_options));
      ABSL_ASSIGN_OR_RETURN(const formats::FileContents contents,
                            sample::ParseSample(file.GetSample()));
      return visit_sample(file.GetSample().bytes, contents);
    };
    ABSL_ASSIGN_OR_RETURN(
        const std::unique_ptr<evaluation::Algorithm> algorithm,
        supervisor::CreateExternalAlgorithm(spec.commands, algorithm_options.GetLimits(),
                                            load_sample, is_interrupted));
    return evaluation::RunExperiment(file_names, *algorithm, pairing.GetProtocol(), begin_stage);
  }

  // Returns a JPEG image of the pair, or an empty string on failure. The experiment does not retain
  // images, so the files are read again.
  std::string RenderPairPicture(const std::string& file_name_a,
                                const std::string& file_name_b) const {
    const auto fingers_a = ExtractFingersFromFile(GetSamplePath(file_name_a), sample_options);
    const auto fingers_b = ExtractFingersFromFile(GetSamplePath(file_name_b), sample_options);
    if (!fingers_a.ok() || !fingers_b.ok()) return "";
    const report::FingerPair pair = {FindFirstUsableFinger(*fingers_a),
                                     FindFirstUsableFinger(*fingers_b)};
    return report::DrawPairs({&pair, 1}).Encode(report::ImageFormat::kJpeg).value_or("");
  }

  std::string DescribeSettings() const {
    std::string settings = absl::StrFormat(
        "Pairs: %s. Resolution: %s.", pairing.name,
        sample_options.ppi > 0 ? absl::StrCat(sample_options.ppi, " ppi") : "from the files");
    if (!algorithm_options.IsSupervised()) return settings;
    const supervisor::AlgorithmLimits limits = algorithm_options.GetLimits();
    return absl::StrFormat(
        "%s Each attempt ran in a separate process, limited to %v per enrollment, %v per "
        "comparison, %g MiB of "
        "memory and %d bytes per template.",
        settings, limits.enrollment_timeout, limits.comparison_timeout,
        limits.max_memory_bytes / kBytesPerMebibyte, limits.max_template_bytes);
  }

  std::string RenderHtmlReport(const std::vector<AlgorithmResult>& results) const {
    std::error_code error;
    const std::string title = std::filesystem::canonical(directory, error).filename().string();
    if (results.size() > 1) return report::RenderRankingReport(title, DescribeSettings(), results);
    const std::vector<evaluation::Impression>& impressions = results[0].experiment.impressions;
    return report::RenderEvaluationReport(
        title, DescribeSettings(), results[0], [&](const evaluation::Comparison& comparison) {
          return RenderPairPicture(impressions[comparison.first_index].name,
                                   impressions[comparison.second_index].name);
        });
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(const std::vector<AlgorithmSpec> algorithms,
                          algorithm_options.ListAlgorithms(sample_options.ppi));
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> file_names, ListSampleFiles(directory));
    std::vector<AlgorithmResult> results;
    for (const AlgorithmSpec& algorithm : algorithms) {
      AlgorithmResult& result = results.emplace_back(algorithm.name);
      ABSL_ASSIGN_OR_RETURN(result.experiment, EvaluateAlgorithm(algorithm, file_names));
      if (algorithms.size() > 1) ABSL_RETURN_IF_ERROR(result.experiment.CheckHasGenuinePairs());
      result.summary = evaluation::SummarizeExperiment(result.experiment);
    }
    evaluation::RankResults(results);
    // The metrics are printed first, so that an invalid output path does not lose a long run.
    print_json ? PrintEvaluationResultsAsJson(results) : PrintEvaluationResults(results);
    absl::Status write_status;
    if (!score_file.empty()) write_status.Update(WriteScoreFile(results, score_file));
    if (!report_file.empty())
      write_status.Update(WriteOutputFile(report_file, RenderHtmlReport(results)));
    ABSL_RETURN_IF_ERROR(write_status);
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddEvaluateCommand(Command parent) {
  DefineCommand<EvaluateCommand>(parent.AddSubcommand(
      "evaluate", "Measure accuracy on a directory of samples, without a server"));
}

}  // namespace whorl::command_line
