#pragma once

#include <string>
#include <vector>

#include "mesh/rule.h"
#include "search/case.h"

namespace shardcheck::audit {

enum class Dims : uint8_t { Dropped, Kept };

/// A rule without its dimensions and the lengths of its lists: "S, R -> P(sum)". A rule for several
/// mesh axes has a form for each axis that does not just replicate. They are sorted.
using Forms = std::vector<std::string>;
Forms forms_of(const Call& call, const Rule& rule, Dims dims = Dims::Dropped);
std::string form_of(const Call& call, const Rule& rule, Dims dims = Dims::Dropped);

/// A program's, whichever tensors its steps work on: "transposed, backward".
std::string form_of(const Program& program);
/// Its steps and their families, so that a program with more or finer steps has all of these.
Forms forms_of(const Program& program);

/// The kinds of redistribution that lead from one set of inputs to the other: "R to P(sum)".
std::string redistribution(const Inputs& from, const Inputs& to);

}  // namespace shardcheck::audit
