#include <algorithm>

#include "audit/audit.h"
#include "audit/candidates.h"
#include "audit/experiments.h"

namespace shardcheck::audit {
namespace {

constexpr size_t kMostQueries = 1000;
/// Unclaimed placements to dispatch. The dispatcher has more to get wrong where it must keep an
/// input in place, or has a handler.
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
  PinnedAudit(const Operator& op, Subject& subject, const Call& call, const Mesh& mesh,
              const Request& request, Result& result)
      : op_(op), subject_(subject), call_(call), mesh_(mesh), request_(request), result_(result) {}

  void judge_everything() {
    for (const Inputs& inputs : proposals()) ask(inputs);
    judge_claims();
    for (const Inputs& inputs : opaque_) dispatch(inputs, request_.settings.trials, true);
    probe_unclaimed();
    dispatch(all_replicated(call_, mesh_), kDispatchTrials, false);
    if (dispatch_is_wrong_) dispatch_claims();
    if (result_.rules.empty()) explain_refusal(all_replicated(call_, mesh_));
  }

  void judge_only(std::span<const Inputs> given) {
    std::vector<Inputs> unclaimed;
    for (const Inputs& inputs : given) {
      if (!ask(inputs).claims(inputs)) unclaimed.push_back(inputs);
    }
    judge_claims();
    for (const Inputs& inputs : given) {
      const bool claimed = std::ranges::find(unclaimed, inputs) == unclaimed.end();
      dispatch(inputs, claimed ? kDispatchTrials : request_.settings.trials, !claimed);
    }
    if (dispatch_is_wrong_) dispatch_claims();
    if (result_.rules.empty()) explain_refusal(given.front());
  }

 private:
  /// Inputs for the whole mesh, made of those that the subject has a rule for on one axis.
  std::vector<Inputs> proposals() {
    const std::vector<Rule> rows = one_axis_rules();
    std::vector<Rule> rules = rows;
    for (int axis = 1; axis < mesh_.axes(); ++axis) {
      std::vector<Rule> nested;
      for (const Rule& outer : rules) {
        for (const Rule& inner : rows) nested.push_back(nest(outer, inner));
      }
      rules = std::move(nested);
    }
    std::vector<Inputs> inputs;
    for (const Rule& rule : rules) {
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
    for (const Rule& row : subject_.table(call_)) {
      if (suits(call_, row.inputs)) rows.push_back(row);
    }
    if (subject_.source() == Source::Table || subject_.source() == Source::Handler) return rows;
    // The answers to plain inputs name the rules that they would be moved into.
    const double affordable = kMostQueries / query_price(subject_.source(), call_, line);
    auto candidates = every_input(call_, static_cast<size_t>(affordable));
    if (candidates.empty()) candidates = plain_inputs(call_);
    for (const Inputs& inputs : candidates) {
      const Answer answer = subject_.ask({call_, line, inputs});
      if (answer.kind == Answer::Kind::Opaque) add_new(rows, {.inputs = inputs});
      if (answer.kind == Answer::Kind::Rule) add_new(rows, {.inputs = answer.rule.inputs});
    }
    return rows;
  }

  Answer ask(const Inputs& inputs) {
    Answer answer = subject_.ask({call_, mesh_, inputs});
    if (answer.kind == Answer::Kind::Opaque) opaque_.push_back(inputs);
    if (answer.kind == Answer::Kind::Rule && suits(call_, answer.rule.inputs)) {
      add_new(claims_, answer.rule);
      rewrites_arguments_ |= answer.rewrites_arguments;
    }
    return answer;
  }

  void judge_claims() {
    if (claims_.empty()) return;
    std::ranges::sort(claims_, listed_before);
    const RuleLane lane(op_, subject_, rewrites_arguments_);
    const Settings& settings = request_.settings;
    for (Judgement& judgement : judge(lane, call_, mesh_, claims_, settings, settings.trials)) {
      ++result_.tried;
      const Placed placed{call_, mesh_, judgement.rule.inputs};
      if (judgement.verdict == Verdict::Holds || judgement.verdict == Verdict::Inconclusive) {
        result_.rules.push_back(reported(std::move(judgement), op_.schema()));
      } else if (!report(suspect_in(std::move(judgement), Suspect::Lane::Rule, context()))) {
        // The subject does something that the rule lane does not model, so it has the last word.
        dispatch(placed.inputs, settings.trials, true);
      }
    }
  }

  void probe_unclaimed() {
    const bool handled = subject_.source() == Source::Handler;
    const int count =
        handled || keeps_an_input_in_place(op_.schema()) ? kThoroughProbes : kPlainProbes;
    std::vector<Inputs> tried = opaque_;
    for (const Rule& claim : claims_) tried.push_back(claim.inputs);
    const std::vector<Inputs> accepted = tried;
    Random random(request_.settings.seed);
    for (int i = 0; i < count && !accepted.empty(); ++i) {
      const Inputs inputs = disturb(call_, random.pick(accepted), random);
      const double price = probe_price(subject_.source(), {call_, mesh_, inputs}, kDispatchTrials);
      if (price > kDearestProbe || !add_new(tried, inputs)) continue;
      dispatch(inputs, handled ? kScreeningTrials : kDispatchTrials, false);
    }
  }

  /// The rule lane cannot vouch for a subject that has done something else than its rules say.
  void dispatch_claims() {
    for (const Rule& claim : claims_) dispatch(claim.inputs, kScreeningTrials, false);
  }

  /// Reports a failure, and a pass if it is to be `listed`.
  void dispatch(const Inputs& inputs, int trials, bool listed) {
    const auto is_refuted = [&](const JudgedRule& rule) {
      return rule.judgement.rule.inputs == inputs && rule.judgement.counterexample;
    };
    if (std::ranges::any_of(result_.rules, is_refuted)) return;
    Judgement judgement =
        probe(op_, subject_, {call_, mesh_, inputs}, context(), request_.settings, trials);
    if (judgement.trials > 0) ++result_.tried;
    if (judgement.counterexample) {
      dispatch_is_wrong_ |=
          report(suspect_in(std::move(judgement), Suspect::Lane::Dispatch, context()));
    } else if (listed && judgement.trials > 0) {
      result_.rules.push_back(reported(std::move(judgement), op_.schema()));
    } else {
      result_.set_aside += judgement.set_aside;
    }
  }

  bool report(const std::optional<Suspect>& suspect) {
    if (!suspect) return false;
    auto finding = establish(op_, subject_, *suspect, {.confirm = request_.confirm});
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
    if (report(probe_broken(op_, subject_, call_, mesh_, request_.settings))) return;
    const Placed placed{call_, mesh_, inputs};
    result_.error = subject_.ask(placed).message;
    if (!result_.error.empty()) return;
    result_.error = probe(op_, subject_, placed, context(), request_.settings, 1).message;
    if (result_.error.empty()) result_.error = "no rule could be judged";
  }

  Context context() const { return context_of_rules(subject_); }

  const Operator& op_;
  Subject& subject_;
  const Call& call_;
  const Mesh& mesh_;
  const Request& request_;
  Result& result_;

  std::vector<Rule> claims_;
  bool rewrites_arguments_ = false;
  bool dispatch_is_wrong_ = false;
  /// Accepted inputs that only dispatch can judge.
  std::vector<Inputs> opaque_;
};

}  // namespace

void audit_pinned(const Operator& op, Subject& subject, const Call& call, const Mesh& mesh,
                  std::span<const Inputs> given, const Request& request, Result& result) {
  if (call.tensors().empty()) {
    result.error = "the call has no tensor to distribute";
    return;
  }
  if (!op.specifies_values(call, 0)) result.shape_only = {0};
  PinnedAudit audit(op, subject, call, mesh, request, result);
  if (given.empty()) {
    audit.judge_everything();
  } else {
    audit.judge_only(given);
  }
}

}  // namespace shardcheck::audit
