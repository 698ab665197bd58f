#include "rules/export/dtensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/text.h"
#include "language/evaluate.h"
#include "language/parse.h"
#include "op/binding.h"
#include "rules/embedded.h"

namespace shardcheck::rules {
namespace {

std::string python(const Expr& expr);

std::string quoted(std::string_view text) { return fmt::format("{:?}", text); }

std::string python_value(const Value& value) {
  if (value.is<std::string>()) return quoted(value.as<std::string>());
  if (value.is<DType>()) return "torch." + to_string(value);
  if (value.is<Value::List>()) return "[" + join(value.as<Value::List>(), ", ", python_value) + "]";
  if (value.is<TensorSpec>()) {
    const auto& tensor = value.as<TensorSpec>();
    const std::string sizes = join(tensor.shape, ", ", [](int64_t n) { return std::to_string(n); });
    return fmt::format("Tensor(({}{}), {})", sizes, tensor.shape.size() == 1 ? "," : "",
                       python_value(tensor.dtype));
  }
  const bool is_special = value.is<double>() && !std::isfinite(value.as<double>());
  return is_special ? fmt::format("float({})", quoted(to_string(value))) : to_string(value);
}

std::string python_application(const Expr& expr) {
  const std::string& name = expr.name;
  const auto& args = expr.args;
  if (name == "is") return fmt::format("is_a({}, {})", python(args[0]), python(args[1]));
  if (name == "is not") return fmt::format("is_no({}, {})", python(args[0]), python(args[1]));
  if (name == "[]" || is_operator(expr)) return spell_operator(expr, python);
  if (name == "fits" && args.size() == 1)
    return fmt::format("fits({}, call.promoted)", python(args[0]));
  // A function of a dimension alone reads the rest from the call.
  const bool needs_call = args.size() == 1 && functions()[expr.index].parameters == "x" &&
                          name != "abs" && name != "finite";
  return fmt::format("{}({}{})", name == "len" ? "length" : name, needs_call ? "call, " : "",
                     join(args, ", ", python));
}

std::string python(const Expr& expr) {
  switch (expr.kind) {
    case Expr::Kind::Literal:
      return python_value(expr.literal);
    case Expr::Kind::Argument:
      return fmt::format("call[{}]", quoted(expr.name));
    case Expr::Kind::Class:
      return quoted(expr.name);
    case Expr::Kind::Ranks:
      return "call.ranks";
    case Expr::Kind::Apply:
      return python_application(expr);
    case Expr::Kind::Variable:
    case Expr::Kind::Name:
      break;
  }
  return expr.name;
}

std::string python_term(const Term& term) {
  // In the order of `Term::Kind`.
  constexpr std::array kForms = {"replicate",   "shard({}{})",   "broadcast({}{})",
                                 "unit_shard",  "partial(kind)", "partial(opposite(kind))",
                                 "any_partial", "anything",      "absent",
                                 "absent"};
  if (term.placement.is_partial())
    return fmt::format("partial({})", quoted(to_string(term.placement.reduction)));
  const bool from_back = term.argument.name == "-" && term.argument.args.size() == 1;
  return fmt::format(fmt::runtime(kForms.at(static_cast<size_t>(term.kind))), python(term.argument),
                     from_back ? ", from_back=True" : "");
}

std::string python_items(const std::vector<Item>& items) {
  return join(items, ", ", [](const Item& item) {
    const std::string terms =
        join(item.choices, ", ", [](const auto& choice) { return python_term(choice[0]); });
    const std::string one = item.choices.size() == 1 ? terms : "either(" + terms + ")";
    return item.each ? "Each(" + one + ")" : one;
  });
}

/// The item of the tensor parameter with this name, if the rule has one.
const Item* item_for(const GeneralRule& rule, const Schema& schema, std::string_view name) {
  size_t position = 0;
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.type.base != Type::Base::Tensor) continue;
    if (parameter.name == name && position < rule.inputs.size()) return &rule.inputs[position];
    ++position;
  }
  return nullptr;
}

bool may_shard(const Item& item, int64_t dim) {
  return std::ranges::any_of(item.choices, [&](const std::vector<Term>& choice) {
    const Term& term = choice[0];
    if (term.kind != Term::Kind::Shard) return term.kind == Term::Kind::Any;
    return term.argument.kind != Expr::Kind::Literal || term.argument.literal == Value(dim);
  });
}

/// Whether the rule may deal out the groups of a convolution, by its channels and its filters.
bool may_cut_groups(const GeneralRule& rule, const Schema& schema) {
  const Item* input = item_for(rule, schema, "input");
  const Item* weight = item_for(rule, schema, "weight");
  if (schema.find("groups") == nullptr || input == nullptr || weight == nullptr) return false;
  const bool has_one_group = std::ranges::any_of(
      rule.guard, [](const Expr& condition) { return to_string(condition) == "groups == 1"; });
  const bool same_dim = input->choices.size() == 1 &&
                        input->choices[0][0].kind == Term::Kind::Shard &&
                        to_string(*input) == to_string(*weight);
  return !has_one_group && !same_dim && may_shard(*input, 1) && may_shard(*weight, 0);
}

bool may_shard_any(std::span<const Item> items) {
  using enum Term::Kind;
  return std::ranges::any_of(items, [](const Item& item) {
    return std::ranges::any_of(item.choices, [](const std::vector<Term>& choice) {
      const Term::Kind kind = choice[0].kind;
      return kind == Shard || kind == Broadcast || kind == UnitShard || kind == Any;
    });
  });
}

/// Whether each rank may have to pass sizes of its own: those of the result, as for `view`, or of
/// the input, as for group norm.
bool may_cut_sizes(const GeneralRule& rule, const Schema& schema) {
  const bool spells_result =
      std::ranges::count(schema.parameters, Role::Shape, &Parameter::role) > 0;
  return (spells_result && may_shard_any(rule.outputs)) ||
         (schema.find("HxW") != nullptr && may_shard_any(rule.inputs));
}

/// Why a DTensor strategy cannot state the rule; empty if it can.
std::string_view obstacle_to(const GeneralRule& rule, const Schema& schema) {
  if (!rule.rewrite.empty()) return "a strategy cannot rewrite arguments";
  if (axes_of(rule) > 1) return "a strategy is written for one mesh dimension";
  if (may_cut_groups(rule, schema)) return "a strategy cannot make the number of groups local";
  if (may_cut_sizes(rule, schema)) return "a strategy cannot make size arguments local";
  std::string_view obstacle;
  for_each_term(rule, [&](const Term& term) {
    if (term.kind == Term::Kind::Unclaimed) obstacle = "a strategy places every output";
    if (term.placement.split_factor != 1) obstacle = "a strategy has no strided shards";
    if (term.placement.is_partial() && term.placement.reduction == Reduction::Norm)
      obstacle = "a strategy has no Partial norms";
  });
  return obstacle;
}

/// As the runtime demands: a tensor that the call writes keeps its placement, and is sharded if it
/// is not among the results.
bool suits_written_tensors(const Rule& rule, const Schema& schema, const Call& call) {
  const bool are_results = schema.returns.empty() || schema.returns[0].type.mutated;
  size_t input = 0;
  size_t output = 0;
  bool suits = true;
  for (size_t i = 0; i < call.args.size(); ++i) {
    for_each_leaf(call.args[i].value, [&](const Value& leaf) {
      if (!leaf.is<TensorSpec>()) return;
      const Layout& layout = rule.inputs[input++];
      if (!schema.parameters[i].type.mutated) return;
      suits &= are_results ? output < rule.outputs.size() && rule.outputs[output] == layout
                           : has_shard(layout);
      ++output;
    });
  }
  return suits;
}

/// DTensor knows nothing of a tensor's values.
Call without_values(Call call) {
  for (TensorSpec* tensor : call.tensors())
    *tensor = {.shape = tensor->shape, .dtype = tensor->dtype, .strides = tensor->strides};
  return call;
}

bool has_extreme(const Layout& layout) {
  return layout[0] == Placement::partial(Reduction::Min) ||
         layout[0] == Placement::partial(Reduction::Max);
}

std::string python_yield(const GeneralRule& rule) {
  return fmt::format("yield [{}], [{}]", python_items(rule.inputs), python_items(rule.outputs));
}

/// The body of one operator's function.
class StrategyWriter {
 public:
  StrategyWriter(const Schema& schema, const StrategyOptions& options)
      : schema_(schema), options_(options) {}

  void add(const GeneralRule& rule) {
    line(0, "# " + to_string(rule));
    if (const auto obstacle = obstacle_to(rule, schema_); !obstacle.empty())
      return line(0, fmt::format("# is left out: {}.", obstacle));
    int depth = 0;
    for (const std::string& variable : rule.variables)
      line(depth++, "for " + variable + " in call.dims:");
    if (!rule.guard.empty()) line(depth++, "if " + spell_guard(rule.guard, python) + ":");
    if (!rule.kinds.empty()) {
      const auto spell = [](Reduction kind) { return quoted(to_string(kind)); };
      line(depth++, "for kind in [" + join(rule.kinds, ", ", spell) + "]:");
    }
    line(depth, python_yield(rule));
    stated_.push_back(rule);
    strategy_.is_empty = false;
  }

  /// After all the general rules.
  void add(const Example& example) {
    const std::string place = fmt::format(
        "{} with {} ranks", to_string(abridge(schema_, example.call())), example.ranks());
    const Findings& findings = example.observed.findings;
    if (!findings.error.empty())
      return warn(fmt::format("the rules of {} are unknown: {}", place, findings.error));
    if (findings.skipped > 0) warn(fmt::format("not all the rules of {} were searched for", place));
    const auto usable = [&](const Rule& rule) {
      return suits_written_tensors(rule, schema_, example.call());
    };
    const Call seen = without_values(example.call());
    for (const Rule& rule : lacking_rules(schema_, example, stated_, seen, usable)) {
      const GeneralRule general = resolve(parse_general_rule(to_string(rule)), schema_);
      std::string_view why = obstacle_to(general, schema_);
      if (!usable(rule)) why = "a strategy cannot place a tensor that is written in this way";
      if (why.empty()) why = doubt_about(rule, example, seen);
      if (!why.empty()) {
        warn(fmt::format("{} holds on {}, and is left out: {}", to_string(rule), place, why));
        continue;
      }
      warn(fmt::format("{} is exported only for {}: no general rule gives it", to_string(rule),
                       place));
      line(0, fmt::format("if is_example(call, {}, {{{}}}):", example.ranks(), python_call(seen)));
      line(1, python_yield(general));
      strategy_.is_empty = false;
    }
  }

  Strategy finish() {
    if (strategy_.is_empty) {
      warn("it has no rule that can be exported");
      line(0, "yield from ()");
    }
    return std::move(strategy_);
  }

 private:
  /// Why a rule that held on the example may not hold on each call that DTensor takes for it.
  std::string_view doubt_about(const Rule& rule, const Example& example, const Call& seen) const {
    if (seen != example.call()) return "it may rest on values, which a strategy cannot see";
    // Only the attacks of inference reach the values at which an order breaks.
    const bool is_sure = !example.scaled && std::ranges::none_of(rule.inputs, has_extreme);
    return options_.adds_examples && is_sure ? "" : "no general rule gives it";
  }

  /// Devices and layouts make no difference to a rule.
  std::string python_call(const Call& call) const {
    std::vector<std::string> items;
    for (const auto& [name, value] : call.args) {
      if (schema_.find(name)->type.base != Type::Base::Other)
        items.push_back(quoted(name) + ": " + python_value(value));
    }
    return join(items, ", ");
  }

  void line(int depth, std::string text) {
    // A user's string or a kernel's error must not end a comment.
    std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
    for (int i = 0; i <= depth; ++i) strategy_.text += "    ";
    strategy_.text += text + "\n";
  }

  void warn(const std::string& text) {
    line(0, "# Note: " + text + ".");
    strategy_.warnings.push_back(text);
  }

  const Schema& schema_;
  const StrategyOptions& options_;
  std::vector<GeneralRule> stated_;
  Strategy strategy_;
};

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool uses_word(std::string_view text, std::string_view word) {
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || !is_word_letter(text[at - 1])) &&
        (end == text.size() || !is_word_letter(text[end])))
      return true;
  }
  return false;
}

}  // namespace

Strategy dtensor_strategy(const Schema& schema, const Entry& entry,
                          std::span<const Example> examples, const StrategyOptions& options) {
  StrategyWriter writer(schema, options);
  for (const GeneralRule& rule : entry.rules) writer.add(rule);
  for (const Example& example : examples) writer.add(example);
  Strategy strategy = writer.finish();

  std::string function = schema.name;
  std::ranges::replace_if(function, [](char letter) { return !is_word_letter(letter); }, '_');
  std::vector<std::string> dims;
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.role == Role::Dim) dims.push_back(quoted(parameter.name));
  }
  std::string arguments = quoted(schema.name);
  if (!dims.empty()) arguments += ", dims=[" + join(dims, ", ") + "]";
  if (options.replaces) arguments += ", replace=True";
  if (options.optional) arguments += ", optional=True";
  strategy.text = fmt::format("\n\n@strategy({})\ndef {}(call: Call) -> Rules:\n{}", arguments,
                              function, strategy.text);
  return strategy;
}

std::string dtensor_module(std::string_view strategies) {
  // The runtime defines each function before its users, so going upward finds all that are used.
  constexpr std::string_view kGap = "\n\n\n";
  std::string_view runtime = dtensor_runtime()[0].text;
  runtime.remove_suffix(1);
  std::string text = "\n" + std::string(strategies);
  for (size_t gap = runtime.rfind(kGap); gap != std::string_view::npos; gap = runtime.rfind(kGap)) {
    const std::string_view block = runtime.substr(gap);
    const std::string_view head = block.substr(kGap.size(), block.find('(') - kGap.size());
    if (!head.starts_with("def ") || uses_word(text, head.substr(4))) text.insert(0, block);
    runtime.remove_suffix(block.size());
  }
  return std::string(runtime) + text;
}

}  // namespace shardcheck::rules
