#include "services/api/parsed_size.h"

#include <gtest/gtest.h>

#include "whorl/v1/enrollment.pb.h"

namespace whorl::api {
namespace {

int64_t EstimateRequestBytes(const v1::BulkEnrollRequest& request, int64_t max_bytes = INT64_MAX) {
  return EstimateParsedBytes(*v1::BulkEnrollRequest::descriptor(), request.SerializeAsCord(),
                             max_bytes);
}

TEST(EstimateParsedBytesTest, CoversEmptyMessagesMapsAndUnknownFields) {
  v1::BulkEnrollRequest samples, attributes, unknown_fields;
  for (v1::BulkEnrollRequest* request : {&samples, &attributes}) request->add_requests();
  for (int i = 0; i < 10'000; ++i) {
    samples.mutable_requests(0)->add_samples();
    (*attributes.mutable_requests(0)->mutable_attributes())[std::to_string(i)];
    unknown_fields.mutable_unknown_fields()->AddGroup(1)->AddVarint(1, 0);
  }
  for (const v1::BulkEnrollRequest* request : {&samples, &attributes, &unknown_fields}) {
    EXPECT_GE(EstimateRequestBytes(*request), request->SpaceUsedLong());
  }
}

TEST(EstimateParsedBytesTest, LargeSampleCountsOnce) {
  v1::BulkEnrollRequest request;
  request.add_requests()->add_samples()->set_whorl_template(std::string(1 << 20, 'x'));
  EXPECT_NEAR(EstimateRequestBytes(request), 1 << 20, 2000);
}

TEST(EstimateParsedBytesTest, StopsAtMaximum) {
  v1::BulkEnrollRequest request;
  for (int i = 0; i < 10'000; ++i) request.add_requests();
  EXPECT_NEAR(EstimateRequestBytes(request, 5000), 5500, 499);
}

}  // namespace
}  // namespace whorl::api
