#include "matcher/tools/evaluation/large_gallery.h"

#include <gtest/gtest.h>

namespace whorl::evaluation {
namespace {

// Two fingers of subject `a`, twice each, and one impression of each finger of subject `b`.
Experiment MakeTwoSubjectExperiment(float first_genuine_score, float second_genuine_score) {
  return {.finger_count = 4,
          .impressions = {{.name = "a_1_x.png", .finger_index = 0},
                          {.name = "a_1_y.png", .finger_index = 0},
                          {.name = "a_2_x.png", .finger_index = 1},
                          {.name = "a_2_y.png", .finger_index = 1},
                          {.name = "b_1_x.png", .finger_index = 2},
                          {.name = "b_2_x.png", .finger_index = 3}},
          .comparisons = {{0, 1, first_genuine_score},
                          {0, 4, 20},
                          {0, 5, 35},
                          {2, 3, second_genuine_score},
                          {2, 5, 20}}};
}

TEST(LargeGalleryTest, CountsMissesAtEachThreshold) {
  const LargeGalleryErrors errors =
      SummarizeLargeGalleries(MakeTwoSubjectExperiment(75, 95)).one_finger;
  EXPECT_EQ(errors.fnir[0].value, 0);
  EXPECT_EQ(errors.fnir[1].value, 0.5);
  EXPECT_EQ(errors.fnir[2].value, 1);
  EXPECT_EQ(errors.max_impostor_score, 35);
}

TEST(LargeGalleryTest, FusesEqualFingersOfTwoCaptures) {
  const LargeGalleryErrors errors =
      SummarizeLargeGalleries(MakeTwoSubjectExperiment(65, 65)).all_fingers;
  EXPECT_EQ(errors.genuine_count, 1);
  EXPECT_EQ(errors.impostor_count, 1);
  EXPECT_EQ(errors.fnir[1].value, 0);
  EXPECT_GT(errors.max_impostor_score, 20);
  EXPECT_LT(errors.max_impostor_score, 35);
}

TEST(LargeGalleryTest, NamesWithoutSubjectHaveNoMultiFingerResults) {
  const Experiment experiment{.finger_count = 2,
                              .impressions = {{.name = "1_1.png", .finger_index = 0},
                                              {.name = "1_2.png", .finger_index = 0},
                                              {.name = "2_1.png", .finger_index = 1}},
                              .comparisons = {{0, 1, 100}, {0, 2, 5}}};
  const LargeGallerySummary summary = SummarizeLargeGalleries(experiment);
  EXPECT_EQ(summary.two_fingers.genuine_count + summary.two_fingers.impostor_count, 0);
}

}  // namespace
}  // namespace whorl::evaluation
