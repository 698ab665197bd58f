#include "language/instantiate.h"
#include "language/parse.h"
#include "rules/check.h"
#include "rules/fixtures.h"

namespace shardcheck::rules {
namespace {

Texts claims(const std::string& name, std::string_view rule, Value::List args,
             const Mesh& mesh = {2}) {
  const auto op = builtin(name);
  const Call call = bind_positional(op->schema(), std::move(args));
  return texts_of(
      instantiate(resolve(parse_general_rule(rule), op->schema()), Site(op->schema(), call, mesh)));
}

Verdict verdict_on(const std::string& name, std::string_view rule, const Settings& settings = {}) {
  Verdict worst = Verdict::Holds;
  for (const GeneralJudgement& each : check_general(*builtin(name), rule, std::nullopt, settings)) {
    if (worst != Verdict::Refuted && each.judgement.verdict != Verdict::Holds)
      worst = each.judgement.verdict;
  }
  return worst;
}

TEST_CASE("a general rule prints as it reads") {
  const std::string text =
      GENERATE("S(d) -> P(avg) if d in dim and even(self, d)",
               "P(k)|R... -> P(opposite(k)) for k in min, max",
               "broadcast(d), any, None -> S(d - 1), _ with mask",
               "[S(d), P(sum)] -> [_S(d, 2), R]", "R|S(unit), S(d) -> P(sum)",
               "P(any) -> R if (a < 0 or not b) and c is not None and pad[-1] % (2 * n) == 0.5",
               "R -> R if a - (b - c) > -inf and mode != 'floor'");
  CHECK(to_string(parse_general_rule(text)) == text);
}

TEST_CASE("letter case, spacing, line ends and a byte order mark change nothing") {
  const auto rule_in = [](std::string_view text) {
    return to_string(library_of(text).find("aten.sum.dim_IntList")->rules.at(0));
  };
  CHECK(rule_in("\xEF\xBB\xBF# note\r\n ATEN.SUM.DIM_INTLIST \r\n\tshard( dim = D )->PARTIAL()IF D "
                "NOT  IN DIM\r\n") == "S(d) -> P(sum) if d not in dim");
}

TEST_CASE("an error names the file, the line, the column and the cause") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"S(d) -> S(d)", "my.rules:1:1: expected an operator"},
      {"neg\r\n\r\n  S(d -> S(d)", "my.rules:3:8: expected a value"},
      {"neg\n  Q(0) -> R", "my.rules:2:3: expected R, S(d)"},
      {"neg\n  P(k) -> P(k)", "my.rules:2:5: add a clause"},
      {"neg\n  S(d), R -> S(d)", "my.rules:2:1: the rule has 2 inputs"},
      {"add.Scalar\n  R -> R if alpah > 0",
       "my.rules:2:13: aten.add.Scalar has no argument 'alpah'; did you mean"},
      {"neg\n  S(d) -> S(d) if evn(self, d)", "my.rules:2:19: there is no function 'evn'"},
      {"neg\n  R -> R if self is real", "my.rules:2:21: expected a dtype"},
      {"\n nosuchop", "my.rules:2:2:"},
      {"neg\n  R -> R if " + std::string(99, '('), "nested too deeply"},
  }));
  CHECK_THROWS_WITH(library_of(text), ContainsSubstring(message));
}

TEST_CASE("dimension variables follow the call's arguments") {
  const TensorSpec x = floats({4, 5, 6});
  CHECK(claims("mean.dim", "S(d) -> S(kept(d)) if d not in dim", {x, Shape{-2}}) ==
        Texts{"S(0) -> S(0)", "S(2) -> S(1)"});
  CHECK(claims("mean.dim", "S(d) -> P(avg) if d in dim and even(self, d)", {x, Value()}) ==
        Texts{"S(0) -> P(avg)", "S(2) -> P(avg)"});
  CHECK(claims("permute.default", "S(d) -> S(permuted(d)) if d < 2", {x, Shape{2, 0, -2}}) ==
        Texts{"S(0) -> S(1)", "S(1) -> S(2)"});
  CHECK(claims("view.default", "S(d) -> S(reshaped(d))", {x, Shape{-1, 2, 3}}) ==
        Texts{"S(0) -> S(0)", "S(2) -> S(1)"});
  CHECK(claims("neg.default", "S(d) -> S(d - 1)", {floats({2, 2})}) == Texts{"S(1) -> S(0)"});
  CHECK(claims("neg.default", "[S(d), S(e)] -> [S(d), S(e)] if d < e", {floats({2, 2})}, {2, 2}) ==
        Texts{"[S(0), S(1)] -> [S(0), S(1)]"});
}

TEST_CASE("items follow broadcasting, lists, numbers and dtypes") {
  CHECK(claims("add.Tensor", "broadcast(d), broadcast(d) -> S(d)", {floats({4, 1}), floats({6})}) ==
        Texts{"R, S(0) -> S(1)", "S(0), R -> S(0)"});
  CHECK(claims("cat.default", "P(max)|R... -> P(max)",
               {Value(Value::List{floats({2}), floats({3})})}) ==
        Texts{"R, P(max) -> P(max)", "P(max), R -> P(max)", "P(max), P(max) -> P(max)"});
  CHECK(claims("add.Tensor", "P(sum), P(sum) -> P(sum)", {floats({4}), 2}).empty());
  CHECK(claims("add.Tensor", "P(max), R -> P(max) if other > 0", {floats({4}), 2}) ==
        Texts{"P(max) -> P(max)"});
  CHECK(claims("neg.default", "P(k) -> P(k) for k in sum, avg", {tensor({4}, DType::Int64)}) ==
        Texts{"P(sum) -> P(sum)"});
  CHECK(claims("sum.default", "S(unit) -> P(sum)", {floats({1, 3, 1})}) ==
        Texts{"S(0) -> P(sum)", "S(2) -> P(sum)"});
  CHECK(claims("clone.default", "P(any) -> R", {tensor({4}, DType::Bool)}).empty());
  CHECK(claims("add.Tensor", "P(max), R -> P(max) if promoted is not small_int",
               {tensor({}, DType::Int64), tensor({4}, DType::UInt8)})
            .empty());
}

TEST_CASE("a rule holds with its guard and is refuted without it") {
  const auto [op, rule, guard] = GENERATE(table<std::string, std::string, std::string>({
      {"mean.dim", "S(d) -> P(avg) if d in dim", "even(self, d)"},
      {"mul.Scalar", "P(max) -> P(max) if self is float", "other >= 0"},
      {"add.Tensor", "R, P(min) -> P(max) if promoted is float", "alpha <= 0"},
      {"constant_pad_nd.default", "P(sum) -> P(sum) if self is float", "value == 0"},
      {"threshold.default", "P(max) -> P(max) if self is float", "value <= threshold"},
      {"nll_loss_forward.default",
       "S(0), S(0), None -> P(avg), P(sum) if even(target, 0) and reduction == 1 and ignore_index "
       "< 0",
       "target != ignore_index"},
      {"relu.default", "P(sum) -> P(sum) if self >= 0 and self is integer", "self is uint8"},
      {"neg.default", "P(min) -> P(max) if self is integer", "self is not small_int"},
  }));
  CAPTURE(op, rule);
  CHECK(verdict_on(op, rule + " and " + guard) == Verdict::Holds);
  CHECK(verdict_on(op, rule) == Verdict::Refuted);
}

TEST_CASE("a guard is attacked at its own numbers, and one that nothing satisfies shows nothing") {
  CHECK(verdict_on("mul.Scalar", "P(max) -> P(max) if other < -5000") == Verdict::Refuted);
  CHECK(verdict_on("_softmax.default", "S(d) -> S(d) if size(self, d) == 37") == Verdict::Refuted);
  CHECK(verdict_on("neg.default", "S(d) -> R if d > d") == Verdict::Inconclusive);
}

TEST_CASE("a rule meets each mesh of up to 8 ranks at the awkward sizes that its guard admits") {
  const auto [op, rule] = GENERATE(table<std::string, std::string>({
      {"amax.default",
       "S(d) -> P(max) if d in dim and size(self, d) >= 3 * ranks and self is float"},
      {"amin.default",
       "S(d) -> P(min) if d in dim and size(self, d) > 6 * ranks and self is float"},
      {"max.default", "S(d) -> P(max) if size(self, d) > 40 and self is float"},
      {"squeeze.default", "S(d) -> S(squeezed(d)) if size(self, d) > 5 * ranks"},
      {"squeeze.dim", "S(d) -> S(squeezed(d)) if size(self, d) > 7 * ranks"},
      {"mean.default", "S(d) -> P(avg) if size(self, d) % 120 == 0 and size(self, d) > 0"},
      {"mm.default", "S(1), S(0) -> P(avg) if size(self, 1) > 100 * ranks"},
      {"relu.default", "P(sum) -> P(sum) if ranks == 7 and self is float"},
  }));
  for (uint64_t seed = 0; seed < 5; ++seed) {
    CAPTURE(op, rule, seed);
    CHECK(verdict_on(op, rule, {.seed = seed}) == Verdict::Refuted);
  }
}

TEST_CASE("a guard that keeps out every short shard holds, and so does one on the given meshes") {
  const std::string rule = "S(d) -> S(squeezed(d)) if size(self, d) > ";
  CHECK(verdict_on("squeeze.default", rule + "8 * ranks") == Verdict::Holds);
  CHECK(verdict_on("squeeze.default", rule + "5 * ranks", {.meshes = {Mesh{4}}}) == Verdict::Holds);
}

TEST_CASE("a scale takes the whole values at which float32 picks another source element") {
  const std::string op = GENERATE("upsample_nearest1d.vec", "upsample_nearest2d.vec");
  const std::string rule = "S(d) -> S(d) if even(input, d) and along(scale_factors, d) % 1 == 0";
  CHECK(verdict_on(op, rule) == Verdict::Refuted);
  CHECK(verdict_on(op, rule + " and along(scale_factors, d) > 50") == Verdict::Refuted);
  CHECK(verdict_on(op, rule + " and along(scale_factors, d) <= 40") == Verdict::Holds);
}

TEST_CASE("a guard that few calls satisfy is reached") {
  const std::string guard = " if beta == 0 and alpha == 0 and self is float";
  CHECK(verdict_on("addmm.default", "R, R, R -> P(sum)" + guard) == Verdict::Holds);
  CHECK(verdict_on("addmm.default", "R, S(0), R -> R" + guard) == Verdict::Refuted);
}

TEST_CASE("a counterexample to a general rule still satisfies its guard") {
  const auto judged =
      check_general(*builtin("mul.Scalar"), "P(max) -> P(max) if other < -2", std::nullopt, {});
  CHECK(judged.at(0).judgement.counterexample.value().call.find("other")->number() < -2);
}

TEST_CASE("factor notation is a claim") {
  CHECK(verdict_on("mm.default", "m k, k n -> m n reduction={k}") == Verdict::Holds);
  CHECK(verdict_on(
            "mm.default",
            "#sdy.op_sharding_rule<([i, k], [k, j])->([i, j]) {i=8, j=16, k=8} reduction={k}>") ==
        Verdict::Holds);
  CHECK(verdict_on("mm.default", "m k, k n -> n m") == Verdict::Refuted);
  CHECK(verdict_on("mm.default", "m k, k n -> m n need_replication={m}") == Verdict::Refuted);
  CHECK(verdict_on("mean.default", "i ->") == Verdict::Refuted);
  CHECK(verdict_on("sum.default", "i ->") == Verdict::Holds);
  CHECK(verdict_on("_softmax.default", "i -> i") == Verdict::Refuted);
  CHECK(verdict_on("msort.default", "i j -> i j need_replication={i}") == Verdict::Holds);
  CHECK(verdict_on("neg.default", "... d -> ... d") == Verdict::Holds);
  CHECK(verdict_on("view.default", "i j -> (i j)") == Verdict::Holds);
  CHECK(verdict_on("view.default", "i j -> (j i)") == Verdict::Refuted);
  CHECK(verdict_on("view.default", "(i j) -> (j i) {i=2, j=2}") == Verdict::Inconclusive);
}

TEST_CASE("a run of dimensions is numbered as JAX numbers it") {
  CHECK(verdict_on("relu.default", "... i -> ...0 i") == Verdict::Holds);
  CHECK(verdict_on("relu.default", "...00 i -> ... i") == Verdict::Holds);
  CHECK(verdict_on("relu.default", "...010 i -> ...10 i") == Verdict::Holds);
  CHECK(verdict_on("relu.default", "...1 i -> ...10 i") == Verdict::Refuted);
}

TEST_CASE("only JAX's text without a list of factors is an einsum") {
  CHECK(verdict_on("mm.default", "m k, k n -> m n") == Verdict::Holds);
  CHECK(verdict_on("mm.default", "m k, k n -> m n {k=4}") == Verdict::Holds);
  CHECK(verdict_on("mm.default", "m k, k n -> m n reduction={}") == Verdict::Refuted);
  CHECK(verdict_on("mm.default", "([i, j], [j, k])->([i, k])") == Verdict::Refuted);
  CHECK(verdict_on("mm.default",
                   "#sdy.op_sharding_rule<([i, j], [j, k])->([i, k]) {i=4, j=6, k=8}>") ==
        Verdict::Refuted);
}

}  // namespace
}  // namespace shardcheck::rules
