#include "op/binding.h"
#include "python/bindings/casters.h"

namespace shardcheck {

void bind_schemas(nb::module_& module) {
  nb::class_<Parameter>(module, "Parameter")
      .def_ro("name", &Parameter::name)
      .def_ro("keyword_only", &Parameter::keyword_only)
      .def_prop_ro(
          "type", [](const Parameter& self) { return self.type.name; },
          "As the schema spells it, without `[]` and `?`: 'Tensor', 'SymInt'.")
      .def_prop_ro("is_list", [](const Parameter& self) { return self.type.list; })
      .def_prop_ro("is_optional", [](const Parameter& self) { return self.type.optional; })
      .def_prop_ro("is_mutated", [](const Parameter& self) { return self.type.mutated; });

  nb::class_<Schema>(module, "Schema")
      .def_static("parse", parse_schema, "text"_a)
      .def_rw("name", &Schema::name)
      .def_ro("text", &Schema::text)
      .def_ro("parameters", &Schema::parameters)
      .def_ro("returns", &Schema::returns)
      .def("bind", bind_call, "given"_a, "The call with every parameter, in order and typed.")
      .def("abridge", abridge, "call"_a, "A bound call without the arguments at their defaults.");

  module.def(
      "tensors_of",
      [](const Call& call) {
        std::vector<TensorSpec> tensors;
        for (const TensorSpec* tensor : call.tensors()) tensors.push_back(*tensor);
        return tensors;
      },
      "call"_a, "The tensor inputs in the order that a rule lists them.");
}

}  // namespace shardcheck
