#include "language/evaluate.h"
#include "language/parse.h"
#include "search/explain.h"
#include "search/fixtures.h"
#include "search/generators.h"

namespace shardcheck::testing {
namespace {

constexpr Uses kAllUses = kCoverage | kCauses | kGuards;

Texts said_of(const std::string& name, const Case& example, Uses uses = kCauses) {
  const Vocabulary vocabulary(builtin_op("aten." + name), {}, uses);
  return vocabulary.texts(vocabulary.traits_of(example));
}

bool has(const Texts& texts, const char* text) { return std::ranges::count(texts, text) == 1; }

TEST_CASE("a case has a trait exactly if the guard that it spells holds") {
  REQUIRE(rc::check([] {
    const Operator& op = any_op();
    const Case example = *gen::calls(op);
    const Vocabulary vocabulary(op, {}, kAllUses, /*on_dims=*/true);
    const Traits traits = vocabulary.of_call(example.call, example.mesh, 1);
    const rules::Scope scope(op.schema(), example.call, example.mesh.ranks());
    for (size_t i = 0; i < vocabulary.size(); i += 7) {
      if (!std::holds_alternative<None>(vocabulary[i].test)) continue;
      const rules::Expr guard = resolve(rules::parse_expr(vocabulary[i].text), op.schema(), {"d"});
      RC_ASSERT(evaluate(guard, scope, {1}).is_true() == traits[i]);
    }
  }));
}

TEST_CASE("traits tell of dtypes, arguments and placements") {
  const Texts said = said_of(
      "sum.dim_IntList",
      case_of("sum.dim_IntList", {tensor({5, 3}, DType::Bool), Shape{-1}, true}, {2}, "S(0)"));
  for (const char* text :
       {"self is bool", "keepdim", "dtype is None", "1 in dim", "dim counts from the end",
        "the shards are uneven", "dimension 0 is sharded"}) {
    CAPTURE(text, said);
    CHECK(has(said, text));
  }
  CHECK(!has(said, "a shard is empty"));
}

TEST_CASE("every trait for guards is one that a rule can write") {
  const Vocabulary vocabulary(builtin_op("aten.convolution.default"), {}, kGuards,
                              /*on_dims=*/true);
  for (size_t i = 0; i < vocabulary.size(); ++i)
    CHECK(std::holds_alternative<None>(vocabulary[i].test));
}

TEST_CASE("an operator adds traits of its own") {
  const Vocabulary vocabulary(builtin_op("aten.squeeze.dim"), {}, kGuards, /*on_dims=*/true);
  const Traits traits = vocabulary.of_call(case_of("squeeze.dim", {f32({4}), 0}).call, {2});
  CHECK(has(vocabulary.texts(traits), "size(self, d) % pieces(size(self, d), ranks) != 1"));
}

TEST_CASE("a user's names may be those of other things in ATen or in the rule language") {
  const std::string signature = GENERATE(
      "Tensor grad_output, float self", "Tensor self, int[] indices, float values",
      "Tensor x, Tensor D, int N", "Tensor d, Tensor x, int[] size", "Tensor x, bool not, float in",
      "Tensor input, float weight, int[] stride, int[] padding");
  const std::string schema = "my::op(" + signature + ") -> Tensor";
  const auto op =
      kernels::make_operator({schema, [](const Tensor& self) -> Expected<Tensor> { return self; }});
  CHECK(Vocabulary(*op, {}, kAllUses, /*on_dims=*/true).size() > 20);
}

TEST_CASE("a plain call has no oddity") {
  const Vocabulary vocabulary(builtin_op("aten.add.Tensor"), {}, kCoverage);
  const auto oddities = [&](Value::List args) {
    return vocabulary.oddities(vocabulary.traits_of(case_of("add.Tensor", std::move(args))));
  };
  CHECK(oddities({f32({4, 6}), f32({4, 6})}).kinds.none());
  CHECK(oddities({f32({4, 6}), f32({4, 6})}).arguments == 0);
  CHECK(oddities({f32({4, 6}), f32({4, 6}), 2}).arguments == 1);
  CHECK(oddities({f32({4, 6}), tensor({4, 1}, DType::Int64)}).kinds.count() == 2);
}

/// Means of each size on each mesh, which fail where `fails` says.
struct Means {
  explicit Means(const std::function<bool(int size, int ranks)>& fails) {
    for (int size = 2; size < 14; ++size) {
      for (int ranks = 2; ranks <= 4; ++ranks) {
        table.add_row(
            vocabulary.of_call(case_of("mean.dim", {f32({size, 3}), Shape{0}}).call, {ranks}));
        failing.push_back(fails(size, ranks));
        passing.push_back(!fails(size, ranks));
      }
    }
  }

  Texts texts(const Guard& guard) const { return vocabulary.texts(as_traits(guard, vocabulary)); }

  Vocabulary vocabulary{builtin_op("aten.mean.dim"), {}, kGuards, /*on_dims=*/true};
  TraitTable table{vocabulary};
  Bits failing;
  Bits passing;
};

TEST_CASE("the cheapest guard that separates two sets is found") {
  const Means means([](int size, int ranks) { return size % ranks != 0; });
  const auto guard = means.table.separate(means.passing, means.passing, means.failing);
  CHECK(means.texts(guard.value_or(Guard())) == Texts{"even(self, d)"});
  CHECK(!means.table.separate(means.passing, means.passing, means.passing));
}

TEST_CASE("an explanation survives noise, and chance gets none") {
  const auto explained = [](const Means& means) {
    const Traits all =
        means.vocabulary.of_call(case_of("mean.dim", {f32({12, 3}), Shape{0}}).call, {2});
    return means.texts(means.table.explain(means.failing, means.passing, all,
                                           {.most_traits = 2, .least_gain = 3}));
  };
  CHECK(explained(Means([](int size, int ranks) { return size % ranks == 0 && size != 8; })) ==
        Texts{"even(self, d)"});
  CHECK(explained(Means([](int size, int ranks) { return size == 12 && ranks == 2; })).empty());
}

}  // namespace
}  // namespace shardcheck::testing
