#pragma once

#include <span>
#include <string>

#include "engine/verdict.h"

namespace shardcheck::parallel {

/// How far one output of a counterexample is off, and in which way. `axes` names the mesh's axes.
WrongTensor diagnose(WrongTensor named, const Counterexample& example, size_t output,
                     std::span<const std::string> axes);

/// "the gradient of `norm.weight` is not summed over `tp`".
std::string describe(const WrongTensor& tensor);

}  // namespace shardcheck::parallel
