#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <functional>

#include "engine/fixtures.h"
#include "engine/judge/ties.h"
#include "engine/shrink.h"
#include "support/generators.h"
#include "tensor/promotion.h"

namespace shardcheck::testing {
namespace {

/// How much of a kernel the engine can see.
enum class Sight : uint8_t { Traced, Opaque, OneStep };

/// Rounds as a step in some dtype does. In a shadow it rounds nothing, and may nudge.
using Round = std::function<double(double value, DType dtype)>;
/// A function of one row. `dtype` is the call's own, also in a traced shadow.
using RowFunction = std::function<std::vector<double>(std::vector<double>, DType, const Round&)>;

/// Applies a function to each row of a matrix, or to a whole vector.
class Rows final : public Operator {
 public:
  Rows(RowFunction function, Sight sight, std::vector<DType> inner = {},
       std::shared_ptr<ShadowLog> log = nullptr)
      : function_(std::move(function)),
        sight_(sight),
        inner_(std::move(inner)),
        log_(std::move(log)) {}

  const Schema& schema() const override { return schema_; }

  std::shared_ptr<Kernel> bind(const Call& call) const override {
    return std::make_shared<RowKernel>(*this, call.tensors()[0]->dtype);
  }

  Trace trace(const Call& call, TensorList inputs, TensorList results) const override {
    if (sight_ == Sight::OneStep) return Operator::trace(call, inputs, results);
    if (sight_ == Sight::Opaque) return {};
    Trace trace{.steps = {{"test.first", call, {0}, {*call.tensors()[0]}}}};
    for (const DType dtype : inner_)
      trace.steps.push_back({"test.cast", {}, {}, {tensor({}, dtype)}});
    return trace;
  }

  std::shared_ptr<const Operator> shadow(const std::shared_ptr<ShadowLog>& log) const override {
    return std::make_shared<Rows>(function_, sight_, inner_, log);
  }

 private:
  class RowKernel final : public Kernel {
   public:
    RowKernel(const Rows& op, DType dtype) : op_(op), dtype_(dtype) {}

    Status run(TensorList inputs, Tensors& outputs) override {
      const Tensor& input = inputs[0];
      const int64_t rows = input.ndim() == 1 ? 1 : input.size(0);
      const int64_t length = input.shape().back();
      const Round round = [&](double value, DType dtype) { return op_.rounded(value, dtype); };
      std::vector<double> all;
      for (int64_t row = 0; row < rows; ++row) {
        const auto values = input.data<double>().subspan(row * length, length);
        for (const double value : op_.function_({values.begin(), values.end()}, dtype_, round)) {
          all.push_back(value);
        }
      }
      outputs.push_back(Tensor::of(input.dtype(), {std::ssize(all)}, all));
      return kOk;
    }

   private:
    const Rows& op_;
    DType dtype_;
  };

  double rounded(double value, DType dtype) const {
    if (!log_) return narrow(value, dtype);
    const bool is_exact = narrow(value, coarser(dtype, DType::Float32)) == value;
    if (log_->nudge == 0 || is_exact) return value;
    Random random(derive_seed(log_->nudge, std::bit_cast<uint64_t>(value)));
    return value * (1 + (log_->nudge_size * (2 * random.unit() - 1)));
  }

  Schema schema_ = parse_schema("test::rows(Tensor self) -> Tensor");
  RowFunction function_;
  Sight sight_;
  std::vector<DType> inner_;
  std::shared_ptr<ShadowLog> log_;
};

/// A chain of linear steps, each rounded in a dtype of its own, that ends in a weighted sum.
struct Chain {
  struct Link {
    enum class Kind : uint8_t { Scale, Detour, RunningSum, Difference } kind;
    double constant;
    /// None stands for the call's own.
    std::optional<DType> dtype;
  };
  std::vector<Link> links;

  static Chain draw(Draw& draw, Sight sight) {
    Chain chain;
    for (int64_t left = draw.between(1, 4); left > 0; --left) {
      Link link{static_cast<Link::Kind>(draw.below(4)), draw.pick({0.1, -0.7, 3.3, 1000.0})};
      if (sight == Sight::Traced && draw.flag()) link.dtype = draw.pick(kFloatTypes);
      // What absorbs a whole input looks like a threshold, unless the step can be seen.
      if (sight != Sight::Traced && link.kind == Link::Kind::Detour) link.kind = Link::Kind::Scale;
      // Larger scales would overflow float16 in most trials.
      if (link.kind == Link::Kind::Scale) link.constant = std::min(link.constant, 3.3);
      chain.links.push_back(link);
    }
    return chain;
  }

  std::vector<DType> dtypes() const {
    std::vector<DType> all;
    all.reserve(links.size());
    for (const Link& link : links) all.push_back(link.dtype.value_or(DType::Float64));
    return all;
  }

  std::vector<double> operator()(std::vector<double> row, DType own, const Round& round) const {
    for (const auto& [kind, constant, given] : links) {
      const DType dtype = given.value_or(own);
      double before = 0;
      for (double& value : row) {
        const double old = value;
        if (kind == Link::Kind::Scale) value *= constant;
        if (kind == Link::Kind::Detour) value = round(value + constant, dtype) - constant;
        if (kind == Link::Kind::RunningSum) value += before;
        if (kind == Link::Kind::Difference) value -= before;
        value = round(value, dtype);
        before = kind == Link::Kind::RunningSum ? value : old;
      }
    }
    return row;
  }
};

Sight draw_sight(Draw& draw) { return draw.pick({Sight::Traced, Sight::Opaque, Sight::OneStep}); }

Example case_of(RowFunction function, Sight sight, const TensorSpec& input,
                std::vector<DType> inner = {}, const Mesh& mesh = {2}) {
  return {std::make_shared<Rows>(std::move(function), sight, std::move(inner)), {input}, mesh};
}

std::string describe(Sight sight, const Chain& chain, const Example& pinned) {
  std::string text = fmt::format("sight {}, {}:", static_cast<int>(sight), to_string(pinned.call));
  for (const auto& [kind, constant, dtype] : chain.links) {
    text += fmt::format(" step {} by {} in {};", static_cast<int>(kind), constant,
                        dtype ? to_string(*dtype) : "its own dtype");
  }
  return text;
}

/// `function` on each element, rounded once.
RowFunction each(const std::function<double(double, DType)>& function) {
  return [function](std::vector<double> row, DType dtype, const Round& round) {
    for (double& value : row) value = round(function(value, dtype), dtype);
    return row;
  };
}

TEST_CASE("an exact rule is never refuted, in any dtype or mix of dtypes") {
  REQUIRE(rc::check([] {
    Draw draw = any_draw();
    const Sight sight = draw_sight(draw);
    const Chain chain = Chain::draw(draw, sight);
    const TensorSpec input = tensor({draw.between(1, 12)}, draw.pick(kFloatTypes));
    const Example linear = case_of(chain, sight, input, chain.dtypes(), {draw.between(2, 4)});
    const char* rule = draw.pick({"P(sum) -> P(sum)", "P(avg) -> P(avg)"});
    const Judgement judgement = linear.judge(rule, {.seed = draw.bits(), .trials = 48});
    RC_LOG() << describe(sight, chain, linear) << " " << rule << " " << judgement.message;
    RC_ASSERT(judgement.verdict == Verdict::Holds);
  }));
}

TEST_CASE("an error well above the noise is always refuted") {
  REQUIRE(rc::check([] {
    Draw draw = any_draw();
    const Sight sight = draw_sight(draw);
    Chain chain = Chain::draw(draw, sight);
    const DType dtype = draw.pick(kFloatTypes);
    DType coarsest = dtype;
    for (const DType inner : chain.dtypes()) coarsest = coarser(coarsest, inner);
    // A detour through 1000 would leave nothing of the inputs in 16 bits.
    for (Chain::Link& link : chain.links) link.constant = std::min(link.constant, 3.3);
    const double error =
        coarsest == DType::Float64 ? 1e-9 : (is_half(coarsest) ? 4 : 1024) * epsilon(coarsest);
    const auto bent = [&](std::vector<double> row, DType own, const Round& round) {
      row = chain(std::move(row), own, round);
      for (double& value : row) value = round(value + (error * std::abs(value)), own);
      return row;
    };
    const Example planted =
        case_of(bent, sight, tensor({draw.between(1, 12)}, dtype), chain.dtypes());
    RC_LOG() << describe(sight, chain, planted);
    RC_ASSERT(planted.judge("P(sum) -> P(sum)", {.seed = draw.bits()}).verdict == Verdict::Refuted);
  }));
}

TEST_CASE("indices may differ among ties, but may not repeat or pick another value") {
  const Tensor source = Tensor::of(DType::Float32, {3}, {7, 7, 1});
  const auto indices = [](const std::vector<double>& values) {
    return Tensor::of(DType::Int64, {2}, values);
  };
  CHECK(selects_same_values(source, 0, indices({0, 1}), indices({1, 0})));
  CHECK(!selects_same_values(source, 0, indices({0, 1}), indices({0, 0})));
  CHECK(!selects_same_values(source, 0, indices({0, 1}), indices({0, 2})));
}

TEST_CASE("a correct float64 path does not excuse a wrong one") {
  const auto wrong_unless_double =
      each([](double x, DType dtype) { return dtype == DType::Float64 ? x : std::abs(x); });
  for (const Sight sight : {Sight::Traced, Sight::Opaque, Sight::OneStep}) {
    for (const DType dtype : kFloatTypes) {
      CAPTURE(sight, to_string(dtype));
      const Example pinned = case_of(wrong_unless_double, sight, tensor({4}, dtype));
      CHECK(pinned.refutes("P(sum) -> P(sum)") == (dtype != DType::Float64));
    }
  }
}

TEST_CASE("a tiny step in float64 is no noise") {
  const TensorSpec whole = TensorSpec::fixed(Tensor::of(DType::Float64, {}, {13}));
  Counterexample example{Example("aten.softplus.default", {whole, 1, 13}).call,
                         {2},
                         parse_rule("P(min) -> P(min)"),
                         {{*whole.values, Tensor::of(DType::Float64, {}, {13.0000000001})}}};
  const auto softplus = kernels::builtin_registry().get("aten.softplus.default");
  CHECK(replay(*softplus, example).verdict == Verdict::Refuted);
  example.locals[0][1].set(0, 13.001);
  CHECK(replay(*softplus, example).verdict == Verdict::Holds);
}

TEST_CASE("a result that is zero but for rounding refutes nothing, and is counted") {
  const auto centred_sum = [](const std::vector<double>& row, DType dtype, const Round& round) {
    double mean = 0;
    for (const double value : row) mean = round(mean + (value / 7), dtype);
    double sum = 0;
    for (const double value : row) sum = round(sum + round(value - mean, dtype), dtype);
    return std::vector{sum};
  };
  for (const DType dtype : kFloatTypes) {
    const Judgement judgement =
        case_of(centred_sum, Sight::Opaque, tensor({7}, dtype)).judge("P(sum) -> R");
    CHECK(judgement.verdict == Verdict::Holds);
    CHECK(judgement.set_aside[SetAside::Rounding] > 0);
    CHECK(judgement.set_aside[SetAside::NotFinite] > 0);
  }
}

TEST_CASE("a tolerance accepts the noise that cannot be measured, and no more") {
  const auto hidden_cast = each([](double x, DType) { return narrow(x, DType::BFloat16); });
  const Example opaque = case_of(hidden_cast, Sight::Opaque, tensor({4}, DType::Float32, -4, 4));
  CHECK(opaque.refutes("P(avg) -> P(avg)"));
  const Settings lenient{.tolerance = {.relative = 0.01, .absolute = 64}};
  const Judgement judgement = opaque.judge("P(avg) -> P(avg)", lenient);
  CHECK(judgement.verdict == Verdict::Holds);
  CHECK(judgement.set_aside[SetAside::Tolerance] > 0);

  const Example relu("aten.relu.default", {f32({4})});
  const Counterexample found = relu.judge("P(sum) -> P(sum)", lenient).counterexample.value();
  const Counterexample small = shrink(*relu.op, found);
  CHECK(std::abs(small.actual[0]->at(small.wrong[0]) - small.expected[0].at(small.wrong[0])) > 64);
}

TEST_CASE("a share that overflows refutes nothing, even without a shadow") {
  const auto kernel = [](const Tensor& self) -> Expected<Tensor> {
    return self.to(DType::Float16);
  };
  const Example cast(kernels::make_operator({"test::half(Tensor self) -> Tensor", kernel}),
                     {f32({4})});
  const Judgement judgement = cast.judge("P(sum) -> P(sum)", {.trials = 2000});
  CHECK(judgement.verdict == Verdict::Holds);
  CHECK(judgement.set_aside[SetAside::OutOfRange] > 0);
}

TEST_CASE("nor does one whose infinity a maximum passes over") {
  const auto kernel = [](const Tensor& self) -> Expected<Tensor> {
    return self.to(DType::Float16);
  };
  const auto op = kernels::make_operator({"test::half(Tensor self) -> Tensor", kernel});
  const auto scalar = [](double value) { return Tensor::of(DType::Float32, {}, {value}); };
  // The first row's mean is the full value, and one of its shares is beyond float16.
  const Counterexample example{
      .call = {{{"self", TensorSpec::fixed(scalar(-16384))}}},
      .mesh = {2, 2},
      .rule = parse_rule("[P(max), P(avg)] -> [P(max), P(avg)]"),
      .locals = {{scalar(-65536), scalar(32768), scalar(-32768), scalar(-32768)}}};
  CHECK(replay(*op, example).verdict != Verdict::Refuted);
}

TEST_CASE("a cast that underflows refutes nothing") {
  const Example cast("aten._to_copy.default", {tensor({8}, DType::BFloat16), DType::Float16});
  CHECK(cast.judge("P(avg) -> P(avg)", {.trials = 2000}).verdict == Verdict::Holds);
}

double slightly_bent(double x) { return x + (1e-6 * x * x); }

TEST_CASE("shrinking leaves the error plain to see") {
  const Example bent(pointwise<slightly_bent>(), {tensor({4}, DType::Float64, 1e5, 2e5)});
  Counterexample found = bent.judge("P(sum) -> P(sum)").counterexample.value();
  found.origin.reset();
  const auto error = [](const Counterexample& example) {
    double largest = 0;
    for (const int64_t i : example.wrong) {
      largest = std::max(largest, std::abs(example.actual[0]->at(i) - example.expected[0].at(i)));
    }
    return largest;
  };
  REQUIRE(error(found) > 100);
  // Shares of 1 and -1 would fail too, by 2e-6.
  CHECK(error(shrink(*bent.op, found)) > 1e-4);
}

}  // namespace
}  // namespace shardcheck::testing
