#include "kernels/builtin.h"
#include "op/binding.h"
#include "support/catch.h"

namespace shardcheck {
namespace {

constexpr const char* kSegmentSum = "fbgemm.segment_sum_csr.default";
constexpr const char* kLookup = "fbgemm.int_nbit_split_embedding_codegen_lookup_function.default";
constexpr const char* kBoundsCheck = "fbgemm.bounds_check_indices.default";

Tensor vector_of(DType dtype, const std::vector<double>& values) {
  return Tensor::of(dtype, {std::ssize(values)}, values);
}

TensorSpec given(DType dtype, const std::vector<double>& values) {
  return TensorSpec::fixed(vector_of(dtype, values));
}

Expected<Tensors> run_fixed(const char* name, Value::List args) {
  const auto op = kernels::builtin_registry().get(name);
  const Call call = bind_positional(op->schema(), std::move(args));
  Tensors inputs;
  for (const TensorSpec* spec : call.tensors()) inputs.push_back(spec->values.value_or(Tensor()));
  Tensors outputs;
  poison_new_tensors(true);
  const Status status = op->bind(call)->run(inputs, outputs);
  poison_new_tensors(false);
  if (!status) return reject(status.error());
  return outputs;
}

Tensor result_of(const Expected<Tensors>& outputs) {
  REQUIRE(outputs);
  return outputs->at(0);
}

std::string rejection_of(const Expected<Tensors>& outputs) {
  REQUIRE_FALSE(outputs);
  return outputs.error();
}

Expected<Tensors> segment_sum(int64_t width, const TensorSpec& offsets) {
  return run_fixed(kSegmentSum, {width, offsets, given(DType::Float32, {1, 2, 3, 4, 5, 6})});
}

/// A float32 lookup in one table of two rows and four columns, by default
/// [-0.5, 0, 0.5, 1] and [1, 31, 17, 1] in INT4.
struct OneTable {
  Expected<Tensors> run(int pooling) const {
    return run_fixed(kLookup, {given(DType::UInt8, bytes),
                               given(DType::UInt8, {}),
                               given(DType::Int32, {3}),
                               given(DType::Int64, {0}),
                               given(DType::UInt8, {type}),
                               given(DType::Int32, {0, 4}),
                               4,
                               0,
                               4,
                               0,
                               0,
                               0,
                               indices,
                               offsets,
                               pooling,
                               weights,
                               0,
                               None(),
                               None(),
                               1,
                               0,
                               4,
                               7});
  }

  std::vector<double> bytes = {0x00, 0x38, 0x00, 0xbc, 0x21, 0x43,
                               0x00, 0x40, 0x00, 0x3c, 0xf0, 0x08};
  double type = 3;
  TensorSpec indices = given(DType::Int32, {0, -1, 1, -1});
  TensorSpec offsets = given(DType::Int32, {0, 3, 3, 4});
  Value weights;
};

/// The second bag is empty and the third is all pruned.
Tensor first_of_three_bags(std::vector<double> first) {
  first.resize(12);
  return Tensor::of(DType::Float32, {3, 4}, first);
}

TEST_CASE("a segment's rows add up to one number") {
  const DType index_type = GENERATE(DType::Int32, DType::Int64);
  CHECK(result_of(segment_sum(2, given(index_type, {0, 1, 1, 3}))) ==
        vector_of(DType::Float32, {3, 0, 18}));
  CHECK(result_of(segment_sum(1, given(index_type, {2, 4}))) == vector_of(DType::Float32, {7}));
  CHECK(result_of(segment_sum(1, given(index_type, {2}))).numel() == 0);
  CHECK_THAT(rejection_of(segment_sum(1, given(index_type, {3, 2}))), ContainsSubstring("fall"));
}

TEST_CASE("a segment's accumulator has the dtype of the values") {
  const TensorSpec ones = given(DType::BFloat16, std::vector<double>(300, 1));
  CHECK(result_of(run_fixed(kSegmentSum, {1, given(DType::Int64, {0, 300}), ones})).at(0) == 256);
}

TEST_CASE("segment offsets and their products do not wrap around") {
  // In 32 bits, or for the last in 64, each of these would be a range within the six values.
  for (const auto& outputs : {segment_sum(4, given(DType::Int32, {0, 0x1p30 + 1})),
                              segment_sum(1, given(DType::Int64, {0, 0x1p32 + 2})),
                              segment_sum((int64_t{1} << 32) + 1, given(DType::Int32, {0, 2})),
                              segment_sum(4, given(DType::Int64, {0, 0x1p62}))}) {
    CHECK_THAT(rejection_of(outputs), ContainsSubstring("past the values"));
  }
  CHECK(result_of(segment_sum(0, given(DType::Int64, {0, 0x1p31, 0x1p40}))) ==
        vector_of(DType::Float32, {0, 0}));
}

TEST_CASE("a pruned index adds nothing, but has a weight and counts in the mean") {
  OneTable table;
  CHECK(result_of(table.run(0)) == first_of_three_bags({0.5, 31, 17.5, 2}));
  const double third = 1.0F / 3;
  CHECK(result_of(table.run(1)) ==
        first_of_three_bags({0.5 * third, 31 * third, 17.5 * third, 2 * third}));
  CHECK(
      result_of(table.run(2)) ==
      Tensor::of(DType::Float32, {4, 4}, {-0.5, 0, 0.5, 1, 0, 0, 0, 0, 1, 31, 17, 1, 0, 0, 0, 0}));
  table.weights = given(DType::Float32, {2, 9, 0.5, 9});
  CHECK(result_of(table.run(0)) == first_of_three_bags({-0.5, 15.5, 9.5, 2.5}));
}

TEST_CASE("FP8 rows have subnormals and no infinity, and take no pruned index") {
  OneTable table{.bytes = {0x38, 0xc4, 0x01, 0x7f, 0, 0, 0, 0}, .type = 6};
  CHECK_THAT(rejection_of(table.run(0)), ContainsSubstring("pruned"));
  table.indices = given(DType::Int32, {0, 1, 1, 1});
  CHECK(result_of(table.run(0)) == first_of_three_bags({1, -3, 0x1p-9, 480}));
}

TEST_CASE("the bounds check repairs only a copy of offsets that have another dtype") {
  const auto checked =
      run_fixed(kBoundsCheck, {given(DType::Int64, {4}), given(DType::Int32, {1, 9, 2}),
                               given(DType::Int64, {0, 7, 2}), 1, given(DType::Int64, {0})});
  CHECK(result_of(checked) == vector_of(DType::Int32, {1, 0, 2}));
  CHECK(checked->at(1) == vector_of(DType::Int64, {0, 7, 2}));
  CHECK(checked->at(2).at(0) == 3);
}

TEST_CASE("the bounds check makes a bad lookup read row 0") {
  OneTable table{.indices = given(DType::Int32, {2, -1, 1, -7}),
                 .offsets = given(DType::Int32, {-1, 3, 2, 9})};
  const auto checked = [&](int mode) {
    return run_fixed(kBoundsCheck, {given(DType::Int64, {2}), table.indices, table.offsets, mode,
                                    given(DType::Int64, {100})});
  };
  CHECK_FALSE(table.run(0));
  CHECK_THAT(rejection_of(checked(0)), ContainsSubstring("out of bounds"));

  const int mode = GENERATE(1, 2);
  const auto repaired = checked(mode);
  CHECK(result_of(repaired) == vector_of(DType::Int32, {0, -1, 1, 0}));
  CHECK(repaired->at(1) == vector_of(DType::Int32, {0, 3, 3, 4}));
  CHECK(repaired->at(2).at(0) == (mode == 1 ? 5 : 100));
  table.indices = TensorSpec::fixed(repaired->at(0));
  table.offsets = TensorSpec::fixed(repaired->at(1));
  CHECK(result_of(table.run(0)) ==
        Tensor::of(DType::Float32, {3, 4}, {0.5, 31, 17.5, 2, 0, 0, 0, 0, -0.5, 0, 0.5, 1}));
}

}  // namespace
}  // namespace shardcheck
