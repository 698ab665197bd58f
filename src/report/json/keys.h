#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/json/node.h"

namespace shardcheck::json {

/// The unknown keys of an entry in a calls file, which are notes. Throws an InputError for one that
/// was probably meant to count: a misspelt key, another tool's word for one, or a flag's name.
std::vector<std::string> note_keys(const Node& entry);

/// Whether a note's key is an argument's `name`, or nearly: `keepdims`, or `axis` for `dim`.
bool means_argument(std::string_view key, std::string_view name);

}  // namespace shardcheck::json
