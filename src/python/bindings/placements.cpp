#include <nanobind/operators.h>

#include "mesh/rule.h"
#include "mesh/shards.h"
#include "python/bindings/casters.h"

namespace shardcheck {
namespace {

/// Equality, hashing and printing, all by the text that reports use.
template <class T>
void behave_as_text(nb::class_<T>& type) {
  type.def(nb::self == nb::self, nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](const T& self) { return nb::hash(nb::cast(to_string(self))); })
      .def("__repr__", [](const T& self) { return to_string(self); });
}

}  // namespace

void bind_placements(nb::module_& module) {
  nb::enum_<Reduction>(module, "Reduction")
      .value("sum", Reduction::Sum)
      .value("avg", Reduction::Avg)
      .value("min", Reduction::Min)
      .value("max", Reduction::Max)
      .value("product", Reduction::Product)
      .value("norm", Reduction::Norm);

  nb::class_<Placement> placement(module, "Placement");
  placement.def_static("replicate", Placement::replicate)
      .def_static("shard", Placement::shard, "dim"_a, "split_factor"_a = 1)
      .def_static("partial", Placement::partial, "reduction"_a, "order"_a = 0.0)
      .def_prop_ro("is_replicate", &Placement::is_replicate)
      .def_prop_ro("is_shard", &Placement::is_shard)
      .def_prop_ro("is_partial", &Placement::is_partial)
      .def_ro("dim", &Placement::dim)
      .def_ro("split_factor", &Placement::split_factor)
      .def_ro("reduction", &Placement::reduction)
      .def_ro("order", &Placement::order);
  behave_as_text(placement);

  nb::class_<Rule> rule(module, "Rule");
  rule.def(nb::init<std::vector<Layout>, std::vector<std::optional<Layout>>>(), "inputs"_a,
           "outputs"_a)
      .def_static("parse", parse_rule, "text"_a)
      .def_ro("inputs", &Rule::inputs)
      .def_ro("outputs", &Rule::outputs)
      .def_prop_ro("axes", axes_of);
  behave_as_text(rule);

  module.def("local_shape", local_shape, "shape"_a, "layout"_a, "mesh"_a, "rank"_a);
  module.def("parse_mesh", parse_mesh, "text"_a);
}

}  // namespace shardcheck
