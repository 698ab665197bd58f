#include <fmt/format.h>

#include <algorithm>

#include "kernels/conventional.h"

namespace shardcheck::kernels {
namespace {

/// Collects the hints of one operator, by the names of its parameters.
class HintList {
 public:
  explicit HintList(const Schema& schema) : schema_(schema) {
    for (const Parameter& parameter : schema.parameters) {
      if (parameter.type.base == Type::Base::Tensor) tensors_.push_back(parameter.name);
    }
  }

  Hints collect() && {
    if (tensors_.empty()) return {};
    add_views();
    add_indexing();
    add_windows();
    add_heads();
    add_statistics();
    if (has("pad") || (has("padding") && !has("stride"))) add(0.9, {"not padded(d)"});
    if (has("groups")) add(1.1, {"groups % ranks == 0"});
    if (has("N")) add_for_each_tensor(1.2, "size({}, 0) == N");
    if ((tensors_.size() > 1 || has("other") || has("exponent")) && !has("promoted")) {
      add(0.95, {"promoted is float"});
    }
    return std::move(hints_);
  }

 private:
  bool has(std::string_view name) const { return schema_.find(name) != nullptr; }
  bool has_tensor(std::string_view name) const { return std::ranges::count(tensors_, name) != 0; }
  bool has_list(std::string_view name) const { return has(name) && schema_.find(name)->type.list; }

  /// {0} stands for the first tensor.
  void add(double cost, std::initializer_list<std::string_view> forms) {
    for (const std::string_view form : forms) {
      hints_.conditions.push_back({fmt::format(fmt::runtime(form), tensors_[0]), cost});
    }
  }

  void add_for_each_tensor(double cost, const std::string& form) {
    for (const std::string& tensor : tensors_) add(cost, {fmt::format(fmt::runtime(form), tensor)});
  }

  void add_views() {
    if (schema_.name.find("squeeze") != std::string::npos) {
      // A shard of one row would be squeezed on its rank alone.
      add(1.3, {"size({0}, d) % pieces(size({0}, d), ranks) != 1"});
      hints_.dims.emplace_back("squeezed(d)");
    }
    if (has("size") || has("shape")) {
      add(1, {"new_size(reshaped(d)) == size({0}, d)", "new_size(reshaped(d)) % ranks == 0"});
      hints_.dims.emplace_back("reshaped(d)");
    }
    if (has("dim") && has("start") && has("end") && has("step")) {
      add(1.2, {"start is None or start == 0 or start <= -size({0}, dim)",
                "end is None or end >= size({0}, dim)", "size({0}, dim) % (ranks * step) == 0"});
    }
  }

  void add_indexing() {
    if (!has_tensor("indices")) return;
    add(1.2, {"indexed(d) >= 0", "d >= ndim(indices)", "d < ndim(indices)"});
    if (has_tensor("values")) hints_.dims.emplace_back("gathered(values, d)");
    hints_.dims.insert(hints_.dims.end(), {"indexed(d)", "gathered(d)", "d + 1 - ndim(indices)"});
  }

  void add_windows() {
    const std::string image = has_tensor("input") ? "input" : "self";
    if (has_list("stride") && has_tensor(image) && (has_tensor("weight") || has("kernel_size")))
      add(1, {"tiled(" + image + ", d)"});
    if (has("kernel_size") && has("stride")) add(1.2, {"kernel_size <= stride"});
    // Kernels multiply by 1 / scale in float32, which from 41 on may land in the wrong element.
    if (has("scale_factors"))
      add(1, {"along(scale_factors, d) % 1 == 0 and along(scale_factors, d) <= 40"});
  }

  /// Attention has its heads third from the back. Groups of them share a key and a value.
  void add_heads() {
    if (!has_tensor("query") || !has_tensor("key") || !has_tensor("value")) return;
    // Given an empty shard, the kernel returns the query's batch and does not broadcast it.
    const std::string whole = "batch_divides(key, query) and batch_divides(value, query)";
    add(0.7, {whole});
    add(0.9, {"even(key, -3) and even(value, -3) and " + whole});
    hints_.dims.emplace_back("ndim(query) - 3");
    add(1, {"size(inputs, d) == size(query, d)"});
  }

  /// Kernels take saved statistics of any shape, but their shards must line up with the input's.
  void add_statistics() {
    if (!has_tensor("input") || !has_tensor("mean") || !has_tensor("rstd")) return;
    const std::string rows = "same_shape(mean, rstd) and size(mean, d) == size(input, d)";
    add(0.8, {has("normalized_shape")
                  ? rows + " and batch_divides(mean, input) and batch_divides(input, mean)"
                  : rows});
  }

  const Schema& schema_;
  std::vector<std::string> tensors_;
  Hints hints_;
};

}  // namespace

Hints ConventionalOperator::hints() const { return HintList(schema()).collect(); }

}  // namespace shardcheck::kernels
