#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "rules/language/syntax.h"

/// The program behind tools/rules, which writes the rule library and measures it.
namespace shardcheck::library {

/// The text of each file of the library, by its name.
using Files = std::map<std::string, std::string>;
using Operators = std::vector<std::string>;

/// Gives an operator's new section for its present one, which has that one heading.
using Revision = rules::Section (*)(rules::Section);

/// Gives each rule that `shardcheck check` does not uphold on two seeds a stricter guard, or
/// drops it.
rules::Section mend(rules::Section section);
/// Infers the rules anew, and mends them.
rules::Section rewrite(rules::Section section);

/// The files with the sections of `operators` revised. Each operator stays in the file that has its
/// heading, and a new one goes to other.rules.
Files regenerate(const Files& files, const Operators& operators, Revision revise);

/// Compares `lookup` with `discover` on fresh calls, and prints the figures. Returns whether the
/// library has every operator, and gave no refuted rule and at least 95% of those found, on
/// average over the operators.
bool measure(const Files& files, const Operators& operators, uint64_t seed, int calls,
             bool verbose);

/// Calls `work` with each number below `count`, on all cores.
void in_parallel(size_t count, const std::function<void(size_t)>& work);

}  // namespace shardcheck::library
