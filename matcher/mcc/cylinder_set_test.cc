#include "matcher/mcc/cylinder_set.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <string>
#include <vector>

#include "matcher/mcc/similarity.h"
#include "matcher/mcc/variants.h"
#include "matcher/simd/targets.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::mcc {
namespace {

using print::kFullCircle;
using print::Minutia;
using synth::GenerateSyntheticPrint;

// Rotates by 90 degrees counterclockwise on screen, which has no rounding error.
std::vector<Minutia> RotateMinutiae(std::vector<Minutia> minutiae) {
  for (Minutia& minutia : minutiae)
    minutia = Minutia(minutia.y, 1000 - minutia.x, minutia.angle + kFullCircle / 4);
  return minutiae;
}

float ComputeReferenceSimilarity(const CylinderSet& a, int i, const CylinderSet& b, int j) {
  const uint64_t shared_cells = a.valid_cells()[i] & b.valid_cells()[j];
  float a_bit_count = 0, b_bit_count = 0, hamming_distance = 0;
  for (int k = 0; k < CylinderSet::kSectionCount; ++k) {
    a_bit_count += std::popcount(a.section(k)[i] & shared_cells);
    b_bit_count += std::popcount(b.section(k)[j] & shared_cells);
    hamming_distance += std::popcount((a.section(k)[i] ^ b.section(k)[j]) & shared_cells);
  }
  const float norm_sum = std::sqrt(a_bit_count) + std::sqrt(b_bit_count);
  if (std::popcount(shared_cells) < kMinSharedCells || norm_sum == 0) return 0;
  return (norm_sum - std::sqrt(hamming_distance)) / norm_sum;
}

TEST(CylinderSetTest, EveryTargetMatchesScalarReference) {
  const CylinderSet a(GenerateSyntheticPrint(1, 0).minutiae);
  const CylinderSet b(GenerateSyntheticPrint(1, 1).minutiae);
  simd::ForEachTarget([&] {
    const SimilarityMatrix matrix = ComputeCylinderSimilarities(a, b);
    for (int i = 0; i < a.size(); ++i) {
      for (int j = 0; j < matrix.stride; ++j) {
        ASSERT_EQ(matrix.row(i)[j], ComputeReferenceSimilarity(a, i, b, j))
            << simd::GetTargetName();
      }
    }
  });
}

TEST(CylinderSetTest, CylindersAreRotationInvariant) {
  const std::vector<Minutia> minutiae = GenerateSyntheticPrint(2, 0).minutiae;
  const SimilarityMatrix matrix =
      ComputeCylinderSimilarities(CylinderSet(minutiae), CylinderSet(RotateMinutiae(minutiae)));
  float diagonal_sum = 0;
  for (int i = 0; i < matrix.row_count; ++i) diagonal_sum += matrix.row(i)[i];
  EXPECT_GT(diagonal_sum / matrix.row_count, 0.9);
}

TEST(CylinderSetTest, EncodingRoundTripsOnlyWithCorrectCount) {
  const CylinderSet cylinders(GenerateSyntheticPrint(3, 0).minutiae);
  std::string bytes;
  cylinders.Encode(bytes);
  CylinderSet decoded;
  EXPECT_FALSE(decoded.Decode(bytes, cylinders.size() + 1));
  ASSERT_TRUE(decoded.Decode(bytes, cylinders.size()));
  EXPECT_EQ(decoded, cylinders);
}

TEST(CylinderSetTest, DegeneratePrintsHaveSimilaritiesInUnitInterval) {
  const std::vector<std::vector<Minutia>> prints = {
      {}, {{5, 5}}, {{5, 5}, {5, 5}, {5, 5}}, {{0, 0}, {10, 10}, {20, 20}}, {{0, 0}, {8190, 8190}}};
  for (const std::vector<Minutia>& minutiae : prints) {
    const CylinderSet cylinders(minutiae);
    const SimilarityMatrix matrix = ComputeCylinderSimilarities(cylinders, cylinders);
    for (const float similarity : matrix.values) EXPECT_TRUE(similarity >= 0 && similarity <= 1);
  }
}

TEST(MccVariantTest, OnlyTheTwelveThesisVariantsExist) {
  EXPECT_EQ(MccVariant::FromName("mcc8-lss"), std::nullopt);
  EXPECT_EQ(MccVariant::ListNames().size(), 12);
}

TEST(MccVariantTest, EveryVariantSeparatesRotatedPrintFromNonMatedPrint) {
  const std::vector<Minutia> minutiae = GenerateSyntheticPrint(4, 0).minutiae;
  for (const std::string& name : MccVariant::ListNames()) {
    const std::optional<MccVariant> variant = MccVariant::FromName(name);
    if (!variant) FAIL() << name;
    const auto reference = variant->MakeTemplate(minutiae);
    const auto compute_score = [&](const std::vector<Minutia>& probe) {
      return variant->CompareTemplates(reference, variant->MakeTemplate(probe));
    };
    const double self_score = compute_score(minutiae);
    EXPECT_NEAR(compute_score(RotateMinutiae(minutiae)), self_score, 0.01) << name;
    EXPECT_LT(compute_score(GenerateSyntheticPrint(5, 0).minutiae), 0.7 * self_score) << name;
    EXPECT_EQ(compute_score({}), 0) << name;
  }
}

}  // namespace
}  // namespace whorl::mcc
