#pragma once

#include <bitset>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "language/functions.h"
#include "language/syntax.h"
#include "op/operator.h"
#include "search/bits.h"
#include "search/case.h"
#include "search/coverage.h"
#include "search/placements.h"
#include "search/roles.h"

namespace shardcheck {

/// What a trait is good for. A vocabulary has only those of the uses that are asked for.
enum Use : uint8_t {
  /// Picking varied cases.
  kCoverage = 1 << 0,
  /// Telling when a system fails.
  kCauses = 1 << 1,
  /// The guards of general rules.
  kGuards = 1 << 2,
  /// Telling when a kernel crashes, as one with a buffer of fixed size does past some bound.
  kBounds = 1 << 3,
};
using Uses = unsigned;

/// The ways in which a call is out of the ordinary. Each may send a system down another path, and
/// so hide what the call's other traits would show.
enum class Oddity : uint8_t {
  None,
  DType,
  MixedDTypes,
  DTypeArgument,
  Infinity,
  NumberAsTensor,
  SizeOne,
  SeveralOnes,
  ManyDims,
  OtherNdim,
  Broadcast,
  OtherSize,
  /// A flag or a number is not at its default. These are counted one by one.
  Argument,
};

struct Oddities {
  std::bitset<static_cast<size_t>(Oddity::Argument)> kinds;
  int arguments = 0;
};

/// Something that may be said of a case, such as `alpha < 0` or `not even(self, d)`.
struct Trait {
  /// For people, and for stored reports to compare. No code reads it back.
  std::string text;
  /// Of two that tell as much, the cheaper is taken. A broad and common one costs about 1.
  double cost = 1;
  /// How often it should turn up among varied cases; 0 if that does not matter.
  float weight = 0;
  Oddity oddity = Oddity::None;

  /// What decides it: an expression of the rule language, in which `d` is a dimension...
  rules::Expr guard;
  /// ...or, for what that language has no words for, a test of the call or of its placements.
  template <class Subject>
  using TestOf = std::function<bool(const Subject&)>;
  using Test = std::variant<None, TestOf<Call>, TestOf<Cuts>>;
  Test test;
};

/// The traits that a case has, by their positions in a vocabulary.
using Traits = Bits;

/// All that may be said of the cases of one operator. One thread uses it at a time.
class Vocabulary {
 public:
  /// `values` has those of string arguments. With `on_dims` it has the traits that speak of
  /// the dimension `d`.
  Vocabulary(const Operator& op, const KnownValues& values, Uses uses, bool on_dims = false);

  Vocabulary(const Vocabulary&) = delete;
  Vocabulary& operator=(const Vocabulary&) = delete;
  ~Vocabulary() = default;

  size_t size() const { return traits_.size(); }
  const Trait& operator[](size_t trait) const { return traits_[trait]; }

  Traits traits_of(const Case& example) const {
    return of_call(example.call, example.mesh) |
           of_placements(example.call, example.mesh, example.inputs);
  }
  Traits of_call(const Call& call, const Mesh& mesh, int d = 0) const;
  Traits of_placements(const Call& call, const Mesh& mesh, const Inputs& inputs) const;

  Features features(const Traits& traits) const;
  Oddities oddities(const Traits& traits) const;
  std::vector<std::string> texts(const Traits& traits) const;

 private:
  /// The guards share most of their parts, such as `size(self, 0)`, so each is evaluated once.
  struct Node {
    const rules::Expr* expr;
    std::array<uint32_t, 2> args;
  };

  template <class Subject>
  Traits passed_by(const Subject& subject) const;

  Schema schema_;
  std::vector<Trait> traits_;
  std::vector<Node> nodes_;
  /// For each trait with a guard, the trait and its node.
  std::vector<std::pair<uint32_t, uint32_t>> roots_;
  /// The traits that have a test.
  std::vector<uint32_t> tested_;
  std::vector<uint32_t> ids_;
  mutable std::vector<rules::Datum> values_;
};

}  // namespace shardcheck
