#include "calls/features.h"

#include <algorithm>
#include <array>

#include "base/random.h"
#include "calls/roles.h"

namespace shardcheck {
namespace {

enum class Trait : uint8_t {
  Absent,
  Value,
  Sign,
  Length,
  Order,
  DType,
  Ndim,
  Size,
  Square,
  Relation,
  DimSize,
};

enum class Oddity : uint8_t {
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
};

constexpr float kPlain = 3;
constexpr float kMinor = 0.3F;
/// A 0-d tensor has no sizes to add to its weight.
constexpr std::array<float, 6> kNdimWeights = {kPlain, 1, 2, 2, 1, kMinor};
/// Longer lists repeat what their first items show.
constexpr size_t kListItems = 3;

struct Class {
  int64_t id;
  float weight;
};

Class class_of(DType dtype) {
  if (dtype == DType::Bool) return {0, 2};
  if (dtype == DType::UInt8) return {1, 2};
  if (is_integer(dtype)) return {2, 3};
  if (is_complex(dtype)) return {3, 0.4F};
  if (dtype == DType::Float64) return {4, 0.4F};
  return dtype == DType::Float32 ? Class{5, 5} : Class{6, 0.4F};
}

int category_of(DType dtype) {
  if (is_inexact(dtype)) return is_complex(dtype) ? 3 : 2;
  return is_integer(dtype) ? 1 : 0;
}

/// How two unequal sizes relate. Shards of a multiple line up only if the ranks divide both.
Class ratio_of(int64_t low, int64_t high) {
  if (low < 2) return {low, low == 0 ? kMinor : 2};
  if (high % low != 0) return {2 + (low % 2), 2};
  return {4 + (low % 2) + (high > 2 * low ? 2 : 0), kPlain};
}

int64_t compare(double a, double b) { return static_cast<int>(a > b) - static_cast<int>(a < b); }

/// Each of -inf, -1, 0, 1, 2 and inf is a class, and so is each interval between them.
int64_t class_of(double number) {
  int64_t id = 0;
  for (const double edge : {-HUGE_VAL, -1.0, 0.0, 1.0, 2.0, HUGE_VAL}) id += compare(number, edge);
  return id;
}

bool is_usual(const Parameter& parameter, const Value& value) {
  const Role role = role_of(parameter);
  if (role != Role::Integer && role != Role::Flag && role != Role::Number) return true;
  const std::optional<Value>& given = parameter.default_value;
  if (given && given->is<None>()) return value.is<None>();
  bool usual = true;
  for_each_leaf(value, [&](const Value& leaf) {
    if (!leaf.is_number()) return;
    const double number = leaf.number();
    usual &= given && given->is_number() ? number == given->number()
                                         : number == 0 || (number == 1 && role != Role::Flag);
  });
  return usual;
}

class Describer {
 public:
  Describer(const Schema& schema, const Call& call) : call_(call), lead_(lead_tensor(call)) {
    if (lead_ != nullptr) shape_ = lead_->shape;
    describe_lead();
    for (position_ = 0; position_ < call.args.size(); ++position_) {
      const Parameter& parameter = schema.parameters[position_];
      describe_argument(role_of(parameter), call.args[position_].value);
      if (!is_usual(parameter, call.args[position_].value)) ++description_.unusual_arguments;
    }
  }

  Description description() && { return std::move(description_); }

 private:
  void add(Trait trait, int64_t value, float weight = 1, int64_t detail = 0) {
    const uint64_t place = (position_ * 64 + item_) * 64 + static_cast<uint64_t>(trait);
    const uint64_t id = derive_seed((place << 16) + detail, static_cast<uint64_t>(value));
    description_.features.push_back({static_cast<uint32_t>(id), weight});
  }

  void note(Oddity oddity, bool present) {
    if (present) description_.oddities.set(static_cast<size_t>(oddity));
  }

  void describe_lead() {
    if (lead_ == nullptr) return;
    const int ndim = shape_.size();
    add(Trait::DType, class_of(lead_->dtype).id, class_of(lead_->dtype).weight, 1);
    add(Trait::Ndim, ndim, kNdimWeights[std::min(ndim, 5)]);
    // Dimensions share one weight, or calls would win by having many.
    const float share = 1 / static_cast<float>(std::max(ndim, 1));
    bool square = false;
    for (int dim = 0; dim < ndim; ++dim) {
      const int64_t size = shape_[dim];
      add(Trait::Size, std::min<int64_t>(size, 7), size >= 4 && size <= 6 ? share : share / 2, dim);
      square = square || (size > 1 && std::ranges::count(shape_, size) > 1);
    }
    add(Trait::Square, square ? 1 : 0);
    note(Oddity::DType, lead_->dtype != DType::Float32);
    note(Oddity::SizeOne, std::ranges::count(shape_, 1) > 0);
    note(Oddity::SeveralOnes, std::ranges::count(shape_, 1) > 1);
    note(Oddity::ManyDims, ndim > 4);
  }

  void describe_argument(Role role, const Value& value) {
    item_ = 0;
    if (role == Role::Output || role == Role::Setting) return;
    if (!value.is<Value::List>()) return describe_item(role, value, 1);
    const auto& items = value.as<Value::List>();
    add(Trait::Length, std::ssize(items), items.empty() ? 2 : 1);
    if (role == Role::Dim) describe_dim_list(items);
    const size_t count = role == Role::Operand ? std::min(items.size(), kListItems) : items.size();
    for (; item_ < count; ++item_) describe_item(role, items[item_], 1 / static_cast<float>(count));
  }

  void describe_item(Role role, const Value& value, float share) {
    if (value.is<None>()) return add(Trait::Absent, 0, 2 * share);
    if (value.is<TensorSpec>()) return describe_tensor(value.as<TensorSpec>(), share);
    if (value.is<std::string>()) {
      return add(Trait::Value, static_cast<int64_t>(derive_seed(0, value.as<std::string>())), 2);
    }
    if (value.is<DType>()) {
      const DType dtype = value.as<DType>();
      note(Oddity::DTypeArgument, lead_ != nullptr && dtype != lead_->dtype);
      return add(Trait::Value, class_of(dtype).id, std::min(class_of(dtype).weight, 1.0F));
    }
    if (!value.is_number()) return;
    note(Oddity::Infinity, std::isinf(value.number()));
    note(Oddity::NumberAsTensor, role == Role::Operand);
    if (role == Role::Dim) return describe_dim(value.as<int64_t>(), share);
    add(Trait::Value, class_of(value.number()), role == Role::Operand ? kMinor : 2 * share);
    if (role == Role::Integer) {
      if (value == Value(0)) add(Trait::Sign, 0, share);
      if (std::ranges::count(shape_, value.as<int64_t>()) > 0) add(Trait::Size, 0, share / 2, 64);
    } else if (role == Role::Number) {
      add(Trait::DType, value.is<double>() ? 1 : 0, kMinor * share);
      describe_order(value.number());
    }
  }

  /// How a scalar compares with the one before it.
  void describe_order(double number) {
    if (position_ == 0) return;
    const Value& before = call_.args[position_ - 1].value;
    if (before.is_number()) add(Trait::Order, compare(before.number(), number), 2);
  }

  void describe_dim(int64_t dim, float share) {
    const auto wrapped = wrap_dim(dim, shape_.size());
    add(Trait::Value, wrapped.value_or(-1), 2 * share);
    add(Trait::Sign, dim < 0 ? 1 : 0, share);
    if (!wrapped || shape_.empty()) return;
    add(Trait::DimSize, std::min<int64_t>(shape_[*wrapped], 6), share / 2);
  }

  void describe_dim_list(const Value::List& dims) {
    const auto position = [&](const Value& dim) {
      return wrap_dim(dim.as<int64_t>(), shape_.size());
    };
    int64_t order = 0;
    for (size_t i = 1; i < dims.size(); ++i) {
      if (position(dims[i]) < position(dims[i - 1])) order = std::max<int64_t>(order, 1);
      if (position(dims[i]) == position(dims[0])) order = 2;
    }
    // An empty list has no items to add to its weight.
    add(Trait::Order, dims.empty() ? -1 : order, dims.empty() ? kPlain : 1);
  }

  void describe_tensor(const TensorSpec& tensor, float share) {
    if (tensor.range == kSignedPositions) add(Trait::Sign, 1, kMinor);
    if (&tensor == lead_) {
      add(Trait::DType, -1, kPlain * share);
      return add(Trait::Relation, 0, kPlain * share);
    }
    if (tensor.dtype == lead_->dtype) {
      add(Trait::DType, -1, kPlain * share);
    } else {
      note(Oddity::MixedDTypes, is_data(tensor));
      // Promotion, and so what a cast can lose, goes by category.
      if (is_data(tensor)) {
        add(Trait::Order, compare(category_of(tensor.dtype), category_of(lead_->dtype)), share);
      }
      const Class mixed = class_of(tensor.dtype);
      add(Trait::DType, mixed.id, std::min(mixed.weight, 1.0F) * share);
    }
    describe_relation(tensor.shape, share);
  }

  /// Dimensions are paired from the end, as in broadcasting.
  void describe_relation(const Shape& shape, float share) {
    if (shape == shape_) return add(Trait::Relation, 0, kPlain * share);
    add(Trait::Ndim, shape.empty() ? kMaxDims : shape_.size() - shape.size(), share, 1);
    note(Oddity::OtherNdim, shape.size() != shape_.size());
    const int paired = std::min(shape.size(), shape_.size());
    for (int back = 1; back <= paired; ++back) {
      const int64_t own = shape[shape.size() - back];
      const int64_t lead = shape_[shape_.size() - back];
      if (own == lead) continue;
      const auto [low, high] = std::minmax(own, lead);
      note(low == 1 ? Oddity::Broadcast : Oddity::OtherSize, true);
      const Class ratio = ratio_of(low, high);
      add(Trait::Relation, (own < lead ? 1 : -1) * (ratio.id + 1),
          ratio.weight * share / static_cast<float>(paired), back);
    }
  }

  const Call& call_;
  const TensorSpec* lead_;
  Shape shape_;
  /// The argument and list item being described. The lead tensor has a place of its own.
  size_t position_ = 1023;
  size_t item_ = 0;
  Description description_;
};

}  // namespace

Description describe(const Schema& schema, const Call& call) {
  return Describer(schema, call).description();
}

}  // namespace shardcheck
