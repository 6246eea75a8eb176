#pragma once

#include <absl/status/statusor.h>
#include <absl/time/clock.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "load-tests/harness/population.h"
#include "load-tests/harness/traffic.h"
#include "services/common/rpc/transport.h"
#include "whorl/v1/search.grpc.pb.h"

namespace whorl::load_harness {

// Starts an asynchronous call, and passes `done` its status and `classify(response)`.
template <typename Response, typename Stub, typename Method, typename Request, typename Classifier>
void StartCall(const command_line::Client& client, Stub& stub, Method method, Request request,
               const Classifier& classify, CallType::DoneCallback done) {
  struct State {
    grpc::ClientContext context;
    Request request;
    Response response;
  };
  const auto state = std::make_shared<State>();
  state->request = std::move(request);
  rpc::SetDeadline(state->context, absl::Now() + absl::Seconds(client.timeout_seconds));
  method(*stub.async(), &state->context, &state->request, &state->response,
         [state, classify, done = std::move(done)](const grpc::Status& status) {
           done(status, classify(state->response));
         });
}

// Classifies `matches` against the expected `subject_id`, which is empty for a non-mated probe.
MatchOutcome ClassifyMatches(const google::protobuf::RepeatedPtrField<v1::Candidate>& matches,
                             std::string_view subject_id);

// The workload of one type of user, against the client's gallery and with the client's timeout.
class Scenario {
 public:
  static std::vector<std::string> ListNames() { return {"border", "national-id", "mixed"}; }

  // The gallery gets about `print_count` synthetic prints. `client` must outlive this object.
  Scenario(std::string name, int64_t print_count, command_line::Client& client);

  // Creates and fills the gallery, if needed. Probe images come from `image_directory`, named as
  // for `whorl evaluate`, or are synthetic if it is empty. The first image of every second finger
  // is enrolled. Returns FAILED_PRECONDITION for a gallery that the load generator did not create.
  absl::Status PrepareGallery(const std::filesystem::path& image_directory,
                              std::span<const RealPrint> originals = {});

  // Returns the scenario's call types, which must not outlive this object.
  std::vector<CallType> GetCallTypes();

 private:
  struct ProbeImage {
    std::string bytes;
    std::string subject_id;  // Empty for a non-mated probe.
  };

  absl::Status PrepareImages(const std::filesystem::path& directory);
  void IdentifyImage(uint64_t random_value, CallType::DoneCallback done);
  void IdentifyInBulk(uint64_t random_value, CallType::DoneCallback done);
  void StartIdentify(v1::IdentifyRequest request, const std::string& subject_id,
                     CallType::DoneCallback done);
  void VerifySubject(uint64_t random_value, CallType::DoneCallback done);
  void EnrollNewSubject(uint64_t random_value, CallType::DoneCallback done);
  void EnrollDuplicateSubject(uint64_t random_value, CallType::DoneCallback done);
  void EnrollSubject(uint64_t random_value, int64_t subject_index, CallType::DoneCallback done);

  const std::string name_;
  Population population_;
  command_line::Client& client_;
  const std::unique_ptr<v1::SearchService::Stub> search_stub_;
  const std::unique_ptr<v1::EnrollmentService::Stub> enrollment_stub_;
  std::vector<ProbeImage> images_;
};

}  // namespace whorl::load_harness
