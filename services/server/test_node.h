#pragma once

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include <memory>
#include <string_view>

#include "services/server/node.h"
#include "services/testing/error_matchers.h"
#include "services/testing/test_client.h"
#include "storage/testing/status_matchers.h"
#include "storage/testing/test_files.h"
#include "storage/testing/wait_until.h"

namespace whorl::server {

// A test fixture with an in-process standalone node and a plaintext client.
class StandaloneNodeTest : public testing::Test {
 protected:
  StandaloneNodeTest() { RestartNode(); }

  // Stops the node, if any, and starts one with `options_`.
  void RestartNode() {
    node_.reset();
    node_ = Node::Start(options_).value();
    client_ = test_support::TestClient(node_->address());
  }

  // Enrolls the synthetic people 1 to `person_count` as the subjects "p1", "p2" and so on.
  void EnrollPeople(int person_count) {
    for (int person = 1; person <= person_count; ++person) {
      ASSERT_OK(client_.Enroll(test_support::MakeEnrollRequest(
          absl::StrCat("p", person), test_support::MakeSyntheticSamples(person))));
    }
  }

  absl::Status CreateGallery(const v1::Gallery& gallery) const {
    v1::CreateGalleryRequest request;
    *request.mutable_gallery() = gallery;
    return client_.CallUnary(&rpc::GalleryStub::CreateGallery, request).status();
  }

  // Returns the subjects in the default gallery that match the second impression of `person`.
  test_support::TestClient::SubjectIds IdentifyPerson(int person) const {
    return client_
        .FindMatchingIds(
            test_support::MakeIdentifyRequest(test_support::MakeSyntheticSamples(person, 2)))
        .value();
  }

  bool IsStoredOnDisk(const v1::Sample& sample) const {
    return storage_testing::AnyFileContains(options_.data_directory, sample.whorl_template());
  }

  static v1::Sample MakeBlankImageSample() {
    v1::Sample sample;
    sample.mutable_raw_image()->set_width(300);
    sample.mutable_raw_image()->set_height(300);
    sample.mutable_raw_image()->set_pixels(std::string(300 * 300, '\xff'));
    return sample;
  }

  const storage_testing::TemporaryDirectory directory_;
  NodeOptions options_{.data_directory = directory_ / "data",
                       .purge_interval = absl::Milliseconds(100)};
  std::unique_ptr<Node> node_;
  test_support::TestClient client_{"127.0.0.1:0"};
};

}  // namespace whorl::server
