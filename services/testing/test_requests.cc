#include "services/testing/test_requests.h"

#include <utility>

#include "matcher/print/print_codec.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::test_support {

TestSamples MakeSyntheticSamples(int person_id, int impression, int finger_count) {
  TestSamples samples;
  for (int position_code = 1; position_code <= finger_count; ++position_code) {
    print::EncodePrint(synth::GenerateSyntheticPrint(
                           person_id, print::ToFingerPosition(position_code), impression),
                       *samples.Add()->mutable_whorl_template());
  }
  return samples;
}

v1::EnrollRequest MakeEnrollRequest(std::string_view subject_id, TestSamples samples) {
  v1::EnrollRequest request;
  request.set_subject_id(subject_id);
  *request.mutable_samples() = std::move(samples);
  return request;
}

v1::IdentifyRequest MakeIdentifyRequest(TestSamples samples) {
  v1::IdentifyRequest request;
  *request.mutable_samples() = std::move(samples);
  request.set_fpir(1e-6);
  return request;
}

v1::EraseSubjectRequest MakeEraseRequest(std::string_view subject_id) {
  v1::EraseSubjectRequest request;
  request.set_subject_id(subject_id);
  return request;
}

}  // namespace whorl::test_support
