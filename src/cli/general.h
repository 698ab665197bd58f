#pragma once

#include <string>
#include <vector>

#include "engine/open.h"
#include "report/job.h"
#include "rules/library.h"

/// What the commands share for general rules.
namespace shardcheck {

/// The library that ships with the program.
const rules::Library& builtin_library();

/// Reads the rules files at `paths`.
rules::Library read_library(const std::vector<std::string>& paths, const Registry& registry);

/// General rules for the observed calls, with an effort that follows `settings.calls`.
rules::Inference infer_rules(const Operator& op, std::span<const Observation> observations,
                             const Settings& settings);

}  // namespace shardcheck
