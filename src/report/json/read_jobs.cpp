#include <fmt/format.h>

#include "base/text.h"
#include "report/json.h"
#include "report/json/keys.h"
#include "report/json/read.h"

namespace shardcheck {
namespace {

using json::each;
using json::Node;

Claim read_claim(const Node& node) {
  Claim claim{.rule = node.get("rule", json::read_rule)};
  node.update(claim.expect, "expect", json::read_verdict);
  return claim;
}

Reduction read_reduction(const Node& node) {
  const auto reduction = find_reduction(node.text());
  if (!reduction) node.fail("sum, avg, min, max or product");
  return *reduction;
}

double read_tolerance(const Node& node) {
  if (!is_tolerance(node.number())) node.fail("a finite number that is not negative");
  return node.number();
}

Settings read_settings(const Node& node) {
  const auto up_to = [](int high) {
    return [high](const Node& n) { return static_cast<int>(n.integer(1, high)); };
  };
  Settings settings;
  node.update(settings.seed, "seed", json::read_count);
  node.update(settings.trials, "trials", up_to(kMaxTrials));
  node.update(settings.tolerance.relative, "rtol", read_tolerance);
  node.update(settings.tolerance.absolute, "atol", read_tolerance);
  node.update(settings.partials, "partials", each(read_reduction));
  node.update(settings.bool_partials, "bool_partials", json::read_flag);
  node.update(settings.rewrites, "rewrites", json::read_flag);
  node.update(settings.budget, "budget", up_to(kMaxBudget));
  node.update(settings.shortcuts, "shortcuts", json::read_flag);
  node.update(settings.calls, "calls", up_to(kMaxSamples));
  node.update(settings.meshes, "meshes", each(json::read_mesh));
  node.update(settings.dtypes, "dtypes", each(json::read_dtype));
  return settings;
}

/// Nothing if the text is no concrete rule. "r, r ->" has factors, and a scalar result.
std::optional<Rule> concrete_rule(const Node& node) try {
  const std::string_view text = trim(node.text());
  const bool bare = text.find_first_not_of("rp, ->") == std::string_view::npos;
  if (bare && text.ends_with("->") && text != "->") return std::nullopt;
  return json::read_rule(node);
} catch (const InputError&) {
  return std::nullopt;
}

/// What is no concrete rule may be a general one, which only its operator's schema can tell.
void read_any_rule(const Node& node, Job& job) {
  if (auto rule = node.get("rule", concrete_rule)) {
    job.claims.push_back({std::move(*rule)});
    node.update(job.claims.back().expect, "expect", json::read_verdict);
  } else {
    job.general_rules = {std::string(trim(node.get("rule", json::read_string)))};
    node.update(job.expect, "expect", json::read_verdict);
  }
}

Job read_entry(const Node& node) {
  if (!node.is<Node::Object>()) node.fail("a call: an object with 'op' and 'args'");
  Job job{.op = std::string(trim(node.get("op", json::read_string)))};
  node.update(job.id, "id", json::read_id);
  node.update(job.call, "args", json::read_call);
  node.update(job.mesh, "mesh", json::read_mesh);
  if (node.find("rule") != nullptr) read_any_rule(node, job);
  if (node.find("placements") != nullptr) {
    job.options["placements"] = node.get("placements", json::read_string);
  }
  return job;
}

/// An entry that a person or another program wrote.
Job read_typed_entry(const Node& node) {
  std::vector<std::string> notes;
  if (node.is<Node::Object>()) notes = json::note_keys(node);
  Job job = read_entry(node);
  job.note_keys = std::move(notes);
  return job;
}

std::string origin_of(const Node& entry, size_t position, std::string_view source) {
  const Node* id = entry.is<Node::Object>() ? entry.find("id") : nullptr;
  const bool named = id != nullptr && id->is<std::string>();
  return fmt::format("{}, entry {}{}", source, position,
                     named ? fmt::format(" ('{:.80}')", id->text()) : "");
}

Job read_job(const Node& node) {
  Job job = read_entry(node);
  node.update(job.kind, "kind", json::read_string);
  node.update(job.claims, "claims", each(read_claim));
  node.update(job.general_rules, "general_rules", each(json::read_string));
  node.update(job.expect, "expect_general", json::read_verdict);
  node.update(job.options, "options", json::read_notes);
  node.update(job.notes, "notes", json::read_notes);
  node.update(job.settings, "settings", read_settings);
  node.update(job.locals, "locals", [&](const Node& locals) {
    if (!job.call || !job.mesh || job.claims.size() != 1) {
      throw InputError("they need 'args', 'mesh' and one 'rule'");
    }
    return json::read_locals(locals, *job.call, *job.mesh, job.claims[0].rule);
  });
  return job;
}

}  // namespace

Job parse_job(std::string_view text, std::string_view source) {
  return within(source, [&] { return read_job(json::parse(text)); });
}

std::vector<Job> parse_calls(std::string_view text, std::string_view source) {
  const Node::Array entries = within(source, [&] {
    Node document = json::parse_lines(text);
    if (document.is<Node::Array>()) return std::get<Node::Array>(std::move(document.state));
    if (!document.is<Node::Object>() ||
        (document.find("op") == nullptr && document.find("args") == nullptr &&
         document.find("rule") == nullptr)) {
      document.fail("an array of calls");
    }
    return Node::Array{std::move(document)};
  });
  std::vector<Job> jobs;
  jobs.reserve(entries.size());
  for (const Node& entry : entries) {
    std::string origin = origin_of(entry, jobs.size() + 1, source);
    jobs.push_back(within(origin, [&] { return read_typed_entry(entry); }));
    jobs.back().origin = std::move(origin);
  }
  return jobs;
}

}  // namespace shardcheck
