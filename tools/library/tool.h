#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "report/json.h"

/// The program behind tools/rules, which writes the rule library and measures it.
namespace shardcheck::library {

/// The text of each file of the library, by its name.
using Files = std::map<std::string, std::string>;
using Operators = std::vector<std::string>;

/// The files with the rules of `operators` inferred anew. Each operator stays in the file that has
/// its heading, and a new one goes to other.rules. `examples` are pinned calls to learn from.
Files regenerate(const Files& files, Operators operators, const std::vector<Job>& examples);

/// Calls `work` with each number below `count`, on all cores.
void in_parallel(size_t count, const std::function<void(size_t)>& work);

}  // namespace shardcheck::library
