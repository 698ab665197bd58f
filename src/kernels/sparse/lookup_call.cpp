#include <algorithm>
#include <bit>

#include "kernels/nn/bags.h"
#include "kernels/sparse/lookup.h"
#include "kernels/support/checks.h"

namespace shardcheck::kernels {
namespace {

using enum SparseType;

constexpr int64_t kExponentBits = 4;
constexpr int64_t kExponentBias = 7;

/// The tables of a call, packed as FBGEMM's module does. Random bytes would hold NaN and
/// magnitudes far apart, so the tables are fixed, and trials vary the indices and their weights.
struct DrawnTables {
  void add(Draw& draw, SparseType type, int64_t width, int64_t rows) {
    const RowFormat format{type};
    starts.push_back(std::ssize(bytes));
    for (int64_t row = 0; row < rows; ++row) {
      const size_t end = bytes.size() + format.stride(width, alignment);
      add_row(draw, format, width);
      bytes.resize(end);
    }
    add_feature(type, width);
  }

  /// Another feature that reads the last table.
  void share_last() {
    starts.push_back(starts.back());
    add_feature(static_cast<SparseType>(types.back()),
                columns.back() - columns[columns.size() - 2]);
  }

  int64_t widest(SparseType type) const { return widths[static_cast<size_t>(type)]; }

  void add_feature(SparseType type, int64_t width) {
    types.push_back(static_cast<int64_t>(type));
    columns.push_back(columns.back() + width);
    widths[types.back()] = std::max(widest(type), width);
  }

  void add_row(Draw& draw, const RowFormat& format, int64_t width) {
    const size_t end = bytes.size() + format.byte_of(width);
    if (format.is_quantized()) {
      add_float16(draw);
      add_float16(draw);
    }
    while (bytes.size() < end) {
      if (format.type == FP32) {
        add_word(std::bit_cast<uint32_t>(static_cast<float>(draw.between(-64, 64)) / 8), 4);
      } else if (format.type == FP16) {
        add_float16(draw);
      } else {
        add_word(draw.bits(), 1);
      }
    }
  }

  /// Of either sign, from 1/4 to 4, with two mantissa bits.
  void add_float16(Draw& draw) {
    const int64_t sign = draw.below(2);
    add_word(sign << 15 | draw.between(0x34, 0x44) << 8, 2);
  }

  void add_word(uint64_t word, int size) {
    for (int i = 0; i < size; ++i) bytes.push_back(static_cast<uint8_t>(word >> (8 * i)));
  }

  int64_t alignment = 1;
  std::vector<int64_t> bytes;
  std::vector<int64_t> starts;
  std::vector<int64_t> types;
  std::vector<int64_t> columns = {0};
  std::array<int64_t, static_cast<size_t>(FP8) + 1> widths{};
};

/// Each table has `rows` rows or a few more. Without pooling all have one width.
DrawnTables draw_tables(Draw& draw, int64_t rows, bool unpooled) {
  DrawnTables tables{.alignment = draw.pick({1, 1, 4, 16})};
  const int64_t common_width = 4 * draw.between(1, 2);
  for (int64_t count = draw.between(1, 3); count > 0; --count) {
    if (!tables.types.empty() && draw.one_in(6)) {
      tables.share_last();
      continue;
    }
    const SparseType type = draw.pick({FP32, FP16, FP8, INT8, INT8, INT4, INT4, INT2});
    const int64_t own_width = RowFormat{type}.columns_in_unit() * draw.between(1, 4);
    tables.add(draw, type, unpooled ? common_width : own_width, rows + (draw.one_in(4) ? 2 : 0));
  }
  return tables;
}

}  // namespace

Value::List table_batched_call(Draw& draw) {
  const int64_t pooling = draw.pick({kSumBags, kSumBags, kMeanBags, kMeanBags, kUnpooled});
  const int64_t rows = draw.between(2, 5);
  const DrawnTables tables = draw_tables(draw, rows, pooling == kUnpooled);
  const auto features = std::ssize(tables.types);
  const std::vector<int64_t> offsets = draw_offsets(draw, features * draw.between(1, 4));
  const DType index_type = draw.pick(kIndexTypes);
  const bool pruned = tables.widest(FP8) == 0 && draw.flag();
  const bool weighted = pooling != kUnpooled && draw.one_in(3);
  return {fixed_vector(DType::UInt8, tables.bytes),
          tensor({0}, DType::UInt8),
          fixed_vector(DType::Int32, std::vector(features, kHostPlacement)),
          fixed_vector(DType::Int64, tables.starts),
          fixed_vector(DType::UInt8, tables.types),
          fixed_vector(DType::Int32, tables.columns),
          tables.columns.back(),
          tables.widest(INT2),
          tables.widest(INT4),
          tables.widest(INT8),
          tables.widest(FP16),
          tables.widest(FP32),
          tensor({offsets.back()}, index_type, pruned ? kPruned : 0, static_cast<double>(rows - 1)),
          fixed_vector(index_type, offsets),
          pooling,
          weighted ? Value(tensor({offsets.back()}, DType::Float32)) : Value(),
          static_cast<int64_t>(draw.pick({FP32, FP32, FP16, BF16})),
          None(),
          None(),
          tables.alignment,
          tables.widest(FP8),
          kExponentBits,
          kExponentBias};
}

}  // namespace shardcheck::kernels
