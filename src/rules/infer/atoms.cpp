#include "rules/infer/atoms.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "rules/language/evaluate.h"
#include "rules/language/parse.h"

namespace shardcheck::rules {
namespace {

using Names = std::vector<std::string>;
/// Conditions with {0} and {1} in the place of arguments. Earlier ones are preferred.
using Forms = std::initializer_list<std::string_view>;

/// An operator's parameters, by what a guard can ask of them.
struct Roles {
  Names tensors, optionals, flags, scalars, integers, dims, lists, dtypes;
  /// "mode == 'floor'" is ("mode", "'floor'").
  std::set<std::pair<std::string, std::string>> words;
};

Type type_of(const Parameter& parameter, const std::vector<const Call*>& examples) {
  Type type = parameter.type;
  if (type.base != Type::Base::Other) return type;
  for (const Call* call : examples) {
    const Value& value = *call->find(parameter.name);
    type.list |= value.is<Value::List>();
    for_each_leaf(value, [&](const Value& leaf) {
      if (leaf.is<TensorSpec>()) type.base = Type::Base::Tensor;
      if (leaf.is_number()) type.base = leaf.is<bool>() ? Type::Base::Bool : Type::Base::Scalar;
      if (leaf.is<int64_t>() && names_dims(parameter)) type.base = Type::Base::Int;
    });
  }
  return type;
}

Names& numbers_like(const Parameter& parameter, const Type& type, Roles& roles) {
  if (names_dims(parameter)) return roles.dims;
  if (type.list) return roles.lists;
  return type.base == Type::Base::Int ? roles.integers : roles.scalars;
}

void add_words(const std::string& name, const std::vector<const Call*>& examples, Roles& roles) {
  for (const Call* call : examples) {
    const Value& value = *call->find(name);
    if (!value.is<std::string>()) continue;
    const bool can_quote = value.as<std::string>().find_first_of("'#\r\n") == std::string::npos;
    if (can_quote) roles.words.emplace(name, to_string(value));
  }
}

Roles roles_of(const Schema& schema, const std::vector<const Call*>& examples) {
  Roles roles;
  for (const Parameter& parameter : schema.parameters) {
    const std::string& name = parameter.name;
    if (lowercase(name) == "d") continue;
    const Type type = type_of(parameter, examples);
    using Base = Type::Base;
    if (type.optional && type.base != Base::Other) roles.optionals.push_back(name);
    if (type.base == Base::Tensor) roles.tensors.push_back(name);
    if (type.base == Base::DType) roles.dtypes.push_back(name);
    if (type.base == Base::Bool && !type.list) roles.flags.push_back(name);
    if (type.base == Base::Int || type.base == Base::Float || type.base == Base::Scalar) {
      numbers_like(parameter, type, roles).push_back(name);
    }
    add_words(name, examples, roles);
  }
  return roles;
}

class Builder {
 public:
  Builder(const Schema& schema, const std::vector<const Call*>& examples)
      : schema_(schema), roles_(roles_of(schema, examples)) {
    if (!roles_.tensors.empty()) first_ = {roles_.tensors[0]};
  }

  Vocabulary build() {
    add_dim_atoms();
    add_size_atoms();
    add_peer_atoms();
    add_argument_atoms();
    add_list_atoms();
    add_window_atoms();
    add_dtype_atoms();
    add_dims();
    for (const std::string& list : roles_.lists) words_.counts.push_back(read("len({0})", list));
    for (const std::string& dim : first_.empty() ? Names() : roles_.dims) {
      const std::string size = fmt::format("size({}, {})", first_[0], dim);
      words_.counts.push_back(read("{0}", size));
      for (const std::string& step : roles_.integers)
        words_.counts.push_back(read("pieces({0}, {1})", size, step));
    }
    for (const std::string& list : roles_.tensors) words_.counts.push_back(read("len({0})", list));
    for (const std::string& count : roles_.integers) words_.counts.push_back(read("{0}", count));
    return std::move(words_);
  }

 private:
  bool has(std::string_view name) const { return schema_.find(name) != nullptr; }
  bool has_tensor(std::string_view name) const {
    return std::ranges::count(roles_.tensors, name) != 0;
  }
  bool squeezes() const { return schema_.name.find("squeeze") != std::string::npos; }

  Expr read(std::string_view form, const std::string& a = "", const std::string& b = "") const {
    return resolve(parse_expr(fmt::format(fmt::runtime(form), a, b)), schema_, {"d"});
  }

  void add(double cost, Forms forms, const Names& firsts = {""}, const Names& seconds = {" "}) {
    for (const std::string_view form : forms) {
      for (size_t i = 0; i < firsts.size(); ++i) {
        // A name is not paired with itself, nor twice with another of its own kind.
        for (size_t j = &firsts == &seconds ? i + 1 : 0; j < seconds.size(); ++j) {
          Expr condition = read(form, firsts[i], seconds[j]);
          const bool on_dim = mentions(condition, "d");
          words_.atoms.push_back({std::move(condition), cost, on_dim});
        }
      }
    }
  }

  /// The tensors, and all of them as one if there are several.
  Names groups() const {
    Names names = roles_.tensors;
    if (names.size() > 1 && !has("inputs")) names.emplace_back("inputs");
    return names;
  }

  Names later_tensors() const {
    return {roles_.tensors.begin() + std::ssize(first_), roles_.tensors.end()};
  }

  /// To compare a tensor's shape with any other list, such as `stride`, is to fit noise.
  Names size_lists() const {
    Names names = roles_.lists;
    std::erase_if(names, [](const std::string& name) {
      return name == "bias_sizes" ||
             (name.find("size") == std::string::npos && name.find("shape") == std::string::npos);
    });
    return names;
  }

  void add_dim_atoms() {
    add(0.8, {"d not in {0}", "d in {0}"}, roles_.dims);
    add(0.9, {"d == 0", "d == 1", "d == 2"});
    add(1, {"d > 0", "d < 2", "d > 1", "d == 3"});
    add(1,
        {"d < ndim({0}) - 1", "d < ndim({0}) - 2", "d < ndim({0}) - 3", "d == ndim({0}) - 1",
         "d == ndim({0}) - 2"},
        first_);
    add(1.2, {"d >= ndim({0}) - 2", "d >= ndim({0}) - 3", "d < ndim({0}) - 4"}, first_);
    add(1.3, {"d < ndim({0}) - 2", "d == ndim({0}) - 1", "d == ndim({0}) - 2"}, later_tensors());
    add(1.1, {"d < len({0})"}, size_lists());
    add(1, {"d < ndim({0}) - len({1})"}, first_, size_lists());
    add(1.2, {"d < {0}", "d > {0}"}, roles_.dims);
    if (has("pad") || (has("padding") && !has("stride"))) add(0.9, {"not padded(d)"});
    if (has_tensor("indices"))
      add(1.2, {"indexed(d) >= 0", "d >= ndim(indices)", "d < ndim(indices)"});
    if (has_tensor("indices") && has_tensor("values") && has_tensor("self")) {
      add(1.3, {"ndim(values) == ndim(self) - len(indices) + ndim(indices) and size(values, "
                "gathered(d)) == size(indices, d)"});
    }
    if (has("size") || has("shape")) {
      add(1, {"new_size(reshaped(d)) == size({0}, d)", "new_size(reshaped(d)) % ranks == 0"},
          first_);
      add(1.2, {"new_size(0) == 1", "new_size(1) == 1", "new_size(2) == 1", "new_size(3) == 1"});
    }
  }

  void add_size_atoms() {
    const Names& tensors = roles_.tensors;
    add(1, {"even({0}, d)", "no_empty_shard({0}, d)"}, tensors);
    add(1.3, {"size({0}, d) > ranks"}, first_);
    if (squeezes()) add(1.3, {"size({0}, d) % pieces(size({0}, d), ranks) != 1"}, first_);
    if (tensors.size() > 1 && !has("inputs")) {
      add(1.2, {"even({0}, d - ndim(inputs))"}, tensors);
      add(1.2, {"not numel(inputs) > 0"});
      add(1.4, {"ndim({0}) == ndim({1}) + 1", "ndim({0}) >= ndim({1})", "ndim({0}) <= ndim({1})"},
          first_, later_tensors());
    }
    add(1.1, {"size({0}, d) == 1", "size({0}, d) > 1", "numel({0}) > 0"}, groups());
    add(1.2, {"numel({0}) == 1", "numel({0}) == 0", "numel({0}) > 1"}, groups());
    add(1.1,
        {"size({0}, {1}) == 1", "size({0}, {1}) > 0", "size({0}, {1}) == 0", "size({0}, {1}) > 1"},
        tensors, roles_.dims);
    add(1.1, {"size({0}, d) == size({1}, d)", "same_shape({0}, {1})", "ndim({0}) == ndim({1})"},
        tensors, tensors);
    add(1.1, {"broadcasts({0}, d)", "not broadcasts({0}, d)"}, later_tensors());
    add(2,
        {"ndim({0}) == 0", "ndim({0}) > 0", "ndim({0}) == 1", "ndim({0}) == 2", "ndim({0}) > 1",
         "size({0}, 0) == 1", "size({0}, 1) == 1", "size({0}, -1) == 1", "size({0}, -2) == 1",
         "size({0}, 0) == 0", "size({0}, 1) == 0", "size({0}, -1) == 0", "even({0}, 0)",
         "even({0}, 1)", "no_empty_shard({0}, 0)", "no_empty_shard({0}, 1)"},
        tensors);
    add(2.5, {"ndim({0}) == 3", "ndim({0}) == 4", "size({0}, -3) == 1", "size({0}, d) <= ranks"},
        first_);
    add(1.5, {"size({0}, d) == ranks"}, tensors);
    add(1.4, {"numel({0}) == numel({1})"}, first_, later_tensors());
  }

  /// That all required tensors agree is one thought. Pair by pair, a guard would run out of atoms,
  /// or fit the evidence with a pair left out.
  void add_peer_atoms() {
    Names peers = later_tensors();
    std::erase_if(peers,
                  [&](const std::string& name) { return schema_.find(name)->type.optional; });
    if (peers.size() < 2) return;
    const auto for_all = [&](std::string_view form) {
      return join(peers, " and ", [&](const std::string& peer) {
        return fmt::format(fmt::runtime(form), first_[0], peer);
      });
    };
    const std::string ndims = for_all("ndim({0}) == ndim({1})");
    // Only then is `d` the same dimension of each.
    add(1, {ndims, ndims + " and " + for_all("size({0}, d) == size({1}, d)")});
    add(1.1, {for_all("batch_divides({1}, {0})")});
    add(1.2, {for_all("even({1}, d)")});
  }

  void add_argument_atoms() {
    const Names& scalars = roles_.scalars;
    const Names& integers = roles_.integers;
    add(0.9, {"{0}", "not {0}"}, roles_.flags);
    add(1, {"{0} is None", "{0} is not None"}, roles_.optionals);
    for (const auto& [name, word] : roles_.words)
      add(1, {"{0} == {1}", "{0} != {1}"}, {name}, {word});
    for (const Names* numbers : {&scalars, &integers}) {
      add(1, {"{0} == 0", "{0} == 1", "{0} >= 0", "{0} <= 0", "{0} > 0", "{0} < 0", "{0} != 0"},
          *numbers);
      add(numbers == &scalars ? 1.1 : 1.8,
          {"{1} <= {0}", "{1} >= {0}", "{1} == {0}", "{1} < {0}", "{1} > {0}"}, *numbers, *numbers);
      add(1.2, {"{0} >= 1", "{0} <= 1", "{0} != 1", "{0} == 2", "{0} == -1"}, *numbers);
    }
    add(1.2,
        {"finite({0})", "{0} == inf", "{0} == -inf", "{0} % 2 == 1", "{0} % 1 == 0",
         "abs({0}) < 1"},
        scalars);
    add(1.3, {"finite({0})"}, roles_.tensors);
    for (const std::string& name : scalars) {
      const Parameter& parameter = *schema_.find(name);
      if (parameter.type.optional) add(1.2, {"{0} is None or finite({0})"}, {name});
      const auto& usual = parameter.default_value;
      if (usual && usual->is_number() && usual->number() > 2)
        add(1.3, {"{0} >= {1}"}, {name}, {to_string(*usual)});
    }
    add(1.1, {"{0} % ranks == 0"}, integers);
    // A number may stand in a tensor's place, and a tensor may have a range.
    add(1.3, {"{0} >= 0", "{0} > 0", "{0} <= 0", "{0} < 0", "{0} == 0", "{0} == 1"},
        roles_.tensors);
    for (const std::string& name : integers) {
      if (schema_.find(name)->type.optional) add(1.2, {"{0} is None or {0} > 0"}, {name});
    }
    for (const std::string& name : integers) {
      if (name.ends_with("_index") || name.ends_with("_idx"))
        add(1.1, {"{0} != {1}", "{0} == {1}"}, roles_.tensors, {name});
    }
    add(1.2, {"{0} is number", "{0} is not number"}, later_tensors());
    if (first_.empty()) return;
    if (has("diagonal")) {
      add(1.2,
          {"diagonal >= size({0}, -1)", "diagonal >= size({0}, -1) - 1",
           "diagonal <= -size({0}, -2)", "diagonal <= 1 - size({0}, -2)"},
          first_);
    }
    for (const std::string& dim : roles_.dims) {
      const Names size = {fmt::format("size({}, {})", first_[0], dim)};
      add(1.2, {"{0} >= {1}", "{0} <= -{1}"}, integers, size);
      if (!has("start") || !has("end") || !has("step")) continue;
      add(1.2,
          {"start is None or start == 0 or start <= -{0}", "end is None or end >= {0}",
           "{0} % (ranks * step) == 0"},
          size);
    }
    if (has("N")) add(1.2, {"size({0}, 0) == N"}, roles_.tensors);
    if (has("group") && has("C") && has("HxW")) add(1.2, {"C * HxW == group", "C == group"});
  }

  void add_list_atoms() {
    const Names& lists = roles_.lists;
    add(1, {"{0} == 0", "{0} == 1", "{0} >= 0", "{0} <= 0"}, lists);
    add(1.2, {"len({0}) == 0", "len({0}) == 1"}, lists);
    add(1.2, {"len({0}) == 0", "len({0}) > 0"}, roles_.dims);
    add(1.1, {"along({0}, d) == 1", "along({0}, d) == 0", "along({0}, d) % ranks == 0"}, lists);
    // Kernels multiply by 1 / scale in float32, which from 41 on may land in the wrong element.
    if (has("scale_factors"))
      add(1, {"along(scale_factors, d) % 1 == 0 and along(scale_factors, d) <= 40"});
    add(1.2, {"along({0}, d) == along({1}, d)"}, lists, lists);
    add(1.2, {"along({1}, d) == size({0}, d)"}, roles_.tensors, size_lists());
    add(1.3, {"along({1}, d) % size({0}, d) == 0"}, first_, size_lists());
    for (const std::string step : {"stride", "kernel_size"}) {
      if (std::ranges::count(lists, step) != 0)
        add(1.2, {"size({0}, d) % (ranks * along({1}, d)) == 0"}, roles_.tensors, {step});
    }
    for (const std::string& name : roles_.tensors) {
      if (schema_.find(name)->type.list)
        add(1.1, {"len({0}) == 1", "same_dtype({0})", "not numel({0}) > 0"}, {name});
    }
  }

  /// Whether no window crosses from one shard to the next, as in a patch embedding.
  void add_tiling_atoms() {
    if (!has("stride") || !has("padding") || !(has_tensor("input") || has_tensor("self")) ||
        !(has_tensor("weight") || has("kernel_size")))
      return;
    const std::string window = has_tensor("weight") ? "size(weight, d)" : "along(kernel_size, d)";
    const std::string plain = has("dilation") ? "along(padding, d) == 0 and along(dilation, d) == 1"
                                              : "along(padding, d) == 0";
    const Names image = {has_tensor("input") ? "input" : "self"};
    add(1.6,
        {plain + " and " + window +
         " <= along(stride, d) and size({0}, d) % (ranks * along(stride, d)) == 0"},
        image);
    add(1.7, {plain + " and len(stride) == 0 and size({0}, d) % (ranks * " + window + ") == 0"},
        image);
  }

  /// Whether, along each of the last dimensions, a window has one element or overlaps no other.
  void add_window_atoms() {
    if (first_.empty()) return;
    const auto on_each = [&](std::string_view form, const std::string& tensor) {
      std::string all;
      for (int dim = -1; dim >= -3; --dim) {
        all += (all.empty() ? "(" : " and (") + fmt::format(fmt::runtime(form), dim, tensor) + ")";
        add(1.2 - 0.1 * dim, {all});
      }
    };
    const std::string& first = first_[0];
    if (has("kernel_size") && has("stride")) {
      on_each("kernel_size[{0}] <= stride[{0}] or size({1}, {0}) == 1", first);
      on_each("kernel_size[{0}] == 1 or size({1}, {0}) == 1", first);
    }
    if (has("kernel_size") && has("stride") && has("dilation")) {
      on_each("dilation[{0}] * (kernel_size[{0}] - 1) < stride[{0}]", first);
      on_each("kernel_size[{0}] == 1 or size({1}, {0}) <= dilation[{0}]", first);
    }
    add_tiling_atoms();
    if (has("output_size")) {
      on_each("output_size[{0}] % size({1}, {0}) == 0", first);
      on_each("output_size[{0}] == size({1}, {0}) or size({1}, {0}) == 1", first);
    }
    if (has_tensor("self") && first == "grad_output")
      on_each("size(self, {0}) % size({1}, {0}) == 0", first);
  }

  /// No atom admits int16 without the 8-bit types. A rule that wraps around in those holds in it
  /// only for the small values that trials draw.
  void add_dtype_atoms() {
    const bool promotes = roles_.tensors.size() > 1 || has("other") || has("exponent");
    if (promotes && !has("promoted")) add(0.95, {"promoted is float", "promoted is not small_int"});
    for (const Names& names : {groups(), roles_.dtypes}) {
      add(1, {"{0} is float", "{0} is not bool", "{0} is integer"}, names);
      add(1, {"{0} is not small_int"}, names);
      add(1.1, {"{0} is bool", "{0} is not integer", "{0} is not float"}, names);
      add(1.3, {"{0} is not small_float", "{0} is int64", "{0} is not float64", "{0} is uint8"},
          names);
    }
    add(1.3, {"{0} is float", "{0} is not float"}, roles_.scalars);
    if (roles_.tensors.size() > 1 && !has("inputs")) add(1, {"same_dtype(inputs)"});
    if (roles_.tensors.size() > 2)
      add(1.2, {"same_dtype({0}, {1})"}, roles_.tensors, roles_.tensors);
    add(1.1, {"same_dtype({0}, {1})"}, first_, roles_.dtypes);
  }

  void add_dims() {
    const auto offer = [&](Forms forms, const Names& as = {""}, const std::string& b = "") {
      for (const std::string_view form : forms) {
        for (const std::string& a : as) words_.dims.push_back(read(form, a, b));
      }
    };
    offer({"d", "0", "1", "2", "3"});
    if (!roles_.dims.empty()) offer({"kept(d)", "inserted(d)", "permuted(d)"});
    if (squeezes()) offer({"squeezed(d)"});
    if (has("size") || has("shape")) offer({"reshaped(d)"});
    if (has("indices")) offer({"indexed(d)", "gathered(d)"});
    if (has_tensor("indices")) offer({"d + 1 - ndim(indices)"});
    offer({"d - 1", "d + 1", "d - 2", "d + 2"});
    offer({"aligned({0}, d)", "ndim({0})", "ndim({0}) - 1", "ndim({0}) - 2"}, later_tensors());
    offer({"{0}"}, roles_.dims);
    if (roles_.dims.size() == 2) offer({"d - ({1} - {0})"}, {roles_.dims[0]}, roles_.dims[1]);
    if (roles_.tensors.size() > 1 && !has("inputs"))
      offer({"ndim(inputs) - 1", "ndim(inputs) - 2"});
    if (first_.empty()) return;
    offer({"ndim({0}) - 1", "ndim({0}) - 2"}, first_);
    offer({"d + len({0}) - ndim({1})"}, roles_.lists, first_[0]);
  }

  const Schema& schema_;
  Roles roles_;
  /// The first tensor, if there is one.
  Names first_;
  Vocabulary words_;
};

}  // namespace

Vocabulary vocabulary_of(const Schema& schema, const std::vector<const Call*>& examples) {
  return Builder(schema, examples).build();
}

}  // namespace shardcheck::rules
