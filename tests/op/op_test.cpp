#include "base/error.h"
#include "op/binding.h"
#include "op/draw.h"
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

TEST_CASE("a parameter's role follows from its type and its name") {
  const Schema schema = parse_schema(
      "a::f(Tensor self, Tensor index, Tensor mask, int[] dims, SymInt[] size, int[2] kernel_size, "
      "int reduction, int head_dim, Scalar alpha, bool keepdim, bool pin_memory, *, Tensor(a!) "
      "out) -> "
      "()");
  std::vector<Role> roles(schema.parameters.size());
  std::ranges::transform(schema.parameters, roles.begin(), &Parameter::role);
  using enum Role;
  CHECK(roles == std::vector{Data, Index, Mask, Dim, Shape, Sizes, Choice, Integer, Number, Flag,
                             Setting, Output});
}

}  // namespace
}  // namespace shardcheck
