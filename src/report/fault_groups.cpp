#include "report/fault_groups.h"

#include <algorithm>
#include <tuple>

#include "search/program.h"

namespace shardcheck {
namespace {

/// What it takes to meet a finding. A program's steps say that for all operators alike, where its
/// condition is in one operator's own terms.
std::set<std::string> needs_of(const JudgedRule& rule) {
  std::set<std::string> needs;
  for (const Program::Step& step : parse_steps(note_of(rule, kStepsNote)))
    needs.insert({step.name, step.family()});
  if (const std::string shows = note_of(rule, kShowsNote); needs.empty() && !shows.empty())
    needs = {shows.substr(0, shows.find_first_of("0123456789(["))};
  if (needs.empty()) needs = {rule.condition.begin(), rule.condition.end()};
  if (needs.empty()) needs = {rule.kind};
  return needs;
}

/// Not every report names the function.
std::string decider_of(const Finding& finding) {
  const std::string decider = note_of(*finding.rule, kDeciderNote);
  return decider.empty() ? family_of(finding.result->op) : decider;
}

struct Member {
  Finding finding;
  std::set<std::string> needs;

  auto plainness() const {
    const auto& example = finding.rule->judgement.counterexample;
    return std::tuple(finding.rule->oddities, finding.rule->condition.size(),
                      std::ranges::any_of(finding.rule->judgement.rule.inputs, has_partial),
                      example ? numbers_in(*example) : INT64_MAX, finding.result->op.size());
  }
};

/// Whether both are of one operator, and go wrong under no condition but their placements.
bool is_twin(const Member& a, const Member& b) {
  const auto is_plain = [](const Member& one) {
    return one.finding.rule->condition.empty() && note_of(*one.finding.rule, kShowsNote).empty();
  };
  return is_plain(a) && is_plain(b) &&
         family_of(a.finding.result->op) == family_of(b.finding.result->op);
}

}  // namespace

FaultGroup::Tier FaultGroup::tier() const {
  if (fault() == FaultClass::Raises) return Tier::Raises;
  return plainest().oddities > 0 ? Tier::Contrived : Tier::Ordinary;
}

bool FaultGroup::is_program() const { return !note_of(plainest(), kShowsNote).empty(); }

std::set<std::string> FaultGroup::families() const {
  std::set<std::string> families;
  for (const Finding& finding : findings) families.insert(family_of(finding.result->op));
  return families;
}

std::vector<FaultGroup> group_faults(std::span<const Finding> findings) {
  std::vector<Member> members;
  for (const Finding& finding : findings) {
    if (finding.rule != nullptr && !finding.rule->kind.empty())
      members.push_back({finding, needs_of(*finding.rule)});
  }
  // Those that need least open the groups, which those that need more then join.
  std::ranges::stable_sort(members, {}, [](const Member& one) { return one.needs.size(); });
  std::vector<std::vector<Member>> causes;
  for (Member& member : members) {
    const auto explains = [&](const std::vector<Member>& cause) {
      const Member& first = cause.front();
      const auto is_its_twin = [&](const Member& other) { return is_twin(member, other); };
      return fault_in(first.finding.rule->kind) == fault_in(member.finding.rule->kind) &&
             decider_of(first.finding) == decider_of(member.finding) &&
             (std::ranges::includes(member.needs, first.needs) ||
              std::ranges::any_of(cause, is_its_twin));
    };
    const auto cause = std::ranges::find_if(causes, explains);
    (cause == causes.end() ? causes.emplace_back() : *cause).push_back(std::move(member));
  }

  std::vector<FaultGroup> groups;
  for (std::vector<Member>& cause : causes) {
    std::ranges::stable_sort(cause, {}, &Member::plainness);
    FaultGroup& group = groups.emplace_back();
    for (const Member& member : cause) group.findings.push_back(member.finding);
  }
  std::ranges::stable_sort(groups, {}, [](const FaultGroup& group) {
    // The more operators have a fault and the less it takes, the sooner a model meets it.
    const JudgedRule& rule = group.plainest();
    return std::tuple(group.tier(), rule.oddities, group.fault() > FaultClass::LostWrite,
                      -std::ssize(group.families()), rule.judgement.rule.inputs.size(),
                      rule.condition.size());
  });
  return groups;
}

std::string family_of(std::string name) {
  name.resize(std::min(name.size(), name.rfind('.')));
  if (name.ends_with('_') && !name.ends_with("__")) name.pop_back();
  for (const std::string_view prefix : {"aten.", "_foreach_"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  return name;
}

}  // namespace shardcheck
