#include "language/lookalikes.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "mesh/rule.h"

namespace shardcheck::rules {
namespace {

constexpr std::array<std::string_view, 3> kPlacementNames = {"shard", "partial", "replicate"};

/// `Psum`, `ShardDim0`: nobody calls a dimension so.
bool names_placement(const Expr* word) {
  const std::string name = lowercase(word->name);
  const auto placement = find_placement(name);
  return (placement && placement->is_partial()) || name.ends_with("partial") ||
         name == "unreduced" ||
         std::ranges::any_of(kPlacementNames, [&](auto head) { return name.starts_with(head); });
}

/// `sum`, `sume`, `add`, `maximum`.
bool resembles_reduction(std::string_view word) {
  constexpr std::array<std::string_view, 8> kWords = {"sum", "avg",  "min",  "max",
                                                      "add", "mean", "prod", "product"};
  return std::ranges::any_of(kWords, [&](std::string_view other) {
    return lowercase(word).starts_with(other) || edit_distance(word, other) <= 1;
  });
}

/// `S`, `RS0`, `s1`, `Psm`, `sum`, `parital`: a placement unless it stands among plain factors.
bool resembles_placement(const Expr* word) {
  constexpr std::array<std::string_view, 7> kOtherWords = {"rep",       "repl", "split", "part",
                                                           "broadcast", "mean", "prod"};
  const std::string& name = word->name;
  if (name.find_first_of("RSP_") == 0) return true;
  if (name.size() == 1) return false;
  const bool coded = name.find_first_of("rsp") == 0 &&
                     (name.find_first_of("0123456789") != std::string::npos ||
                      name.find_first_not_of("rsp") == std::string::npos || name[1] == '_');
  const auto is_near = [&](std::string_view other) { return edit_distance(name, other) <= 1; };
  return coded || find_reduction(name) || std::ranges::count(kOtherWords, lowercase(name)) != 0 ||
         std::ranges::any_of(kPlacementNames, is_near) || is_near("psum") ||
         (name[0] == 'p' && resembles_reduction(name.substr(1)));
}

}  // namespace

const Expr* find_lookalike(const std::vector<std::vector<const Expr*>>& tensors) {
  // A placement stands alone, so `B S H` has factors, while `S0 R` may lack a comma.
  const bool has_plain_factors = std::ranges::any_of(tensors, [](const auto& words) {
    return words.size() > 1 && !std::ranges::all_of(words, resembles_placement);
  });
  for (const auto& words : tensors) {
    if (words.size() == 2 && lowercase(words[0]->name) == "p" &&
        resembles_reduction(words[1]->name)) {
      return words[0];
    }
    for (const Expr* word : words) {
      if (names_placement(word) || (!has_plain_factors && resembles_placement(word))) return word;
    }
  }
  return nullptr;
}

}  // namespace shardcheck::rules
