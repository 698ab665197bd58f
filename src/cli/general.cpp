#include "cli/general.h"

#include <algorithm>

#include "base/error.h"
#include "cli/files.h"
#include "kernels/builtin.h"
#include "report/listing.h"

namespace shardcheck {

const rules::Library& builtin_library() {
  static const rules::Library kLibrary = rules::builtin_library(kernels::builtin_registry());
  return kLibrary;
}

rules::Library read_library(const std::vector<std::string>& paths, const Registry& registry) {
  rules::Library library;
  for (const std::string& path : paths) {
    const RuleListing listing = parse_listing(read_text(path), path);
    library.add(listing.general, path, registry);
    if (library.operators().empty() && !listing.pinned.empty()) {
      throw InputError(path + ": it has rules for single calls only, and general ones are needed");
    }
  }
  return library;
}

rules::Inference infer_rules(const Operator& op, std::span<const Observation> observations,
                             const Settings& settings) {
  rules::Effort effort;
  effort.variations = settings.calls / 2;
  effort.final_attacks = std::max(effort.final_attacks, effort.variations);
  return rules::infer(op, observations, settings, effort);
}

}  // namespace shardcheck
