#include "search/minimise.h"

#include <rapidcheck/Seq.h>
#include <rapidcheck/seq/Create.h>
#include <rapidcheck/seq/Transform.h>
#include <rapidcheck/shrinkable/Create.h>
#include <rapidcheck/shrinkable/Operations.h>
#include <rapidcheck/shrinkable/Transform.h>

#include <memory>

namespace shardcheck {
namespace {

/// A case, and the move that led to it. Its shrinks go on from there, since starting over after
/// each success would be quadratic.
struct Position {
  Case example;
  size_t kind = 0;
  size_t move = 0;
  /// The moves of that kind, if they are still those of this case.
  std::shared_ptr<const Moves> moves;
};
using SharedPosition = std::shared_ptr<const Position>;

/// The cases that one move leads to: first by the rest of the same kind, then by the other kinds.
class Shrinks {
 public:
  Shrinks(SharedPosition from, const Schema& schema, std::shared_ptr<const Minimising> minimising)
      : from_(std::move(from)), schema_(&schema), minimising_(std::move(minimising)) {}

  rc::Maybe<SharedPosition> operator()() {
    const auto kinds = move_catalogue();
    const size_t kinds_to_try = kinds.size() - (minimising_->retries ? 0 : from_->kind);
    for (; kinds_tried_ < kinds_to_try; ++kinds_tried_, moves_tried_ = 0, moves_.reset()) {
      const size_t kind = (from_->kind + kinds_tried_) % kinds.size();
      if (kinds[kind].simplify == nullptr || (kinds[kind].aspect & minimising_->aspects) == 0)
        continue;
      if (auto next = next_of(kind)) return next;
    }
    return rc::Nothing;
  }

 private:
  SharedPosition next_of(size_t kind) {
    const MoveKind& row = move_catalogue()[kind];
    const Case& example = from_->example;
    if (!moves_ && kinds_tried_ == 0) moves_ = from_->moves;
    if (!moves_) moves_ = std::make_shared<const Moves>(row.simplify(example, *schema_));
    const size_t first = kinds_tried_ == 0 ? from_->move : 0;
    const size_t end = moves_->size() + (minimising_->retries ? first : 0);
    while (first + moves_tried_ < end && minimising_->has_budget()) {
      const size_t move = (first + moves_tried_++) % moves_->size();
      Case simpler = example;
      if (!(*moves_)[move](simpler) || simpler == example || !minimising_->is_valid(simpler))
        continue;
      // There are thousands of moves of values, and no value changes which they are.
      return std::make_shared<const Position>(
          Position{std::move(simpler), kind, move, row.aspect == kValues ? moves_ : nullptr});
    }
    return nullptr;
  }

  SharedPosition from_;
  const Schema* schema_;
  std::shared_ptr<const Minimising> minimising_;
  size_t kinds_tried_ = 0;
  size_t moves_tried_ = 0;
  std::shared_ptr<const Moves> moves_;
};

}  // namespace

rc::Shrinkable<Case> shrinkable(Case example, const Schema& schema, const Minimising& minimising) {
  auto tree = rc::shrinkable::shrinkRecur(
      std::make_shared<const Position>(Position{std::move(example)}),
      [&schema, shared = std::make_shared<const Minimising>(minimising)](
          const SharedPosition& from) { return rc::makeSeq<Shrinks>(from, schema, shared); });
  return rc::shrinkable::map(std::move(tree), [](const SharedPosition& at) { return at->example; });
}

Case minimise(Case example, const Schema& schema, const std::function<bool(const Case&)>& satisfies,
              const Minimising& minimising) {
  return rc::shrinkable::findLocalMin(shrinkable(std::move(example), schema, minimising), satisfies)
      .first;
}

}  // namespace shardcheck
