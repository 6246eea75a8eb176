#include "services/admin/gallery_handler.h"

#include <gtest/gtest.h>

#include "services/cluster/routing/fake_cluster.h"
#include "services/common/base/errors.h"
#include "storage/testing/status_matchers.h"

namespace whorl::admin {
namespace {

class GalleryHandlerTest : public ::testing::Test {
 protected:
  absl::Status CreateGallery(const std::string& name) {
    v1::CreateGalleryRequest request;
    request.mutable_gallery()->set_name(name);
    request.mutable_gallery()->set_deduplicate(true);
    return handler_.CreateGallery({}, request).status();
  }

  routing::FakeCluster cluster_;
  GalleryHandler handler_{cluster_.router()};
};

TEST_F(GalleryHandlerTest, DuplicateNameIsRejected) {
  ASSERT_OK(CreateGallery("staff"));
  EXPECT_EQ(base::GetErrorReason(CreateGallery("staff")), v1::ERROR_REASON_GALLERY_EXISTS);
}

TEST_F(GalleryHandlerTest, UpdateWithoutMaskKeepsUnsetFields) {
  ASSERT_OK(CreateGallery("staff"));
  v1::UpdateGalleryRequest request;
  request.mutable_gallery()->set_name("staff");
  request.mutable_gallery()->set_min_quality(20);
  const v1::Gallery gallery = handler_.UpdateGallery({}, request).value().gallery();
  EXPECT_EQ(gallery.min_quality(), 20);
  EXPECT_TRUE(gallery.deduplicate());
}

TEST_F(GalleryHandlerTest, UpdateMaskClearsField) {
  ASSERT_OK(CreateGallery("staff"));
  v1::UpdateGalleryRequest request;
  request.mutable_gallery()->set_name("staff");
  request.mutable_update_mask()->add_paths("deduplicate");
  EXPECT_FALSE(handler_.UpdateGallery({}, request).value().gallery().deduplicate());
}

TEST_F(GalleryHandlerTest, ListIsPagedInNameOrder) {
  ASSERT_OK(CreateGallery("alpha"));
  v1::ListGalleriesRequest request;
  request.set_page_size(1);
  const auto first_page = handler_.ListGalleries({}, request).value();
  request.set_page_token(first_page.next_page_token());
  const auto second_page = handler_.ListGalleries({}, request).value();
  EXPECT_EQ(first_page.galleries(0).name(), "alpha");
  EXPECT_EQ(second_page.galleries(0).name(), "default");
  EXPECT_EQ(second_page.next_page_token(), "");
}

}  // namespace
}  // namespace whorl::admin
