// Fills a server with synthetic people, adds real prints, and measures it through gRPC.

#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>
#include <fcntl.h>
#include <unistd.h>

#include <iostream>
#include <ranges>

#include "load-tests/harness/latencies.h"
#include "load-tests/harness/local_server.h"
#include "load-tests/harness/population.h"
#include "load-tests/harness/real_prints.h"
#include "matcher/print/print_codec.h"
#include "matcher/score/threshold.h"
#include "services/cli/output.h"
#include "services/common/base/compute_pool.h"
#include "services/common/base/errors.h"
#include "whorl/v1/search.grpc.pb.h"

namespace whorl::benchmarks {
namespace {

using load_harness::EnrollMissingSubjects;
using load_harness::FetchGallery;
using load_harness::FormatPercentile;
using load_harness::GetDiskUsageBytes;
using load_harness::GroupPrintsByPerson;
using load_harness::LocalServer;
using load_harness::Population;
using load_harness::ReadRealPrints;
using load_harness::RealPrint;

namespace fs = std::filesystem;

template <typename... Values>
void PrintLine(const absl::FormatSpec<Values...>& format, const Values&... values) {
  std::cout << absl::StrFormat(format, values...) << '\n' << std::flush;
}

samples::SampleList EncodeSamples(std::span<const print::FingerprintFeatures> prints) {
  samples::SampleList samples;
  for (const print::FingerprintFeatures& print : prints)
    print::EncodePrint(print, *samples.Add()->mutable_whorl_template());
  return samples;
}

samples::SampleList EncodeSample(const RealPrint& print) {
  return EncodeSamples({&print.features.print, 1});
}

void DropFromPageCache(const fs::path& directory) {
  for (const auto& entry : fs::recursive_directory_iterator(directory)) {
    const int file = open(entry.path().c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) continue;
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    close(file);
  }
}

class ScaleBenchmark {
 public:
  void DeclareOptions(command_line::Command command) {
    command.AddOption("--work", &work_directory_, "The server's directory, which later runs reuse")
        .SetRequired()
        .SetValueName("DIR");
    command.AddOption("--subjects", &population_.subject_count, "Synthetic people")
        .SetRange(1, 1e10);
    command.AddOption("--fingers", &population_.finger_count, "Fingers of each person")
        .SetRange(1, print::kFingerCount);
    command.AddOption("--lookalikes", &use_distractors_,
                      "Make the people from mirrored real prints");
    command.AddOption("--probes", &probe_count_, "Searches in each timing").SetRange(1, 1e6);
    command.AddOption("--recall", &measure_recall_,
                      "Also search with every real print, and count its mates");
    command.AddOption("--cold", &measure_cold_cache_,
                      "Also restart and search with the files out of the page cache");
    command.AddOption("--no-avx512", &no_avx512_, "Limit the server to AVX2");
    command.AddOption("--program", &program_, "Measure this binary, such as a release")
        .SetValueName("FILE");
    command.AddOption("--no-ridge-maps", &no_ridge_maps_,
                      "Send prints without ridge maps, as release 0.1.0 stores them");
  }

  absl::StatusOr<command_line::ExitStatus> Run() {
    absl::StatusOr<std::vector<RealPrint>> real_prints = ReadRealPrints();
    if (absl::IsNotFound(real_prints.status()) && !use_distractors_) {
      PrintLine("skipped: %s", real_prints.status().message());
    } else {
      ABSL_ASSIGN_OR_RETURN(real_prints_, std::move(real_prints));
    }
    if (use_distractors_) {
      ABSL_ASSIGN_OR_RETURN(originals_, load_harness::ReadDistractorOriginals(real_prints_));
      population_.originals = originals_;
    }
    if (no_ridge_maps_) {
      for (RealPrint& print : real_prints_) print.features.print.field.phases.clear();
      for (RealPrint& print : originals_) print.features.print.field.phases.clear();
    }
    ABSL_RETURN_IF_ERROR(FillGallery());

    ABSL_RETURN_IF_ERROR(RestartServer(1, "one core"));
    ABSL_ASSIGN_OR_RETURN(const double one_core_rate, TimeSingleFingers("one core"));
    const std::string cores_label = command_line::FormatCount(base::GetCoreCount(), "core");
    ABSL_RETURN_IF_ERROR(RestartServer(base::GetCoreCount(), cores_label));
    ABSL_ASSIGN_OR_RETURN(const double all_cores_rate, TimeSingleFingers(cores_label));
    PrintLine("scaling: %s give %.2f times one", cores_label, all_cores_rate / one_core_rate);
    if (population_.finger_count > 1) {
      const std::string label =
          absl::StrCat(cores_label, ", ", population_.finger_count, " synthetic fingers");
      ABSL_RETURN_IF_ERROR(
          TimeSearches(label, MakeSyntheticQueries(Population::kEnrolledImpression + 1)).status());
      if (!real_prints_.empty())
        ABSL_RETURN_IF_ERROR(
            TimeSearches(cores_label + ", real fingers with positions", MakeRealQueries("b"))
                .status());
    }
    if (measure_recall_) ABSL_RETURN_IF_ERROR(MeasureRecall());
    PrintLine("after searching: %d bytes of RAM a print",
              server_->GetResidentBytes() / print_count_);
    if (measure_cold_cache_) {
      DropFromPageCache(work_directory_);
      ABSL_RETURN_IF_ERROR(RestartServer(base::GetCoreCount(), cores_label + ", cold cache"));
      ABSL_RETURN_IF_ERROR(TimeSingleFingers(cores_label + ", cold cache").status());
    }
    return command_line::ExitStatus::kSuccess;
  }

 private:
  struct Query {
    samples::SampleList samples;
    std::string subject_id;  // The expected match.
  };

  absl::Status StartServer(int core_count) {
    ABSL_ASSIGN_OR_RETURN(server_,
                          LocalServer::Start({work_directory_, core_count, no_avx512_, program_}));
    client_ = std::make_unique<command_line::Client>();
    client_->server_address = server_->address();
    ABSL_ASSIGN_OR_RETURN(const v1::Gallery gallery, FetchGallery(*client_));
    print_count_ = gallery.print_count();
    subject_count_ = gallery.subject_count();
    return absl::OkStatus();
  }

  void StopServer() {
    client_.reset();
    server_.reset();
  }

  absl::Status FillGallery() {
    ABSL_RETURN_IF_ERROR(StartServer(base::GetCoreCount()));
    const absl::Time start = absl::Now();
    const absl::Duration start_cpu_time = server_->GetCpuTime();
    ABSL_ASSIGN_OR_RETURN(const int64_t enrolled_count, population_.Enroll(*client_));
    if (enrolled_count > 0) {
      PrintLine(
          "bulk enrollment: %d prints at %.0f prints/s, %.0f us of the server's CPU each",
          enrolled_count, enrolled_count / absl::ToDoubleSeconds(absl::Now() - start),
          absl::ToDoubleMicroseconds(server_->GetCpuTime() - start_cpu_time) / enrolled_count);
    }
    std::vector<Query> references;
    if (population_.finger_count > 1 || real_prints_.empty())
      references = MakeSyntheticQueries(Population::kEnrolledImpression);
    if (population_.finger_count > 1)
      std::ranges::move(MakeRealQueries("a"), std::back_inserter(references));
    for (const RealPrint& print : real_prints_)
      references.emplace_back(EncodeSample(print), print.id);
    std::vector<v1::EnrollRequest> requests(references.size());
    for (size_t i = 0; i < references.size(); ++i) {
      requests[i].set_subject_id(references[i].subject_id);
      *requests[i].mutable_samples() = references[i].samples;
    }
    return EnrollMissingSubjects(*client_, requests);
  }

  absl::Status RestartServer(int core_count, const std::string& label) {
    StopServer();
    const int64_t disk_bytes = GetDiskUsageBytes(fs::path(work_directory_) / "data");
    const absl::Time start = absl::Now();
    ABSL_RETURN_IF_ERROR(StartServer(core_count));
    PrintLine(
        "restart, %s: %d prints at %.0f prints/s; a print takes %d bytes of RAM and %d of disk",
        label, print_count_, print_count_ / absl::ToDoubleSeconds(absl::Now() - start),
        server_->GetResidentBytes() / print_count_, disk_bytes / print_count_);
    return absl::OkStatus();
  }

  // An inconclusive probe yields a response without candidates, so that it counts as a miss.
  absl::StatusOr<v1::IdentifyResponse> IdentifySamples(const samples::SampleList& samples) {
    v1::IdentifyRequest request;
    *request.mutable_samples() = samples;
    auto response = client_->CallUnary(&v1::SearchService::Stub::Identify, request);
    if (base::GetErrorReason(response.status()) == v1::ERROR_REASON_INCONCLUSIVE_PROBE) {
      response = v1::IdentifyResponse();
      response->set_threshold(score::ComputeFpirThreshold(score::kDefaultFpir, subject_count_));
      response->set_prints_searched(print_count_);
    }
    return response;
  }

  // Returns queries for subjects outside `population_`.
  std::vector<Query> MakeSyntheticQueries(uint64_t impression) const {
    const Population population{.finger_count = population_.finger_count};
    std::vector<Query> queries;
    for (int64_t subject_index = -probe_count_; subject_index < 0; ++subject_index) {
      queries.emplace_back(population.MakeSamples(subject_index, impression),
                           Population::GetSubject(subject_index).id());
    }
    return queries;
  }

  // Returns each real person's prints at the positions that the synthetic people have.
  std::vector<Query> MakeRealQueries(std::string_view impression) const {
    const auto is_unused = [&](const print::FingerprintFeatures& print) {
      return !std::ranges::contains(std::views::iota(0, population_.finger_count), print.position,
                                    command_line::SyntheticSubject::GetFingerPosition);
    };
    std::vector<Query> queries;
    for (auto& [name, prints] : GroupPrintsByPerson(real_prints_, impression)) {
      std::erase_if(prints, is_unused);
      if (!prints.empty()) queries.emplace_back(EncodeSamples(prints), name);
    }
    return queries;
  }

  absl::StatusOr<double> TimeSingleFingers(const std::string& label) {
    if (real_prints_.empty()) {
      std::vector<Query> probes = MakeSyntheticQueries(Population::kEnrolledImpression + 1);
      for (Query& probe : probes) probe.samples.DeleteSubrange(1, population_.finger_count - 1);
      return TimeSearches(label + ", one synthetic finger", probes);
    }
    std::vector<Query> probes;
    for (int64_t i = 0; i < probe_count_; ++i) {
      const RealPrint& print = real_prints_[i * real_prints_.size() / probe_count_];
      probes.emplace_back(EncodeSample(print), print.id);
    }
    return TimeSearches(label + ", one real finger", probes);
  }

  // Runs the searches sequentially, prints their statistics, and returns prints per second.
  absl::StatusOr<double> TimeSearches(const std::string& label, std::span<const Query> probes) {
    std::vector<absl::Duration> latencies;
    int64_t searched_count = 0, found_count = 0;
    const absl::Duration start_cpu_time = server_->GetCpuTime();
    const absl::Time start = absl::Now();
    for (const Query& probe : probes) {
      const absl::Time send_time = absl::Now();
      ABSL_ASSIGN_OR_RETURN(const v1::IdentifyResponse response, IdentifySamples(probe.samples));
      latencies.push_back(absl::Now() - send_time);
      searched_count += response.prints_searched();
      found_count += std::ranges::contains(response.candidates(), probe.subject_id,
                                           &v1::Candidate::subject_id);
    }
    const double rate = searched_count / absl::ToDoubleSeconds(absl::Now() - start);
    PrintLine(
        "search, %s: %.2f M prints/s, %.1f ns of CPU a print; median %s ms, slowest %s; %d of %d "
        "found",
        label, rate / 1e6,
        absl::ToDoubleNanoseconds(server_->GetCpuTime() - start_cpu_time) / searched_count,
        FormatPercentile(latencies, 50), FormatPercentile(latencies, 100), found_count,
        probes.size());
    return rate;
  }

  absl::Status MeasureRecall() {
    int64_t passing_count = 0, returned_count = 0, same_score_count = 0, false_positive_count = 0;
    for (const RealPrint& probe : real_prints_) {
      v1::VerifyRequest verify_request;
      *verify_request.mutable_samples() = EncodeSample(probe);
      ABSL_ASSIGN_OR_RETURN(const v1::IdentifyResponse response,
                            IdentifySamples(verify_request.samples()));
      false_positive_count += std::ranges::any_of(
          response.candidates(),
          [](const v1::Candidate& candidate) { return !candidate.subject_id().contains('/'); });
      for (const RealPrint& mate : real_prints_) {
        if (mate.finger_name != probe.finger_name || mate.id == probe.id) continue;
        verify_request.set_subject_id(mate.id);
        const auto result = client_->CallUnary(&v1::SearchService::Stub::Verify, verify_request);
        if (base::GetErrorReason(result.status()) == v1::ERROR_REASON_INCONCLUSIVE_PROBE) continue;
        ABSL_ASSIGN_OR_RETURN(const v1::VerifyResponse verification, result);
        if (verification.score() < response.threshold()) continue;
        ++passing_count;
        const auto candidate =
            std::ranges::find(response.candidates(), mate.id, &v1::Candidate::subject_id);
        if (candidate == response.candidates().end()) continue;
        ++returned_count;
        same_score_count += candidate->score() == verification.score();
      }
    }
    PrintLine(
        "recall: %d of %d mates above the threshold returned (%.2f%%), %d with their 1:1 score; "
        "%d of %d searches matched a distractor",
        returned_count, passing_count, 100.0 * returned_count / passing_count, same_score_count,
        false_positive_count, real_prints_.size());
    return absl::OkStatus();
  }

  std::string work_directory_, program_;
  Population population_{.subject_count = 1'000'000};
  int probe_count_ = 50;
  bool use_distractors_ = false, measure_recall_ = false, measure_cold_cache_ = false,
       no_avx512_ = false, no_ridge_maps_ = false;

  std::vector<RealPrint> real_prints_, originals_;
  std::unique_ptr<LocalServer> server_;
  std::unique_ptr<command_line::Client> client_;
  int64_t print_count_ = 0;
  int64_t subject_count_ = 0;
};

}  // namespace
}  // namespace whorl::benchmarks

int main(int argc, char** argv) {
  return whorl::command_line::Command::RunProgram(
      argc, argv, "Measures a server that holds a large gallery",
      whorl::command_line::DefineCommand<whorl::benchmarks::ScaleBenchmark>);
}
