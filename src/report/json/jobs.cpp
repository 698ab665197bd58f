#include <fmt/format.h>

#include "base/text.h"
#include "mesh/shards.h"
#include "report/json.h"
#include "report/json/fields.h"

namespace shardcheck::json {
namespace {

Reduction read_reduction(const Node& node) {
  const auto reduction = find_reduction(read_string(node));
  if (!reduction) fail(node, "sum, avg, min, max or product");
  return *reduction;
}

double read_tolerance(const Node& node) {
  if (!is_tolerance(read_number(node))) fail(node, "a finite number that is not negative");
  return read_number(node);
}

template <int High>
int read_up_to(const Node& node) {
  return static_cast<int>(read_integer(node, 1, High));
}

/// What a job has in common with an entry of a calls file.
void entry_fields(auto& io, auto& job) {
  io.optional("id", job.id, read_id);
  io.required("op", job.op, [](const Node& op) { return std::string(trim(read_string(op))); });
  io.optional("args", job.call, read_call);
  io.optional("mesh", job.mesh, read_mesh);
}

/// Nothing if the text is no concrete rule. "r, r ->" has factors, and a scalar result.
std::optional<Rule> concrete_rule(const Node& node) try {
  const std::string_view text = trim(read_string(node));
  const bool bare = text.find_first_not_of("rp, ->") == std::string_view::npos;
  if (bare && text.ends_with("->") && text != "->") return std::nullopt;
  return read_rule(node);
} catch (const InputError&) {
  return std::nullopt;
}

/// What is no concrete rule may be a general one, which only its operator's schema can tell.
void read_any_rule(const Node& node, Job& job) {
  if (auto rule = get(node, "rule", concrete_rule)) {
    job.claims.push_back({std::move(*rule)});
    update(job.claims.back().expect, node, "expect", read_verdict);
  } else {
    job.general_rules = {std::string(trim(get(node, "rule", read_string)))};
    update(job.expect, node, "expect", read_verdict);
  }
}

Job read_entry(const Node& node) {
  if (!node.is_object()) fail(node, "a call: an object with 'op' and 'args'");
  const Reader in{node};
  Job job;
  entry_fields(in, job);
  if (find(node, "rule") != nullptr) read_any_rule(node, job);
  for (const char* key : {"placements", "program_steps", "made_in"}) {
    if (find(node, key) != nullptr) job.options[key] = get(node, key, read_string);
  }
  return job;
}

/// An entry that a person or another program wrote.
Job read_typed_entry(const Node& node) {
  std::vector<std::string> notes;
  if (node.is_object()) notes = note_keys(node);
  Job job = read_entry(node);
  job.note_keys = std::move(notes);
  return job;
}

std::string origin_of(const Node& entry, size_t position, std::string_view source) {
  const Node* id = entry.is_object() ? find(entry, "id") : nullptr;
  const bool named = id != nullptr && id->is_string();
  return fmt::format("{}, entry {}{}", source, position,
                     named ? fmt::format(" ('{:.80}')", read_string(*id)) : "");
}

/// A local whose shape and dtype follow from the rule is written as its values alone.
void write_pieces(Writer& out, const Tensors& pieces, const TensorSpec& full, const Layout& layout,
                  const Mesh& mesh) {
  int rank = 0;
  out.array(pieces, [&](const Tensor& piece) {
    const bool implied = piece.dtype() == full.dtype && fits(layout, full.shape.size()) &&
                         piece.shape() == local_shape(full.shape, layout, mesh, rank);
    implied ? out.write_values(piece) : out.write(piece);
    ++rank;
  });
}

}  // namespace

void fields(auto& io, Is<Claim> auto& claim) {
  io.required("rule", claim.rule, read_rule);
  io.optional("expect", claim.expect, read_verdict);
}

void fields(auto& io, Is<Settings> auto& settings) {
  const bool tolerates = settings.tolerance != Tolerance();
  io.always("seed", settings.seed, read_count);
  io.always("trials", settings.trials, read_up_to<kMaxTrials>);
  io.written_if(tolerates, "rtol", settings.tolerance.relative, read_tolerance);
  io.written_if(tolerates, "atol", settings.tolerance.absolute, read_tolerance);
  io.always("partials", settings.partials, each(read_reduction));
  io.always("bool_partials", settings.bool_partials, read_flag);
  io.always("rewrites", settings.rewrites, read_flag);
  io.always("budget", settings.budget, read_up_to<kMaxBudget>);
  io.always("shortcuts", settings.shortcuts, read_flag);
  io.always("calls", settings.calls, read_up_to<kMaxSamples>);
  io.optional("meshes", settings.meshes, each(read_mesh));
  io.optional("dtypes", settings.dtypes, each(read_dtype));
}

/// Those after its `entry_fields`.
void job_fields(auto& io, auto& job) {
  io.always("claims", job.claims, each(read_fields<Claim>));
  io.optional("general_rules", job.general_rules, each(read_string));
  io.optional("expect_general", job.expect, read_verdict);
  io.optional("locals", job.locals, [&](const Node& locals) {
    if (!job.call || !job.mesh || job.claims.size() != 1) {
      throw InputError("they need 'args', 'mesh' and one 'rule'");
    }
    return read_locals(locals, *job.call, *job.mesh, job.claims[0].rule);
  });
  io.optional("options", job.options, read_notes);
  io.optional("notes", job.notes, read_notes);
  io.always("settings", job.settings, read_fields<Settings>);
}

}  // namespace shardcheck::json

namespace shardcheck {

using json::find;
using json::Node;
using json::Writer;

std::string to_json(const Call& call) {
  Writer out;
  out.write(call);
  return out.take();
}

std::string to_json(const Job& job) {
  Writer out;
  out.object([&] {
    out.key("kind").write(job.kind);
    json::entry_fields(out, job);
    json::job_fields(out, job);
  });
  return out.take();
}

Job parse_job(std::string_view text, std::string_view source) {
  return within(source, [&] {
    const Node node = json::parse(text);
    const json::Reader in{node};
    Job job = json::read_entry(node);
    in.always("kind", job.kind, json::read_string);
    json::job_fields(in, job);
    return job;
  });
}

std::string case_to_json(std::string_view op, const Counterexample& counterexample,
                         const Notes& options) {
  const auto inputs = counterexample.call.tensors();
  Writer out;
  out.object([&] {
    out.key("op").write(op);
    out.key("args").write(counterexample.call);
    out.key("mesh").write(counterexample.mesh);
    out.key("rule").write(counterexample.rule);
    size_t input = 0;
    out.key("locals").array(counterexample.locals, [&](const Tensors& pieces) {
      json::write_pieces(out, pieces, *inputs.at(input), counterexample.rule.inputs.at(input),
                         counterexample.mesh);
      ++input;
    });
    out.optional("options", options);
  });
  return out.take();
}

std::vector<Job> parse_calls(std::string_view text, std::string_view source) {
  const Node::array_t entries = within(source, [&] {
    Node document = json::parse_lines(text);
    if (document.is_array()) return std::move(document.get_ref<Node::array_t&>());
    if (!document.is_object() ||
        (find(document, "op") == nullptr && find(document, "args") == nullptr &&
         find(document, "rule") == nullptr)) {
      json::fail(document, "an array of calls");
    }
    return Node::array_t{std::move(document)};
  });
  std::vector<Job> jobs;
  jobs.reserve(entries.size());
  for (const Node& entry : entries) {
    std::string origin = json::origin_of(entry, jobs.size() + 1, source);
    jobs.push_back(within(origin, [&] { return json::read_typed_entry(entry); }));
    jobs.back().origin = std::move(origin);
  }
  return jobs;
}

}  // namespace shardcheck
