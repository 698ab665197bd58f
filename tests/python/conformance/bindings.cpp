#include <nanobind/stl/pair.h>

#include "engine/trial/regimes.h"
#include "kernels/builtin.h"
#include "mesh/decompose.h"
#include "op/operator.h"
#include "python/bindings/casters.h"

// What the tests need to compare the built-in kernels with PyTorch's. A developer's build adds it
// to the extension module.

namespace shardcheck {
namespace {

/// One run of a kernel: its inputs, and the call if its sizes were made local.
using Run = std::pair<Tensors, std::optional<Call>>;

/// Two rounds of the engine's regimes: one the same for all inputs, one mixed.
constexpr int kAttempts = 32;

/// Mostly a shard of a dimension of `size`, so that operands are often cut to fit each other.
Placement draw_placement(const Tensor& tensor, int64_t size, Random& random) {
  const int first = static_cast<int>(random.below(std::max(tensor.ndim(), 1)));
  for (int step = 0; step < tensor.ndim(); ++step) {
    const int dim = (first + step) % tensor.ndim();
    if (random.one_in(8) != (tensor.size(dim) == size)) return Placement::shard(dim);
  }
  const Reduction reduction =
      random.pick({Reduction::Sum, Reduction::Avg, Reduction::Min, Reduction::Max});
  const bool partial = random.one_in(2) && can_reduce(reduction, tensor.dtype());
  return partial ? Placement::partial(reduction) : Placement::replicate();
}

Rule draw_rule(TensorList inputs, TensorList results, Random& random) {
  const Shape shape = inputs.empty() ? Shape() : random.pick(inputs).shape();
  const int64_t size = shape.empty() || random.one_in(4) ? -1 : random.pick(shape);
  Rule rule;
  for (const Tensor& input : inputs) rule.inputs.push_back({draw_placement(input, size, random)});
  for (const Tensor& result : results) {
    rule.outputs.emplace_back(Layout{draw_placement(result, size, random)});
  }
  return rule;
}

/// The runs of the first and the last rank, whose shard is the short or empty one.
void add_local_runs(const Operator& op, const Call& call, const Domain& domain, TensorList inputs,
                    TensorList results, Random& random, std::vector<Run>& runs) {
  const Mesh mesh = {random.between(2, 4)};
  const Rule rule = draw_rule(inputs, results, random);
  std::vector<Tensors> shares(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    decompose(inputs[i], rule.inputs[i], mesh, domain.share_limits(i), random, shares[i]);
  }
  for (const int rank : {0, mesh.ranks() - 1}) {
    Tensors locals;
    for (size_t i = 0; i < inputs.size(); ++i) {
      locals.push_back(local_of(shares[i], rule.inputs[i], mesh, rank));
      if (!domain.is_defined(i, locals.back())) return;
    }
    runs.emplace_back(std::move(locals), op.localize({call, mesh, rule, results, nullptr}, rank));
  }
}

std::vector<Run> draw_runs(const Operator& op, const Call& call, uint64_t seed, int trials) {
  const std::shared_ptr<Kernel> kernel = op.bind(call);
  Domain domain(call);
  Random random(seed);
  std::vector<Run> runs;
  for (int trial = 0; trial < trials;) {
    Tensors inputs;
    Tensors results;
    draw_inputs(domain, random.below(kAttempts), random, inputs);
    const bool accepted = static_cast<bool>(kernel->run(inputs, results));
    if (domain.avoid_undefined_casts(call, results)) continue;
    runs.emplace_back(inputs, std::nullopt);
    if (!accepted) break;
    add_local_runs(op, call, domain, inputs, results, random, runs);
    ++trial;
  }
  return runs;
}

}  // namespace

void bind_conformance(nb::module_& module) {
  nb::class_<Draw>(module, "Draw")
      .def(nb::init<uint64_t, int>(), "seed"_a, "scale"_a = Draw::kFullScale);
  nb::borrow<nb::class_<Operator>>(nb::type<Operator>())
      .def("generate", &Operator::generate, "draw"_a)
      .def("tie_dim", &Operator::tie_dim, "call"_a, "output"_a);
  nb::borrow<nb::class_<Registry>>(nb::type<Registry>())
      .def("names", &Registry::names)
      .def_static(
          "builtin", []() -> const Registry& { return kernels::builtin_registry(); },
          nb::rv_policy::reference);

  module.def("format_call", [](const Call& call) { return to_string(call); }, "call"_a);
  module.def("draw_runs", draw_runs, "op"_a, "call"_a, "seed"_a, "trials"_a,
             "Runs like the engine's, for comparing two kernels: full inputs and ranks' locals,\n"
             "each with the call if its sizes were made local.");
  module.def("poison_new_tensors", poison_new_tensors, "enabled"_a);
}

}  // namespace shardcheck
