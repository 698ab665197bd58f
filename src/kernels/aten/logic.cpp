#include <functional>

#include "kernels/aten/calls.h"
#include "kernels/aten/pointwise.h"
#include "kernels/families.h"

namespace shardcheck::kernels {
namespace {

Expected<Tensor> bitwise_not(const Tensor& self) {
  const int64_t ones = self.dtype() == DType::Bool ? 1 : -1;
  return map_in<InputRange::Bits>(self.dtype(), [ones](int64_t x) { return x ^ ones; }, self);
}

Value::List bits_scalar_call(Draw& draw) {
  const TensorSpec self = any_tensor(draw, kBitTypes);
  return {self, draw.scalar(draw.dtype_beside(self.dtype, kBitTypes))};
}

}  // namespace

Table logic_family() {
  const Function eq = binary<InputRange::Any>(std::equal_to());
  const Function ne = binary<InputRange::Any>(std::not_equal_to());
  const Function lt = binary<InputRange::Any>(std::less());
  const Function le = binary<InputRange::Any>(std::less_equal());
  const Function gt = binary<InputRange::Any>(std::greater());
  const Function ge = binary<InputRange::Any>(std::greater_equal());
  const Function bit_and = binary<InputRange::Bits>(std::bit_and());
  const Function bit_or = binary<InputRange::Bits>(std::bit_or());
  const Function bit_xor = binary<InputRange::Bits>(std::bit_xor());
  return {
      {"aten::bitwise_and.Tensor(Tensor self, Tensor other) -> Tensor", bit_and,
       binary_call<kBitTypes>},
      {"aten::bitwise_and.Scalar(Tensor self, Scalar other) -> Tensor", bit_and, bits_scalar_call},
      {"aten::bitwise_not(Tensor self) -> Tensor", bitwise_not, unary_call<kBitTypes>},
      {"aten::bitwise_or.Tensor(Tensor self, Tensor other) -> Tensor", bit_or,
       binary_call<kBitTypes>},
      {"aten::bitwise_or.Scalar(Tensor self, Scalar other) -> Tensor", bit_or, bits_scalar_call},
      {"aten::bitwise_xor.Tensor(Tensor self, Tensor other) -> Tensor", bit_xor,
       binary_call<kBitTypes>},
      {"aten::bitwise_xor.Scalar(Tensor self, Scalar other) -> Tensor", bit_xor, bits_scalar_call},
      {"aten::eq.Tensor(Tensor self, Tensor other) -> Tensor", eq, binary_call<>},
      {"aten::eq.Scalar(Tensor self, Scalar other) -> Tensor", eq, scalar_call<>},
      {"aten::ge.Tensor(Tensor self, Tensor other) -> Tensor", ge, binary_call<>},
      {"aten::ge.Scalar(Tensor self, Scalar other) -> Tensor", ge, scalar_call<>},
      {"aten::gt.Tensor(Tensor self, Tensor other) -> Tensor", gt, binary_call<>},
      {"aten::gt.Scalar(Tensor self, Scalar other) -> Tensor", gt, scalar_call<>},
      {"aten::le.Tensor(Tensor self, Tensor other) -> Tensor", le, binary_call<>},
      {"aten::le.Scalar(Tensor self, Scalar other) -> Tensor", le, scalar_call<>},
      {"aten::logical_and(Tensor self, Tensor other) -> Tensor",
       binary<InputRange::Truth>(std::logical_and()), binary_call<>},
      {"aten::logical_not(Tensor self) -> Tensor", unary<InputRange::Truth>(std::logical_not()),
       unary_call<>},
      {"aten::logical_or(Tensor self, Tensor other) -> Tensor",
       binary<InputRange::Truth>(std::logical_or()), binary_call<>},
      {"aten::logical_xor(Tensor self, Tensor other) -> Tensor",
       binary<InputRange::Truth>(std::not_equal_to()), binary_call<>},
      {"aten::lt.Tensor(Tensor self, Tensor other) -> Tensor", lt, binary_call<>},
      {"aten::lt.Scalar(Tensor self, Scalar other) -> Tensor", lt, scalar_call<>},
      {"aten::ne.Tensor(Tensor self, Tensor other) -> Tensor", ne, binary_call<>},
      {"aten::ne.Scalar(Tensor self, Scalar other) -> Tensor", ne, scalar_call<>},
  };
}

}  // namespace shardcheck::kernels
