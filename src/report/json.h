#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "op/schema.h"
#include "report/findings.h"
#include "report/job.h"
#include "report/report.h"

/// Every JSON format, as text. A reader throws an InputError that starts with `source`, the name
/// of the file, and gives the entry and the cause.
namespace shardcheck {

inline constexpr int kReportFormat = 1;

std::string to_json(const Report& report);
Report parse_report(std::string_view text, std::string_view source);

/// A job's results, as an array of a report's `results`.
std::string to_json(std::span<const Result> results);
std::vector<Result> parse_results(std::string_view text, std::string_view source);

/// A job is an entry of a calls file with `kind`, `settings` (named as in `Settings`, each
/// optional), `options`, `locals`, and `claims`: an array of `rule` and `expect`.
std::string to_json(const Job& job);
Job parse_job(std::string_view text, std::string_view source);

/// The entries of a calls or claims file, as jobs that have no kind and default settings yet.
std::vector<Job> parse_calls(std::string_view text, std::string_view source);

/// The `args` of a call.
std::string to_json(const Call& call);
Call parse_args(std::string_view text, std::string_view source);

/// The one entry from which `replay --case` runs a counterexample again.
std::string case_to_json(std::string_view op, const Counterexample& counterexample,
                         const Notes& options = {});

/// What `diff --json` writes.
std::string to_json(const Comparison& comparison);

/// What `list --json` writes.
std::string listing_to_json(std::span<const Schema* const> schemas);

namespace json {

/// Whether an array or an object is the first thing after any comments.
bool opens_container(std::string_view text);

/// Whether a note's key is an argument's `name`, or nearly: `keepdims`, or `axis` for `dim`.
bool means_argument(std::string_view key, std::string_view name);

}  // namespace json
}  // namespace shardcheck
