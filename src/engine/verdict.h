#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/model_fault.h"
#include "engine/set_aside.h"
#include "engine/settings.h"
#include "mesh/rule.h"
#include "op/call.h"

namespace shardcheck {

enum class Verdict : uint8_t { Holds, Refuted, Inconclusive, Error };

enum class Reason : uint8_t {
  Values,
  /// The outputs have the wrong shape, dtype or number.
  Shape,
  /// An output cannot have the placement, or its pieces add up but are not cut as claimed.
  Layout,
  /// A rank's kernel rejected its locals.
  Error,
};

/// Inputs on which a rule fails, and what came of them.
struct Counterexample {
  /// Every tensor has its `values`. The engine gives and takes it bound.
  Call call;
  Mesh mesh;
  /// For an operator that labels its own outputs, these are the labels.
  Rule rule;
  /// `locals[input][rank]`, before any rewrite.
  std::vector<Tensors> locals;

  Reason reason = Reason::Values;
  /// `outputs[rank][output]`; a rank that did not finish has none.
  std::vector<Tensors> outputs;
  Tensors expected;
  /// The ranks' outputs recombined, where they can be.
  std::vector<std::optional<Tensor>> actual;
  /// The first output that is wrong, and for `Reason::Values` the row-major positions in it.
  size_t output = 0;
  std::vector<int64_t> wrong;
  /// The name in that output's label. Reports omit it.
  std::string output_name;
  /// One sentence on what went wrong.
  std::string message;
  /// For a model, what is wrong with each wrong output. Reports have `fault` in its place.
  std::map<size_t, std::string> complaints;
  std::optional<ModelFault> fault;
  /// The lines of the program, if it takes more than the call to go wrong.
  std::vector<std::string> program;

  /// The call before it had values, whose ranges and fixed values bind shrinking. Reports omit it.
  std::optional<Call> origin;
  /// What it exceeds, and must exceed as it shrinks. Reports omit it too.
  Tolerance tolerance;
};

/// How many numbers the counterexample holds.
inline int64_t numbers_in(const Counterexample& example) {
  int64_t numbers = std::ssize(example.wrong);
  const auto add = [&](const Tensors& tensors) {
    for (const Tensor& tensor : tensors) numbers += tensor.cell_count();
  };
  for (const TensorSpec* input : example.call.tensors()) numbers += numel(input->shape);
  for (const auto& actual : example.actual) numbers += actual ? actual->cell_count() : 0;
  std::ranges::for_each(example.locals, add);
  std::ranges::for_each(example.outputs, add);
  add(example.expected);
  return numbers;
}

struct Judgement {
  Rule rule;
  Verdict verdict = Verdict::Inconclusive;
  /// Informative trials, the refuting one included.
  int trials = 0;
  /// Why the verdict is inconclusive or an error.
  std::string message;
  std::optional<Counterexample> counterexample;
  SetAsideCounts set_aside;
};

/// What trials on one pinned call showed.
struct Findings {
  std::vector<Judgement> rules;
  /// Why nothing could be judged; there are then no rules.
  std::string error;
  /// Outputs that were judged on shape and dtype alone, being random or uninitialised.
  std::vector<size_t> shape_only;

  /// In discovery: the combinations of input placements that ran, those that the budget left out,
  /// and the Partial placements of bool tensors that were filtered.
  int64_t tried = 0;
  int64_t skipped = 0;
  int64_t bool_partials = 0;
};

}  // namespace shardcheck
