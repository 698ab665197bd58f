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
    add_tiling();
    if (has("pad") || (has("padding") && !has("stride"))) add(0.9, {"not padded(d)"});
    if (has("diagonal")) {
      add(1.2, {"diagonal >= size({0}, -1)", "diagonal >= size({0}, -1) - 1",
                "diagonal <= -size({0}, -2)", "diagonal <= 1 - size({0}, -2)"});
    }
    if (has("N")) add_for_each_tensor(1.2, "size({}, 0) == N");
    if (has("group") && has("C") && has("HxW")) add(1.2, {"C * HxW == group", "C == group"});
    if ((tensors_.size() > 1 || has("other") || has("exponent")) && !has("promoted")) {
      add(0.95, {"promoted is float", "promoted is not small_int"});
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
      add(1.2, {"new_size(0) == 1", "new_size(1) == 1", "new_size(2) == 1", "new_size(3) == 1"});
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
    if (has_tensor("values") && has_tensor("self")) {
      add(1.3, {"ndim(values) == ndim(self) - len(indices) + ndim(indices) and "
                "size(values, gathered(d)) == size(indices, d)"});
    }
    hints_.dims.insert(hints_.dims.end(), {"indexed(d)", "gathered(d)", "d + 1 - ndim(indices)"});
  }

  /// Whether, along each of the last dimensions, a window has one element or overlaps no other.
  void add_windows() {
    const auto on_each = [&](std::string_view form) {
      std::string all;
      for (int dim = -1; dim >= -3; --dim) {
        all += (all.empty() ? "(" : " and (") + fmt::format(fmt::runtime(form), dim, tensors_[0]) +
               ")";
        add(1.2 - (0.1 * dim), {all});
      }
    };
    if (has("kernel_size") && has("stride")) {
      on_each("kernel_size[{0}] <= stride[{0}] or size({1}, {0}) == 1");
      on_each("kernel_size[{0}] == 1 or size({1}, {0}) == 1");
    }
    if (has("kernel_size") && has("stride") && has("dilation")) {
      on_each("dilation[{0}] * (kernel_size[{0}] - 1) < stride[{0}]");
      on_each("kernel_size[{0}] == 1 or size({1}, {0}) <= dilation[{0}]");
    }
    if (has("output_size")) {
      on_each("output_size[{0}] % size({1}, {0}) == 0");
      on_each("output_size[{0}] == size({1}, {0}) or size({1}, {0}) == 1");
    }
    if (has_tensor("self") && tensors_[0] == "grad_output")
      on_each("size(self, {0}) % size({1}, {0}) == 0");
    // Kernels multiply by 1 / scale in float32, which from 41 on may land in the wrong element.
    if (has("scale_factors"))
      add(1, {"along(scale_factors, d) % 1 == 0 and along(scale_factors, d) <= 40"});
    for (const std::string step : {"stride", "kernel_size"}) {
      if (has_list(step))
        add_for_each_tensor(1.2, "size({}, d) % (ranks * along(" + step + ", d)) == 0");
    }
  }

  /// Whether no window crosses from one shard to the next, as in a patch embedding.
  void add_tiling() {
    if (!has("stride") || !has("padding") || !(has_tensor("input") || has_tensor("self")) ||
        !(has_tensor("weight") || has("kernel_size"))) {
      return;
    }
    const std::string window = has_tensor("weight") ? "size(weight, d)" : "along(kernel_size, d)";
    const std::string plain = has("dilation") ? "along(padding, d) == 0 and along(dilation, d) == 1"
                                              : "along(padding, d) == 0";
    const std::string image = has_tensor("input") ? "input" : "self";
    add(1.6, {fmt::format(
                 "{} and {} <= along(stride, d) and size({}, d) % (ranks * along(stride, d)) == 0",
                 plain, window, image)});
    add(1.7, {fmt::format("{} and len(stride) == 0 and size({}, d) % (ranks * {}) == 0", plain,
                          image, window)});
  }

  const Schema& schema_;
  std::vector<std::string> tensors_;
  Hints hints_;
};

}  // namespace

Hints ConventionalOperator::hints() const { return HintList(schema()).collect(); }

}  // namespace shardcheck::kernels
