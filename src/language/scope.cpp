#include "language/scope.h"

#include <algorithm>

#include "tensor/promotion.h"

namespace shardcheck::rules {
namespace {

/// A share lies within so many times the largest of the dtype's reach and the call's numbers.
constexpr double kSpreadOfShares = 16;

void add_tensor(const TensorSpec& tensor, Operand& operand) {
  const Range values = values_of(tensor);
  operand.numbers.include(values.low);
  operand.numbers.include(values.high);
  operand.classes |= class_of(tensor.dtype);
  operand.tensors.push_back(&tensor);
  operand.ndim = std::max(operand.ndim, tensor.shape.size());
}

/// Other scalars, such as `alpha`, do not take part in promotion.
bool is_promoted(const Parameter& parameter) {
  const std::string& name = parameter.name;
  return parameter.type.base == Type::Base::Tensor || name == "self" || name == "other" ||
         name == "exponent";
}

DType dtype_of_number(const Value& number) {
  if (number.is<bool>()) return DType::Bool;
  return number.is<int64_t>() ? DType::Int64 : DType::Float64;
}

}  // namespace

Range values_of(const TensorSpec& tensor) {
  Interval values;
  const auto include = [&](double value) {
    // NaN is in no order, and 1 / -0 shows which side of 0 that is on.
    if (std::isnan(value)) values = {-HUGE_VAL, HUGE_VAL};
    values.include(value == 0 && std::signbit(value) ? std::nextafter(0.0, -1.0) : value);
  };
  if (tensor.values && !is_complex(tensor.dtype)) {
    for (int64_t i = 0; i < tensor.values->numel(); ++i) include(tensor.values->at(i));
    return {values.low, values.high};
  }
  if (tensor.range) {
    values = {tensor.range->low, tensor.range->high};
    std::ranges::for_each(tensor.also, include);
    return {values.low, values.high};
  }
  if (tensor.dtype == DType::Bool) return {0, 1};
  return {tensor.dtype == DType::UInt8 ? 0 : -HUGE_VAL, HUGE_VAL};
}

Scope::Scope(const Schema& schema, const Call& call, int ranks)
    : schema_(&schema),
      call_(&call),
      ranks_(ranks),
      operands_(call.args.size() + 2),
      tensors_(call.tensors()) {
  Promotion promotion;
  for (size_t i = 0; i < call.args.size(); ++i) {
    Operand& operand = operands_[i];
    operand.value = &call.args[i].value;
    if (operand.value->is<None>()) operand.classes = kNoneClass;
    for_each_leaf(*operand.value, [&](const Value& leaf) {
      if (leaf.is<DType>()) operand.classes |= class_of(leaf.as<DType>());
      if (leaf.is_number()) {
        operand.numbers.include(leaf.number());
        operand.classes |= kNumberClass | class_of(dtype_of_number(leaf));
        if (is_promoted(schema.parameters[i])) promotion.add_number(dtype_of_number(leaf));
      }
      if (!leaf.is<TensorSpec>()) return;
      add_tensor(leaf.as<TensorSpec>(), operand);
      if (schema.parameters[i].role == Role::Output) return;
      add_tensor(leaf.as<TensorSpec>(), operands_.end()[-2]);
      promotion.add_tensor(leaf.as<TensorSpec>().dtype, leaf.as<TensorSpec>().shape.size());
    });
    // `cat` skips empty 1-d tensors, so a list's shape is that of its first tensor with most dims.
    if (inputs().tensors.size() != operand.tensors.size()) continue;
    for (const TensorSpec* tensor : operand.tensors) {
      if (tensor->shape.size() > shape_.size()) shape_ = tensor->shape;
    }
  }
  operands_.back().classes = class_of(promotion.result());
  dim_count_ = std::clamp(static_cast<int>(list("size").size()), inputs().ndim, kMaxDims);
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (schema.parameters[i].role == Role::Dim) read_dims(operands_[i]);
  }
  round_scalars();
  set_reaches();
}

/// A kernel may take 1e-50 as it is or round it to 0, so a guard must hold of both.
void Scope::round_scalars() {
  DType narrowest = DType::Float32;
  if (inputs().classes == class_of(DType::Float64)) narrowest = DType::Float64;
  if ((inputs().classes & class_of(DType::Float16)) != 0) narrowest = DType::Float16;
  for (Operand& operand : operands_) {
    if (operand.value == nullptr || !operand.value->is_number()) continue;
    // Guards compute in doubles, which tell no larger integer from its neighbours.
    if (const double number = operand.value->number();
        operand.value->is<int64_t>() && std::abs(number) >= 0x1p53) {
      for (const double side : {-HUGE_VAL, HUGE_VAL})
        operand.numbers.include(std::nextafter(number, side));
    }
    if (!operand.value->is<double>()) continue;
    const double held = narrow(operand.value->number(), narrowest);
    if (held == 0 || std::isinf(held)) operand.numbers.include(held);
  }
}

void Scope::set_reaches() {
  double largest = 0;
  for (const Operand& operand : operands_) {
    for (const double end : {operand.numbers.low, operand.numbers.high})
      largest = std::isfinite(end) ? std::max(largest, std::abs(end)) : largest;
  }
  for (Operand& operand : operands_) {
    if (operand.tensors.empty()) operand.reach = operand.numbers;
    for (const TensorSpec* tensor : operand.tensors) {
      // A float does not wrap around: a cast of one that does not fit is undefined.
      const DType dtype = is_inexact(tensor->dtype) ? DType::Bool : tensor->dtype;
      const double far = kSpreadOfShares * std::max(largest, reach_of(dtype));
      operand.reach.include(std::max(-far, lowest(dtype)));
      operand.reach.include(std::min(far, highest(dtype)));
    }
  }
}

void Scope::read_dims(Operand& operand) {
  uint32_t dims = 0;
  operand.numbers = {};
  for_each_leaf(*operand.value, [&](const Value& leaf) {
    if (!leaf.is<int64_t>()) return;
    const auto dim = wrap_dim(leaf.as<int64_t>(), shape_.size());
    operand.numbers.include(dim ? *dim : leaf.number());
    if (dim) dims |= 1U << *dim;
  });
  // A reduction that is given no dimensions reduces them all.
  if (dims == 0 && call_->find("keepdim") != nullptr) dims = (1U << shape_.size()) - 1;
  operand.dims = dims;
  named_dims_ = named_dims_.value_or(0) | dims;
}

bool Scope::flag(std::string_view name) const {
  const Value* value = call_->find(name);
  return value != nullptr && value->is<bool>() && value->as<bool>();
}

std::span<const Value> Scope::list(std::string_view name) const {
  const Value* value = call_->find(name);
  if (value == nullptr || !value->is<Value::List>()) return {};
  return value->as<Value::List>();
}

}  // namespace shardcheck::rules
