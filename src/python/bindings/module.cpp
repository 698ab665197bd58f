#include <nanobind/nanobind.h>

#include "base/error.h"

namespace shardcheck {

// Each is defined in the file of its name.
void bind_values(nanobind::module_& module);
void bind_placements(nanobind::module_& module);
void bind_schemas(nanobind::module_& module);
void bind_traces(nanobind::module_& module);
void bind_operators(nanobind::module_& module);
void bind_calls(nanobind::module_& module);
void bind_reports(nanobind::module_& module);
void bind_audit(nanobind::module_& module);
void bind_parallel(nanobind::module_& module);
void bind_cli(nanobind::module_& module);
void bind_witness(nanobind::module_& module);
// In tests/python/conformance/.
void bind_conformance(nanobind::module_& module);

}  // namespace shardcheck

NB_MODULE(_core, module) {
  using namespace shardcheck;
  module.doc() = "The C++ engine. This module is private to the package.";
  // Operators and registries in module globals outlive the check for leaks.
  nanobind::set_leak_warnings(false);
  const nanobind::exception<InputError> input_error(module, "InputError", PyExc_ValueError);

  bind_values(module);
  bind_placements(module);
  bind_schemas(module);
  bind_traces(module);
  bind_operators(module);
  bind_calls(module);
  bind_reports(module);
  bind_audit(module);
  bind_parallel(module);
  bind_cli(module);
  bind_witness(module);
#ifdef SHARDCHECK_CONFORMANCE
  bind_conformance(module);
#endif
}
