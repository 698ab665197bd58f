#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "search/traits.h"

namespace shardcheck::traits {

using Names = std::vector<std::string>;

/// What the traits of one line of the catalogue have in common. See `Trait`.
struct Row {
  /// Beside `kCoverage`, which a weight or an oddity implies.
  Uses uses = 0;
  double cost = 1;
  float weight = 0;
  Oddity oddity = Oddity::None;
};

constexpr Row for_guards(double cost) { return {kGuards, cost}; }
constexpr Row for_coverage(float weight, Oddity oddity = Oddity::None) {
  return {.weight = weight, .oddity = oddity};
}
inline constexpr Uses kCausesAndGuards = kCauses | kGuards;

/// The weight of a trait that most calls should have, and of one that few need.
inline constexpr float kCommon = 3;
inline constexpr float kSeldom = 0.3F;

/// An operator's parameters, by what a guard can ask of them.
struct Parameters {
  explicit Parameters(const Schema& schema);

  Names tensors, optionals, flags, scalars, integers, dims, lists, size_lists, dtypes, strings;
  /// The first tensor, if there is one, and the rest.
  Names first, later;
  /// The first tensor that holds data, which dims and sizes most likely refer to, and the rest that
  /// the operator reads.
  Names lead, others;
  /// The word `inputs`, which stands for all tensors, if there are several and none has that name.
  Names inputs;
};

/// Each form with each of `firsts` for {0} and each of `seconds` for {1}. If the two are one list,
/// each pair of different names comes once.
Names fill_in(std::initializer_list<std::string_view> forms, const Names& firsts,
              const Names& seconds);

/// A resolved expression with the variable `d`. Nothing if a name of the user's does not fit into
/// it, as a parameter called `not` or `d`, or if it is past the parser's limits.
std::optional<rules::Expr> read_expression(const std::string& text, const Schema& schema);

/// Collects the traits of one operator.
class Catalogue : public Parameters {
 public:
  Catalogue(const Schema& schema, Uses uses, bool on_dims)
      : Parameters(schema), schema(schema), uses_(uses), on_dims_(on_dims) {}

  /// Guards, as `fill_in` makes them. Of equal costs, the earlier is preferred.
  void add(const Row& row, std::initializer_list<std::string_view> forms,
           const Names& firsts = {""}, const Names& seconds = {" "});
  void add(const Row& row, std::string text, Trait::Test test);

  const Parameter& parameter(const std::string& name) const { return *schema.find(name); }
  size_t position(const std::string& name) const {
    return &parameter(name) - schema.parameters.data();
  }

  const Schema& schema;
  std::vector<Trait> traits;

 private:
  bool wants(const Row& row) const;

  Uses uses_;
  bool on_dims_;
};

/// A test of whether any item of an argument passes `test`.
template <class Test>
Trait::TestOf<Call> any_item(size_t position, Test test) {
  return [=](const Call& call) {
    bool found = false;
    for_each_leaf(call.args[position].value,
                  [&](const Value& item) { found = found || test(item); });
    return found;
  };
}

void add_dims(Catalogue& c);
void add_shapes(Catalogue& c);
void add_arguments(Catalogue& c, const KnownValues& values);
void add_dtypes(Catalogue& c);
void add_placements(Catalogue& c);

/// The traits of a `Vocabulary`.
std::vector<Trait> catalogue(const Operator& op, const KnownValues& values, Uses uses,
                             bool on_dims);

}  // namespace shardcheck::traits
