#include "search/campaign.h"

#include "search/fixtures.h"

namespace shardcheck::testing {
namespace {

Case vector_of(int64_t size) { return case_of("relu.default", {f32({size})}); }

TEST_CASE("a campaign asks once about each case, and goes on where it stopped") {
  const std::vector<Case> cases = {vector_of(2), vector_of(2), vector_of(0),
                                   vector_of(4), vector_of(5), vector_of(6)};
  std::vector<int64_t> asked;
  Campaign campaign([&](const Case& one) {
    const int64_t size = asked.emplace_back(shape_of(one)[0]);
    if (size == 0) return Campaign::Reply::Void;
    return size % 2 == 0 ? Campaign::Reply::Passed : Campaign::Reply::Failed;
  });
  campaign.run(cases, {.passes = 2});
  CHECK(asked == std::vector<int64_t>{2, 0, 4});
  campaign.run(cases, {});
  CHECK(asked.back() == 5);
  CHECK(!campaign.has_asked(vector_of(6)));
  campaign.run(cases, {.failures = 2});
  CHECK(campaign.passes() == 3);
}

TEST_CASE("what a source throws ends the campaign's caller too") {
  Campaign campaign([](const Case&) { return Campaign::Reply::Passed; });
  const CaseSource interrupted = []() -> Case { throw std::runtime_error("interrupted"); };
  CHECK_THROWS_AS(campaign.run(1, interrupted, {}), std::runtime_error);
}

TEST_CASE("a climb moves only to better cases that are accepted") {
  Draw draw(0);
  Variation variation{.schema = schema_of("relu.default"), .draw = draw, .aspects = kSizes};
  const auto size = [](const Case& one) { return static_cast<double>(shape_of(one)[0]); };
  const auto is_small = [&](const Case& one) { return size(one) <= 20; };
  CHECK(size(climb(vector_of(2), 2, variation, {size, is_small, 2000})) == 20);
  CHECK(size(climb(vector_of(2), 2, variation, {size, [](const Case&) { return false; }, 100})) ==
        2);
  const double enough =
      size(climb(vector_of(2), 2, variation,
                 {.merit = size, .accepts = is_small, .variants = 2000, .enough = 3}));
  CHECK((enough >= 3 && enough <= 8));
}

TEST_CASE("a budget goes to what is new before what is repeated") {
  const std::vector<Option> options = {
      {.features = {{1, 2}}}, {.features = {{1, 2}}}, {.features = {{2, 1}}}, {{{3, 9}}, 100}};
  const std::vector<size_t> chosen = most_varied(options, 2);
  REQUIRE(chosen.size() == 2);
  CHECK(chosen[0] < 2);
  CHECK(chosen[1] == 2);
  CHECK(most_varied(options, 0, 4).size() == 4);
}

TEST_CASE("a new pair of old features is a gain, and a rejected feature less of one") {
  const Feature a{1, 1};
  const Feature b{2, 1};
  const Feature c{4, 1};
  const Feature d{8, 1};
  Coverage pairs(Coverage::Of::Pairs);
  pairs.cover({a, b});
  pairs.cover({c, d});
  CHECK(pairs.gain({a, c}) > pairs.gain({a, b}));

  const double before = pairs.gain({a});
  pairs.note_accepted({b});
  pairs.note_rejected({a, b});
  CHECK(pairs.gain({a}) < before);
  CHECK(pairs.gain({b}) == before);
}

}  // namespace
}  // namespace shardcheck::testing
