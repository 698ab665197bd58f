#include "cli/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "base/log.h"
#include "base/split.h"
#include "base/text.h"
#include "base/within.h"
#include "cli/files.h"
#include "cli/jobs/run.h"
#include "report/json.h"
#include "report/ops_file.h"
#include "rules/check.h"

namespace shardcheck {
namespace {

/// The overloads that an open entry stands for: those that have room for its rules.
std::vector<std::string> overloads_for(const Job& entry, const Registry& registry) {
  std::vector<std::string> names = registry.match(entry.op);
  const std::vector<std::string>& general = entry.general_rules;
  if (names.size() == 1 || !entry.has_rules()) return names;
  const std::string first = names[0];
  std::erase_if(names, [&](const std::string& name) {
    const auto op = registry.get(name);
    return !std::ranges::all_of(
               entry.claims, [&](const Claim& claim) { return suits(op->schema(), claim.rule); }) ||
           !std::ranges::all_of(
               general, [&](const std::string& text) { return rules::suits(op->schema(), text); });
  });
  if (!names.empty()) return names;
  // Validation then says what is wrong with a general rule.
  if (entry.claims.empty()) return {first};
  throw InputError(fmt::format("no overload of '{}' has the inputs and outputs of the rule '{}'",
                               entry.op, to_string(entry.claims[0].rule)));
}

/// Those of `--mesh` that a pinned entry's rules are written for. If that is none, then all, so
/// that validation names the conflict.
std::vector<Mesh> meshes_for(const Job& entry) {
  std::vector<Mesh> meshes = entry.settings.meshes;
  std::erase_if(meshes, [&](const Mesh& mesh) {
    return !entry.claims.empty() && mesh.axes() != axes_of(entry.claims[0].rule);
  });
  return meshes.empty() ? entry.settings.meshes : meshes;
}

/// For the factors of a pinned call that the default mesh does not divide.
std::vector<Mesh> spare_meshes(const Job& entry) {
  if (entry.mesh) return {};
  return {Mesh{3}, Mesh{5}, Mesh{7}, Mesh{11}, Mesh{13}};
}

/// `"keepdim": true` beside `args` would be a note, and another call would be judged.
void refuse_stray_arguments(const Job& job, const Schema& schema) {
  for (const std::string& key : job.note_keys) {
    for (const Parameter& parameter : schema.parameters) {
      const std::string& name = parameter.name;
      if (!json::means_argument(key, name) || (job.call && job.call->find(name) != nullptr))
        continue;
      throw InputError(fmt::format("'{}' is an argument of {}; put it in 'args'", name, job.op));
    }
  }
}

void add_jobs(std::vector<Job>& jobs, Job entry, const Registry& registry) {
  if (!entry.call) {
    for (std::string& name : overloads_for(entry, registry)) {
      entry.op = std::move(name);
      jobs.push_back(validated(entry, registry));
    }
  } else if (!entry.mesh && !entry.settings.meshes.empty()) {
    for (const Mesh& mesh : meshes_for(entry)) {
      entry.mesh = mesh;
      jobs.push_back(validated(entry, registry));
    }
  } else {
    if (!entry.general_rules.empty()) entry.settings.meshes = spare_meshes(entry);
    jobs.push_back(validated(std::move(entry), registry));
  }
}

}  // namespace

bool selects_jobs(const Invocation& invocation) {
  return !invocation.operands.empty() || invocation.has("--ops-file") || invocation.has("--calls");
}

std::vector<std::string> named_operators(Invocation& invocation) {
  std::vector<Pattern> patterns;
  for (std::string& name : comma_separated(join(invocation.operands, ","))) {
    patterns.push_back({std::move(name), ""});
  }
  for (const std::string& path : invocation.values("--ops-file")) {
    std::ranges::move(parse_ops(read_text(path), path), std::back_inserter(patterns));
  }
  const Registry& registry = invocation.registry();
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const Pattern& pattern : patterns) {
    for (std::string& name : within(pattern.origin, [&] { return registry.match(pattern.text); })) {
      log_debug("'{}' matches {}", pattern.text, name);
      if (seen.insert(name).second) names.push_back(std::move(name));
    }
  }
  return names;
}

std::vector<Job> plan_entries(Invocation& invocation, const std::string& kind,
                              std::vector<Job> entries) {
  const Settings settings = invocation.settings();
  const Registry& registry = invocation.registry();
  std::vector<Job> jobs;
  jobs.reserve(entries.size());
  for (Job& entry : entries) {
    entry.kind = kind;
    entry.settings = settings;
    within(std::string(entry.origin), [&] {
      const size_t first = jobs.size();
      const std::string typed = entry.op;
      add_jobs(jobs, std::move(entry), registry);
      for (const Job& job : std::span(jobs).subspan(first)) {
        if (job.op != typed) log_debug("'{}' is taken as {}", typed, job.op);
        if (!job.note_keys.empty()) refuse_stray_arguments(job, registry.get(job.op)->schema());
      }
    });
  }
  return jobs;
}

std::vector<Job> plan_jobs(Invocation& invocation, const std::string& kind, bool with_claims) {
  std::vector<Job> entries;
  for (std::string& name : named_operators(invocation)) entries.push_back({.op = std::move(name)});
  for (const std::string& path : invocation.values("--calls")) {
    std::vector<Job> calls = parse_calls(read_text(path), path);
    if (calls.empty()) throw InputError(path + ": it holds no calls");
    for (Job& call : calls) {
      if (!with_claims) call.claims.clear();
      call.general_rules.clear();
      entries.push_back(std::move(call));
    }
  }
  if (entries.empty()) {
    throw InputError(
        fmt::format("name an operator, or give --ops-file or --calls; see shardcheck {} --help",
                    invocation.command));
  }
  return plan_entries(invocation, kind, std::move(entries));
}

}  // namespace shardcheck
