#include <algorithm>

#include "kernels/sparse/lookup.h"
#include "kernels/sparse/split.h"

namespace shardcheck::kernels {
namespace {

template <class Item>
void keep(std::vector<Item>& items, Extent kept) {
  items.erase(items.begin() + kept.start + kept.length, items.end());
  items.erase(items.begin(), items.begin() + kept.start);
}

void cut_tables(Lookup& lookup, Share share) {
  keep(lookup.features, share.of(std::ssize(lookup.features)));
}

void cut_batch(Lookup& lookup, Share share) {
  const Extent samples = share.of(lookup.batch);
  lookup.batch = samples.length;
  for (Feature& feature : lookup.features) keep(feature.bags, samples);
}

/// Repacks the rows with these columns alone. Each keeps its scale and bias.
void keep_columns(Feature& feature, Extent columns, int64_t alignment) {
  const RowFormat& format = feature.format;
  const int64_t stride = format.stride(columns.length, alignment);
  Tensor bytes = Tensor::zeros(DType::UInt8, {feature.rows * stride});
  for (int64_t row = 0; row < feature.rows; ++row) {
    const auto from = feature.row(row).begin();
    std::copy(
        from + format.byte_of(columns.start), from + format.byte_of(columns.start + columns.length),
        std::copy_n(from, format.header_bytes(), bytes.data<int64_t>().begin() + row * stride));
  }
  feature.bytes = std::move(bytes);
  feature.start = 0;
  feature.stride = stride;
  feature.width = columns.length;
  feature.first_column += columns.start;
}

/// Cuts fall on byte boundaries. Unpooled features share their columns, and so must their cuts.
void cut_columns(Lookup& lookup, Share share) {
  int64_t common_unit = 1;
  for (const Feature& feature : lookup.features) {
    common_unit = std::max(common_unit, feature.format.columns_in_unit());
  }
  for (Feature& feature : lookup.features) {
    const int64_t unit =
        lookup.pooling == kUnpooled ? common_unit : feature.format.columns_in_unit();
    const Extent units = share.of(feature.width / unit);
    keep_columns(feature, {units.start * unit, units.length * unit}, lookup.row_alignment);
    lookup.unpooled_width = feature.width;
  }
}

/// Keeps a block of each table's rows. Indices count from its start, and those of other rows are
/// dropped from their bags, or else marked as pruned.
template <bool Drop>
void cut_rows(Lookup& lookup, Share share) {
  for (Feature& feature : lookup.features) {
    const Extent rows = share.of(feature.rows);
    const auto is_held = [&](const Entry& entry) {
      return entry.row >= rows.start && entry.row < rows.start + rows.length;
    };
    for (Bag& bag : feature.bags) {
      // A pruned index has no row to go by, so the first rank keeps it.
      std::erase_if(bag, [&](const Entry& entry) {
        return Drop && (entry.row == kPruned ? share.index != 0 : !is_held(entry));
      });
      for (Entry& entry : bag) entry.row = is_held(entry) ? entry.row - rows.start : kPruned;
    }
    feature.start += rows.start * feature.stride;
    feature.rows = rows.length;
  }
}

Origin column_origin(const Lookup& lookup) {
  Origin origin{.dim = 1};
  const bool unpooled = lookup.pooling == kUnpooled;
  for (const Feature& feature :
       std::span(lookup.features).first(unpooled ? 1 : lookup.features.size())) {
    for (int64_t i = 0; i < feature.width; ++i)
      origin.positions.push_back(feature.first_column + i);
  }
  return origin;
}

Origin index_origin(const Lookup& lookup) {
  Origin origin{.dim = 0};
  for (const Feature& feature : lookup.features) {
    for (const Bag& bag : feature.bags) {
      for (const Entry& entry : bag) origin.positions.push_back(entry.position);
    }
  }
  return origin;
}

std::optional<Origin> origin_of_tables(const Lookup& lookup) {
  return lookup.pooling == kUnpooled ? index_origin(lookup) : column_origin(lookup);
}

/// Packed outputs repeat the scale and bias on each rank, so they are no columns of the full one.
std::optional<Origin> origin_of_columns(const Lookup& lookup) {
  return lookup.dtype == DType::UInt8 ? std::nullopt : std::optional(column_origin(lookup));
}

std::optional<Origin> origin_of_batch(const Lookup& lookup) {
  return lookup.pooling == kUnpooled ? std::optional(index_origin(lookup)) : std::nullopt;
}

template <int Dim>
std::vector<Placement> tables_on(const Call& call) {
  return sharding(call, {"dev_weights", "uvm_weights"}, Dim);
}

std::vector<Placement> bags_on_batch(const Call& call) {
  return sharding(call, {"indices", "offsets", "indice_weights"}, 0);
}

constexpr Split<Lookup> kTableWise = {"table_wise", tables_on<1>, 2, cut_tables, origin_of_tables};
constexpr Split<Lookup> kColumnWise = {"column_wise", tables_on<1>, 2, cut_columns,
                                       origin_of_columns};
constexpr Split<Lookup> kRowWise = {"row_wise", tables_on<0>, 2, cut_rows<true>};
constexpr Split<Lookup> kMask = {"mask", tables_on<0>, 2, cut_rows<false>};
constexpr Split<Lookup> kDataParallel = {"data_parallel", bags_on_batch, 1, cut_batch,
                                         origin_of_batch};

}  // namespace

std::span<const Rewrite> lookup_rewrites() {
  static constexpr std::array kRewrites = {
      rewrite_of<read_lookup, kTableWise>(), rewrite_of<read_lookup, kColumnWise>(),
      rewrite_of<read_lookup, kRowWise>(), rewrite_of<read_lookup, kMask>(),
      rewrite_of<read_lookup, kDataParallel>()};
  return kRewrites;
}

}  // namespace shardcheck::kernels
