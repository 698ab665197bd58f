#include <algorithm>
#include <map>
#include <set>

#include "audit/audit.h"
#include "audit/candidates.h"
#include "audit/causes.h"
#include "audit/experiments.h"
#include "audit/plans.h"

namespace shardcheck::audit {
namespace {

/// What each stage may spend for each call asked for, in the prices of experiments.h.
constexpr double kQueryBudget = 0.6;
constexpr double kScreeningBudget = 0.7;
constexpr double kDispatchBudget = 0.6;
constexpr double kHandlerBudget = 6;
constexpr double kCacheBudget = 0.1;

constexpr size_t kLeastQueries = 6;
constexpr int kProbesOfASpecimen = 6;

/// The search of one operator. Its stages go from what the subject says to what it does.
class OpenAudit {
 public:
  OpenAudit(const Operator& op, Subject& subject, const Request& request, Result& result)
      : op_(op),
        subject_(subject),
        source_(subject.source()),
        request_(request),
        result_(result),
        specimens_(draw_specimens(op, subject, request.settings)),
        random_(request.settings.seed) {}

  void run() {
    result_.calls = std::ssize(specimens_);
    if (specimens_.empty()) {
      result_.error = "no call could be generated; give some with --calls";
      return;
    }
    if (!op_.specifies_values(specimens_[0].call, 0)) result_.shape_only = {0};
    read_tables();
    if (source_ != Source::Handler) {
      judge_claims();
      screen_rows();
    }
    probe_dispatcher();
    probe_caches();
    report();
  }

 private:
  void read_tables() {
    for (Specimen& specimen : specimens_) {
      specimen.rows = subject_.table(specimen.call);
      std::erase_if(specimen.rows,
                    [&](const Rule& row) { return !suits(specimen.call, row.inputs); });
    }
  }

  /// Asks about as many different placements as the budget allows, and judges each answer. Where
  /// there is no table, the answers become the rows of all calls with the same outline.
  void judge_claims() {
    Agenda agenda;
    for (const Specimen& specimen : specimens_) {
      const double price = query_price(source_, specimen.call, specimen.mesh) +
                           trial_price(specimen.call, specimen.mesh) * kScreeningTrials;
      for (Rule& rule : on_mesh(specimen, source_ == Source::Table ? with_replicated(specimen)
                                                                   : plain_rules(specimen))) {
        const std::string form = form_of(specimen.call, rule);
        std::vector marks = {form};
        if (specimen.mesh.axes() == 1) marks.push_back(to_string(rule));
        if (source_ != Source::Table) marks.push_back(form + outline_of(specimen.call));
        agenda.add({&specimen, std::move(rule)}, price, "", marks);
      }
    }
    for (const Plan& plan : agenda.choose(budget(kQueryBudget), kLeastQueries)) judge_claim(plan);
    for (Specimen& specimen : specimens_) {
      for (const Rule& row : learned_[outline_of(specimen.call)]) {
        if (suits(specimen.call, row.inputs)) specimen.rows.push_back(row);
      }
    }
  }

  void judge_claim(Plan plan) {
    const Specimen& specimen = *plan.specimen;
    const Answer answer = subject_.ask(plan.placed());
    if (answer.kind == Answer::Kind::Broken) {
      if (auto broken = probe_broken(op_, subject_, specimen.call, specimen.mesh, settings())) {
        outcomes_.push_back({{"broken"}, specimen.facts, std::move(broken)});
      }
    }
    if (!answer.message.empty()) obstacle_ = answer.message;
    if (answer.kind != Answer::Kind::Rule || !suits(specimen.call, answer.rule.inputs)) return;
    plan.rule = answer.rule;
    rewrites_arguments_ |= answer.rewrites_arguments;
    if (source_ != Source::Table && specimen.mesh.axes() == 1) {
      auto& rows = learned_[outline_of(specimen.call)];
      if (std::ranges::find(rows, plan.rule) == rows.end()) rows.push_back(plan.rule);
    }
    Judgement& claim = claims_.try_emplace(to_string(plan.rule), plan.rule).first->second;
    const int trials = std::max(settings().trials - claim.trials, kScreeningTrials);
    const Judgement judgement = judge_rule(plan, answer.rewrites_arguments, trials);
    if (judgement.verdict == Verdict::Refuted) claim.verdict = Verdict::Refuted;
    claim.trials += judgement.trials;
  }

  /// Tries rows on many more calls without asking, which costs more than the trials do. The subject
  /// is asked about those that fail.
  void screen_rows() {
    Agenda agenda;
    for (const Specimen& specimen : specimens_) {
      double price = trial_price(specimen.call, specimen.mesh) * kScreeningTrials;
      if (rewrites_arguments_) {
        price += specimen.mesh.ranks() * query_price(source_, specimen.call, specimen.mesh);
      }
      for (Rule& rule : on_mesh(specimen, specimen.rows)) {
        if (rule.outputs.empty()) continue;
        const std::string form = form_of(specimen.call, rule);
        const std::string theme = specimen.mesh.axes() == 1 ? form : "several axes";
        agenda.add({&specimen, std::move(rule)}, price, theme,
                   {theme + dtype_families(specimen.call), form});
      }
    }
    for (const Plan& plan : agenda.choose(budget(kScreeningBudget))) {
      judge_rule(plan, rewrites_arguments_, kScreeningTrials);
    }
  }

  Judgement judge_rule(const Plan& plan, bool rewrites_arguments, int trials) {
    const RuleLane lane(op_, subject_, rewrites_arguments);
    const Specimen& specimen = *plan.specimen;
    Judgement judgement =
        judge(lane, specimen.call, specimen.mesh, {&plan.rule, 1}, reseeded(), trials).front();
    record(plan, forms_of(specimen.call, plan.rule), judgement, Suspect::Lane::Rule);
    return judgement;
  }

  /// Runs the subject on the inputs of its rules, and on inputs one step away from them.
  void probe_dispatcher() {
    const bool handled = source_ == Source::Handler;
    const int trials = handled ? kScreeningTrials : kDispatchTrials;
    Agenda agenda;
    for (const Specimen& specimen : specimens_) {
      const Call& call = specimen.call;
      const std::vector<Rule> rules = on_mesh(specimen, with_replicated(specimen));
      for (int i = 0; i < kProbesOfASpecimen; ++i) {
        const Rule near = random_.pick(rules);
        Rule rule{.inputs = i == 0 ? near.inputs : disturb(call, near.inputs, random_)};
        const std::string form = form_of(call, rule);
        const std::string move = moves_between(rule.inputs, near.inputs);
        const Context context{subject_.composite() && random_.one_in(2)};
        agenda.add({&specimen, std::move(rule), context},
                   probe_price(source_, call, specimen.mesh, trials), handled ? form : "",
                   {form, move, move + dtype_families(call)});
      }
    }
    for (const Plan& plan : agenda.choose(budget(handled ? kHandlerBudget : kDispatchBudget))) {
      const Judgement judgement =
          probe(op_, subject_, plan.placed(), plan.context, reseeded(), trials);
      if (judgement.counterexample && is_moved_into_wrong_rule(plan)) continue;
      record(plan, forms_of(plan.specimen->call, plan.rule), judgement, Suspect::Lane::Dispatch);
    }
  }

  /// A wrong rule would be found again behind every placement that is moved into it.
  bool is_moved_into_wrong_rule(const Plan& plan) {
    const Answer answer = subject_.ask(plan.placed());
    if (answer.kind != Answer::Kind::Rule) return false;
    const Plan moved{plan.specimen, answer.rule};
    return suits(plan.specimen->call, answer.rule.inputs) &&
           judge_rule(moved, answer.rewrites_arguments, kScreeningTrials).counterexample;
  }

  /// Makes a call after another that differs in one argument, where the subject's keys are equal.
  void probe_caches() {
    Agenda agenda;
    const auto& parameters = op_.schema().parameters;
    for (const Specimen& specimen : specimens_) {
      if (specimen.mesh.axes() > 1 && settings().meshes.empty()) continue;
      const auto arg = static_cast<size_t>(random_.below(parameters.size()));
      const Value& value = specimen.call.args[arg].value;
      const Call& donor = specimens_[random_.below(specimens_.size())].call;
      for (Value& other : alternatives(parameters[arg], value, donor.args[arg].value)) {
        const std::string mark = parameters[arg].name + to_string(other);
        Context context{subject_.composite(), specimen.call};
        context.after->args[arg].value = std::move(other);
        const Rule rule = random_.pick(on_mesh(specimen, with_replicated(specimen)));
        agenda.add({&specimen, {.inputs = rule.inputs}, std::move(context)},
                   query_price(source_, specimen.call, specimen.mesh), parameters[arg].name,
                   {parameters[arg].name, mark});
      }
    }
    std::set<std::string> stale;
    for (const Plan& plan : agenda.choose(budget(kCacheBudget))) {
      const Call& after = *plan.context.after;
      const std::string& name =
          std::ranges::mismatch(after.args, plan.specimen->call.args).in1->name;
      if (stale.contains(name) || !subject_.confuses(plan.placed(), after)) continue;
      const Judgement judgement =
          probe(op_, subject_, plan.placed(), plan.context, reseeded(), kDispatchTrials);
      if (judgement.counterexample) stale.insert(name);
      record(plan, {"after another " + name}, judgement, Suspect::Lane::Dispatch);
    }
  }

  void record(const Plan& plan, std::vector<std::string> forms, const Judgement& judgement,
              Suspect::Lane lane) {
    if (judgement.trials == 0 && !judgement.counterexample) {
      if (obstacle_.empty()) obstacle_ = judgement.message;
      return;
    }
    ++result_.tried;
    const Context context = lane == Suspect::Lane::Rule ? context_of_rules(subject_) : plan.context;
    outcomes_.push_back({std::move(forms), plan.facts(), suspect_in(judgement, lane, context)});
  }

  void report() {
    std::set<std::string> refuted;
    result_.rules = find_causes(op_, subject_, std::move(outcomes_), request_);
    for (const JudgedRule& finding : result_.rules) refuted.insert(finding.text());
    for (auto& [text, claim] : claims_) {
      if (claim.verdict == Verdict::Refuted || refuted.contains(text)) continue;
      if (claim.trials < settings().trials) continue;
      claim.verdict = Verdict::Holds;
      result_.rules.push_back({.judgement = std::move(claim)});
    }
    std::ranges::stable_sort(result_.rules, listed_before,
                             [](const JudgedRule& rule) { return rule.judgement.rule; });
    if (result_.tried == 0 && result_.rules.empty()) {
      result_.error = obstacle_.empty() ? "no rule could be judged" : obstacle_;
    }
  }

  static std::vector<Rule> with_replicated(const Specimen& specimen) {
    std::vector<Rule> rows = specimen.rows;
    rows.push_back({.inputs = all_replicated(specimen.call, Mesh())});
    return rows;
  }

  static std::vector<Rule> plain_rules(const Specimen& specimen) {
    std::vector<Rule> rules;
    for (Inputs& inputs : plain_inputs(specimen.call)) rules.push_back({std::move(inputs)});
    return rules;
  }

  /// Rules for the specimen's mesh, made of `rows`.
  std::vector<Rule> on_mesh(const Specimen& specimen, const std::vector<Rule>& rows) {
    std::vector<Rule> rules;
    for (const Rule& row : rows) {
      rules.push_back(spread(row, rows, specimen.mesh, random_));
      if (auto strided = with_strides(specimen.call, specimen.mesh, row)) rules.push_back(*strided);
    }
    return rules;
  }

  const Settings& settings() const { return request_.settings; }
  Settings reseeded() {
    Settings fresh = settings();
    fresh.seed = random_.bits();
    return fresh;
  }
  double budget(double for_each_call) const { return for_each_call * settings().calls; }

  const Operator& op_;
  Subject& subject_;
  Source source_;
  const Request& request_;
  Result& result_;
  std::vector<Specimen> specimens_;
  Random random_;

  /// The subject's answers by their text, with the trials that each has had on all calls.
  std::map<std::string, Judgement> claims_;
  std::map<std::string, std::vector<Rule>> learned_;
  bool rewrites_arguments_ = false;
  std::vector<Outcome> outcomes_;
  /// Why some call could not be judged, in case none can.
  std::string obstacle_;
};

}  // namespace

void audit_open(const Operator& op, Subject& subject, const Request& request, Result& result) {
  OpenAudit(op, subject, request, result).run();
}

}  // namespace shardcheck::audit
