#include "rules/lookup.h"

#include "engine/discover.h"
#include "rules/fixtures.h"

namespace shardcheck::rules {
namespace {

const Library& shipped() {
  static const Library kLibrary = builtin_library(kernels::builtin_registry());
  return kLibrary;
}

Listing listing_of(const Library& library, const std::string& name, Value::List args,
                   const Mesh& mesh = {2}) {
  const auto op = builtin(name);
  const Case instance{bind_positional(op->schema(), std::move(args)), mesh};
  return look_up(*library.find(op->name()), *op, instance).value();
}

bool has(const Listing& listing, const std::string& rule) {
  return std::ranges::count(listing.rules, parse_rule(rule)) != 0;
}

std::vector<Rule> discovered(const std::string& name, Value::List args, const Mesh& mesh) {
  const auto op = builtin(name);
  const Call call = bind_positional(op->schema(), std::move(args));
  std::vector<Rule> rules;
  for (const Judgement& each : discover(*op, call, mesh, {}).rules) rules.push_back(each.rule);
  return rules;
}

Value list(std::initializer_list<Value> items) { return Value::List(items); }

TEST_CASE("lookup lists rules as discovery does") {
  const Library library = library_of(
      "mul.Scalar\n P(max) -> P(max)\n P(max) -> R if other == 0\n"
      "unbind.int\n outputs = size(self, dim)\n S(d) -> S(kept(d))...\n"
      "mm\n S(0), R -> S(0)");
  CHECK(texts_of(listing_of(library, "mul.Scalar", {floats({3}), 0}).rules) ==
        Texts{"P(max) -> R"});
  CHECK(texts_of(listing_of(library, "unbind.int", {floats({2, 4}), 0}).rules) ==
        Texts{"S(1) -> S(0), S(0)"});
  CHECK(has(listing_of(library, "mm.default", {floats({2, 0}), floats({0, 3})}),
            "S(0), P(min) -> S(0)"));
}

TEST_CASE("a given condition guards the rules below it, up to the next heading") {
  const Library library = library_of(
      "mul.Scalar\n S(d) -> S(d)\n given other > 0\n P(max) -> P(max) if self is float\n\n"
      "div.Scalar\n P(sum) -> P(sum)");
  const auto text_of = [&](const std::string& op, size_t rule) {
    return to_string(library.find(op)->rules.at(rule));
  };
  CHECK(text_of("aten.mul.Scalar", 0) == "S(d) -> S(d)");
  CHECK(text_of("aten.mul.Scalar", 1) == "P(max) -> P(max) if self is float and other > 0");
  CHECK(text_of("aten.div.Scalar", 0) == "P(sum) -> P(sum)");
}

TEST_CASE("no maximum passes through a call with a complex input") {
  const Library library = library_of("add.Tensor\n R, P(max) -> P(max)");
  const auto passes = [&](DType dtype) {
    return has(listing_of(library, "add.Tensor", {TensorSpec{{3}, dtype}, floats({3})}),
               "R, P(max) -> P(max)");
  };
  CHECK(passes(DType::Float32));
  CHECK(!passes(DType::Complex64));
}

TEST_CASE("two rules combine where each output is R in one of them") {
  const auto combined = [](std::initializer_list<const char*> rules) {
    const Rule first = parse_rule(*rules.begin());
    RuleTable table(first.inputs.size(), first.outputs.size());
    for (const char* rule : rules) table.add(parse_rule(rule));
    table.combine();
    Texts added = texts_of(table.list().rules);
    std::erase_if(added, [&](const auto& rule) { return std::ranges::count(rules, rule) != 0; });
    return Texts(added.begin() + 1, added.end());
  };
  CHECK(combined({"S(0), R -> S(0)", "R, P(max) -> R"}) == Texts{"S(0), P(max) -> S(0)"});
  CHECK(combined({"P(sum), R -> P(sum), R", "R, P(avg) -> R, P(avg)"}) ==
        Texts{"P(sum), P(avg) -> P(sum), P(avg)"});
  CHECK(combined({"R -> R, P(sum)", "S(0) -> S(0), R"}) == Texts{"S(0) -> S(0), P(sum)"});
  // A product is linear in each factor and not in both; two cuts may each need the other's sizes.
  CHECK(combined({"P(sum), R -> P(sum)", "R, P(sum) -> P(sum)"}).empty());
  CHECK(combined({"S(0), R -> R", "R, S(0) -> R"}).empty());
  CHECK(combined({"S(0), R -> P(sum) with mask", "R, P(sum) -> R"}).empty());
}

TEST_CASE("a rule that rests on an input's values does not combine with its shares") {
  const Library library = library_of(
      "mul.Tensor\n R, P(sum) -> P(sum)\n P(any), R -> R if other == 0\n"
      "add.Tensor\n P(max), R -> P(max) if other >= 0\n R, P(any) -> R if alpha == 0");
  const TensorSpec zeros = tensor({2}, DType::Float32, 0, 0);
  const Listing product = listing_of(library, "mul.Tensor", {floats({2}), zeros});
  CHECK(has(product, "P(sum), R -> R"));
  CHECK(!has(product, "P(sum), P(sum) -> P(sum)"));
  // The rule that leaves the output R reads no values here.
  CHECK(
      has(listing_of(library, "add.Tensor", {floats({2}), zeros, 0}), "P(max), P(sum) -> P(max)"));
}

TEST_CASE("the factors of a call's rules combine to just those rules") {
  const std::string name = GENERATE("addcmul.default", "nll_loss_backward.default",
                                    "native_batch_norm.default", "convolution_backward.default");
  size_t rules = 0;
  size_t factors = 0;
  for (const auto& [instance, findings] : discover_open(*builtin(name), {.seed = 3, .calls = 16})) {
    CAPTURE(name, to_string(instance.call));
    const Rule& any = findings.rules.at(0).rule;
    RuleTable found(any.inputs.size(), any.outputs.size());
    RuleTable rebuilt = found;
    for (const Judgement& each : findings.rules) found.add(each.rule);
    for (const Judgement& each : findings.rules) {
      for (const Rule& factor : found.factors(each.rule)) rebuilt.add(factor);
    }
    factors += rebuilt.list().rules.size();
    rules += findings.rules.size();
    CHECK(rebuilt.combine() == 0);
    CHECK(texts_of(rebuilt.list().rules) == texts_of(found.list().rules));
  }
  CHECK(factors < rules);
}

TEST_CASE("the library gives what discovery finds, on one mesh axis or several") {
  const TensorSpec x = floats({6, 4});
  const TensorSpec row = floats({4});
  const TensorSpec column = floats({6, 1});
  const auto [name, args] = GENERATE_COPY(table<std::string, Value::List>({
      {"mm.default", {x, floats({4, 12})}},
      {"matmul.default", {row, floats({6, 4, 12})}},
      {"add.Tensor", {x, row, -2}},
      {"mean.dim", {x, Shape{0}}},
      {"flatten.using_ints", {floats({12, 5, 7}), 0, 1}},
      {"view.default", {floats({12, 5}), Shape{60}}},
      {"new_zeros.default", {row, Shape{6, 4}}},
      {"native_layer_norm_backward.default",
       {x, x, Shape{4}, column, tensor({6, 1}, DType::Float32, 0.25, 4), row, row,
        list({true, true, true})}},
  }));
  const Mesh mesh = GENERATE(Mesh{2}, Mesh{2, 2}, Mesh{1, 3});
  CAPTURE(name, to_string(mesh));
  CHECK(texts_of(listing_of(shipped(), name, args, mesh).rules) ==
        texts_of(discovered(name, args, mesh)));
}

TEST_CASE("an inner axis is judged on what the outer one leaves") {
  const auto of_mean = [](int64_t rows) {
    return listing_of(shipped(), "mean.dim", {floats({rows, 3}), Shape{0}}, {2, 2});
  };
  CHECK(has(of_mean(8), "[S(0), S(0)] -> [P(avg), P(avg)]"));
  CHECK(!has(of_mean(6), "[S(0), S(0)] -> [P(avg), P(avg)]"));
  // A share of a positive factor may be negative.
  const Listing product =
      listing_of(shipped(), "mul.Tensor", {floats({4}), tensor({4}, DType::Float32, 1, 2)}, {2, 2});
  CHECK(has(product, "[P(max), R], [R, P(sum)] -> [P(max), P(sum)]"));
  CHECK(!has(product, "[R, P(max)], [P(sum), R] -> [P(sum), P(max)]"));
}

TEST_CASE("the library shards attention by batch, by head and by query") {
  const auto attention = [](int64_t groups, bool is_causal) {
    const TensorSpec key = floats({2, groups, 5, 3});
    return listing_of(shipped(), "scaled_dot_product_attention.default",
                      {floats({2, 12, 5, 3}), key, key, Value(), 0.0, is_causal, Value(), true});
  };
  CHECK(has(attention(4, true), "S(0), S(0), S(0) -> S(0)"));
  CHECK(has(attention(4, true), "S(1), S(1), S(1) -> S(1)"));
  CHECK(!has(attention(3, true), "S(1), S(1), S(1) -> S(1)"));
  CHECK(has(attention(4, false), "S(2), R, R -> S(2)"));
  CHECK(!has(attention(4, true), "S(2), R, R -> S(2)"));
}

TEST_CASE("the library keeps a mean loss as P(avg) only if no target is ignored") {
  const auto keeps_mean = [](double lowest_target) {
    const TensorSpec target = tensor({4}, DType::Int64, lowest_target, 2);
    return has(
        listing_of(shipped(), "nll_loss_forward.default", {floats({4, 3}), target, Value(), 1, -1}),
        "S(0), S(0) -> P(avg), P(sum)");
  };
  CHECK(keeps_mean(0));
  CHECK(!keeps_mean(-1));
}

TEST_CASE("a list with too many rules keeps the plain ones, and counts the rest") {
  const Listing listing =
      listing_of(shipped(), "cat.default", {Value(Value::List(40, floats({2, 4})))});
  CHECK(listing.rules.size() == 5);
  CHECK(listing.skipped > 1'000'000);

  const Listing nested =
      listing_of(shipped(), "cat.default", {Value(Value::List(8, floats({2, 4})))}, {2, 2});
  for (const char* text : {"[S(1), S(1)]", "[P(sum), S(1)]", "[P(max), P(sum)]"}) {
    const Layout layout = parse_layout(text);
    CHECK(std::ranges::count(nested.rules, Rule{std::vector(8, layout), {layout}}) == 1);
  }
  CHECK(nested.skipped > 0);
}

TEST_CASE("the library keeps no order where integers can wrap around") {
  const TensorSpec scalar = tensor({}, DType::Int64);
  for (const DType dtype : {DType::Int8, DType::Int64}) {
    const TensorSpec x = tensor({4, 6}, dtype);
    const bool wide = dtype == DType::Int64;
    CHECK(has(listing_of(shipped(), "maximum.default", {x, scalar}), "R, P(max) -> P(max)") ==
          wide);
    CHECK(has(listing_of(shipped(), "maximum.default", {scalar, x}), "P(min), R -> P(min)") ==
          wide);
    CHECK(has(listing_of(shipped(), "mul.Scalar", {x, 2}), "P(max) -> P(max)") == wide);
    CHECK(has(listing_of(shipped(), "rsub.Tensor", {x, x}), "P(min), R -> P(max)") == wide);
  }
}

TEST_CASE("the library keeps no order where a range or a scalar reaches a dtype's end") {
  const auto keeps_order = [](const std::string& name, Value::List args) {
    return has(listing_of(shipped(), name, std::move(args)), "P(max) -> P(max)");
  };
  const TensorSpec ids = tensor({4}, DType::Int32, 0, 50000);
  CHECK(keeps_order("add.Scalar", {ids, 1}));
  CHECK(!keeps_order("add.Scalar", {tensor({4}, DType::Int32, 0, INT32_MAX), 1}));
  CHECK(!keeps_order("add.Scalar", {ids, INT32_MAX - 10}));
  CHECK(!keeps_order("mul.Scalar", {ids, 50000}));
  CHECK(keeps_order("_to_copy.default", {ids, DType::Int64}));
  CHECK(!keeps_order("_to_copy.default", {ids, DType::Int16}));
  CHECK(!keeps_order("_to_copy.default", {ids, DType::Bool}));
  CHECK(!keeps_order("_to_copy.default", {tensor({4}, DType::Int64), DType::Int32}));
}

TEST_CASE("a guard must hold of a scalar as the kernel may round it") {
  const Library library =
      library_of("div.Scalar\n P(max) -> P(max) if other > 0 and finite(other)");
  const auto claims = [&](DType dtype, double other) {
    return !listing_of(library, "div.Scalar", {tensor({4}, dtype), other}).rules.empty();
  };
  CHECK(claims(DType::Float32, 1e-10));
  CHECK(!claims(DType::Float16, 1e-10));
  CHECK(!claims(DType::Float32, 1e-50));
  CHECK(!claims(DType::Float32, 1e50));
  CHECK(claims(DType::Float64, 1e-50));
}

TEST_CASE("the library cuts an image only between windows") {
  const auto cuts = [](int64_t length, int64_t kernel, int64_t stride, int64_t padding) {
    return has(listing_of(shipped(), "convolution.default",
                          {floats({2, 3, length}), floats({4, 3, kernel}), Value(), Shape{stride},
                           Shape{padding}, Shape{1}, false, Shape{0}, 1}),
               "S(2), R -> S(2)");
  };
  CHECK(cuts(16, 4, 4, 0));
  CHECK(cuts(7, 1, 1, 0));
  CHECK(!cuts(12, 4, 4, 0));
  CHECK(!cuts(16, 3, 2, 0));
  CHECK(!cuts(16, 4, 4, 1));
}

TEST_CASE("the library shards the indices of an accumulating write with its values") {
  const auto shards = [](const Shape& values) {
    return has(listing_of(shipped(), "index_put.default",
                          {floats({5, 3}), list({tensor({2, 4}, DType::Int64, 0, 4)}),
                           floats(values), true}),
               "P(sum), S(1), S(" + std::to_string(values.size() - 2) + ") -> P(sum)");
  };
  CHECK(shards({2, 4, 3}));
  CHECK(shards({4, 3}));
  CHECK(!shards({2, 1, 3}));
}

}  // namespace
}  // namespace shardcheck::rules
