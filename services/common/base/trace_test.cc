#include "services/common/base/trace.h"

#include <gtest/gtest.h>

namespace whorl::base {
namespace {

constexpr char kTraceparent[] = "00-0123456789abcdef0000000000000001-00000000000000aa-01";

TEST(TraceContextTest, ValidHeaderRoundTrips) {
  const TraceContext context =
      TraceContext::Parse(kTraceparent, "vendor=1").value_or(TraceContext());
  EXPECT_EQ(context.FormatTraceparent(), kTraceparent);
  EXPECT_EQ(context.trace_state, "vendor=1");
}

TEST(TraceContextTest, LaterVersionMayHaveMoreFields) {
  EXPECT_TRUE(TraceContext::Parse("01-0123456789abcdef0000000000000001-00000000000000aa-01-x"));
}

TEST(TraceContextTest, InvalidHeadersAreIgnored) {
  for (const char* header :
       {"", "00-0123", "ff-0123456789abcdef0000000000000001-00000000000000aa-01",
        "00-0123456789ABCDEF0000000000000001-00000000000000aa-01",
        "00-00000000000000000000000000000000-00000000000000aa-01",
        "00-0123456789abcdef0000000000000001-0000000000000000-01",
        "00-0123456789abcdef0000000000000001-00000000000000aa-01-x"}) {
    EXPECT_FALSE(TraceContext::Parse(header)) << header;
  }
}

TEST(CallTraceTest, StagesAreSummedByPeerAndSorted) {
  CallTrace trace({});
  for (const auto& [peer, seconds] : {std::pair("a", 3), std::pair("b", 2), std::pair("b", 2)}) {
    trace.AddSpan(
        {.name = "Read", .peer = peer, .end_time = absl::Time() + absl::Seconds(seconds)});
  }
  const std::vector<CallTrace::Stage> stages = trace.ListStages();
  ASSERT_EQ(stages.size(), 2u);
  EXPECT_EQ(stages[0].peer, "b");
  EXPECT_EQ(stages[0].duration, absl::Seconds(4));
}

TEST(CallTraceTest, LongCallKeepsBoundedSpansAndItsOwn) {
  const SpanHandle root = {.trace = std::make_shared<CallTrace>(TraceContext())};
  ScopedSpan call_span(root, "call", SpanKind::kServer);
  for (size_t i = 0; i < 2 * CallTrace::kMaxSpans; ++i)
    ScopedSpan(call_span.handle(), "stage").End();
  call_span.End();
  const std::vector<SpanRecord> spans = root.trace->ListSpans();
  ASSERT_EQ(spans.size(), CallTrace::kMaxSpans + 1);
  EXPECT_EQ(spans.front().parent_id, spans.back().id);
}

}  // namespace
}  // namespace whorl::base
