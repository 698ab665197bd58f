#include <algorithm>
#include <utility>

#include "audit/audit.h"
#include "audit/distributed.h"
#include "audit/findings.h"
#include "audit/programs.h"
#include "base/unique.h"
#include "search/moves.h"
#include "search/placements.h"

namespace shardcheck::audit {
namespace {

constexpr size_t kMostQueries = 1000;
/// Unclaimed placements to dispatch. The dispatcher has more to get wrong where it must keep an
/// input in place, or hides its rules.
constexpr int kPlainProbes = 2;
constexpr int kThoroughProbes = 24;
constexpr double kDearestProbe = 200;

bool keeps_an_input_in_place(const Schema& schema) {
  return std::ranges::any_of(schema.parameters, [](const Parameter& parameter) {
    return parameter.type.mutated ||
           (parameter.keyword_only && parameter.type.base == Type::Base::Tensor);
  });
}

class PinnedAudit {
 public:
  PinnedAudit(const Auditor& auditor, const Call& call, const Mesh& mesh, Result& result)
      : auditor_(auditor), call_(call), mesh_(mesh), result_(result) {}

  void run(std::span<const Inputs> given) {
    const int trials = auditor_.settings.trials;
    const Inputs plainest = given.empty() ? all_replicated(call_, mesh_) : given.front();
    std::vector<bool> is_claimed;
    for (const Inputs& inputs : given) is_claimed.push_back(ask(inputs).claims(inputs));
    if (given.empty())
      std::ranges::for_each(proposals(), [&](const Inputs& inputs) { ask(inputs); });
    judge_claims(given);

    for (size_t i = 0; i < given.size(); ++i)
      dispatch(given[i], is_claimed[i] ? kDispatchTrials : trials, !is_claimed[i]);
    if (given.empty()) {
      for (const Inputs& inputs : opaque_) dispatch(inputs, trials, true);
      probe_unclaimed();
      dispatch(plainest, kDispatchTrials, false);
    }
    // Running the rules cannot vouch for a system that has done something else than they say.
    for (const Rule& claim : claims_) {
      if (dispatch_is_wrong_ && is_met(claim, given))
        dispatch(claim.inputs, kScreeningTrials, false);
    }
    if (result_.rules.empty()) explain_refusal(plainest);
  }

  void run(std::span<const Inputs> given, const std::vector<Program::Step>& steps) {
    auditor_.system.check_steps(call_, steps);
    const std::vector<Inputs> all =
        given.empty() ? proposals() : std::vector(given.begin(), given.end());
    std::string obstacle;
    for (const Inputs& inputs : all)
      obstacle = run_program(inputs, steps, auditor_.settings.trials, true);
    if (result_.rules.empty()) result_.error = obstacle;
  }

 private:
  /// Inputs for the whole mesh, made of those that the system has a rule for on one axis.
  std::vector<Inputs> proposals() {
    std::vector<Inputs> inputs;
    for (const Rule& rule : nested(one_axis_rules(), mesh_)) {
      if (inputs.size() < kMostQueries) {
        add_new(inputs, rule.inputs);
      } else {
        ++result_.skipped;
      }
    }
    return inputs;
  }

  std::vector<Rule> one_axis_rules() {
    const Mesh line{mesh_.size(0)};
    std::vector<Rule> rows = {{.inputs = all_replicated(call_, line)}};
    for (const Rule& row : auditor_.system.table(call_)) {
      if (suits(call_, row.inputs)) rows.push_back(row);
    }
    if (auditor_.rules() == Abilities::Rules::Listed ||
        auditor_.rules() == Abilities::Rules::Hidden)
      return rows;
    // The answers to plain inputs name the rules that they would be moved into.
    const double affordable = kMostQueries / std::max(auditor_.query_price(call_, line), 1.0);
    auto candidates = every_input(call_, static_cast<size_t>(affordable));
    if (candidates.empty()) candidates = plain_inputs(call_);
    for (const Inputs& inputs : candidates) {
      const Answer answer = auditor_.system.ask({call_, line, inputs});
      if (answer.kind == Answer::Kind::Opaque) add_new(rows, {.inputs = inputs});
      if (answer.kind == Answer::Kind::Rule) add_new(rows, {.inputs = answer.rule.inputs});
    }
    return rows;
  }

  Answer ask(const Inputs& inputs) {
    Answer answer = auditor_.system.ask({call_, mesh_, inputs});
    if (answer.kind == Answer::Kind::Opaque) opaque_.push_back(inputs);
    if (answer.kind == Answer::Kind::Rule && suits(call_, answer.rule.inputs)) {
      add_new(claims_, answer.rule);
      rewrites_arguments_ |= answer.rewrites_arguments;
    }
    return answer;
  }

  /// Inputs that are moved into a rule bring it only some values: replicas make equal shares.
  static bool is_met(const Rule& claim, std::span<const Inputs> given) {
    return given.empty() || std::ranges::count(given, claim.inputs) > 0;
  }

  void judge_claims(std::span<const Inputs> given) {
    if (claims_.empty()) return;
    std::ranges::sort(claims_, listed_before);
    const Settings& settings = auditor_.settings;
    const Distributed op(auditor_, ByRule{rewrites_arguments_});
    for (Judgement& judgement : op.judge(call_, mesh_, claims_, settings.trials)) {
      ++result_.tried;
      const Case placed{call_, mesh_, judgement.rule.inputs};
      if (judgement.verdict == Verdict::Holds || judgement.verdict == Verdict::Inconclusive) {
        result_.rules.push_back(reported(std::move(judgement), auditor_.schema()));
      } else if (!is_met(judgement.rule, given)) {
        ++result_.set_aside[SetAside::NotMet];
      } else if (!report(suspect_in(std::move(judgement), Suspect::Under::Rule, context()))) {
        // The system does something that running the rule does not model, so it has the last word.
        dispatch(placed.inputs, settings.trials, true);
      }
    }
  }

  void probe_unclaimed() {
    const bool is_hidden = auditor_.rules() == Abilities::Rules::Hidden;
    const int count =
        is_hidden || keeps_an_input_in_place(auditor_.schema()) ? kThoroughProbes : kPlainProbes;
    std::vector<Inputs> tried = opaque_;
    for (const Rule& claim : claims_) tried.push_back(claim.inputs);
    const std::vector<Inputs> accepted = tried;
    Draw draw(auditor_.settings.seed);
    Variation variation{auditor_.schema(), draw, kPlacements};
    for (int i = 0; i < count && !accepted.empty(); ++i) {
      const auto near = vary({call_, mesh_, draw.pick(accepted)}, variation);
      if (!near || auditor_.dispatch_price(*near, kDispatchTrials) > kDearestProbe ||
          !add_new(tried, near->inputs))
        continue;
      dispatch(near->inputs, is_hidden ? kScreeningTrials : kDispatchTrials, false);
    }
  }

  /// Reports a failure, and a pass if it is to be `listed`.
  void dispatch(const Inputs& inputs, int trials, bool listed) {
    const auto is_refuted = [&](const JudgedRule& rule) {
      return rule.judgement.rule.inputs == inputs && rule.judgement.counterexample;
    };
    if (std::ranges::any_of(result_.rules, is_refuted)) return;
    Judgement judgement = auditor_.dispatch({call_, mesh_, inputs}, context(), trials);
    if (judgement.trials > 0) ++result_.tried;
    if (judgement.counterexample) {
      dispatch_is_wrong_ |=
          report(suspect_in(std::move(judgement), Suspect::Under::Dispatch, context()));
      return;
    }
    if (returns_numbers(auditor_.schema())) {
      run_program(inputs, {}, auditor_.settings.trials, true);
      return;
    }
    const bool ran = judgement.trials > 0;
    if (listed && ran) {
      result_.rules.push_back(reported(std::move(judgement), auditor_.schema()));
    } else {
      result_.set_aside += judgement.set_aside;
    }
    if (ran && auditor_.rules() != Abilities::Rules::Derived)
      run_program(inputs, {}, kDispatchTrials, false);
  }

  /// The same for all that a caller can see of a program. Returns why it shows nothing, if so.
  std::string run_program(const Inputs& inputs, const std::vector<Program::Step>& steps, int trials,
                          bool listed) {
    const Case placed{call_, mesh_, inputs};
    if (!auditor_.system.steps(placed)) return "the system runs no program on these placements";
    const Context whole{.program = {.steps = steps, .shows = kAllThatIsSeen}};
    Judgement judgement = auditor_.dispatch(placed, whole, trials);
    if (judgement.trials == 0) return judgement.message;
    ++result_.tried;
    if (auto failure = suspect_in(judgement, Suspect::Under::Dispatch, whole)) {
      if (fails_alone(auditor_, failure->counterexample)) {
        failure->context = {};
        failure->counterexample.rule.outputs.clear();
      } else {
        failure = pin_down(auditor_, std::move(*failure), result_.set_aside);
      }
      return report(failure) ? ""
                             : "the program goes wrong, but that is no fault of this operator's";
    }
    judgement.rule.outputs = {std::nullopt};
    const auto has_inputs = [&](const JudgedRule& rule) {
      return rule.judgement.rule == judgement.rule;
    };
    if (listed && std::ranges::none_of(result_.rules, has_inputs))
      result_.rules.push_back(reported(std::move(judgement), auditor_.schema()));
    return "";
  }

  bool report(const std::optional<Suspect>& suspect) {
    if (!suspect) return false;
    auto finding = establish(auditor_, *suspect, {});
    if (!finding) {
      ++result_.set_aside[SetAside::NotReproduced];
      return false;
    }
    std::erase_if(result_.rules, [&](const JudgedRule& rule) {
      return rule.judgement.rule.inputs == finding->judgement.rule.inputs;
    });
    result_.rules.push_back(std::move(*finding));
    return true;
  }

  void explain_refusal(const Inputs& inputs) {
    if (report(auditor_.broken_rules(call_, mesh_))) return;
    const Case placed{call_, mesh_, inputs};
    result_.error = auditor_.system.ask(placed).message;
    if (!result_.error.empty()) return;
    result_.error = auditor_.dispatch(placed, context(), 1).message;
    if (result_.error.empty()) result_.error = "no rule could be judged";
  }

  Context context() const { return auditor_.context_of_rules(); }

  const Auditor& auditor_;
  const Call& call_;
  const Mesh& mesh_;
  Result& result_;

  std::vector<Rule> claims_;
  bool rewrites_arguments_ = false;
  bool dispatch_is_wrong_ = false;
  /// Accepted inputs that only dispatch can judge.
  std::vector<Inputs> opaque_;
};

}  // namespace

void audit_pinned(const Auditor& auditor, const Call& call, const Mesh& mesh,
                  std::span<const Inputs> given, Result& result,
                  const std::vector<Program::Step>& steps) {
  if (call.tensors().empty()) {
    result.error = "the call has no tensor to distribute";
    return;
  }
  if (!auditor.op.specifies_values(call, 0)) result.shape_only = {0};
  PinnedAudit audit(auditor, call, mesh, result);
  steps.empty() ? audit.run(given) : audit.run(given, steps);
}

}  // namespace shardcheck::audit
