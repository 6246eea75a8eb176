#include "services/common/base/fields.h"

#include <gtest/gtest.h>

#include <cmath>

namespace whorl::base {
namespace {

TEST(FieldsTest, IdErrorsNameFieldAndCause) {
  EXPECT_TRUE(CheckId("subject_id", std::string(256, 'a')).ok());
  EXPECT_EQ(CheckId("subject_id", std::string(257, 'a')).message(),
            "subject_id is 257 bytes; the maximum is 256");
  EXPECT_EQ(CheckId("subject_id", "").message(), "subject_id is required");
  EXPECT_EQ(CheckId("subject_id", "a\tb").message(),
            "subject_id \"a\\tb\" contains a control character");
}

TEST(FieldsTest, OnlyNewIdsExcludeC1ControlCharacters) {
  EXPECT_TRUE(CheckId("subject_id", "a\u0085").ok());
  EXPECT_EQ(CheckNewId("subject_id", "a\u0085").message(),
            "subject_id contains the control character U+0085 at byte offset 1");
  EXPECT_FALSE(CheckNewId("subject_id", "\u009F").ok());
  EXPECT_FALSE(CheckNewId("subject_id", "a\tb").ok());
  EXPECT_TRUE(CheckNewId("subject_id", "\u00A0\u0100\u2085").ok());
}

TEST(FieldsTest, GalleryNameIsLimitedInLengthAndAlphabet) {
  EXPECT_TRUE(CheckGalleryName("visa_2-a").ok());
  for (const std::string& name : {std::string(), std::string("Visa"), std::string(64, 'a')}) {
    EXPECT_TRUE(absl::IsInvalidArgument(CheckGalleryName(name))) << name;
  }
}

TEST(FieldsTest, RateIsZeroForDefaultOrInOpenUnitInterval) {
  EXPECT_EQ(ResolveRate("fpir", 0, 0.25).value(), 0.25);
  EXPECT_EQ(ResolveRate("fpir", 0.5, 0.25).value(), 0.5);
  for (const double rate : {-0.1, 1.0, std::nan("")})
    EXPECT_FALSE(ResolveRate("fpir", rate, 0.25).ok()) << rate;
}

TEST(FieldsTest, PageSizeHasDefaultAndMaximum) {
  EXPECT_EQ(ResolvePageSize(0).value(), 100);
  EXPECT_EQ(ResolvePageSize(5000).value(), kMaxPageSize);
  EXPECT_FALSE(ResolvePageSize(-1).ok());
}

TEST(FieldsTest, PageTokenRoundTripsOnlyValidUtf8) {
  EXPECT_EQ(ParsePageToken(MakePageToken("a/b")).value(), "a/b");
  EXPECT_FALSE(ParsePageToken(MakePageToken("\xFF")).ok());
  EXPECT_FALSE(ParsePageToken("!").ok());
}

}  // namespace
}  // namespace whorl::base
