#pragma once

#include <optional>

#include "language/table.h"
#include "rules/library.h"

namespace shardcheck::rules {

/// The concrete rules that an entry gives for a bound call, as discovery would list them. Runs no
/// kernel. Nothing if the entry does not say how many outputs the call has.
///
/// On a mesh of several axes, each axis's rule must hold on every call that the outer ones leave.
std::optional<Listing> look_up(const Entry& entry, const Operator& op, const Case& instance);

}  // namespace shardcheck::rules
