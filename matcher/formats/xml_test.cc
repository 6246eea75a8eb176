#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "matcher/formats/container_test_util.h"
#include "matcher/formats/limits.h"

namespace whorl::formats {
namespace {

using testing::HasSubstr;

TEST(XmlTest, AcceptsByteOrderMarksAndUtf16) {
  const std::string document =
      "<?xml version='1.0'?><!-- A comment. -->" + MakeBir("Finger", "", "YWJj");
  std::string utf16_document = "\xFF\xFE";
  for (const char c : document) utf16_document += {c, '\0'};
  for (const std::string& file : {"\uFEFF" + document, "\r\n" + document, utf16_document}) {
    EXPECT_TRUE(HasKnownSignature(file));
    EXPECT_EQ(ParseFile(file).value().image_records.at(0).bytes, "abc");
  }
}

TEST(XmlTest, SignatureRequiresKnownRootElement) {
  EXPECT_TRUE(HasKnownSignature("<itl:NISTBiometricInformationExchangePackage xmlns:itl='htt"));
  EXPECT_FALSE(HasKnownSignature("<?xml version='1.0'?><metadata><BIR/></metadata>"));
  EXPECT_THAT(GetParseError("<metadata/>"), HasSubstr("root element is \"metadata\""));
}

TEST(XmlTest, RejectsEntityDefinitions) {
  EXPECT_THAT(GetParseError("<!DOCTYPE BIR [<!ENTITY data SYSTEM 'absent.txt'>]>" +
                            MakeBir("Finger", "", "&data;")),
              HasSubstr("DOCTYPE"));
}

TEST(XmlTest, RejectsTruncation) {
  EXPECT_THAT(GetParseError("<BIR><BDB>AAAA"), HasSubstr("truncated or malformed at offset"));
}

TEST(XmlTest, EnforcesDepthLimit) {
  std::string document = "<BIR><BDBInfo><Type>Finger</Type></BDBInfo><BDB>AAAA</BDB></BIR>";
  for (int depth = 3; depth < kMaxXmlDepth; ++depth) document = MakeElement("BIR", document);
  EXPECT_EQ(GetParseError(document), "");
  EXPECT_THAT(GetParseError(MakeElement("BIR", document)), HasSubstr("limit of 64 levels"));
}

TEST(XmlTest, EnforcesMarkupLimit) {
  std::string elements;
  for (int i = 0; i < kMaxXmlMarkupCount / 2; ++i) elements += "<a b=''/>";
  EXPECT_THAT(GetParseError(MakeElement("BIR", elements)), HasSubstr("limit of 500000 tags"));
}

}  // namespace
}  // namespace whorl::formats
