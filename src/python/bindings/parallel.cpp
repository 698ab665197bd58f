#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>

#include "parallel/check.h"
#include "python/bindings/casters.h"
#include "report/json.h"

namespace shardcheck {
namespace {

using parallel::Model;
using parallel::ModelInput;
using parallel::Recording;
using parallel::Recordings;

/// The results of `job` as JSON.
std::string results_of(const Judgement& judgement, std::string_view job,
                       std::optional<bool> confirmed, std::string script) {
  JudgedRule rule{.judgement = judgement, .confirmed = confirmed, .script = std::move(script)};
  if (const auto& example = judgement.counterexample) {
    rule.kind = parallel::kind_of(*example);
    for (const WrongTensor& tensor : example->fault->tensors)
      rule.fails.push_back(tensor.kind + " " + tensor.name);
    rule.judgement.counterexample = parallel::abridged(*example, judgement.rule);
  }
  Result result = result_for(parse_job(job, ""));
  result.rules.push_back(std::move(rule));
  return to_json({&result, 1});
}

void bind_recordings(nb::module_& module) {
  nb::class_<Origin>(module, "Origin")
      .def(nb::init<std::string, std::string, std::string, std::string, int, std::string>(),
           "module"_a, "pass_"_a, "op"_a, "file"_a, "line"_a, "code"_a);
  nb::class_<Recording>(module, "Recording", "See parallel/origin.h.")
      .def(nb::init<>())
      .def(
          "add",
          [](Recording& self, Origin site, std::vector<int> operands, Tensors values) {
            self.steps.push_back({std::move(site), std::move(operands), std::move(values)});
            return self.steps.size() - 1;
          },
          "site"_a, "operands"_a, "values"_a, "Returns the step's number.")
      .def_rw("writers", &Recording::writers);
  nb::class_<Recordings>(module, "Recordings")
      .def(nb::init<Recording, Recording, std::vector<double>>(), "plain"_a, "ranks"_a,
           "factors"_a);
}

}  // namespace

void bind_parallel(nb::module_& module) {
  bind_recordings(module);
  nb::enum_<ModelInput::Role>(module, "InputRole")
      .value("data", ModelInput::Role::Data)
      .value("weight", ModelInput::Role::Weight)
      .value("cotangent", ModelInput::Role::Cotangent);
  nb::class_<ModelInput>(module, "ModelInput")
      .def(nb::init<ModelInput::Role, Tensor>(), "role"_a, "example"_a);
  nb::class_<WrongTensor>(module, "Compared")
      .def(nb::init<std::string, std::string>(), "name"_a, "kind"_a);
  nb::class_<ModuleName>(module, "ModuleName")
      .def(nb::init<std::string, std::string>(), "name"_a, "type"_a);
  nb::class_<Model>(module, "Model", "See parallel/check.h.")
      .def(nb::init<std::vector<ModelInput>, std::vector<WrongTensor>, std::vector<std::string>,
                    std::vector<ModuleName>, decltype(Model::record)>(),
           "inputs"_a, "outputs"_a, "axes"_a, "modules"_a, "record"_a);

  nb::class_<Counterexample>(module, "Counterexample")
      .def_ro("call", &Counterexample::call, nb::rv_policy::copy)
      .def_ro("locals", &Counterexample::locals, nb::rv_policy::copy)
      .def_ro("outputs", &Counterexample::outputs, nb::rv_policy::copy)
      .def_ro("expected", &Counterexample::expected, nb::rv_policy::copy)
      .def_ro("complaints", &Counterexample::complaints)
      .def_ro("message", &Counterexample::message);
  nb::class_<Judgement>(module, "Judgement")
      .def_ro("counterexample", &Judgement::counterexample)
      .def_ro("trials", &Judgement::trials)
      .def_ro("message", &Judgement::message)
      .def_prop_ro("holds", [](const Judgement& self) { return self.verdict == Verdict::Holds; })
      .def(
          "doubt",
          [](Judgement& self, std::string why) {
            self.verdict = Verdict::Inconclusive;
            self.message = std::move(why);
            self.counterexample.reset();
          },
          "why"_a, "Makes it inconclusive.")
      .def("results", results_of, "job"_a, "confirmed"_a, "script"_a);

  module.attr("DEFAULT_MODEL_TRIALS") = parallel::kDefaultModelTrials;
  module.def("is_mask", parallel::is_mask, "example"_a);
  module.def(
      "check_model",
      [](const Operator& step, const Model& model, const Call& call, std::string_view text) {
        const Job job = parse_job(text, "");
        return parallel::check(step, model, call, job.mesh.value(), job.claims.at(0).rule,
                               job.settings);
      },
      "step"_a, "model"_a, "call"_a, "job"_a);
}

}  // namespace shardcheck
