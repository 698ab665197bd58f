#include <fmt/format.h>

#include "base/text.h"
#include "report/json.h"
#include "report/json/keys.h"
#include "report/json/read.h"

namespace shardcheck {
namespace {

using json::each;
using json::fail;
using json::find;
using json::get;
using json::Node;
using json::update;

Claim read_claim(const Node& node) {
  Claim claim{.rule = get(node, "rule", json::read_rule)};
  update(claim.expect, node, "expect", json::read_verdict);
  return claim;
}

Reduction read_reduction(const Node& node) {
  const auto reduction = find_reduction(json::read_string(node));
  if (!reduction) fail(node, "sum, avg, min, max or product");
  return *reduction;
}

double read_tolerance(const Node& node) {
  if (!is_tolerance(json::read_number(node))) fail(node, "a finite number that is not negative");
  return json::read_number(node);
}

Settings read_settings(const Node& node) {
  const auto up_to = [](int high) {
    return [high](const Node& n) { return static_cast<int>(json::read_integer(n, 1, high)); };
  };
  Settings settings;
  update(settings.seed, node, "seed", json::read_count);
  update(settings.trials, node, "trials", up_to(kMaxTrials));
  update(settings.tolerance.relative, node, "rtol", read_tolerance);
  update(settings.tolerance.absolute, node, "atol", read_tolerance);
  update(settings.partials, node, "partials", each(read_reduction));
  update(settings.bool_partials, node, "bool_partials", json::read_flag);
  update(settings.rewrites, node, "rewrites", json::read_flag);
  update(settings.budget, node, "budget", up_to(kMaxBudget));
  update(settings.shortcuts, node, "shortcuts", json::read_flag);
  update(settings.calls, node, "calls", up_to(kMaxSamples));
  update(settings.meshes, node, "meshes", each(json::read_mesh));
  update(settings.dtypes, node, "dtypes", each(json::read_dtype));
  return settings;
}

/// Nothing if the text is no concrete rule. "r, r ->" has factors, and a scalar result.
std::optional<Rule> concrete_rule(const Node& node) try {
  const std::string_view text = trim(json::read_string(node));
  const bool bare = text.find_first_not_of("rp, ->") == std::string_view::npos;
  if (bare && text.ends_with("->") && text != "->") return std::nullopt;
  return json::read_rule(node);
} catch (const InputError&) {
  return std::nullopt;
}

/// What is no concrete rule may be a general one, which only its operator's schema can tell.
void read_any_rule(const Node& node, Job& job) {
  if (auto rule = get(node, "rule", concrete_rule)) {
    job.claims.push_back({std::move(*rule)});
    update(job.claims.back().expect, node, "expect", json::read_verdict);
  } else {
    job.general_rules = {std::string(trim(get(node, "rule", json::read_string)))};
    update(job.expect, node, "expect", json::read_verdict);
  }
}

Job read_entry(const Node& node) {
  if (!node.is_object()) fail(node, "a call: an object with 'op' and 'args'");
  Job job{.op = std::string(trim(get(node, "op", json::read_string)))};
  update(job.id, node, "id", json::read_id);
  update(job.call, node, "args", json::read_call);
  update(job.mesh, node, "mesh", json::read_mesh);
  if (find(node, "rule") != nullptr) read_any_rule(node, job);
  if (find(node, "placements") != nullptr) {
    job.options["placements"] = get(node, "placements", json::read_string);
  }
  return job;
}

/// An entry that a person or another program wrote.
Job read_typed_entry(const Node& node) {
  std::vector<std::string> notes;
  if (node.is_object()) notes = json::note_keys(node);
  Job job = read_entry(node);
  job.note_keys = std::move(notes);
  return job;
}

std::string origin_of(const Node& entry, size_t position, std::string_view source) {
  const Node* id = entry.is_object() ? find(entry, "id") : nullptr;
  const bool named = id != nullptr && id->is_string();
  return fmt::format("{}, entry {}{}", source, position,
                     named ? fmt::format(" ('{:.80}')", json::read_string(*id)) : "");
}

Job read_job(const Node& node) {
  Job job = read_entry(node);
  update(job.kind, node, "kind", json::read_string);
  update(job.claims, node, "claims", each(read_claim));
  update(job.general_rules, node, "general_rules", each(json::read_string));
  update(job.expect, node, "expect_general", json::read_verdict);
  update(job.options, node, "options", json::read_notes);
  update(job.notes, node, "notes", json::read_notes);
  update(job.settings, node, "settings", read_settings);
  update(job.locals, node, "locals", [&](const Node& locals) {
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
  const Node::array_t entries = within(source, [&] {
    Node document = json::parse_lines(text);
    if (document.is_array()) return std::move(document.get_ref<Node::array_t&>());
    if (!document.is_object() ||
        (find(document, "op") == nullptr && find(document, "args") == nullptr &&
         find(document, "rule") == nullptr)) {
      fail(document, "an array of calls");
    }
    return Node::array_t{std::move(document)};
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
