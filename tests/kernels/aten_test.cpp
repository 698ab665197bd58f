#include <algorithm>
#include <cmath>

#include "kernels/builtin.h"
#include "op/binding.h"
#include "support/catch.h"

namespace shardcheck {
namespace {

using enum DType;

Tensors values_for(const Call& call, Random& random) {
  Tensors inputs;
  for (const TensorSpec* spec : call.tensors()) {
    const auto [low, high] = spec->range.value_or(Range{0, 4});
    Tensor drawn(spec->dtype, spec->shape);
    for (int64_t i = 0; i < drawn.numel(); ++i) drawn.set(i, low + random.unit() * (high - low));
    inputs.push_back(spec->values.value_or(drawn));
  }
  return inputs;
}

Expected<Tensors> try_aten(const std::string& name, Value::List args) {
  const auto op = kernels::builtin_registry().get("aten." + name);
  const Call call = bind_positional(op->schema(), std::move(args));
  Random random(0);
  Tensors outputs;
  const Status status = op->bind(call)->run(values_for(call, random), outputs);
  if (!status) return reject(status.error());
  return outputs;
}

Tensors aten(const std::string& name, Value::List args) {
  const auto outputs = try_aten(name, std::move(args));
  if (!outputs) FAIL(outputs.error());
  return *outputs;
}

std::string refusal(const std::string& name, Value::List args) {
  const auto outputs = try_aten(name, std::move(args));
  return outputs ? "accepted" : outputs.error();
}

Tensor vec(DType dtype, const std::vector<double>& values) {
  return Tensor::of(dtype, {std::ssize(values)}, values);
}

Value given(const Tensor& tensor) { return TensorSpec::fixed(tensor); }

/// Cells that `Tensor::of` cannot make: odd bool bytes, and integers that are no doubles.
Tensor raw(DType dtype, const Shape& shape, const std::vector<int64_t>& cells) {
  Tensor result(dtype, shape);
  std::ranges::copy(cells, result.data<int64_t>().begin());
  return result;
}

TEST_CASE("a bool is true for every byte but 0") {
  const Value x = given(raw(Bool, {6}, {255, 0, 2, 1, 0, 128}));
  const Tensor truth = vec(Bool, {1, 0, 1, 1, 0, 1});
  const Value ones = given(vec(Bool, {1, 1, 1, 1, 1, 1}));

  CHECK(aten("msort.default", {x})[0] == vec(Bool, {0, 0, 1, 1, 1, 1}));
  CHECK(aten("sort.default", {x})[1] == vec(Int64, {1, 4, 0, 2, 3, 5}));
  CHECK(aten("sort.default", {x, 0, true})[1] == vec(Int64, {0, 2, 3, 5, 1, 4}));
  CHECK(aten("sum.default", {x})[0].at(0) == 4);
  CHECK(aten("min.dim", {given(raw(Bool, {2}, {255, 2})), 0})[1].at(0) == 0);
  CHECK(aten("eq.Tensor", {x, ones})[0] == truth);
  CHECK(aten("bitwise_and.Tensor", {x, ones})[0] == truth);
  CHECK(aten("bitwise_not.default", {x})[0] == vec(Bool, {0, 1, 0, 0, 1, 0}));
  CHECK(aten("_to_copy.default", {x, Float32})[0] == vec(Float32, {1, 0, 1, 1, 0, 1}));
  CHECK(aten("where.self", {x, 3, 5})[0] == vec(Int64, {3, 5, 3, 3, 5, 3}));
  CHECK(aten("unbind_copy.int", {given(raw(Bool, {2, 2}, {255, 0, 2, 128})), 1}) ==
        Tensors{vec(Bool, {1, 1}), vec(Bool, {0, 1})});
}

TEST_CASE("integers wrap, and the one overflowing division does not trap") {
  const Tensor least = raw(Int64, {1}, {INT64_MIN});
  CHECK(aten("neg.default", {given(vec(UInt8, {1, 0}))})[0] == vec(UInt8, {255, 0}));
  CHECK(aten("div.Scalar_mode", {given(least), -1, "floor"})[0] == least);
  CHECK(aten("div.Scalar_mode", {given(least), -1, "trunc"})[0] == least);
  CHECK(aten("remainder.Scalar", {given(least), -1})[0] == vec(Int64, {0}));
  CHECK(aten("add.Scalar", {given(raw(Int64, {1}, {INT64_MAX - 2})), 1})[0] ==
        raw(Int64, {1}, {INT64_MAX - 1}));
  CHECK(refusal("fmod.Scalar", {given(least), 0}) == "division by 0");
}

TEST_CASE("a 0-d tensor or a number promotes only a lower kind") {
  const auto sum_type = [](const Value& a, const Value& b) {
    return aten("add.Tensor", {a, b})[0].dtype();
  };
  CHECK(sum_type(tensor({2}, Float16), tensor({}, Float64)) == Float16);
  CHECK(sum_type(tensor({2}, Int64), tensor({}, Float16)) == Float16);
  CHECK(sum_type(tensor({2}, UInt8), tensor({2}, Int8)) == Int16);
  CHECK(sum_type(tensor({2}, Int8), 0.5) == Float32);
  CHECK(sum_type(tensor({2}, Bool), 1) == Int64);
}

TEST_CASE("a number in a tensor's place takes the dtype of the tensors") {
  const Value indices = Value::List{given(vec(Int64, {1}))};
  CHECK(aten("index_put.default", {given(vec(Float16, {1, 2})), indices, 5})[0] ==
        vec(Float16, {1, 5}));
}

TEST_CASE("NaN is the extreme at both ends, and sorts last") {
  const Value x = given(vec(Float32, {1, NAN, -INFINITY, NAN, 1}));
  CHECK(aten("argmax.default", {x})[0].at(0) == 1);
  CHECK(aten("argmin.default", {x})[0].at(0) == 1);
  CHECK(aten("argsort.default", {x})[0] == vec(Int64, {2, 0, 4, 1, 3}));
  CHECK(aten("nansum.default", {x})[0].at(0) == -INFINITY);
}

TEST_CASE("a rejection names its cause") {
  const Value x = tensor({4, 6}, Float32);
  CHECK_THAT(refusal("mm.default", {x, x}), ContainsSubstring("[4, 6] and [4, 6]"));
  CHECK_THAT(refusal("amax.default", {x, 2}), ContainsSubstring("dim 2 is out of range"));
  CHECK_THAT(refusal("index_select.default", {x, 0, given(vec(Int64, {4}))}),
             ContainsSubstring("index 4"));
  CHECK_THAT(refusal("neg.default", {tensor({2}, Bool)}), ContainsSubstring("bool"));
  CHECK_THAT(refusal("sum.default", {x, Complex64}), ContainsSubstring("complex"));
  CHECK_THAT(refusal("repeat.default", {x, Shape{4000, 4000}}), ContainsSubstring("limit"));
}

/// Gives one argument a value that no generator draws.
void make_hostile(Call& call, Draw& draw) {
  std::vector<Value*> leaves;
  for (Argument& arg : call.args) {
    for_each_leaf(arg.value, [&](Value& leaf) { leaves.push_back(&leaf); });
  }
  Value& leaf = *draw.pick(leaves);
  if (leaf.is<int64_t>()) {
    leaf = draw.pick<int64_t>({INT64_MIN, -(1LL << 40), -1, 0, 1LL << 32, 1LL << 62, INT64_MAX});
  } else if (leaf.is<TensorSpec>()) {
    const TensorSpec old = leaf.as<TensorSpec>();
    leaf = draw.flag() ? tensor(draw.shape(), old.dtype)
                       : tensor(old.shape, draw.pick(kRealTypes), -9, 9);
  }
}

bool is_held_by_dtype(const Tensor& tensor) {
  Tensor narrowed = tensor.clone();
  narrowed.narrow();
  const bool is_poisoned = std::ranges::count(tensor.data<int64_t>(), 0x7f7f7f7f7f7f7f7f) > 0;
  return !is_poisoned && narrowed == tensor;
}

/// Whether the call is rejected, or else writes every output and no input.
bool runs_cleanly(const Operator& op, const Call& call, Draw& draw) {
  const Tensors inputs = values_for(call, draw);
  Tensors before;
  for (const Tensor& input : inputs) before.push_back(input.clone());
  Tensors outputs;
  if (!op.bind(call)->run(inputs, outputs)) return outputs.empty();
  return inputs == before && std::ranges::all_of(outputs, is_held_by_dtype);
}

TEST_CASE("any arguments give a rejection or fully written outputs") {
  poison_new_tensors(true);
  for (const std::string& name : kernels::builtin_registry().names()) {
    const auto op = kernels::builtin_registry().get(name);
    for (uint64_t seed = 0; seed < 300; ++seed) {
      Draw draw(seed);
      Call call = op->generate(draw).value();
      for (uint64_t changes = seed % 3; changes > 0; --changes) make_hostile(call, draw);
      if (!runs_cleanly(*op, call, draw)) FAIL_CHECK(name << "(" << to_string(call) << ")");
    }
  }
  poison_new_tensors(false);
}

}  // namespace
}  // namespace shardcheck
