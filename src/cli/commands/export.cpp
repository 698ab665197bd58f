#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/files.h"
#include "cli/plan.h"
#include "cli/publisher.h"
#include "cli/status.h"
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

/// An operator's rules: the library's, or else inferred now, unless the library is of `--rules`.
rules::Entry entry_of(const Operator& op, const rules::Library& library,
                      const Invocation& invocation) {
  if (const rules::Entry* entry = library.find(op.name())) return *entry;
  if (invocation.has("--rules")) throw InputError("--rules has nothing for " + op.name());
  const Settings settings = invocation.settings();
  const auto observations = discover_open(op, settings);
  if (observations.empty())
    throw InputError("no call of " + op.name() + " could be drawn and judged");
  const rules::Section section = section_of(op.name(), rules::infer(op, observations, settings));
  return {section.rules, section.output_count};
}

std::string as_dtensor(Invocation& invocation, const rules::Library& library) {
  std::string strategies;
  std::set<std::string> written;
  for (const Job& job : exported_jobs(invocation, library)) {
    const auto op = invocation.registry().get(job.op);
    if (written.insert(job.op).second)
      strategies += dtensor_strategy(op->schema(), entry_of(*op, library, invocation));
  }
  return rules::dtensor_module(strategies);
}

std::string as_factors(Invocation& invocation, const rules::Library& library, bool for_jax) {
  return join(exported_jobs(invocation, library), "\n", [&](const Job& job) {
    const auto comment = [&](const std::string& text) {
      return fmt::format("{} {}\n", for_jax ? "#" : "//", escape_terminal(text));
    };
    const auto op = invocation.registry().get(job.op);
    const rules::Entry entry = entry_of(*op, library, invocation);
    const auto call =
        job.call ? bind_call(op->schema(), *job.call) : telling_call(*op, entry, job.settings);
    if (!call) throw InputError("no call of " + job.op + " could be drawn; give one with --calls");
    const auto [rule, left_out] = to_factors(*op, entry, *call);
    std::string text =
        comment(fmt::format("{}({})", job.op, to_full_text(abridge(op->schema(), *call))));
    text += (for_jax ? jax_text(rule) : shardy_text(rule)) + "\n";
    for (const std::string& lost : left_out) text += comment("factors cannot express: " + lost);
    return text;
  });
}

int run_export(Invocation& invocation) {
  const std::string target = lowercase(invocation.value("--to").value_or(""));
  if (target != "dtensor" && target != "shardy" && target != "jax") {
    throw InputError("--to: expected dtensor, shardy or jax");
  }
  const std::string path = invocation.value("--output").value_or("-");
  invocation.registry();
  require_output(invocation, "--output", path);
  const rules::Library library = library_for(invocation);
  write_text(path, target == "dtensor" ? as_dtensor(invocation, library)
                                       : as_factors(invocation, library, target == "jax"));
  return kExitFine;
}

}  // namespace

Command export_command() {
  const Flags export_flags = {
      {"--to", "dtensor|shardy|jax",
       "Python strategies, or factor notation in one of its two forms"},
      {"--rules", "FILE", "Export these rules, and not the library's", true},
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
