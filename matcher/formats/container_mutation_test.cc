#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "matcher/formats/card_template.h"
#include "matcher/formats/container_test_util.h"
#include "matcher/formats/image_codec.h"

namespace whorl::formats {
namespace {

// Applies seeded mutations to `file`. Expects that `parse` accepts some and rejects the others with
// INVALID_ARGUMENT, and that the accepted records can be decoded without a crash.
void ExpectMutationsAreHandled(const std::string& file,
                               absl::StatusOr<FileContents> (*parse)(std::string_view)) {
  ASSERT_TRUE(parse(file).ok());
  std::mt19937 generator(1);
  int accepted_count = 0;
  for (int iteration = 0; iteration < 3000; ++iteration) {
    std::string mutated_file = file;
    for (int edit_index = 0; edit_index <= iteration % 3; ++edit_index) {
      const size_t offset = generator() % mutated_file.size();
      const size_t erased_count = generator() % 3;
      const size_t inserted_count = generator() % 3;
      mutated_file.replace(offset, erased_count, inserted_count, static_cast<char>(generator()));
    }
    const absl::StatusOr<FileContents> contents = parse(mutated_file);
    if (!contents.ok()) {
      ASSERT_TRUE(absl::IsInvalidArgument(contents.status())) << iteration;
      continue;
    }
    ++accepted_count;
    for (const ImageRecord& record : contents->image_records) DecodeImage(record).IgnoreError();
    for (const MinutiaeRecord& record : contents->minutiae_records) ToPrint(record).IgnoreError();
  }
  EXPECT_GT(accepted_count, 0);
}

TEST(ContainerMutationTest, CbeffXml) {
  const std::string block = absl::Base64Escape(MakeImageRecord2011(2, 500, "image"));
  ExpectMutationsAreHandled(MakeElement("BIR", MakeBir("Finger", "Left Thumb", block)), ParseFile);
}

TEST(ContainerMutationTest, NistItlXml) {
  ExpectMutationsAreHandled(MakeXmlTransaction(MakeXmlType4Record(2, 2, "abcd")), ParseFile);
}

TEST(ContainerMutationTest, PassportDg3WithIso39794Record) {
  const std::string position = MakeTlv(0xA0, MakeTlv(0xA1, MakeIntegerTlv(0x80, 9)));
  const std::string record =
      MakeIso39794Record(position, MakeTlv(0x83, "image"), MakeTlv(0xA7, MakeIntegerTlv(0x80, 500)),
                         MakeTlv(0xAD, MakeTlv(0x30, position)));
  ExpectMutationsAreHandled(MakeDg3(MakeDg3Template(9, MakeTlv(0x7F2E, MakeTlv(0xA1, record)))),
                            ParseFile);
}

TEST(ContainerMutationTest, CompactCardTemplate) {
  ExpectMutationsAreHandled(MakeTlv(0x7F2E, MakeTlv(0x81, std::string(48, 'a'))),
                            ParseCompactCardTemplate);
}

}  // namespace
}  // namespace whorl::formats
