#include "parallel/values.h"

#include <catch2/catch.hpp>
#include <set>

#include "trace/indices.h"

namespace shardcheck::parallel {
namespace {

using Role = ModelInput::Role;
using Numbers = std::set<double>;

Tensor integers(const std::vector<double>& values) {
  return Tensor::of(DType::Int64, {std::ssize(values)}, values);
}

TensorSpec spec_of(const Tensor& tensor) { return {tensor.shape(), tensor.dtype()}; }

/// A run in which `step` takes a closed-over table of 10 x 7, and a copy of the one input.
Trace using_input(const Tensor& input, const std::string& op, const std::string& as,
                  const std::vector<Argument>& more, const char* through = "aten.clone.default") {
  Trace::Step copy{through, {{{"self", spec_of(input)}}}, {0}, {spec_of(input)}};
  Trace::Step use{
      op, {{{"self", TensorSpec{{10, 7}}}, {as, spec_of(input)}}}, {Trace::kClosedOver, 1}};
  use.call.args.insert(use.call.args.end(), more.begin(), more.end());
  return {{copy, use}};
}

Tensors trials_of(const ModelInput& input, const Trace& trace = {}) {
  const ModelValues values({&input, 1}, {{{"x", spec_of(input.example)}}}, {2}, trace);
  Random random(0);
  Tensors trials;
  for (int64_t attempt = 0; attempt < 48; ++attempt) {
    Tensors drawn;
    values.draw(attempt, random, drawn);
    trials.push_back(drawn.at(0));
  }
  return trials;
}

Numbers numbers_in(const Tensors& trials) {
  Numbers numbers;
  for (const Tensor& trial : trials) {
    for (int64_t cell = 0; cell < trial.cell_count(); ++cell) numbers.insert(trial.at(cell));
  }
  return numbers;
}

TEST_CASE("an index is bounded by what it indexes, unless it is computed from the input") {
  const Tensor input = integers({3, 1, 3});
  const Trace gather = using_input(input, "aten.gather.default", "index", {{"dim", -1}});
  CHECK(index_use_of(gather, 0, 1).bound == 7);
  const Trace summed =
      using_input(input, "aten.embedding.default", "indices", {}, "aten.cumsum.default");
  CHECK(!index_use_of(summed, 0, 1).bound);
  CHECK(numbers_in(trials_of({Role::Data, input}, summed)) == Numbers{1, 3});
}

TEST_CASE("tokens take every row and no other, and the first trial has the example's") {
  const Tensor input = integers({3, 1, 3, 2});
  const Tensors trials =
      trials_of({Role::Data, input},
                using_input(input, "aten.embedding.default", "indices", {{"padding_idx", -1}}));
  CHECK(trials[0] == input);
  CHECK(numbers_in(trials) == Numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
}

TEST_CASE("the default ignored label is drawn only if the example or the code has it") {
  const auto least_label = [](const Tensor& input, int64_t ignored, std::vector<double> literals) {
    Trace trace =
        using_input(input, "aten.nll_loss_forward.default", "target", {{"ignore_index", ignored}});
    trace.literals = std::move(literals);
    return *numbers_in(trials_of({Role::Data, input}, trace)).begin();
  };
  CHECK(least_label(integers({1, 2}), -100, {}) == 0);
  CHECK(least_label(integers({1, 2}), -100, {-100}) == -100);
  CHECK(least_label(integers({1, -100}), -100, {}) == -100);
  CHECK(least_label(integers({1, 2}), -1, {}) == -1);
}

TEST_CASE("a padding mask keeps each row's first token, and a square mask stays as it is") {
  const Tensors trials =
      trials_of({Role::Data, Tensor::filled(DType::Int64, {2, 5}, {.integer = 1})});
  CHECK(numbers_in(trials) == Numbers{0, 1});
  for (const Tensor& mask : trials) CHECK((mask.at(0) == 1 && mask.at(5) == 1));
  const Tensor causal = Tensor::of(DType::Bool, {2, 2}, {1, 0, 1, 1});
  for (const Tensor& mask : trials_of({Role::Data, causal})) CHECK(mask == causal);
}

TEST_CASE("probabilities stay probabilities") {
  const Tensor input = Tensor::of(DType::Float32, {8}, {.1, .2, .3, .4, .5, .6, .7, .9});
  const Numbers numbers = numbers_in(trials_of({Role::Data, input}));
  CHECK(numbers.size() > 100);
  CHECK((*numbers.begin() > 0 && *numbers.rbegin() < 1));
}

TEST_CASE("a drawn matrix keeps the size of what it multiplies") {
  const Tensor weight = trials_of({Role::Weight, Tensor::zeros(DType::Float32, {50, 200})})[1];
  double squares = 0;
  for (const double value : weight.data<double>()) squares += value * value;
  CHECK(squares / 50 == Approx(1).epsilon(0.1));
}

}  // namespace
}  // namespace shardcheck::parallel
