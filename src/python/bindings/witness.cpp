#include "python/bridge/witness.h"

#include <nanobind/stl/map.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "python/bindings/casters.h"

namespace shardcheck {
namespace {

/// A note that this process shares with those that it forks.
std::shared_ptr<Note> shared_note() {
  void* memory =
      mmap(nullptr, sizeof(Note), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category());
  return {new (memory) Note, [](Note* note) { munmap(note, sizeof(Note)); }};
}

/// A worker may have died halfway through a character.
nb::str call_in(const Note& note) {
  const auto size = std::ranges::find(note.call, 0) - note.call.begin();
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(note.call.data(), size, "replace"));
}

}  // namespace

void bind_witness(nb::module_& module) {
  nb::enum_<Stage>(module, "Stage")
      .value("full", Stage::Full)
      .value("sampling", Stage::Sampling)
      .value("ranks", Stage::Ranks)
      .value("empty_shard", Stage::EmptyShard);

  nb::class_<Note>(module, "Note", "The call that a forked worker last ran.")
      .def_static("shared", shared_note)
      .def_ro("runs", &Note::runs)
      .def_prop_ro("stage", [](const Note& self) { return self.stage; })
      .def_prop_ro("call", call_in)
      .def("clear", [](Note& self) { self = {}; });

  module.def("set_witness", set_witness, "note"_a, "crashed"_a, "avoids_empty_shards"_a,
             "Has each kernel write to `note`, which must outlive them.");
  module.def("announce", nb::overload_cast<const std::string&>(announce), "what"_a,
             "Notes what is about to run outside any `Kernel`. False if it is to be left out.");
  module.def("announce", nb::overload_cast<const Operator&, const Call&>(announce), "op"_a,
             "call"_a);
}

}  // namespace shardcheck
