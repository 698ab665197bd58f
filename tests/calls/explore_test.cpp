#include "calls/explore.h"

#include <algorithm>
#include <functional>
#include <set>

#include "calls/adapt.h"
#include "calls/crashes.h"
#include "calls/outputs.h"
#include "kernels/builtin.h"
#include "op/binding.h"
#include "search/probe.h"
#include "search/roles.h"
#include "support/catch.h"

namespace shardcheck {
namespace {

using Calls = std::vector<Call>;
using Body = std::function<Expected<Tensor>(const Call&, TensorList)>;

constexpr int kCount = 64;

/// An operator of which the explorer can learn only by running it.
class Toy final : public Operator {
 public:
  Toy(std::string_view schema, Body body) : schema_(parse_schema(schema)), body_(std::move(body)) {}

  const Schema& schema() const override { return schema_; }
  std::shared_ptr<Kernel> bind(const Call& call) const override {
    return std::make_shared<Bound>(call, body_);
  }

 private:
  struct Bound final : Kernel {
    Bound(Call call, Body body) : call(std::move(call)), body(std::move(body)) {}

    Status run(TensorList inputs, Tensors& outputs) override {
      const Expected<Tensor> result = body(call, inputs);
      if (!result) return reject(result.error());
      outputs.push_back(*result);
      return kOk;
    }

    Call call;
    Body body;
  };

  Schema schema_;
  Body body_;
};

/// A built-in kernel without its generator.
std::shared_ptr<const Operator> builtin(const std::string& name) {
  const auto op = kernels::builtin_registry().get("aten." + name);
  return std::make_shared<Toy>(
      op->schema().text, [op](const Call& call, TensorList inputs) -> Expected<Tensor> {
        if (to_string(call).find("complex") != std::string::npos) return reject("not real");
        Tensors outputs;
        const Status status = op->bind(call)->run(inputs, outputs);
        return status ? Expected<Tensor>(outputs.at(0)) : reject(status.error());
      });
}

Calls explored(const std::string& name, uint64_t seed, const Examples& examples = {}) {
  return explore(*builtin(name), examples, {.seed = seed, .count = kCount});
}

const TensorSpec& spec(const Call& call, std::string_view name) {
  return call.find(name)->as<TensorSpec>();
}

double number(const Call& call, std::string_view name) { return call.find(name)->number(); }

bool some(const Calls& calls, const std::function<bool(const Call&)>& test) {
  return std::ranges::any_of(calls, test);
}

Value observed(const Shape& shape, DType dtype = DType::Float32) {
  return TensorSpec::fixed(Tensor::zeros(dtype, shape));
}

TEST_CASE("explored calls are distinct, small, and accepted with finite results") {
  const std::string name = GENERATE("add.Tensor", "mm.default", "sum.dim_IntList", "log.default",
                                    "gather.default", "view.default", "cat.default", "where.self");
  CAPTURE(name);
  const Calls calls = explored(name, 1);
  REQUIRE(calls.size() == kCount);
  for (const Call& call : calls) {
    CAPTURE(to_string(call));
    CHECK(std::ranges::count(calls, call) == 1);
    CHECK(largest_numel(call) <= kLargestResult);
    CHECK(bind_call(builtin(name)->schema(), call) == call);
    const Expected<Tensors> results = probe(*builtin(name), call);
    REQUIRE(results);
    CHECK(is_finite(results->front()));
  }
}

TEST_CASE("a seed decides the calls, and a larger count only adds to them") {
  const Calls calls = explored("sum.dim_IntList", 7);
  Calls more = explore(*builtin("sum.dim_IntList"), {}, {.seed = 7, .count = 2 * kCount});
  REQUIRE(more.size() > kCount);
  more.resize(kCount);
  CHECK(more == calls);
  CHECK(explored("sum.dim_IntList", 8) != calls);
}

TEST_CASE("few calls cover a reduction's dims, flags and dtypes") {
  const Calls calls = explored("sum.dim_IntList", GENERATE(range(0, 5)));
  const auto dims_are = [](const Call& call, const Value& dims) {
    return *call.find("dim") == dims;
  };
  for (const bool keepdim : {false, true}) {
    CHECK(some(calls, [&](const Call& call) {
      return dims_are(call, Value::List{}) && *call.find("keepdim") == Value(keepdim) &&
             numel(spec(call, "self").shape) > 1;
    }));
  }
  CHECK(some(calls, [&](const Call& call) { return dims_are(call, None()); }));
  CHECK(some(calls, [&](const Call& call) { return dims_are(call, Value::List{-1}); }));
  CHECK(some(calls, [](const Call& call) { return spec(call, "self").shape.empty(); }));
  for (const DType dtype : {DType::Bool, DType::UInt8}) {
    CHECK(some(calls, [&](const Call& call) { return spec(call, "self").dtype == dtype; }));
  }
  CHECK(some(calls, [](const Call& call) {
    const Value& dtype = *call.find("dtype");
    return is_float(spec(call, "self").dtype) && dtype.is<DType>() && is_integer(dtype.as<DType>());
  }));
}

TEST_CASE("few calls cover the values and the order of scalars") {
  const Toy op("toy::clip(Tensor self, Scalar low, Scalar high) -> Tensor",
               [](const Call&, TensorList inputs) { return inputs[0]; });
  const Calls calls = explore(op, {}, {.seed = GENERATE(range<uint64_t>(0, 5)), .count = kCount});
  for (const double value : {-HUGE_VAL, -1.0, 0.0, 1.0, HUGE_VAL}) {
    CAPTURE(value);
    CHECK(some(calls, [&](const Call& call) { return number(call, "low") == value; }));
  }
  const auto gap = [](const Call& call) { return number(call, "high") - number(call, "low"); };
  CHECK(some(calls, [&](const Call& call) { return gap(call) < 0; }));
  CHECK(some(calls, [&](const Call& call) { return gap(call) == 0; }));
  CHECK(some(calls, [&](const Call& call) { return gap(call) == 0.5 || gap(call) == 1.5; }));
}

TEST_CASE("few calls cover how two operands may differ, and many stay plain") {
  const Calls calls = explored("add.Tensor", GENERATE(range(0, 5)));
  CHECK(some(calls, [](const Call& call) { return call.find("other")->is_number(); }));
  Calls pairs = calls;
  std::erase_if(pairs, [](const Call& call) { return call.tensors().size() < 2; });
  const auto differ = [&](auto property) {
    return some(pairs, [&](const Call& call) {
      return property(spec(call, "self")) != property(spec(call, "other"));
    });
  };
  CHECK(differ([](const TensorSpec& tensor) { return is_inexact(tensor.dtype); }));
  CHECK(differ([](const TensorSpec& tensor) { return tensor.shape.size(); }));
  CHECK(differ([](const TensorSpec& tensor) { return std::ranges::count(tensor.shape, 1); }));
  CHECK(std::ranges::count_if(pairs, [](const Call& call) {
          const TensorSpec& self = spec(call, "self");
          return self == spec(call, "other") && self.dtype == DType::Float32;
        }) >= kCount / 8);
}

TEST_CASE("positions reach both ends of their dimension, however the call was mutated") {
  const Call example{
      {{"self", observed({50, 40})}, {"dim", 1}, {"index", observed({50, 40}, DType::Int64)}}};
  const Calls calls = explored("gather.default", GENERATE(range(0, 5)), {.observed = {example}});
  bool shorter = false;
  for (const Call& call : calls) {
    CAPTURE(to_string(call));
    const Shape& shape = spec(call, "self").shape;
    const TensorSpec& index = spec(call, "index");
    CHECK(is_free(spec(call, "self")));
    if (shape.empty() || index.shape.size() != shape.size()) continue;
    const int dim = wrap_dim(call.find("dim")->as<int64_t>(), shape.size()).value_or(0);
    CHECK(index.range == Range{0, static_cast<double>(shape[dim] - 1)});
    const int other = (dim + 1) % shape.size();
    shorter |= other != dim && index.shape[other] > 1 && index.shape[other] < shape[other];
  }
  CHECK(shorter);
}

TEST_CASE("only a tensor that needs a range gets one") {
  for (const Call& call : explored("log.default", 0)) {
    const TensorSpec& self = spec(call, "self");
    if (numel(self.shape) > 2) CHECK(self.range.value_or(Range()).low > 0);
  }
  const auto op = builtin("pow.Tensor_Tensor");
  const TensorSpec any = tensor({4, 3}, DType::Float32);
  const Expected<Call> call = settle(*op, bind_positional(op->schema(), {any, any}), 100);
  REQUIRE(call);
  CHECK(spec(*call, "self").range == Range{0.125, 8});
  CHECK(is_free(spec(*call, "exponent")));
}

TEST_CASE("boundaries ascend, though the kernel takes any") {
  const Toy op("toy::bucketize(Tensor self, Tensor boundaries) -> Tensor",
               [](const Call&, TensorList inputs) { return inputs[0]; });
  for (const Call& call : explore(op, {}, {.count = kCount})) {
    if (!call.find("boundaries")->is<TensorSpec>()) continue;
    const TensorSpec& boundaries = spec(call, "boundaries");
    CAPTURE(to_string(call));
    REQUIRE(boundaries.values);
    const Tensor values = boundaries.values.value_or(Tensor());
    for (int64_t i = 1; i < values.numel(); ++i) {
      if (i % values.shape().back() == 0) continue;
      CHECK(values.at((i - 1) * values.lanes()) <= values.at(i * values.lanes()));
    }
  }
}

TEST_CASE("a string argument takes the values that the kernel's complaint offers") {
  const Toy op("toy::pool(Tensor self, str how='max') -> Tensor",
               [](const Call& call, TensorList inputs) -> Expected<Tensor> {
                 const auto& how = call.find("how")->as<std::string>();
                 if (how == "max" || how == "l2" || how == "log_sum") return inputs[0];
                 return reject("how must be 'max', 'l2' or 'log_sum', not " + how);
               });
  std::set<std::string> seen;
  for (const Call& call : explore(op, {}, {.count = 16})) {
    seen.insert(call.find("how")->as<std::string>());
  }
  CHECK(seen == std::set<std::string>{"l2", "log_sum", "max"});
}

TEST_CASE("a large example is made small, and what its author declared stays") {
  const Call example{{{"self", tensor({300, 200}, DType::Float32, 2, 3)},
                      {"mat2", tensor({200, 100}, DType::Float32)}}};
  const Calls calls = explored("mm.default", 0, {.declared = {example}});
  REQUIRE(calls.size() == kCount);
  for (const Call& call : calls) {
    CHECK(largest_numel(call) <= 400);
    CHECK(spec(call, "self").range == Range{2, 3});
  }
}

TEST_CASE("a kernel that checks nothing is run on its examples' shapes and positions alone") {
  const Tensor positions = Tensor::of(DType::Int64, {3}, {4, 0, 2});
  bool misused = false;
  const Toy op("toy::take_backward(Tensor grad, Tensor indices, int size, Scalar scale) -> Tensor",
               [&](const Call& call, TensorList inputs) {
                 misused |= inputs.size() != 2 || inputs[0].shape() != Shape{3} ||
                            !(inputs[1] == positions) || number(call, "size") != 5;
                 return inputs[0];
               });
  const Call example{{{"grad", observed({3})},
                      {"indices", TensorSpec::fixed(positions)},
                      {"size", 5},
                      {"scale", 1}}};
  CHECK(explore(op, {.observed = {example}, .unchecked = true}, {.count = 20}).size() == 20);
  CHECK(explore(op, {.unchecked = true}, {.count = 20}).empty());
  const Sampling integers{.count = 20, .dtypes = {DType::Int32}};
  CHECK(explore(op, {.observed = {example}, .unchecked = true}, integers).empty());
  CHECK_FALSE(misused);
}

TEST_CASE("offsets keep the shapes that they describe") {
  bool misused = false;
  const Toy op("toy::segments(Tensor data, Tensor offsets) -> Tensor",
               [&](const Call&, TensorList inputs) {
                 misused |= inputs[0].shape() != Shape{12};
                 return inputs[0];
               });
  const Value offsets = TensorSpec::fixed(Tensor::of(DType::Int64, {3}, {0, 5, 12}));
  const Call example{{{"data", observed({12})}, {"offsets", offsets}}};
  const Calls calls = explore(op, {.observed = {example}}, {.count = kCount});
  CHECK(calls.size() > 1);
  CHECK_FALSE(misused);
  for (const Call& call : calls) CHECK(*call.find("offsets") == offsets);
}

TEST_CASE("no batch outgrows its pivots") {
  int64_t most_rows = 0;
  const Toy op("toy::solve(Tensor pivots, Tensor B) -> Tensor",
               [&](const Call&, TensorList inputs) {
                 most_rows = std::max(most_rows, numel(inputs[1].shape(), 0, inputs[1].ndim() - 1));
                 return inputs[1];
               });
  const Call example{{{"pivots", observed({2, 3}, DType::Int32)}, {"B", observed({2, 3, 4})}}};
  const Calls calls = explore(op, {.observed = {example}}, {.count = kCount});
  CHECK(most_rows == 6);
  CHECK(some(calls, [](const Call& call) { return spec(call, "B").shape.size() < 3; }));
}

TEST_CASE("calls like several that crashed are predicted to, until one like them succeeds") {
  const auto op = builtin("relu.default");
  const auto call = [&](const Shape& shape) {
    return bind_positional(op->schema(), {tensor(shape, DType::Float32)});
  };
  CrashPatterns patterns(*op, call({2}));
  for (const Shape& shape : {Shape{4}, {6, 4}, {3, 5}}) patterns.note_success(call(shape));
  for (const Shape& shape : {Shape{2, 2, 2}, {5, 4, 3}}) patterns.note_crash(call(shape));
  CHECK(!patterns.predicts_crash(call({3, 3, 3})));
  patterns.note_crash(call({6, 5, 4}));
  CHECK(patterns.predicts_crash(call({3, 3, 3})));
  CHECK(!patterns.predicts_crash(call({3, 3})));
  patterns.note_success(call({4, 3, 3}));
  CHECK(!patterns.predicts_crash(call({3, 3, 3})));
}

TEST_CASE("the wanted dtypes are the only ones") {
  const Calls calls =
      explore(*builtin("mul.Tensor"), {}, {.count = kCount, .dtypes = {DType::Int32}});
  REQUIRE(calls.size() == kCount);
  for (const Call& call : calls) {
    for (const TensorSpec* input : call.tensors()) CHECK(input->dtype == DType::Int32);
  }
}

TEST_CASE("a related operator's call is adapted by name, then by position and type") {
  const TensorSpec x = tensor({2, 3}, DType::Float32);
  const Call donor{{{"self", x}, {"other", 2.5}, {"alpha", 3}}};
  Draw draw(0);
  const auto adapted = [&](std::string_view schema) {
    return to_string(adapt(parse_schema(schema), donor, draw).value_or(Call()));
  };
  CHECK(adapted("a::f(Tensor input, Scalar scale, *, Scalar alpha=1, bool flag=True) -> Tensor") ==
        "input=float32[2, 3], scale=2.5, alpha=3, flag=True");
  CHECK(adapted("a::f(Tensor[] self, Scalar[] scalars) -> Tensor[]") ==
        "self=[float32[2, 3], float32[2, 3]], scalars=[2.5, 2.5]");
}

TEST_CASE("an out= tensor takes its result's shape and dtype") {
  const auto functional = builtin("sum.dim_IntList");
  const Toy op(
      "a::sum.out(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None, "
      "Tensor(a!) out) -> Tensor(a!)",
      [&](Call call, TensorList inputs) -> Expected<Tensor> {
        call.args.pop_back();
        Tensor result = probe(*functional, call)->front();
        if (result.dtype() != inputs[1].dtype()) return reject("out has another dtype");
        return result;
      });
  CHECK(is_out_variant(op.schema(), functional->schema()));
  CHECK_FALSE(is_out_variant(op.schema(), builtin("sum.default")->schema()));
  CHECK_FALSE(is_out_variant(op.schema(), op.schema()));

  const Calls calls = with_outputs(op, *functional, explored("sum.dim_IntList", 0));
  REQUIRE(calls.size() == kCount);
  for (const Call& call : calls) {
    const Tensor result = probe(op, call)->front();
    CHECK(spec(call, "out") == tensor(result.shape(), result.dtype()));
  }
}

}  // namespace
}  // namespace shardcheck
