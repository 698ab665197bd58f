#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "op/call.h"
#include "op/schema.h"

namespace shardcheck::rules {

/// The bits of the classes that `is` tests: one for each dtype, then these.
inline constexpr uint32_t kNoneClass = 1U << 16;
inline constexpr uint32_t kNumberClass = 1U << 17;
constexpr uint32_t class_of(DType dtype) { return 1U << static_cast<int>(dtype); }

/// The least and the greatest of some numbers. A comparison holds if it does for all of them, and
/// none holds of NaN, which stands for what a call does not define.
struct Interval {
  double low = NAN;
  double high = NAN;

  void include(double number) {
    low = std::fmin(low, number);
    high = std::fmax(high, number);
  }
};

/// One argument, as guards see it.
struct Operand {
  const Value* value = nullptr;
  /// A number, the items of a list, or the values that a tensor may hold.
  Interval numbers;
  /// The integers that a kernel may meet in it, on any rank: shares keep to no range.
  Interval reach;
  uint32_t classes = 0;
  std::vector<const TensorSpec*> tensors;
  /// The most dimensions that any of the tensors has.
  int ndim = 0;
  /// For an argument that names dimensions, one bit for each.
  std::optional<uint32_t> dims;
};

/// The least and the greatest value that the tensor may hold, as far as guards know.
Range values_of(const TensorSpec& tensor);

inline constexpr int kMaxVariables = 3;
using Variables = std::array<int, kMaxVariables>;

/// What the names in a rule stand for on one call. The schema and the call must outlive it.
class Scope {
 public:
  Scope(const Schema& schema, const Call& call, int ranks);

  const Schema& schema() const { return *schema_; }
  const Call& call() const { return *call_; }
  int ranks() const { return ranks_; }

  /// By position in the schema; after the last come `inputs()` and the promoted dtype.
  const Operand& operand(size_t position) const { return operands_[position]; }
  /// The tensors that the call reads, as one list.
  const Operand& inputs() const { return operands_.end()[-2]; }
  /// `torch.result_type` of the operands.
  const Operand& promoted() const { return operands_.back(); }
  /// With its `out=` tensors too.
  const std::vector<const TensorSpec*>& tensors() const { return tensors_; }
  /// The shape that dimension arguments refer to.
  const Shape& shape() const { return shape_; }
  /// The dimensions that all the dimension arguments name; nothing if there is no such argument.
  std::optional<uint32_t> named_dims() const { return named_dims_; }
  /// How many values a dimension variable takes: the dimensions of the broadcast shape.
  int dim_count() const { return dim_count_; }

  bool flag(std::string_view name) const;
  /// Empty if the call has no such list.
  std::span<const Value> list(std::string_view name) const;

 private:
  void read_dims(Operand& operand);
  void set_reaches();
  void round_scalars();

  const Schema* schema_;
  const Call* call_;
  int ranks_;
  std::vector<Operand> operands_;
  std::vector<const TensorSpec*> tensors_;
  Shape shape_;
  std::optional<uint32_t> named_dims_;
  int dim_count_ = 0;
};

}  // namespace shardcheck::rules
