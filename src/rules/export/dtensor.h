#pragma once

#include <string>
#include <string_view>

#include "rules/library.h"

namespace shardcheck::rules {

/// One operator's rules as a Python function that registers itself with DTensor.
std::string dtensor_strategy(const Schema& schema, const Entry& entry);

/// A module of such functions, with the helpers that they use. It needs PyTorch and nothing else.
std::string dtensor_module(std::string_view strategies);

}  // namespace shardcheck::rules
