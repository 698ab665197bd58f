#include "tensor/tensor.h"

#include <cmath>

#include "support/catch.h"

namespace shardcheck {

TEST_CASE("half precision rounds to nearest, ties to even") {
  CHECK(narrow(2049.0, DType::Float16) == 2048);
  CHECK(narrow(2051.0, DType::Float16) == 2052);
  CHECK(narrow(65519.0, DType::Float16) == 65504);
  CHECK(narrow(-65520.0, DType::Float16) == -INFINITY);
  CHECK(narrow(0x1.8p-24, DType::Float16) == 0x1p-23);
  CHECK(narrow(0x1p-25, DType::Float16) == 0);
  CHECK(narrow(257.0, DType::BFloat16) == 256);
  CHECK(narrow(-0.1, DType::BFloat16) == -0.10009765625);
  CHECK(std::isnan(narrow(std::nan(""), DType::BFloat16)));
}

TEST_CASE("casts truncate, wrap and read a bool by its truth") {
  const Tensor floats = Tensor::of(DType::Float32, {3}, {-1.75, 0.5, 300});
  CHECK(floats.to(DType::Int8) == Tensor::of(DType::Int8, {3}, {-1, 0, 44}));
  CHECK(floats.to(DType::Bool) == Tensor::of(DType::Bool, {3}, {1, 1, 1}));

  Tensor bytes = Tensor::zeros(DType::Bool, {2});
  bytes.data<int64_t>()[0] = 255;
  CHECK(bytes == Tensor::of(DType::Bool, {2}, {1, 0}));
  CHECK(bytes.to(DType::Int64) == Tensor::of(DType::Int64, {2}, {1, 0}));
}

TEST_CASE("a slice keeps the other dimensions whole") {
  const Tensor matrix = Tensor::of(DType::Int64, {2, 3}, {0, 1, 2, 3, 4, 5});
  CHECK(slice(matrix, 1, 1, 2) == Tensor::of(DType::Int64, {2, 2}, {1, 2, 4, 5}));
}

TEST_CASE("an oversized tensor is refused before it is allocated") {
  CHECK_THROWS_AS(Tensor(DType::Float32, {1 << 30, 1 << 30, 1 << 30}), std::length_error);
}

}  // namespace shardcheck
