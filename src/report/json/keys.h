#pragma once

#include <string>
#include <vector>

#include "report/json/node.h"

namespace shardcheck::json {

/// The unknown keys of an entry in a calls file, which are notes. Throws an InputError for one that
/// was probably meant to count: a misspelt key, another tool's word for one, or a flag's name.
std::vector<std::string> note_keys(const Node& entry);

}  // namespace shardcheck::json
