#include "search/traits/catalogue.h"

namespace shardcheck::traits {
namespace {

/// The classes of dtypes that behave alike. `when` ends each guard.
void add_classes(Catalogue& c, const Names& names, const std::string& when, float most) {
  constexpr float kRare = 0.4F;
  const auto add = [&](float weight, const std::string& form) {
    c.add(for_coverage(std::min(weight, most)), {form + when}, names,
          c.lead.empty() ? Names{""} : c.lead);
  };
  add(5, "{0} is float32");
  add(kCommon, "{0} is integer and {0} is not uint8");
  for (const char* form : {"{0} is bool", "{0} is uint8"}) add(2, form);
  for (const char* form : {"{0} is complex", "{0} is float64", "{0} is small_float"})
    add(kRare, form);
}

}  // namespace

void add_dtypes(Catalogue& c) {
  add_classes(c, c.lead, "", /*most=*/5);
  add_classes(c, c.others, " and {0} is not number and not same_dtype({0}, {1})", /*most=*/1);
  add_classes(c, c.dtypes, "", /*most=*/1);
  c.add(for_coverage(0, Oddity::DType), {"not {0} is float32"}, c.lead);
  c.add(for_coverage(0, Oddity::DTypeArgument), {"not same_dtype({0}, {1})"}, c.lead, c.dtypes);
  for (const std::string& other : c.others) {
    c.add(for_coverage(kCommon), {"{1} is not None and same_dtype({0}, {1})"}, c.lead, {other});
    if (c.parameter(other).role != Role::Data) continue;
    c.add(for_coverage(1, Oddity::MixedDTypes), {"{1} is not number and not same_dtype({0}, {1})"},
          c.lead, {other});
  }

  for (const Names* names : {&c.tensors, &c.inputs, &c.dtypes}) {
    c.add({names == &c.inputs ? Uses{kGuards} : kCausesAndGuards, 1}, {"{0} is float"}, *names);
    c.add(for_guards(1.1), {"{0} is not bool"}, *names);
    if (names == &c.inputs) continue;
    c.add({kCauses, 1}, {"{0} is integer"}, *names);
    c.add({kCauses, 1.1}, {"{0} is bool"}, *names);
    c.add({kCauses, 1.3}, {"{0} is int64", "{0} is uint8"}, *names);
    c.add({kCauses, 1.1}, {"{0} is complex"}, *names);
    c.add({kCauses, 1.3},
          {"{0} is int8", "{0} is int16", "{0} is int32", "{0} is float16", "{0} is bfloat16",
           "{0} is float32", "{0} is float64"},
          *names);
  }
  c.add({kCauses, 1.2}, {"not same_dtype({0}, {1})"}, c.tensors, c.tensors);
  c.add(for_guards(1.2), {"same_dtype({0})"}, c.inputs);
  c.add(for_guards(1.1), {"same_dtype({0}, {1})"}, c.first, c.dtypes);
  for (const std::string& name : c.tensors) {
    if (!c.parameter(name).type.list) continue;
    c.add(for_guards(1.1), {"same_dtype({0})"}, {name});
    c.add({kCauses, 1.2, 1, Oddity::MixedDTypes}, {"not same_dtype({0})"}, {name});
  }
}

}  // namespace shardcheck::traits
