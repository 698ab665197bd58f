#include <fmt/format.h>

#include <algorithm>

#include "search/traits/catalogue.h"

namespace shardcheck::traits {
namespace {

/// Longer lists repeat what their first items show.
constexpr size_t kCoveredItems = 3;

/// Without a default, 0 and 1 are the usual numbers, and False is the usual flag.
void add_unusual(Catalogue& c, const std::string& name) {
  const Parameter& parameter = c.parameter(name);
  const auto is_unusual = [given = parameter.default_value,
                           is_flag = parameter.role == Role::Flag](const Value& item) {
    if (!item.is_number()) return false;
    if (given && !given->is<Value::List>())
      return !given->is_number() || item.number() != given->number();
    return item.number() != 0 && (item.number() != 1 || is_flag);
  };
  if (parameter.role == Role::Choice) return;
  c.add(for_coverage(0, Oddity::Argument), name + " is unusual",
        any_item(c.position(name), is_unusual));
}

void add_numbers(Catalogue& c) {
  for (const Names* numbers : {&c.scalars, &c.integers}) {
    c.add({kCausesAndGuards, 1, 2}, {"{0} == 0", "{0} == 1"}, *numbers);
    c.add({kCausesAndGuards, 1}, {"{0} < 0", "{0} > 0", "{0} != 0"}, *numbers);
    c.add(for_guards(1), {"{0} >= 0", "{0} <= 0"}, *numbers);
    c.add({kCausesAndGuards, 1.2, 2}, {"{0} == 2", "{0} == -1"}, *numbers);
    c.add(for_guards(1.2), {"{0} >= 1", "{0} <= 1", "{0} != 1"}, *numbers);
    c.add(for_coverage(2), {"{0} > 2 and finite({0})", "{0} < -1 and finite({0})"}, *numbers);
  }
  c.add({kCausesAndGuards, 1.1}, {"{1} == {0}", "{1} < {0}", "{1} > {0}"}, c.scalars, c.scalars);
  c.add(for_guards(1.1), {"{1} <= {0}", "{1} >= {0}"}, c.scalars, c.scalars);
  for (size_t i = 1; i < c.scalars.size(); ++i) {
    c.add(for_coverage(2), {"{0} == {1}", "{0} > {1}", "{0} < {1}"}, {c.scalars[i - 1]},
          {c.scalars[i]});
  }
  c.add(for_coverage(2), {"{0} > -1 and {0} < 0", "{0} > 0 and {0} < 1", "{0} > 1 and {0} < 2"},
        c.scalars);
  c.add({kCausesAndGuards, 1.2, 2, Oddity::Infinity}, {"{0} == inf", "{0} == -inf"}, c.scalars);
  c.add(for_coverage(kSeldom), {"{0} is float", "{0} is not float"}, c.scalars);
  c.add(for_guards(1.2), {"finite({0})"}, c.scalars);
  for (const std::string& name : c.scalars) {
    const Parameter& parameter = c.parameter(name);
    if (parameter.type.optional) c.add(for_guards(1.2), {"{0} is None or finite({0})"}, {name});
  }

  c.add(for_coverage(0.5F), {"{0} == size({1}, 0) or {0} == size({1}, 1) or {0} == size({1}, -1)"},
        c.integers, c.lead);
  for (const std::string& name : c.integers) {
    if (c.parameter(name).type.optional) c.add(for_guards(1.2), {"{0} is None or {0} > 0"}, {name});
    if (name.ends_with("_index") || name.ends_with("_idx")) {
      for (const std::string& tensor : c.tensors) {
        if (c.parameter(tensor).role == Role::Index)
          c.add(for_guards(1.1), {"{0} != {1}"}, {tensor}, {name});
      }
    }
  }
}

/// A number may stand in a tensor's place, and a tensor may have a range.
void add_tensor_values(Catalogue& c) {
  c.add({kCauses, 1.2}, {"{0} is number"}, c.later);
  c.add(for_guards(1.2), {"{0} is not number"}, c.later);
  for (const Names* names : {&c.lead, &c.others}) {
    c.add(for_coverage(kSeldom, Oddity::NumberAsTensor),
          {"{0} is number and {0} < 0", "{0} is number and {0} == 0", "{0} is number and {0} > 0"},
          *names);
  }
  for (const std::string& name : c.others) {
    if (c.parameter(name).role != Role::Index) continue;
    c.add(for_coverage(kSeldom), {"{0} is integer and not {0} >= 0"}, {name});
  }
}

void add_dim_arguments(Catalogue& c) {
  for (const std::string& name : c.dims) {
    const bool is_list = c.parameter(name).type.list;
    const Names dims = {"0", "1", "2", "3"};
    c.add({kCauses, 1.2, is_list ? 1.0F : 2.0F}, {is_list ? "{1} in {0}" : "{0} == {1}"}, {name},
          dims);
    // Guards see every dim as counted from the front.
    const auto from_end = any_item(
        c.position(name), [](const Value& dim) { return dim.is_number() && dim.number() < 0; });
    c.add({kCauses, 1, 1}, name + " counts from the end", from_end);
    c.add(for_coverage(1), name + " counts from the front", std::not_fn(from_end));
    if (!is_list) {
      c.add(for_coverage(0.5F),
            {"size({1}, {0}) < 2", "size({1}, {0}) == 2", "size({1}, {0}) == 3",
             "size({1}, {0}) == 4", "size({1}, {0}) == 5", "size({1}, {0}) > 5"},
            {name}, c.lead);
      continue;
    }
    // An empty list has no items to add to its weight.
    c.add(for_coverage(kCommon), {"len({0}) < 1"}, {name});
    c.add(for_coverage(1),
          {"{0}[0] < {0}[1]", "{0}[0] > {0}[1]", "len({0}) > 1 and {0}[0] == {0}[-1]"}, {name});
  }
  c.add(for_guards(1.2), {"len({0}) > 0"}, c.dims);
}

void add_lists(Catalogue& c) {
  for (const Parameter& parameter : c.schema.parameters) {
    const Role role = parameter.role;
    if (!parameter.type.list || role == Role::Setting || role == Role::Output) continue;
    const Names list = {parameter.name};
    c.add({is_operand(role) ? Uses{kCauses} : kCausesAndGuards, 1.2, 2}, {"len({0}) == 0"}, list);
    c.add({kCauses, 1.2, 1}, {"len({0}) == 1"}, list);
    c.add({kCauses, 1.2, 1}, {"len({0}) == 2", "len({0}) == 3", "len({0}) > 3"}, list);
    for (size_t item = 0; item < kCoveredItems; ++item) {
      const std::string name = fmt::format("{}[{}]", parameter.name, item);
      if (role == Role::Flag) c.add({kCauses, 1.2, 0.7F}, {"{0} == 0", "{0} == 1"}, {name});
      if (role == Role::Number || may_hold_sizes(role)) {
        c.add(for_coverage(0.8F), {"{0} < 0", "{0} == 0", "{0} == 1", "{0} == 2", "{0} > 2"},
              {name});
      }
      if (!parameter.type.optional_items) continue;
      c.add({kCauses, 1.2, 1}, name + " is None",
            [item, at = c.position(parameter.name)](const Call& call) {
              if (!call.args[at].value.is<Value::List>()) return false;
              const auto& items = call.args[at].value.as<Value::List>();
              return item < items.size() && items[item].is<None>();
            });
    }
  }
  c.add({kCausesAndGuards, 1}, {"{0} == 0", "{0} == 1"}, c.lists);
  c.add(for_guards(1), {"{0} >= 0"}, c.lists);
  c.add({kCauses, 1.2}, {"0 in {0}", "-1 in {0}"}, c.lists);
}

void add_strings(Catalogue& c, const KnownValues& values) {
  for (const std::string& name : c.strings) {
    Names words;
    for (const Value& value : values.empty() ? Value::List() : values[c.position(name)]) {
      // The rule language has no escapes.
      if (value.is<std::string>() &&
          value.as<std::string>().find_first_of("'#\r\n") == std::string::npos) {
        words.push_back(to_string(value));
      }
    }
    c.add({kCausesAndGuards, 1, 2}, {"{0} == {1}"}, {name}, words);
    c.add(for_guards(1), {"{0} != {1}"}, {name}, words);
  }
}

}  // namespace

void add_arguments(Catalogue& c, const KnownValues& values) {
  c.add({kCausesAndGuards, 0.9, 2}, {"{0}", "not {0}"}, c.flags);
  c.add({kCausesAndGuards, 1, 2}, {"{0} is None"}, c.optionals);
  c.add({kCausesAndGuards, 1}, {"{0} is not None"}, c.optionals);
  add_strings(c, values);
  add_numbers(c);
  add_tensor_values(c);
  add_dim_arguments(c);
  add_lists(c);
  for (const Names* names : {&c.flags, &c.scalars, &c.integers, &c.lists}) {
    for (const std::string& name : *names) add_unusual(c, name);
  }
}

}  // namespace shardcheck::traits
