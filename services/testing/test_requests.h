#pragma once

#include <string_view>

#include "services/common/rpc/stubs.h"

// Builders of API requests for the default gallery.
namespace whorl::test_support {

using TestSamples = google::protobuf::RepeatedPtrField<v1::Sample>;

// Returns synthetic templates for the finger positions 1 to `finger_count` of `person_id`. The
// result is deterministic, and different values of `impression` are mated.
TestSamples MakeSyntheticSamples(int person_id, int impression = 1, int finger_count = 4);

v1::EnrollRequest MakeEnrollRequest(std::string_view subject_id, TestSamples samples);

// Sets an FPIR of 1e-6, so that tests see no false matches.
v1::IdentifyRequest MakeIdentifyRequest(TestSamples samples);

v1::EraseSubjectRequest MakeEraseRequest(std::string_view subject_id);

}  // namespace whorl::test_support
