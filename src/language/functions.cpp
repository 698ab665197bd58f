#include "language/functions.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "base/text.h"
#include "language/dim_maps.h"
#include "mesh/shards.h"

namespace shardcheck::rules {
namespace {

using Args = const Datum*;

Datum truth(bool holds) { return Datum::of(holds ? 1 : 0); }

template <class Number>
Datum number(Number value) {
  return Datum::of(static_cast<double>(value));
}

double point(const Datum& datum) {
  return datum.numbers.low == datum.numbers.high ? datum.numbers.low : NAN;
}

bool is_symbol(const Datum& datum) {
  return datum.value != nullptr && (datum.value->is<std::string>() || datum.value->is<None>());
}

bool same_symbol(const Datum& a, const Datum& b) {
  return is_symbol(a) && is_symbol(b) &&
         lowercase(to_string(*a.value)) == lowercase(to_string(*b.value));
}

bool below(const Datum& a, const Datum& b) { return a.numbers.high < b.numbers.low; }
bool at_most(const Datum& a, const Datum& b) { return a.numbers.high <= b.numbers.low; }
bool equal(const Datum& a, const Datum& b) { return point(a) == point(b) || same_symbol(a, b); }

bool differ(const Datum& a, const Datum& b) {
  const auto is_literal_symbol = [](const Datum& x) {
    return is_symbol(x) && x.operand == nullptr;
  };
  if (is_literal_symbol(a) || is_literal_symbol(b)) return !same_symbol(a, b);
  return below(a, b) || below(b, a);
}

std::span<const Value> items_of(const Datum& list) {
  if (list.value == nullptr || !list.value->is<Value::List>()) return {};
  return list.value->as<Value::List>();
}

Datum item_at(std::span<const Value> items, int64_t index) {
  if (index < 0 || index >= std::ssize(items) || !items[index].is_number()) return {};
  return Datum::of(items[index].number());
}

Datum subscript(const Scope& /*scope*/, Args x) {
  const auto items = items_of(x[0]);
  const auto index = x[1].integer();
  return index ? item_at(items, *index < 0 ? *index + std::ssize(items) : *index) : Datum{};
}

/// Such lists have their items for the last dimensions, or one item for all.
Datum along(const Scope& scope, Args x) {
  const auto items = items_of(x[0]);
  const auto d = x[1].integer();
  if (!d) return {};
  return item_at(items, items.size() == 1 ? 0 : *d + std::ssize(items) - scope.shape().size());
}

/// `pad` has two items for each dimension, starting with the last.
Datum padded(const Scope& scope, Args x) {
  const auto d = x[0].integer();
  if (!d) return {};
  const auto pad = scope.list("pad").empty() ? scope.list("padding") : scope.list("pad");
  const int64_t first = 2 * int64_t{scope.shape().size() - 1 - *d};
  return truth(item_at(pad, first).is_true() || item_at(pad, first + 1).is_true());
}

bool is_member(const Datum& item, const Operand& list) {
  if (list.dims) {
    const auto d = item.integer();
    return d && *d >= 0 && *d < kMaxDims && (*list.dims >> *d & 1U) != 0;
  }
  bool found = false;
  if (list.value == nullptr) return found;
  for_each_leaf(*list.value, [&](const Value& leaf) {
    found |= leaf.is_number() && leaf.number() == point(item);
  });
  return found;
}

/// The size along a dimension, or the product of those that an argument names. The tensors of a
/// list line up at the back, as they do when they broadcast.
Datum size(const Scope& /*scope*/, Args x) {
  const Operand& tensors = *x[0].operand;
  const auto d = x[1].integer();
  const bool named = x[1].operand != nullptr && x[1].operand->dims;
  const uint32_t dims = named ? *x[1].operand->dims : 0;
  Datum sizes;
  for (const TensorSpec* tensor : tensors.tensors) {
    const Shape& shape = tensor->shape;
    if (named) {
      int64_t product = 1;
      for (int dim = 0; dim < shape.size(); ++dim)
        product *= (dims >> dim & 1U) != 0 ? shape[dim] : 1;
      sizes.numbers.include(static_cast<double>(product));
    } else if (d) {
      const int dim = shape.size() + (*d < 0 ? *d : *d - tensors.ndim);
      if (dim >= 0 && dim < shape.size()) sizes.numbers.include(static_cast<double>(shape[dim]));
    }
  }
  sizes.reach = sizes.numbers;
  return sizes;
}

Datum count_elements(const Scope& /*scope*/, Args x) {
  Datum counts;
  for (const TensorSpec* tensor : x[0].operand->tensors) {
    counts.numbers.include(static_cast<double>(numel(tensor->shape)));
  }
  counts.reach = counts.numbers;
  return counts;
}

Datum even(const Scope& scope, Args x) {
  return truth(std::fmod(point(size(scope, x)), scope.ranks()) == 0);
}

Datum reaches_all_ranks(double length, int ranks) {
  return truth(length > 0 && chunk(static_cast<int64_t>(length), ranks, ranks - 1).length > 0);
}

Datum no_empty_shard(const Scope& scope, Args x) {
  return reaches_all_ranks(point(size(scope, x)), scope.ranks());
}

Datum no_empty_shard_of_first(const Scope& scope, Args x) {
  const auto d = x[0].integer();
  if (!d || *d < 0 || *d >= scope.shape().size()) return {};
  return reaches_all_ranks(static_cast<double>(scope.shape()[*d]), scope.ranks());
}

Datum same_shape(const Scope& /*scope*/, Args x) {
  const auto& a = x[0].operand->tensors;
  const auto& b = x[1].operand->tensors;
  const auto is_alike = [&](const TensorSpec* tensor) { return tensor->shape == a[0]->shape; };
  return truth(!a.empty() && !b.empty() && std::ranges::all_of(a, is_alike) &&
               std::ranges::all_of(b, is_alike));
}

/// A batch is all dimensions but the last two. The first's broadcasts to the second's, or has
/// groups of its heads.
Datum batch_divides(const Scope& /*scope*/, Args x) {
  bool divides = !x[0].operand->tensors.empty() && !x[1].operand->tensors.empty();
  for (const TensorSpec* a : x[0].operand->tensors) {
    for (const TensorSpec* b : x[1].operand->tensors) {
      divides = divides && a->shape.size() == b->shape.size();
      for (int dim = 0; divides && dim < a->shape.size() - 2; ++dim)
        divides = a->shape[dim] > 0 && b->shape[dim] % a->shape[dim] == 0;
    }
  }
  return truth(divides);
}

/// An argument that is None has no dtype that could differ.
bool has_one_dtype(uint32_t classes) { return std::popcount(classes & (kNoneClass - 1)) <= 1; }

bool is_in_class(Args x) {
  const auto members = static_cast<uint32_t>(point(x[1]));
  const uint32_t classes = x[0].operand->classes;
  if (members == kNumberClass) return (classes & members) != 0;
  return classes != 0 && (classes & ~kNumberClass & ~members) == 0;
}

bool is_outside_class(Args x) {
  return (x[0].operand->classes & static_cast<uint32_t>(point(x[1]))) == 0;
}

MaybeDim dim_of(const Datum& datum) {
  const auto d = datum.integer();
  return d && *d >= 0 && *d < kMaxDims ? d : std::nullopt;
}

template <MaybeDim (*Map)(const Scope&, int)>
Datum mapped(const Scope& scope, Args x) {
  const MaybeDim from = dim_of(x[0]);
  const MaybeDim to = from ? Map(scope, *from) : std::nullopt;
  return to ? number(*to) : Datum{};
}

MaybeDim aligned_dim(const Scope& scope, Args x) {
  const MaybeDim d = dim_of(x[1]);
  return d ? aligned(scope, x[0].operand->ndim, *d) : std::nullopt;
}

Datum aligned_with(const Scope& scope, Args x) {
  const MaybeDim dim = aligned_dim(scope, x);
  return dim && *dim >= 0 ? number(*dim) : Datum{};
}

Datum broadcasts(const Scope& scope, Args x) {
  const MaybeDim dim = aligned_dim(scope, x);
  if (!dim) return {};
  return truth(*dim < 0 || point(size(scope, std::array{x[0], number(*dim)}.data())) == 1);
}

Datum new_size(const Scope& scope, Args x) {
  const auto shape = new_shape(scope);
  const MaybeDim d = dim_of(x[0]);
  return shape && d && *d < shape->size() ? number((*shape)[*d]) : Datum{};
}

template <class Operation>
Datum arithmetic(const Scope& /*scope*/, Args x) {
  Datum result = Datum::of(Operation()(point(x[0]), point(x[1])));
  for (const double a : {x[0].reach.low, x[0].reach.high}) {
    for (const double b : {x[1].reach.low, x[1].reach.high})
      result.reach.include(Operation()(a, b));
  }
  return result;
}

Datum negated(const Scope& /*scope*/, Args x) {
  Datum result = Datum::of(-point(x[0]));
  result.reach = {-x[0].reach.high, -x[0].reach.low};
  return result;
}

/// Whether the target's dtype takes the value without wrapping around, and so keeps its order. A
/// cast to bool keeps none.
Datum fits_in(const Datum& value, const Operand& target) {
  // Near the ends of int64, a double does not show a step across them.
  constexpr double kLargestFitting = 0x1p62;
  const auto holds = [&](DType dtype) {
    return (target.classes & class_of(dtype)) == 0 ||
           (value.reach.low >= std::max(lowest(dtype), -kLargestFitting) &&
            value.reach.high <= std::min(highest(dtype), kLargestFitting));
  };
  return truth((target.classes & class_of(DType::Bool)) == 0 &&
               std::ranges::all_of(kIntegerTypes, holds));
}

/// The windows of a convolution or a pooling along one dimension.
struct Windows {
  double span;
  double stride;
  double padding;
};

Windows windows_along(const Scope& scope, int d) {
  const auto item = [&](std::string_view name, double otherwise) {
    if (scope.list(name).empty()) return otherwise;
    const Datum list{.value = scope.call().find(name)};
    return point(along(scope, std::array{list, number(d)}.data()));
  };
  const Value* weight = scope.call().find("weight");
  const bool has_filter =
      weight != nullptr && weight->is<TensorSpec>() && d < weight->as<TensorSpec>().shape.size();
  const double kernel = item(
      "kernel_size", has_filter ? static_cast<double>(weight->as<TensorSpec>().shape[d]) : NAN);
  return {item("dilation", 1) * (kernel - 1) + 1, item("stride", kernel), item("padding", 0)};
}

/// Whether no window crosses from one shard of `d` to the next, and the ranks' windows are the
/// result's shards.
Datum tiled(const Scope& scope, Args x) {
  const MaybeDim d = dim_of(x[1]);
  if (!d) return {};
  const auto [span, stride, padding] = windows_along(scope, *d);
  const bool is_whole =
      stride == 1 || std::fmod(point(size(scope, x)), stride * scope.ranks()) == 0;
  return truth(padding == 0 && span <= stride && is_whole && no_empty_shard(scope, x).is_true());
}

/// The dimension of `self[indices] = values` that lines up with one of the indices', unless the
/// values are broadcast along it.
Datum gathered_in(const Scope& scope, Args x) {
  const MaybeDim d = dim_of(x[1]);
  const MaybeDim dim = d ? aligned_with_indices(scope, x[0].operand->ndim, *d) : std::nullopt;
  const bool spans = dim && point(size(scope, std::array{x[0], number(*dim)}.data())) > 1;
  return spans ? number(*dim) : Datum{};
}

/// With the sign of the divisor, as in Python.
double modulo(double a, double b) { return a - b * std::floor(a / b); }

using S = const Scope&;

constexpr auto kFunctions = std::to_array<Function>({
    {"or", "xx", [](S, Args x) { return truth(x[0].is_true() || x[1].is_true()); }},
    {"and", "xx", [](S, Args x) { return truth(x[0].is_true() && x[1].is_true()); }},
    {"not", "x", [](S, Args x) { return truth(!x[0].is_true()); }},
    {"==", "xx", [](S, Args x) { return truth(equal(x[0], x[1])); }},
    {"!=", "xx", [](S, Args x) { return truth(differ(x[0], x[1])); }},
    {"<", "xx", [](S, Args x) { return truth(below(x[0], x[1])); }},
    {">", "xx", [](S, Args x) { return truth(below(x[1], x[0])); }},
    {"<=", "xx", [](S, Args x) { return truth(at_most(x[0], x[1])); }},
    {">=", "xx", [](S, Args x) { return truth(at_most(x[1], x[0])); }},
    {"in", "xa", [](S, Args x) { return truth(is_member(x[0], *x[1].operand)); }},
    {"not in", "xa", [](S, Args x) { return truth(!is_member(x[0], *x[1].operand)); }},
    {"is", "ac", [](S, Args x) { return truth(is_in_class(x)); }},
    {"is not", "ac", [](S, Args x) { return truth(is_outside_class(x)); }},
    {"+", "xx", arithmetic<std::plus<>>},
    {"-", "xx", arithmetic<std::minus<>>},
    {"-", "x", negated},
    {"*", "xx", arithmetic<std::multiplies<>>},
    {"%", "xx", [](S, Args x) { return number(modulo(point(x[0]), point(x[1]))); }},
    {"[]", "ax", subscript},
    {"abs", "x", [](S, Args x) { return number(std::abs(point(x[0]))); }},
    {"pieces", "xx",
     [](S, Args x) { return number(std::max(1.0, std::ceil(point(x[0]) / point(x[1])))); }},
    {"finite", "x",
     [](S, Args x) { return truth(std::isfinite(x[0].numbers.high - x[0].numbers.low)); }},
    {"len", "a",
     [](S, Args x) { return is_symbol(x[0]) ? Datum{} : number(items_of(x[0]).size()); }},
    {"ndim", "t", [](S, Args x) { return number(x[0].operand->ndim); }},
    {"numel", "t", count_elements},
    {"size", "tx", size},
    {"even", "tx", even},
    {"no_empty_shard", "tx", no_empty_shard},
    {"no_empty_shard", "x", no_empty_shard_of_first},
    {"tiled", "tx", tiled},
    {"fits", "x", [](S scope, Args x) { return fits_in(x[0], scope.promoted()); }},
    {"fits", "xa", [](S, Args x) { return fits_in(x[0], *x[1].operand); }},
    {"same_shape", "tt", same_shape},
    {"batch_divides", "tt", batch_divides},
    {"same_dtype", "a", [](S, Args x) { return truth(has_one_dtype(x[0].operand->classes)); }},
    {"same_dtype", "aa",
     [](S, Args x) { return truth(has_one_dtype(x[0].operand->classes | x[1].operand->classes)); }},
    {"along", "ax", along},
    {"padded", "x", padded},
    {"new_size", "x", new_size},
    {"broadcasts", "tx", broadcasts},
    {"aligned", "tx", aligned_with},
    {"kept", "x", mapped<kept>},
    {"squeezed", "x", mapped<squeezed>},
    {"inserted", "x", mapped<inserted>},
    {"permuted", "x", mapped<permuted>},
    {"reshaped", "x", mapped<reshaped>},
    {"indexed", "x", mapped<indexed>},
    {"gathered", "x", mapped<gathered>},
    {"gathered", "tx", gathered_in},
});

uint32_t members_of(std::span<const DType> dtypes) {
  uint32_t members = 0;
  for (const DType dtype : dtypes) members |= class_of(dtype);
  return members;
}

}  // namespace

std::span<const Function> functions() { return kFunctions; }

std::optional<uint32_t> find_class(std::string_view name) {
  if (name == "none") return kNoneClass;
  if (name == "number") return kNumberClass;
  if (name == "float") return members_of(kFloatTypes);
  if (name == "integer" || name == "int") return members_of(kIntegerTypes);
  if (name == "small_int") return members_of(std::array{DType::UInt8, DType::Int8, DType::Int16});
  if (name == "small_float") return members_of(std::array{DType::Float16, DType::BFloat16});
  if (name == "complex") return members_of(std::array{DType::Complex64, DType::Complex128});
  const auto dtype = find_dtype(name);
  return dtype ? std::optional(class_of(*dtype)) : std::nullopt;
}

}  // namespace shardcheck::rules
