#include <nanobind/stl/function.h>

#include "calls/explore.h"
#include "calls/miniature.h"
#include "calls/outputs.h"
#include "python/bindings/casters.h"
#include "search/probe.h"

namespace shardcheck {

void bind_calls(nb::module_& module) {
  nb::class_<Case>(module, "Case")
      .def(nb::init<Call, Mesh, Inputs>(), "call"_a, "mesh"_a, "inputs"_a)
      .def_ro("call", &Case::call)
      .def_ro("mesh", &Case::mesh)
      .def_ro("inputs", &Case::inputs);

  nb::class_<Sampling>(module, "Sampling")
      .def(nb::init<uint64_t, int, std::vector<DType>>(), "seed"_a, "count"_a,
           "dtypes"_a = nb::tuple())
      .def_ro("seed", &Sampling::seed)
      .def_ro("count", &Sampling::count)
      .def_ro("dtypes", &Sampling::dtypes, nb::rv_policy::copy);

  module.def(
      "explore",
      [](const Operator& op, const Sampling& sampling, std::vector<Call> declared,
         std::vector<Call> observed, bool unchecked, bool is_anchor) {
        return explore(op, {std::move(declared), std::move(observed), unchecked, is_anchor},
                       sampling);
      },
      "op"_a, "sampling"_a, nb::kw_only(), "declared"_a = nb::tuple(), "observed"_a = nb::tuple(),
      "unchecked"_a = false, "is_anchor"_a = false,
      "Calls that the kernel accepts, mutated from the examples.");
  module.def(
      "settle",
      [](const Operator& op, Call call, int64_t most_elements) -> std::optional<Call> {
        Expected<Call> settled = settle(op, std::move(call), most_elements);
        return settled ? std::optional(std::move(*settled)) : std::nullopt;
      },
      "op"_a, "call"_a, "most_elements"_a,
      "The call with the ranges that its result needs to be finite; None if it is rejected.");
  module.def("miniature", miniature, "schema"_a, "real"_a, "settle"_a,
             "The smallest case like `real` whose call `settle` takes. Raises `InputError`.");
  module.def("is_out_variant", is_out_variant, "op"_a, "functional"_a);
  module.def("with_outputs", with_outputs, "op"_a, "functional"_a, "calls"_a);
  module.def("probe_values", probe_values, "call"_a);
}

}  // namespace shardcheck
