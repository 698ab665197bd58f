#include "parallel/check.h"

#include <algorithm>
#include <ranges>

#include "engine/check.h"
#include "parallel/diagnosis.h"

namespace shardcheck::parallel {
namespace {

constexpr int64_t kMostKeptElements = 1 << 12;

/// A training step, with values that suit a model.
class ModelOperator final : public Operator {
 public:
  ModelOperator(const Operator& step, const Model& model, const Call& call, const Mesh& mesh)
      : step_(step),
        trace_(trace_of(step, model, call)),
        values_(model.inputs, call, mesh, trace_) {}

  const Schema& schema() const override { return step_.schema(); }
  std::shared_ptr<Kernel> bind(const Call& call) const override { return step_.bind(call); }
  MeshKernel distribute(const Distribution& given) const override {
    return step_.distribute(given);
  }
  Trace trace(const Call& /*call*/, TensorList /*inputs*/, TensorList /*results*/) const override {
    return trace_;
  }
  std::shared_ptr<const Operator> shadow(const std::shared_ptr<ShadowLog>& log) const override {
    return step_.shadow(log);
  }
  bool is_model() const override { return true; }
  bool draw_values(int64_t attempt, Random& random, Tensors& inputs) const override {
    values_.draw(attempt, random, inputs);
    return true;
  }

 private:
  static Trace trace_of(const Operator& step, const Model& model, const Call& call) {
    Tensors examples(model.inputs.size());
    std::ranges::transform(model.inputs, examples.begin(), &ModelInput::example);
    return step.trace(call, examples, {});
  }

  const Operator& step_;
  Trace trace_;
  ModelValues values_;
};

/// A wrong output makes gradients wrong, and those make updates wrong.
int stage_of(const WrongTensor& tensor) {
  if (tensor.kind == "gradient") return 1;
  return tensor.kind == "update" ? 2 : 0;
}

void add_origin(ModelFault& fault, const Model& model, const Counterexample& example) {
  const int stage = stage_of(fault.tensors.front());
  std::vector<size_t> first;
  for (const auto& [output, complaint] : example.complaints) {
    if (stage_of(model.outputs[output]) == stage) first.push_back(output);
  }
  Tensors inputs;
  for (const TensorSpec* spec : example.call.tensors()) inputs.push_back(spec->values.value());
  if (const auto runs = model.record(inputs, example.locals)) {
    fault.origin = find_origin(*runs, inputs, first, /*is_backward=*/stage == 1);
  }
}

ModelFault fault_in(const Model& model, const Counterexample& example) {
  ModelFault fault{.compared = std::ssize(model.outputs), .modules = model.modules};
  for (const auto& [output, complaint] : example.complaints) {
    fault.tensors.push_back(diagnose(model.outputs[output], example, output, model.axes));
  }
  if (fault.tensors.empty()) return fault;
  std::ranges::stable_sort(fault.tensors, {}, stage_of);
  add_origin(fault, model, example);
  // What is wrong in a simple way, or lies where the fault began, tells the most.
  std::ranges::stable_sort(fault.tensors, {}, [&](const WrongTensor& tensor) {
    const bool is_near = fault.origin && tensor.name.starts_with(fault.origin->module + ".");
    return std::tuple(stage_of(tensor), tensor.diagnosis.empty(), !is_near);
  });
  return fault;
}

}  // namespace

Judgement check(const Operator& step, const Model& model, const Call& call, const Mesh& mesh,
                const Rule& rule, const Settings& settings) {
  Rule whole{.inputs = rule.inputs};
  whole.inputs.resize(model.inputs.size(), replicated(mesh));
  Findings findings =
      shardcheck::check(ModelOperator(step, model, call, mesh), call, mesh, {&whole, 1}, settings);
  if (!findings.error.empty()) return {rule, Verdict::Error, 0, findings.error};
  Judgement judgement = std::move(findings.rules.at(0));
  judgement.rule = rule;
  if (auto& example = judgement.counterexample) {
    example->fault = fault_in(model, *example);
    if (!example->fault->tensors.empty())
      example->message = describe(example->fault->tensors.front());
  }
  return judgement;
}

std::string kind_of(const Counterexample& example) {
  const std::vector<WrongTensor>& tensors = example.fault.value().tensors;
  if (tensors.empty()) return "raises";
  return tensors.front().kind == "gradient" ? "wrong gradient" : "wrong values";
}

Counterexample abridged(const Counterexample& example, const Rule& rule) {
  Counterexample kept{.mesh = example.mesh,
                      .rule = {.outputs = rule.outputs},
                      .reason = example.reason,
                      .message = example.message,
                      .fault = example.fault};
  for (size_t input = 0; input < rule.inputs.size(); ++input) {
    const Argument& data = example.call.args[input];
    if (numel(data.value.as<TensorSpec>().shape) > kMostKeptElements) continue;
    kept.call.args.push_back(data);
    kept.rule.inputs.push_back(example.rule.inputs[input]);
    kept.locals.push_back(example.locals[input]);
  }
  return kept;
}

}  // namespace shardcheck::parallel
