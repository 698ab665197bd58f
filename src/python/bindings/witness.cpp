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
class SharedNote {
 public:
  SharedNote() {
    void* memory =
        mmap(nullptr, sizeof(Note), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category());
    note_ = new (memory) Note;
  }
  SharedNote(const SharedNote&) = delete;
  SharedNote& operator=(const SharedNote&) = delete;
  ~SharedNote() { munmap(note_, sizeof(Note)); }

  Note& get() const { return *note_; }

 private:
  Note* note_;
};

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

  nb::class_<SharedNote>(module, "Note", "The call that a forked worker last ran.")
      .def(nb::init<>())
      .def_prop_ro("runs", [](const SharedNote& self) { return self.get().runs; })
      .def_prop_ro("stage", [](const SharedNote& self) { return self.get().stage; })
      .def_prop_ro("call", [](const SharedNote& self) { return call_in(self.get()); })
      .def("clear", [](const SharedNote& self) { self.get() = {}; });

  module.def(
      "set_witness",
      [](const SharedNote& note, std::map<std::string, std::string> crashed,
         bool avoids_empty_shards) {
        set_witness(note.get(), std::move(crashed), avoids_empty_shards);
      },
      "note"_a, "crashed"_a, "avoids_empty_shards"_a,
      "Has each kernel write to `note`, which must outlive them.");
  module.def("announce", nb::overload_cast<const std::string&>(announce), "what"_a,
             "Notes what is about to run outside any `Kernel`. False if it is to be left out.");
  module.def("announce", nb::overload_cast<const Operator&, const Call&>(announce), "op"_a,
             "call"_a);
}

}  // namespace shardcheck
