#include "rules/infer/spellings.h"

#include "search/traits/catalogue.h"

namespace shardcheck::rules {

Spellings::Spellings(const Operator& op) {
  using traits::Names;
  const traits::Parameters p(op.schema());
  const auto add = [&](std::vector<Expr>& list, std::initializer_list<std::string_view> forms,
                       const Names& firsts = {""}, const Names& seconds = {" "}) {
    for (const std::string& text : traits::fill_in(forms, firsts, seconds)) {
      if (auto expr = traits::read_expression(text, op.schema())) list.push_back(std::move(*expr));
    }
  };
  add(dims, {"d", "0", "1", "2", "3"});
  if (!p.dims.empty()) add(dims, {"kept(d)", "inserted(d)", "permuted(d)"});
  add(dims, {"{0}"}, op.hints().dims);
  add(dims, {"d - 1", "d + 1", "d - 2", "d + 2"});
  add(dims, {"ndim({0}) - 1", "ndim({0}) - 2", "ndim({0}) - 3"}, p.inputs);
  add(dims, {"aligned({0}, d)", "ndim({0})", "ndim({0}) - 1", "ndim({0}) - 2"}, p.later);
  add(dims, {"{0}"}, p.dims);
  if (p.dims.size() == 2) add(dims, {"d - ({1} - {0})"}, p.dims, p.dims);
  add(dims, {"ndim({0}) - 1", "ndim({0}) - 2"}, p.first);
  add(dims, {"d + len({0}) - ndim({1})"}, p.lists, p.first);

  add(counts, {"len({0})"}, p.lists);
  const Names sizes = traits::fill_in({"size({0}, {1})"}, p.first, p.dims);
  add(counts, {"{0}"}, sizes);
  add(counts, {"pieces({0}, {1})"}, sizes, p.integers);
  add(counts, {"len({0})"}, p.tensors);
  add(counts, {"{0}"}, p.integers);
}

}  // namespace shardcheck::rules
