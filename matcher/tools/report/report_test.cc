#include "matcher/tools/report/report.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::report {
namespace {

using evaluation::AlgorithmResult;
using evaluation::Experiment;

using testing::HasSubstr;
using testing::Not;

AlgorithmResult EvaluateSyntheticFiles(const std::vector<std::string>& names) {
  const auto read_prints =
      [](const std::string& name) -> absl::StatusOr<std::vector<print::FingerprintFeatures>> {
    if (name.ends_with('x')) return absl::InvalidArgumentError("<b>no finger");
    return std::vector{synth::GenerateSyntheticPrint(name.front(), name.back())};
  };
  const Experiment experiment =
      evaluation::RunExperiment(names, {}, evaluation::PairingProtocol::kAll, {read_prints})
          .value();
  return {"<i>name", experiment, evaluation::SummarizeExperiment(experiment)};
}

std::string RenderSyntheticReport(const std::vector<std::string>& names) {
  return RenderEvaluationReport("<i>set", "", EvaluateSyntheticFiles(names),
                                [](auto&) { return "jpeg"; });
}

TEST(ReportTest, RanksByErrorRateWithEqualRanksForTies) {
  const AlgorithmResult accurate_result = EvaluateSyntheticFiles({"a_1", "a_2", "b_1", "b_2"});
  std::vector results = {EvaluateSyntheticFiles({"a_1", "a_x", "b_1", "b_x"}), accurate_result,
                         accurate_result};
  results[0].name = "failing";
  evaluation::RankResults(results);
  const std::string html = RenderRankingReport("<i>set", "<i>", results);
  EXPECT_THAT(html, testing::ContainsRegex("1. &lt;i&gt;name.*1. &lt;i&gt;name.*3. failing"));
  EXPECT_THAT(html, HasSubstr("<td>failing<td>compare<td>missing template<td>5"));
  EXPECT_THAT(html, Not(AnyOf(HasSubstr("<i>"), HasSubstr("<b>"), HasSubstr("<img"))));
}

TEST(ReportTest, RankingHasSharedCurvesAndScoreChartsPerAlgorithm) {
  std::vector results(2, EvaluateSyntheticFiles({"a_1", "a_2", "b_1", "b_2"}));
  results[0].name = "first";
  results[1].name = "second";
  const std::string html = RenderRankingReport("", "", results);
  EXPECT_THAT(html, HasSubstr("<tr><th>EER <small>where FMR equals FNMR</small>"));
  EXPECT_THAT(html,
              testing::ContainsRegex("Detection error trade-off.*Rank curve.*Scores of first"
                                     ".*Score histograms.*Scores of second.*Score histograms"));
}

TEST(ReportTest, EscapesFileNamesAndReferencesNoExternalResource) {
  const std::string html = RenderSyntheticReport({"a\"<script>_1", "a\"<script>_2", "b_1", "b_x"});
  EXPECT_THAT(html, HasSubstr("a&quot;&lt;script&gt;_1"));
  EXPECT_THAT(html, HasSubstr("&lt;b&gt;no finger"));
  EXPECT_THAT(html, HasSubstr("src=\"data:image/jpeg;base64,anBlZw==\""));
  for (const char* text : {"<script", "<i>", "http:", "https:", "href"}) {
    EXPECT_THAT(html, Not(HasSubstr(text)));
  }
}

TEST(ReportTest, ChartCoordinatesAreFiniteWhenEveryComparisonFails) {
  const std::string html = RenderSyntheticReport({"a_1", "a_x", "b_x"});
  EXPECT_THAT(html, HasSubstr("<polyline"));
  EXPECT_THAT(html, Not(testing::ContainsRegex("[ ,M\"-](nan|inf)[ ,%]")));
}

}  // namespace
}  // namespace whorl::report
