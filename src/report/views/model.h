#pragma once

#include <string>
#include <vector>

#include "report/views/counterexample.h"

/// A counterexample that has a model's `fault`.
namespace shardcheck::views {

/// The wrong tensors, where the fault began, and the data. Unless `in_full`, it fits one screen.
std::vector<Row> model_rows(const Counterexample& example, bool in_full);

/// The tree of modules as HTML, open down to the origin, with each wrong tensor at its module.
std::string draw_module_tree(const ModelFault& fault);

}  // namespace shardcheck::views
