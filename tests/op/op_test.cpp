#include "base/error.h"
#include "op/binding.h"
#include "op/localize.h"
#include "op/ties.h"
#include "support/catch.h"

namespace shardcheck {
namespace {

const char* const kSum =
    "aten::sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, "
    "ScalarType? dtype=None) -> Tensor";

TEST_CASE("a schema gives the operator's name and its parameters' types") {
  const Schema schema = parse_schema(kSum);
  CHECK(schema.name == "aten.sum.dim_IntList");
  REQUIRE(schema.parameters.size() == 4);
  CHECK((schema.parameters[1].type.list && schema.parameters[1].type.optional));
  CHECK(schema.parameters[3].keyword_only);
  CHECK(parse_schema("aten::neg_(Tensor(a!) self) -> Tensor(a!)").parameters[0].type.mutated);
}

TEST_CASE("a schema's defaults are read, and its returns are not keywords") {
  const Schema schema =
      parse_schema(R"(a::f(*, int[][] k=[[1], []], str s="a,\"b") -> (Tensor x))");
  CHECK(*schema.parameters[0].default_value ==
        Value(Value::List{Value(Value::List{1}), Value(Value::List())}));
  CHECK(*schema.parameters[1].default_value == Value("a,\"b"));
  CHECK((schema.returns.at(0).name == "x" && !schema.returns[0].keyword_only));
  CHECK_THROWS_WITH(parse_schema("a::f(int[2 k) -> ()"),
                    ContainsSubstring("column 12: expected ']'"));
}

TEST_CASE("binding fills in defaults and converts what a file can only approximate") {
  const Schema schema = parse_schema(kSum);
  const Call given{{{"dtype", "torch.long"}, {"dim", 1.0}, {"self", tensor({4, 6}, DType::Int8)}}};
  const Call call = bind_call(schema, given);
  CHECK(*call.find("dim") == Value(Value::List{1}));
  CHECK(*call.find("keepdim") == Value(false));
  CHECK(*call.find("dtype") == Value(DType::Int64));
  CHECK(abridge(schema, call).find("keepdim") == nullptr);
  CHECK(bind_call(schema, abridge(schema, call)) == call);
}

TEST_CASE("binding names the argument that is unknown, missing or of the wrong type") {
  const Schema schema = parse_schema(kSum);
  const Argument self{"self", tensor({4}, DType::Float32)};
  CHECK_THROWS_WITH(bind_call(schema, {{self, {"keepdims", true}}}),
                    ContainsSubstring("did you mean 'keepdim'"));
  CHECK_THROWS_WITH(bind_call(schema, {}), ContainsSubstring("needs the argument 'self'"));
  CHECK_THROWS_WITH(bind_call(schema, {{self, {"dim", 0.5}}}), ContainsSubstring("'dim' must be"));
}

TEST_CASE("a size argument becomes each rank's own output size") {
  const Call call{{{"self", tensor({5, 4}, DType::Float32)}, {"size", Shape{-1, 2, 2}}}};
  const Tensors results = {Tensor(DType::Float32, {5, 2, 2})};
  const Mesh mesh({2});
  const Rule sharded = parse_rule("S(0) -> S(0)");
  CHECK(has_output_sizes(call, results));
  CHECK(*localize({call, mesh, sharded, results}, 1).value_or(call).find("size") ==
        Value(Shape{2, 2, 2}));
  const Rule partial = parse_rule("P(sum) -> P(sum)");
  CHECK(!localize({call, mesh, partial, results}, 1));
}

TEST_CASE("indices may differ among ties, but may not repeat or pick another value") {
  const Tensor source = Tensor::of(DType::Float32, {3}, {7, 7, 1});
  const auto indices = [](const std::vector<double>& values) {
    return Tensor::of(DType::Int64, {2}, values);
  };
  CHECK(selects_same_values(source, 0, indices({0, 1}), indices({1, 0})));
  CHECK(!selects_same_values(source, 0, indices({0, 1}), indices({0, 0})));
  CHECK(!selects_same_values(source, 0, indices({0, 1}), indices({0, 2})));
}

}  // namespace
}  // namespace shardcheck
