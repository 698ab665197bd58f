#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/verdict.h"

namespace shardcheck::views {

/// The element at a row-major position, in the fewest digits that tell it from its neighbours.
std::string format_element(const Tensor& tensor, int64_t position);
/// On one line: nested lists if it is small, and else its shape and the elements that are not 0.
std::string format_tensor(const Tensor& tensor);
/// "rank 3", or "rank 3 (1, 1)" on a mesh of several dimensions.
std::string rank_name(const Mesh& mesh, int rank);

/// The first wrong output as the ranks gave it, or null if it cannot be recombined.
const Tensor* actual_of(const Counterexample& example);
/// "first at [1, 0]: got 0, expected 1", or nothing unless an element with a position is wrong.
std::string first_difference(const Counterexample& example);

struct Row {
  std::string label;
  std::string text;
};

/// Call, mesh, full inputs, each rank's inputs and outputs, then recombined against expected.
std::vector<Row> rows_of(std::string_view op, const Counterexample& example);

}  // namespace shardcheck::views
