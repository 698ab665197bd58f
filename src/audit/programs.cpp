#include "audit/programs.h"

#include <algorithm>

#include "audit/distributed.h"
#include "engine/check.h"
#include "search/minimise.h"
#include "search/probe.h"

namespace shardcheck::audit {
namespace {

/// The failure of the context's program on the counterexample's values.
std::optional<Counterexample> rerun(const Auditor& auditor, Counterexample example,
                                    const Context& context) {
  example.rule.outputs.clear();
  return replay(Distributed(auditor, ByDispatch{context}), example).counterexample;
}

}  // namespace

bool returns_numbers(const Schema& schema) {
  const auto is_tensor = [](const Parameter& one) { return one.type.base == Type::Base::Tensor; };
  return !schema.returns.empty() && std::ranges::none_of(schema.returns, is_tensor);
}

std::optional<Program> fitted(const Auditor& auditor, const Call& call, const Program& program) {
  const auto runs = [&](const Program& tried) {
    return probe(Distributed(auditor, ByDispatch{{.program = tried}}), call).has_value();
  };
  if (runs(program)) return program;
  for (size_t step = program.steps.size(); step-- > 0;) {
    Program shorter = program;
    shorter.steps.erase(shorter.steps.begin() + static_cast<ptrdiff_t>(step));
    if (runs(shorter)) return shorter;
  }
  return std::nullopt;
}

bool fails_alone(const Auditor& auditor, const Counterexample& example) {
  return rerun(auditor, example, {}).has_value();
}

bool is_call_to_blame(const Auditor& auditor, const Counterexample& example,
                      const Context& context) {
  const auto fails = [&](Context::Part part) {
    Context control = context;
    control.part = part;
    control.program.shows = kAllThatIsSeen;
    return rerun(auditor, example, control).has_value();
  };
  return context.program.steps.empty() ||
         !(fails(Context::Part::OnCopies) || fails(Context::Part::WithoutCall));
}

std::optional<Suspect> pin_down(const Auditor& auditor, Suspect suspect,
                                SetAsideCounts& set_aside) {
  Context context = suspect.context;
  context.program.shows = suspect.counterexample.output_name;
  Case placed = case_of(suspect.counterexample);
  placed.program = context.program;
  const auto still_fails = [&](const Case& shorter) {
    context.program = shorter.program;
    auto example = rerun(auditor, suspect.counterexample, context);
    if (example) suspect = {std::move(*example), suspect.under, context, suspect.trials};
    return example.has_value();
  };
  if (context.program.shows.empty() || !still_fails(placed)) {
    ++set_aside[SetAside::NotReproduced];
    return std::nullopt;
  }
  minimise(placed, auditor.schema(), still_fails, {.aspects = kProgram, .retries = false});
  if (is_call_to_blame(auditor, suspect.counterexample, suspect.context)) return suspect;
  ++set_aside[SetAside::OtherStep];
  return std::nullopt;
}

}  // namespace shardcheck::audit
