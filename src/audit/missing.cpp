#include <algorithm>
#include <functional>
#include <set>

#include "audit/audit.h"
#include "audit/forms.h"
#include "engine/discover.h"
#include "engine/open.h"
#include "op/binding.h"
#include "report/faults.h"
#include "rules/infer/infer.h"

namespace shardcheck::audit {
namespace {

constexpr int kDrawnCalls = 64;
constexpr int kExamples = 4;

/// Many rules hold by accident where a tensor is tiny or a shard is empty.
bool is_roomy(const Case& instance) {
  const auto tensors = instance.call.tensors();
  const auto has_room = [&](const TensorSpec* tensor) {
    return std::ranges::all_of(tensor->shape, [](int64_t size) { return size > 2; });
  };
  return std::ranges::all_of(tensors, has_room) &&
         std::ranges::any_of(tensors, [](const auto* tensor) { return !tensor->shape.empty(); });
}

}  // namespace

std::vector<JudgedRule> missing_rules(const Auditor& auditor, const Call& call, const Mesh& mesh) {
  std::vector<JudgedRule> missing;
  for (Judgement& found : discover(auditor.op, call, mesh, auditor.settings).rules) {
    if (found.verdict != Verdict::Holds) continue;
    const Answer answer = auditor.system.ask({call, mesh, found.rule.inputs});
    if (answer.kind == Answer::Kind::Opaque || answer.claims(found.rule.inputs)) continue;
    missing.push_back(reported(std::move(found), auditor.schema()));
  }
  return missing;
}

std::vector<Result> missing_open(const Auditor& auditor) {
  const Operator& op = auditor.op;
  Settings drawing = auditor.settings;
  drawing.calls = kDrawnCalls;
  if (drawing.meshes.empty()) drawing.meshes = {Mesh{2}};
  std::vector<Case> instances = draw_cases(op, drawing);
  std::erase_if(instances, std::not_fn(is_roomy));
  std::ranges::stable_partition(
      instances, [](const Case& one) { return is_float(one.call.tensors()[0]->dtype); });
  if (instances.size() > kExamples) instances.resize(kExamples);

  std::vector<Result> results;
  std::set<std::string> forms;
  std::optional<rules::Inference> inference;
  for (const Case& instance : instances) {
    auto missing = missing_rules(auditor, instance.call, instance.mesh);
    const size_t known = forms.size();
    for (const JudgedRule& rule : missing)
      forms.insert(form_of(instance.call, rule.judgement.rule));
    if (forms.size() == known) continue;
    if (!inference) inference = rules::infer(op, discover_open(op, drawing), drawing);
    for (JudgedRule& rule : missing) {
      const auto general = inference->explaining(op.schema(), instance, {&rule.judgement.rule, 1});
      if (!general.empty()) rule.notes[kGeneralNote] = to_string(general.front()->rule);
    }
    results.push_back({.op = op.name(),
                       .call = abridge(auditor.schema(), instance.call),
                       .mesh = instance.mesh,
                       .open = true,
                       .missing = std::move(missing)});
  }
  return results;
}

}  // namespace shardcheck::audit
