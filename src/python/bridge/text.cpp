#include "python/bridge/text.h"

#include <fmt/format.h>

namespace shardcheck {

namespace nb = nanobind;

std::string text_of(nb::handle object) try {
  const nb::bytes bytes(nb::str(object).attr("encode")("utf-8", "backslashreplace"));
  return {bytes.c_str(), bytes.size()};
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
  return "(its __str__ raised)";
}

/// The `traceback` module reads source files, which is too slow for the many candidates that end
/// here.
std::string describe(const nb::python_error& error) {
  std::string text =
      fmt::format("{}: {}", text_of(nb::type_name(error.type())), text_of(error.value()));
  for (nb::object entry = error.traceback(); entry.is_valid() && !entry.is_none();
       entry = entry.attr("tb_next")) {
    const nb::object frame = entry.attr("tb_frame");
    const std::string package = text_of(frame.attr("f_globals").attr("get")("__name__"));
    if (package.starts_with("shardcheck.")) continue;
    const nb::object code = frame.attr("f_code");
    text += fmt::format("\n  at {}:{} in {}", text_of(code.attr("co_filename")),
                        nb::cast<int>(entry.attr("tb_lineno")), text_of(code.attr("co_name")));
  }
  return text;
}

}  // namespace shardcheck
