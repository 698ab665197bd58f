#include "support/builtin.h"

namespace shardcheck::testing {
namespace {

std::string local_call(const char* name, Value::List args, const char* rule,
                       const Tensors& results = {}) {
  const Operator& op = builtin_op(name);
  const Call call = bind_positional(op.schema(), std::move(args));
  const auto local = op.localize({call, Mesh{2}, parse_rule(rule), results}, 1);
  return local ? to_string(*local) : "";
}

TEST_CASE("a size argument becomes each rank's own output size") {
  const Value::List args = {f32({5, 4}), Shape{-1, 2, 2}};
  const Tensors results = {Tensor(DType::Float32, {5, 2, 2})};
  const Operator& view = builtin_op("aten.view.default");
  CHECK(view.has_output_sizes(bind_positional(view.schema(), args), results));
  CHECK_THAT(local_call("aten.view.default", args, "S(0) -> S(0)", results),
             ContainsSubstring("size=[2, 2, 2]"));
  CHECK(local_call("aten.view.default", args, "P(sum) -> P(sum)", results).empty());
  CHECK_THAT(local_call("aten.view.default", args, "S(1) -> S(1)"),
             ContainsSubstring("size=[-1, 1, 2]"));
}

TEST_CASE("only the operators that leave ties open have a tie dim") {
  const auto tie_dim = [](const char* name, Value::List args) {
    const Operator& op = builtin_op(name);
    return op.tie_dim(bind_positional(op.schema(), std::move(args)), 1);
  };
  CHECK(tie_dim("aten.topk.default", {f32({4, 4}), 2, 1}) == 1);
  CHECK(!tie_dim("aten.max.dim", {f32({4, 4}), 1}));
}

TEST_CASE("hints are for the operators that they make sense of") {
  const auto hints_dim = [](const char* name) {
    return std::ranges::count(builtin_op(name).hints().dims, "squeezed(d)");
  };
  CHECK(hints_dim("aten.squeeze.dim") == 1);
  CHECK(hints_dim("aten.select.int") == 0);
}

}  // namespace
}  // namespace shardcheck::testing
