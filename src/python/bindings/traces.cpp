#include <nanobind/stl/set.h>

#include "op/trace.h"
#include "python/bindings/casters.h"

namespace shardcheck {

void bind_traces(nb::module_& module) {
  using Step = Trace::Step;
  nb::class_<Step>(module, "Step", "One operator call of a trace. See op/trace.h.")
      .def(nb::init<std::string, Call, std::vector<int>, std::vector<TensorSpec>, std::string,
                    std::string, int>(),
           "op"_a, "call"_a, "operands"_a, "results"_a, "module"_a = "", "file"_a = "",
           "line"_a = 0)
      .def_ro("op", &Step::op)
      .def_ro("call", &Step::call, nb::rv_policy::copy)
      .def_ro("operands", &Step::operands)
      .def_ro("results", &Step::results, nb::rv_policy::copy)
      .def_ro("module", &Step::module)
      .def_ro("file", &Step::file)
      .def_ro("line", &Step::line);

  nb::class_<Trace>(module, "Trace")
      .def(nb::init<std::vector<Step>, std::vector<double>>(), "steps"_a, "literals"_a);
  module.attr("CLOSED_OVER") = Trace::kClosedOver;

  nb::class_<ShadowLog>(module, "ShadowLog", "See op/trace.h.")
      .def(nb::init<>())
      .def_rw("nudge", &ShadowLog::nudge)
      .def_rw("nudge_size", &ShadowLog::nudge_size)
      .def_rw("close_call", &ShadowLog::close_call)
      .def_rw("strayed", &ShadowLog::strayed)
      .def_rw("diverted", &ShadowLog::diverted)
      .def_rw("undefined", &ShadowLog::undefined)
      .def(
          "leak",
          [](ShadowLog& self, DType dtype) { self.precision = coarser(self.precision, dtype); },
          "dtype"_a, "Notes that a value with this dtype's rounding got into the shadow.")
      .def(
          "rounds_to", [](ShadowLog& self, DType dtype) { self.dtypes.insert(dtype); }, "dtype"_a)
      .def_ro("dtypes", &ShadowLog::dtypes)
      .def_ro("precision", &ShadowLog::precision);
}

}  // namespace shardcheck
