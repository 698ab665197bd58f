#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/files.h"
#include "cli/plan.h"
#include "cli/publisher.h"
#include "cli/status.h"
#include "cli/terminal.h"
#include "kernels/builtin.h"
#include "op/binding.h"
#include "report/call_text.h"
#include "report/escape.h"
#include "report/listing.h"
#include "rules/export/dtensor.h"
#include "rules/export/shardy.h"

namespace shardcheck {
namespace {

/// The operators and calls that were named; if none, every operator that has rules.
std::vector<Job> exported_jobs(Invocation& invocation, const rules::Library& library) {
  if (selects_jobs(invocation)) return plan_jobs(invocation, "export");
  std::vector<Job> entries;
  const auto& known = invocation.registry().names();
  for (const std::string& name : library.operators()) {
    if (std::ranges::binary_search(known, name)) entries.push_back({.op = name});
  }
  return plan_entries(invocation, "export", std::move(entries));
}

/// The files of `--rules`, or else the library that ships with the program.
rules::Library library_for(Invocation& invocation) {
  if (!invocation.has("--rules")) return rules::builtin_library(kernels::builtin_registry());
  rules::Library library;
  for (const std::string& path : invocation.values("--rules")) {
    const RuleListing listing = parse_listing(read_text(path), path);
    library.add(listing.general, path, invocation.registry());
    if (library.operators().empty() && !listing.pinned.empty()) {
      throw InputError(path + ": it has rules for single calls only, and general ones are needed");
    }
  }
  return library;
}

/// The user's own calls that a job stands for: the pinned one, or those of `shardcheck.example`.
std::vector<Call> own_calls(const Job& job, const Operator& op, const Invocation& invocation) {
  std::vector<Call> calls;
  if (job.call) {
    calls.push_back(*job.call);
  } else if (invocation.has("--import")) {
    calls = invocation.host.examples(job.op);
  }
  for (Call& call : calls) call = bind_call(op.schema(), call);
  return calls;
}

/// The sizes of the job's mesh axes, each once.
std::vector<int> ranks_of(const Job& job) {
  std::vector<int> sizes;
  for (const Mesh& mesh : job.mesh ? std::vector{*job.mesh} : job.settings.meshes) {
    for (int axis = 0; axis < mesh.axes(); ++axis) {
      const int size = mesh.size(axis);
      if (size > 1 && std::ranges::count(sizes, size) == 0) sizes.push_back(size);
    }
  }
  return sizes.empty() ? std::vector{2} : sizes;
}

/// What is written as one piece: a call of an operator, or the operator alone.
struct Subject {
  std::shared_ptr<const Operator> op;
  std::optional<Call> call;
  std::vector<int> ranks;
  /// The call on each of `ranks`.
  std::vector<rules::Example> examples;
};

class Exporter {
 public:
  explicit Exporter(Invocation& invocation)
      : invocation_(invocation),
        settings_(invocation.settings()),
        library_(library_for(invocation)) {
    for (const Job& job : exported_jobs(invocation, library_)) {
      const auto op = invocation.registry().get(job.op);
      const std::vector<Call> calls = own_calls(job, *op, invocation);
      if (calls.empty()) subjects_.push_back({.op = op});
      for (const Call& call : calls) {
        Subject subject{.op = op, .call = call, .ranks = ranks_of(job)};
        for (const int ranks : subject.ranks)
          subject.examples.push_back(rules::judge_example(*op, call, ranks, settings_));
        subjects_.push_back(std::move(subject));
      }
    }
  }

  std::string as_dtensor() {
    const auto is_aten = [](const Subject& each) { return each.op->name().starts_with("aten."); };
    const bool has_aten = std::ranges::any_of(subjects_, is_aten);
    std::string strategies;
    std::set<std::string> written;
    for (const Subject& subject : subjects_) {
      const Operator& op = *subject.op;
      if (!written.insert(op.name()).second) continue;
      const bool is_builtin =
          std::ranges::binary_search(kernels::builtin_registry().names(), op.name());
      // Whoever wants ATen's rules need not have FBGEMM.
      const rules::StrategyOptions options{.replaces = invocation_.has("--replace"),
                                           .optional = has_aten && is_builtin && !is_aten(subject),
                                           .adds_examples = is_inferred(op)};
      const auto strategy = dtensor_strategy(op.schema(), entry_of(op), examples_of(op), options);
      strategies += strategy.text;
      for (const std::string& warning : strategy.warnings) warn(op, warning);
      if (strategy.is_empty) status_ = kExitUnjudged;
    }
    return rules::dtensor_module(strategies);
  }

  std::string as_factors(bool for_jax) {
    return join(subjects_, "\n", [&](const Subject& each) { return factors_of(each, for_jax); });
  }

  int status() const { return status_; }

 private:
  static void warn(const Operator& op, const std::string& text) {
    log_warning(op.name() + ": " + text);
  }

  bool is_inferred(const Operator& op) const { return library_.find(op.name()) == nullptr; }

  std::vector<rules::Example> examples_of(const Operator& op) const {
    std::vector<rules::Example> examples;
    for (const Subject& subject : subjects_) {
      if (subject.op->name() == op.name())
        std::ranges::copy(subject.examples, std::back_inserter(examples));
    }
    return examples;
  }

  /// An operator's rules: the library's, or else inferred now, unless the library is of `--rules`.
  const rules::Entry& entry_of(const Operator& op) {
    if (const rules::Entry* entry = library_.find(op.name())) return *entry;
    if (inferred_.contains(op.name())) return inferred_.at(op.name());
    if (invocation_.has("--rules")) throw InputError("--rules has nothing for " + op.name());
    auto observations = discover_open(op, settings_);
    for (rules::Example& example : examples_of(op)) {
      if (example.observed.findings.error.empty())
        observations.push_back(std::move(example.observed));
    }
    if (observations.empty())
      throw InputError("no call of " + op.name() + " could be drawn and judged");
    const rules::Section section = section_of(op.name(), rules::infer(op, observations, settings_));
    return inferred_[op.name()] = {section.rules, section.output_count};
  }

  std::string factors_of(const Subject& subject, bool for_jax) {
    const Operator& op = *subject.op;
    const rules::Entry& entry = entry_of(op);
    const auto call = subject.call ? subject.call : telling_call(op, entry, settings_);
    if (!call)
      throw InputError("no call of " + op.name() + " could be drawn; give one with --calls");
    const rules::FactorExport factors = to_factors(op, entry, *call, subject.ranks);

    std::vector<std::string> notes;
    std::ranges::transform(
        factors.left_out, std::back_inserter(notes),
        [](const std::string& lost) { return "factors cannot express: " + lost; });
    bool should_shard = is_inferred(op);
    for (const rules::Example& example : subject.examples) {
      const Findings& findings = example.observed.findings;
      if (!findings.error.empty())
        notes.push_back("the call's rules are unknown: " + findings.error);
      const auto is_usable = [](const Rule& /*rule*/) { return true; };
      for (const Rule& rule :
           lacking_rules(op.schema(), example, entry.rules, example.call(), is_usable)) {
        notes.push_back(
            fmt::format("{} holds with {} ranks, and is left out: no general rule gives it",
                        to_string(rule), example.ranks()));
      }
      should_shard |= std::ranges::any_of(findings.rules, [](const Judgement& each) {
        return std::ranges::any_of(each.rule.inputs, has_shard);
      });
    }
    if (should_shard && factors.shardable_factors() == 0) {
      notes.emplace_back("no factor can be sharded");
      status_ = kExitUnjudged;
    }

    const auto comment = [&](const std::string& text) {
      return fmt::format("{} {}\n", for_jax ? "#" : "//", escape_terminal(text));
    };
    std::string text =
        comment(fmt::format("{}({})", op.name(), to_full_text(abridge(op.schema(), *call))));
    text += (for_jax ? jax_text(factors.rule) : shardy_text(factors.rule)) + "\n";
    for (const std::string& note : notes) {
      text += comment(note);
      if (subject.call || is_inferred(op)) warn(op, note);
    }
    return text;
  }

  Invocation& invocation_;
  Settings settings_;
  rules::Library library_;
  std::vector<Subject> subjects_;
  std::map<std::string, rules::Entry> inferred_;
  int status_ = kExitFine;
};

int run_export(Invocation& invocation) {
  const std::string target = lowercase(invocation.value("--to").value_or(""));
  if (target != "dtensor" && target != "shardy" && target != "jax") {
    throw InputError("--to: expected dtensor, shardy or jax");
  }
  if (invocation.has("--replace") && target != "dtensor")
    throw InputError("--replace is for --to dtensor");
  const std::string path = invocation.value("--output").value_or("-");
  invocation.registry();
  require_output(invocation, "--output", path);
  Exporter exporter(invocation);
  write_text(path,
             target == "dtensor" ? exporter.as_dtensor() : exporter.as_factors(target == "jax"));
  return exporter.status();
}

}  // namespace

Command export_command() {
  const Flags export_flags = {
      {"--to", "dtensor|shardy|jax",
       "Python strategies, or factor notation in one of its two forms"},
      {"--rules", "FILE", "Export these rules, and not the library's", true},
      {"--replace", "", "Use the rules in the place of DTensor's own, and not beside them"},
      {"--output", "FILE|-", "Where to write (default: stdout)"},
  };
  return {
      .name = "export",
      .summary = "Write rules in another system's notation",
      .operand = "[OP...]",
      .operand_help =
          "Without OP, all are written. The rules of one that the library lacks are inferred.",
      .flags = {export_flags, selection_flags(), kernel_flags(), trial_flags()},
      .examples = {"export mm bmm --to shardy",
                   "export mylib.scale --import ops.py --to dtensor --output strategies.py"},
      .run = run_export,
  };
}

}  // namespace shardcheck
