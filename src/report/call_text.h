#pragma once

#include <string>
#include <string_view>

#include "op/call.h"

namespace shardcheck {

/// As `to_string`, and with what narrows each tensor: "indices=int64[3]{range=[0, 4]}, dim=0".
/// Too many values for a line are written as "...".
std::string to_full_text(const Call& call);

/// Reads that text. Throws an InputError.
Call parse_call_text(std::string_view text);

}  // namespace shardcheck
