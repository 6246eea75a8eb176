#include "load-tests/harness/population.h"

#include <absl/status/status_macros.h>

#include "matcher/print/print_codec.h"
#include "services/cli/bulk_upload.h"

namespace whorl::load_harness {
namespace {

// Returns the number of subjects that were newly enrolled.
absl::StatusOr<int64_t> UploadRequests(
    command_line::Client& client, int64_t item_count,
    const std::function<v1::EnrollRequest(int64_t)>& make_request) {
  absl::Status first_error;
  int64_t enrolled_count = 0;
  const command_line::BulkUpload upload{
      .progress_label = "enrolling",
      .item_count = item_count,
      .make_request = make_request,
      .handle_result = [&](int64_t /*item*/, const absl::StatusOr<v1::EnrollResponse>& result) {
        enrolled_count += result.ok();
        if (!absl::IsAlreadyExists(result.status()) && !absl::IsInvalidArgument(result.status())) {
          first_error.Update(result.status());
        }
      }};
  ABSL_RETURN_IF_ERROR(upload.Run(client));
  ABSL_RETURN_IF_ERROR(first_error);
  return enrolled_count;
}

}  // namespace

samples::SampleList Population::MakeSamples(int64_t subject_index, uint64_t impression) const {
  const command_line::SyntheticSubject subject = GetSubject(subject_index);
  samples::SampleList samples;
  for (int finger_index = 0; finger_index < finger_count; ++finger_index) {
    if (originals.empty()) {
      samples.Add(subject.MakeTemplateSample(finger_index, impression));
    } else {
      print::FingerprintFeatures print =
          MakeDistractor(originals, subject_index * finger_count + finger_index);
      print.position = command_line::SyntheticSubject::GetFingerPosition(finger_index);
      print::EncodePrint(print, *samples.Add()->mutable_whorl_template());
    }
  }
  return samples;
}

absl::StatusOr<int64_t> Population::Enroll(command_line::Client& client) const {
  // A stream is applied in order, so the enrolled subjects are a prefix. Binary search finds its
  // end.
  int64_t existing_count = 0;
  for (int64_t end = subject_count; existing_count < end;) {
    const int64_t middle = (existing_count + end) / 2;
    v1::GetSubjectRequest request;
    request.set_gallery(client.gallery);
    request.set_subject_id(GetSubject(middle).id());
    const auto response = client.CallUnary(&v1::EnrollmentService::Stub::GetSubject, request);
    if (!absl::IsNotFound(response.status())) ABSL_RETURN_IF_ERROR(response.status());
    if (response.ok()) {
      existing_count = middle + 1;
    } else {
      end = middle;
    }
  }
  ABSL_ASSIGN_OR_RETURN(const int64_t enrolled_count,
                        UploadRequests(client, subject_count - existing_count, [&](int64_t i) {
                          v1::EnrollRequest request;
                          request.set_subject_id(GetSubject(existing_count + i).id());
                          *request.mutable_samples() =
                              MakeSamples(existing_count + i, kEnrolledImpression);
                          return request;
                        }));
  return enrolled_count * finger_count;
}

absl::Status EnrollMissingSubjects(command_line::Client& client,
                                   std::span<const v1::EnrollRequest> requests) {
  return UploadRequests(client, requests.size(), [&](int64_t i) { return requests[i]; }).status();
}

absl::StatusOr<v1::Gallery> FetchGallery(command_line::Client& client) {
  v1::GetGalleryRequest request;
  request.set_name(client.gallery);
  ABSL_ASSIGN_OR_RETURN(const auto response,
                        client.CallUnary(&v1::GalleryService::Stub::GetGallery, request));
  return response.gallery();
}

}  // namespace whorl::load_harness
