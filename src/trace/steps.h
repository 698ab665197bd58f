#pragma once

#include <string_view>
#include <vector>

#include "op/trace.h"

namespace shardcheck {

/// The step's operator without namespace, overload or in-place mark: "add" for "aten.add_.Tensor".
std::string_view short_name(const Trace::Step& step);

/// Whether the trace of the operator `op` is just that operator's call.
inline bool is_single_step(const Trace& trace, std::string_view op) {
  return trace.steps.size() == 1 && trace.steps[0].op == op;
}

/// The float and complex dtypes that any step reads or makes, each once.
std::vector<DType> inexact_dtypes(const Trace& trace);

/// Whether values decide a shape or a Python branch, as they do through `nonzero` and `item`.
bool has_dynamic_shapes(const Trace& trace);

/// Whether an integer's value may become a size or a loop's length, as it does in `bincount`.
bool counts_up_to_values(const Trace& trace);

}  // namespace shardcheck
