#pragma once

#include <functional>

#include "engine/verdict.h"
#include "op/operator.h"
#include "parallel/origin.h"
#include "parallel/values.h"

namespace shardcheck::parallel {

/// The trials of a model, each of which runs it on every rank. They meet each kind of value twice.
inline constexpr int kDefaultModelTrials = 12;

/// A model's training step, as an operator whose full call is the plain model and whose ranks run
/// the parallel one. The ranks label their outputs.
struct Model {
  /// One for each tensor of the call: the data first, then weights and cotangents.
  std::vector<ModelInput> inputs;
  /// The name and kind of each output.
  std::vector<WrongTensor> outputs;
  /// As a sentence names them: "`tp`".
  std::vector<std::string> axes;
  std::vector<ModuleName> modules;
  /// Runs both sides again on these full inputs and `locals[input][rank]`.
  std::function<std::optional<Recordings>(const Tensors&, const std::vector<Tensors>&)> record;
};

/// `rule` lays out the data and the outputs, as the user wrote it. A counterexample has a `fault`.
Judgement check(const Operator& step, const Model& model, const Call& call, const Mesh& mesh,
                const Rule& rule, const Settings& settings);

/// "wrong values", "wrong gradient" or "raises".
std::string kind_of(const Counterexample& example);
/// The counterexample as a report keeps it: with the data if that is small, and without weights,
/// cotangents and outputs.
Counterexample abridged(const Counterexample& example, const Rule& rule);

}  // namespace shardcheck::parallel
