#include "load-tests/harness/scenario.h"

#include <absl/status/status_macros.h>
#include <absl/time/clock.h>
#include <oneapi/tbb/parallel_for.h>

#include <functional>
#include <map>

#include "matcher/tools/evaluation/experiment.h"
#include "services/cli/local_sample.h"

namespace whorl::load_harness {
namespace {

// The images of each finger, by its name.
using FingerImages = std::map<std::string, std::vector<std::string>>;

constexpr int kSyntheticFingerCount = 16;
constexpr uint64_t kProbeImpression = Population::kEnrolledImpression + 1;

absl::StatusOr<FingerImages> RenderImages() {
  std::vector<absl::StatusOr<std::string>> images(2 * kSyntheticFingerCount);
  tbb::parallel_for(0, 2 * kSyntheticFingerCount,
                    [&](int i) { images[i] = Population::GetSubject(i / 2).RenderPng(0, i % 2); });
  FingerImages fingers;
  for (int i = 0; i < 2 * kSyntheticFingerCount; ++i) {
    ABSL_ASSIGN_OR_RETURN(fingers[absl::StrCat("drawn-", i / 2)].emplace_back(), images[i]);
  }
  return fingers;
}

absl::StatusOr<FingerImages> ReadImages(const std::filesystem::path& directory) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                        command_line::ListSampleFiles(directory));
  FingerImages fingers;
  for (const std::string& name : names) {
    ABSL_ASSIGN_OR_RETURN(fingers[std::string(evaluation::GetFingerName(name))].emplace_back(),
                          command_line::ReadSampleFile(directory / name));
  }
  return fingers;
}

Population MakePopulation(std::string_view scenario, int64_t print_count) {
  const int finger_count = scenario == "border" ? 1 : print::kFingerCount;
  return {.subject_count = (print_count + finger_count - 1) / finger_count,
          .finger_count = finger_count};
}

}  // namespace

MatchOutcome ClassifyMatches(const google::protobuf::RepeatedPtrField<v1::Candidate>& matches,
                             std::string_view subject_id) {
  const auto correct_count = std::ranges::count(matches, subject_id, &v1::Candidate::subject_id);
  if (correct_count < matches.size()) return MatchOutcome::kFalseMatch;
  return correct_count > 0 || subject_id.empty() ? MatchOutcome::kCorrect
                                                 : MatchOutcome::kFalseNonMatch;
}

Scenario::Scenario(std::string name, int64_t print_count, command_line::Client& client)
    : name_(std::move(name)),
      population_(MakePopulation(name_, print_count)),
      client_(client),
      search_stub_(client.CreateStub<v1::SearchService>()),
      enrollment_stub_(client.CreateStub<v1::EnrollmentService>()) {}

absl::Status Scenario::PrepareGallery(const std::filesystem::path& images,
                                      std::span<const RealPrint> originals) {
  population_.originals = originals;
  v1::CreateGalleryRequest request;
  request.mutable_gallery()->set_name(client_.gallery);
  request.mutable_gallery()->set_description("Made by the load generator");
  const auto response = client_.CallUnary(&v1::GalleryService::Stub::CreateGallery, request);
  if (!absl::IsAlreadyExists(response.status())) ABSL_RETURN_IF_ERROR(response.status());
  ABSL_ASSIGN_OR_RETURN(const v1::Gallery gallery, FetchGallery(client_));
  if (gallery.description() != request.gallery().description()) {
    return absl::FailedPreconditionError(
        absl::StrCat("gallery ", client_.gallery,
                     " was not created by the load generator: pass a new name to --gallery"));
  }
  if (name_ != "national-id") ABSL_RETURN_IF_ERROR(PrepareImages(images));
  return population_.Enroll(client_).status();
}

absl::Status Scenario::PrepareImages(const std::filesystem::path& directory) {
  ABSL_ASSIGN_OR_RETURN(FingerImages fingers,
                        directory.empty() ? RenderImages() : ReadImages(directory));
  std::vector<v1::EnrollRequest> requests;
  bool is_enrolled = false;
  for (auto& [finger, images] : fingers) {
    is_enrolled = !is_enrolled;
    if (is_enrolled) {
      requests.emplace_back().set_subject_id(finger);
      requests.back().add_samples()->set_data(images.front());
    }
    for (size_t i = is_enrolled; i < images.size(); ++i) {
      images_.emplace_back(std::move(images[i]), is_enrolled ? finger : "");
    }
  }
  if (images_.empty()) return absl::InvalidArgumentError("--images needs at least two images");
  return EnrollMissingSubjects(client_, requests);
}

std::vector<CallType> Scenario::GetCallTypes() {
  const auto make_call_type = [this](const char* name, double weight, auto start) {
    return CallType{name, weight, std::bind_front(start, this)};
  };
  if (name_ == "border") {
    return {make_call_type("identify image", 0.9, &Scenario::IdentifyImage),
            make_call_type("enroll", 0.1, &Scenario::EnrollNewSubject)};
  }
  if (name_ == "national-id") {
    return {make_call_type("deduplicate new", 0.45, &Scenario::EnrollNewSubject),
            make_call_type("deduplicate existing", 0.05, &Scenario::EnrollDuplicateSubject),
            make_call_type("verify", 0.5, &Scenario::VerifySubject)};
  }
  return {make_call_type("identify image", 0.3, &Scenario::IdentifyImage),
          make_call_type("bulk ten-print", 0.3, &Scenario::IdentifyInBulk),
          make_call_type("deduplicate new", 0.1, &Scenario::EnrollNewSubject),
          make_call_type("verify", 0.3, &Scenario::VerifySubject)};
}

void Scenario::IdentifyImage(uint64_t random_value, CallType::DoneCallback done) {
  const ProbeImage& image = images_[random_value % images_.size()];
  v1::IdentifyRequest request;
  request.add_samples()->set_data(image.bytes);
  StartIdentify(std::move(request), image.subject_id, std::move(done));
}

void Scenario::IdentifyInBulk(uint64_t random_value, CallType::DoneCallback done) {
  const int64_t person = random_value % population_.subject_count;
  v1::IdentifyRequest request;
  *request.mutable_samples() = population_.MakeSamples(person, kProbeImpression);
  request.set_priority(v1::IdentifyRequest::PRIORITY_BULK);
  StartIdentify(std::move(request), Population::GetSubject(person).id(), std::move(done));
}

void Scenario::StartIdentify(v1::IdentifyRequest request, const std::string& subject_id,
                             CallType::DoneCallback done) {
  request.add_galleries(client_.gallery);
  StartCall<v1::IdentifyResponse>(
      client_, *search_stub_,
      [](auto& stub, const auto&... arguments) { stub.Identify(arguments...); }, std::move(request),
      [subject_id](const v1::IdentifyResponse& response) {
        return ClassifyMatches(response.candidates(), subject_id);
      },
      std::move(done));
}

void Scenario::VerifySubject(uint64_t random_value, CallType::DoneCallback done) {
  const command_line::SyntheticSubject person =
      Population::GetSubject(random_value % population_.subject_count);
  v1::VerifyRequest request;
  request.set_gallery(client_.gallery);
  request.set_subject_id(person.id());
  *request.add_samples() = person.MakeTemplateSample(0, kProbeImpression);
  StartCall<v1::VerifyResponse>(
      client_, *search_stub_,
      [](auto& stub, const auto&... arguments) { stub.Verify(arguments...); }, std::move(request),
      [](const v1::VerifyResponse& response) {
        return response.matched() ? MatchOutcome::kCorrect : MatchOutcome::kFalseNonMatch;
      },
      std::move(done));
}

void Scenario::EnrollNewSubject(uint64_t random_value, CallType::DoneCallback done) {
  EnrollSubject(random_value, population_.subject_count + random_value / 4, std::move(done));
}

void Scenario::EnrollDuplicateSubject(uint64_t random_value, CallType::DoneCallback done) {
  EnrollSubject(random_value, random_value % population_.subject_count, std::move(done));
}

void Scenario::EnrollSubject(uint64_t random_value, int64_t person, CallType::DoneCallback done) {
  v1::EnrollRequest request;
  request.set_gallery(client_.gallery);
  request.set_subject_id(absl::StrCat("load-", absl::Hex(random_value)));
  request.set_deduplicate(name_ != "border");
  *request.mutable_samples() = population_.MakeSamples(person, kProbeImpression);
  StartCall<v1::EnrollResponse>(
      client_, *enrollment_stub_,
      [](auto& stub, const auto&... arguments) { stub.Enroll(arguments...); }, std::move(request),
      [is_enrolled = person < population_.subject_count](const v1::EnrollResponse& response) {
        // After an earlier false non-match, the person is enrolled under two IDs.
        if (is_enrolled && !response.duplicates().empty()) return MatchOutcome::kCorrect;
        return is_enrolled ? MatchOutcome::kFalseNonMatch
                           : ClassifyMatches(response.duplicates(), "");
      },
      std::move(done));
}

}  // namespace whorl::load_harness
