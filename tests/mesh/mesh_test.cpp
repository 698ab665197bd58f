#include <cmath>
#include <set>

#include "base/error.h"
#include "mesh/decompose.h"
#include "mesh/recombine.h"
#include "mesh/rule.h"
#include "mesh/shards.h"
#include "search/generators.h"
#include "support/generators.h"

namespace shardcheck {
namespace {

using testing::any_draw;
using testing::for_all;

ShareLimits limits_of(DType dtype) { return {lowest(dtype), highest(dtype), 8, {}}; }

Tensors locals_of(const Tensor& whole, const Layout& layout, const Mesh& mesh, Random& random) {
  Tensors shares;
  decompose(whole, layout, mesh, limits_of(whole.dtype()), random, shares);
  Tensors locals;
  for (int rank = 0; rank < mesh.ranks(); ++rank) {
    locals.push_back(local_of(shares, layout, mesh, rank));
  }
  return locals;
}

/// Harder values than those of a generated split: inexact ones, NaN and the infinities.
Tensor draw_tensor(const Case& split, Draw& draw) {
  const DType dtype = split.call.tensors()[0]->dtype;
  Tensor tensor(dtype, split.call.tensors()[0]->shape);
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    const double value = draw.flag() ? static_cast<double>(draw.between(0, 9)) : draw.unit() * 9;
    tensor.set(i, dtype == DType::UInt8 || draw.flag() ? value : -value);
    if (is_float(dtype) && draw.one_in(12)) tensor.set(i, draw.pick({NAN, INFINITY, -INFINITY}));
  }
  return tensor;
}

std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values(tensor.numel());
  for (int64_t i = 0; i < tensor.numel(); ++i) values[i] = tensor.at(i);
  return values;
}

Tensor iota(int64_t count) {
  Tensor tensor(DType::Int64, {count});
  for (int64_t i = 0; i < count; ++i) tensor.set(i, static_cast<double>(i));
  return tensor;
}

TEST_CASE("recombine undoes decompose, exactly and in every view") {
  for_all(rc::gen::container<std::vector<Case>>(gen::tensor_splits()), [](const auto& splits) {
    Draw draw = any_draw();
    for (const Case& split : splits) {
      const Tensor whole = draw_tensor(split, draw);
      const Mesh& mesh = split.mesh;
      const Layout& layout = split.inputs[0];
      const Tensors locals = locals_of(whole, layout, mesh, draw);
      RC_ASSERT(has_local_shapes(addresses_of(locals), layout, mesh, whole));
      for (int view = 0; view < view_count(layout, mesh); ++view) {
        const Tensor joined = recombine(addresses_of(locals), layout, mesh, whole.shape(), view);
        // The sums of float64 shares are exact only as real numbers, so they may round here.
        for (int64_t i = 0; whole.dtype() == DType::Float64 && i < whole.numel(); ++i) {
          RC_ASSERT(std::isfinite(whole.at(i)) == std::isfinite(joined.at(i)));
          RC_ASSERT(!(std::abs(joined.at(i) - whole.at(i)) > 1e-9));
        }
        RC_ASSERT(whole.dtype() == DType::Float64 || joined == whole);
      }
    }
  });
}

TEST_CASE("shares are values of the tensor's own dtype, and can be read back from the locals") {
  for_all(gen::tensor_splits(), [](const Case& split) {
    Draw draw = any_draw();
    const Tensor whole = draw_tensor(split, draw);
    const Mesh& mesh = split.mesh;
    const Layout& layout = split.inputs[0];
    const Tensors locals = locals_of(whole, layout, mesh, draw);
    const Tensors shares = shares_of(addresses_of(locals), layout, mesh, whole.shape());
    for (int rank = 0; rank < mesh.ranks(); ++rank) {
      Tensor narrowed = locals[rank].clone();
      narrowed.narrow();
      RC_ASSERT(narrowed == locals[rank]);
      RC_ASSERT(local_of(shares, layout, mesh, rank) == locals[rank]);
    }
  });
}

TEST_CASE("sum shares take either sign, zero and more than the whole, on every rank") {
  Random random(1);
  const Tensor whole = Tensor::of(DType::Float32, {1}, {1});
  const Mesh mesh({3});
  std::set<std::pair<int, int>> seen;
  for (int trial = 0; trial < 400; ++trial) {
    const Tensors locals = locals_of(whole, parse_layout("P(sum)"), mesh, random);
    for (int rank = 0; rank < mesh.ranks(); ++rank) {
      const double share = locals[rank].at(0);
      if (share <= 0 || share > 1)
        seen.emplace(rank, static_cast<int>(share > 0) - static_cast<int>(share < 0));
    }
  }
  CHECK(seen.size() == 9);
}

TEST_CASE("a small share beside two that cancel makes a sum depend on its order") {
  const auto add_up = [](DType dtype, std::initializer_list<double> values) {
    Tensors shares;
    for (const double value : values) shares.push_back(Tensor::of(dtype, {1}, {value}));
    return add_up_in_any_order(shares);
  };
  CHECK(add_up(DType::Float32, {0.25, 8, -8}));
  CHECK(add_up(DType::Float32, {0x1p-40, 8, 0}));
  CHECK(add_up(DType::Float64, {0x1p-40, 8, -8}));
  CHECK_FALSE(add_up(DType::Float32, {0x1p-40, 8, -8}));
  CHECK_FALSE(add_up(DType::Float64, {8, 0, -8, 0x1p-60}));
  CHECK_FALSE(add_up(DType::BFloat16, {1, 1024, -1024}));
}

TEST_CASE("the rank that decides a maximum varies by element") {
  Random random(1);
  const Tensor whole = iota(64);
  for (const Tensor& local : locals_of(whole, parse_layout("P(max)"), Mesh({3}), random)) {
    int decided = 0;
    for (int64_t i = 0; i < whole.numel(); ++i) decided += local.at(i) == whole.at(i) ? 1 : 0;
    CHECK(decided > 8);
    CHECK(decided < 56);
  }
}

TEST_CASE("shards are cut as torch.chunk and DTensor cut them") {
  Random random(0);
  const auto pieces = [&](int64_t size, const char* layout, const Mesh& mesh) {
    std::vector<std::vector<double>> all;
    for (const Tensor& local : locals_of(iota(size), parse_layout(layout), mesh, random)) {
      all.push_back(values_of(local));
    }
    return all;
  };
  using Pieces = std::vector<std::vector<double>>;
  CHECK(pieces(5, "S(0)", {4}) == Pieces{{0, 1}, {2, 3}, {4}, {}});
  CHECK(pieces(5, "[S(0), S(0)]", {2, 2}) == Pieces{{0, 1}, {2}, {3}, {4}});
  CHECK(pieces(12, "_S(0, 3)", {2}) == Pieces{{0, 1, 4, 5, 8, 9}, {2, 3, 6, 7, 10, 11}});
}

TEST_CASE("replicas that differ show in some view") {
  const auto scalars = [](std::initializer_list<double> values) {
    Tensors tensors;
    for (const double value : values) tensors.push_back(Tensor::of(DType::Float32, {}, {value}));
    return tensors;
  };
  // Both columns sum to 3, but the shares of one rank of the outer axis are no replicas.
  const Tensors locals = scalars({1, 2, 2, 1});
  const Layout layout = parse_layout("[P(sum), R]");
  const Mesh mesh({2, 2});
  std::set<double> sums;
  for (int view = 0; view < view_count(layout, mesh); ++view) {
    sums.insert(recombine(addresses_of(locals), layout, mesh, {}, view).at(0));
  }
  CHECK(sums == std::set<double>{2, 3, 4});
}

TEST_CASE("parsing undoes printing") {
  for_all(gen::tensor_splits(), [](const Case& split) {
    Draw draw = any_draw();
    Rule rule{.rewrite = draw.flag() ? "mask" : ""};
    for (int64_t i = draw.between(1, 3); i > 0; --i) {
      Layout layout = split.inputs[0];
      std::ranges::rotate(layout, layout.begin() + (i % layout.size()));
      rule.inputs.push_back(layout);
      rule.outputs.push_back(draw.flag() ? std::optional(split.inputs[0]) : std::nullopt);
    }
    RC_ASSERT(parse_rule(to_string(rule)) == rule);
  });
}

TEST_CASE("rules are read in DTensor's spelling, in any case and spacing") {
  CHECK(to_string(parse_rule("Shard(dim=1) ,replicate()->PARTIAL()")) == "S(1), R -> P(sum)");
  CHECK(to_string(parse_rule("(Shard(0), Partial('max')) -> [r, p( AVG )]")) ==
        "[S(0), P(max)] -> [R, P(avg)]");
}

TEST_CASE("a syntax error gives the column and what was expected") {
  CHECK_THROWS_WITH(parse_rule("S(0) => R"), "rule 'S(0) => R', column 6: expected ',' or '->'");
  CHECK_THROWS_WITH(parse_layout("S[0)"), "placement 'S[0)', column 4: expected ']'");
  CHECK_THROWS_WITH(parse_layout("[R, R, R, R]"),
                    ContainsSubstring("column 11: a mesh has at most"));
  CHECK_THROWS_WITH(parse_mesh("2x"), "mesh '2x', column 3: expected sizes such as 4 or 2x3");
}

TEST_CASE("broken rules and meshes are refused") {
  for (const char* text : {"", "S(0)", "S(0) ->", "S(x) -> R", "P(mean) -> R", "[R, R] -> R"}) {
    CHECK_THROWS_AS(parse_rule(text), InputError);
  }
  for (const char* text : {"0", "1000000000", "2x", "2x2x2x2", "-2"}) {
    CHECK_THROWS_AS(parse_mesh(text), InputError);
  }
}

}  // namespace
}  // namespace shardcheck
