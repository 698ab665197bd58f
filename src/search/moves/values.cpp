#include <array>
#include <cmath>
#include <tuple>

#include "search/moves/kinds.h"

namespace shardcheck::moves {
namespace {

/// Blocks of elements are halved down to single ones, or to this many blocks in a large tensor.
constexpr int64_t kMostBlocks = 64;

using Rounding = double (*)(double);

constexpr std::array<Rounding, 7> kRoundings = {
    [](double) { return 0.0; },
    [](double) { return 1.0; },
    [](double) { return -1.0; },
    [](double value) { return std::round(value); },
    [](double value) { return std::copysign(2.0, value); },
    [](double value) { return std::trunc(value / 2); },
    [](double value) { return std::round(value * 8) / 8; },
};

auto complexity(double value) {
  const auto is_fraction = [](double number) { return number != std::trunc(number); };
  return std::tuple(!std::isfinite(value), is_fraction(value * 8), is_fraction(value),
                    std::isnan(value) ? 0 : std::abs(value), value < 0);
}

/// Cells [first, last) of one share of an input, or of all its shares.
struct Block {
  size_t input;
  std::optional<size_t> share;
  int64_t first;
  int64_t last;
};

bool simplify_cells(Tensor& share, const Block& block, Rounding rounding) {
  bool changed = false;
  for (int64_t i = block.first; i < block.last; ++i) {
    const double value = rounding(share.at(i)) + 0.0;
    if (!is_simpler(value, share.at(i)) || value < lowest(share.dtype())) continue;
    if (!changed) share = share.clone();
    changed = true;
    share.set(i, value);
  }
  return changed;
}

Move simplifying(const Block& block, Rounding rounding) {
  return [=](Case& example) {
    Tensors& shares = example.shares[block.input];
    bool changed = false;
    for (size_t share = 0; share < shares.size(); ++share) {
      if (block.share.value_or(share) != share) continue;
      changed = simplify_cells(shares[share], block, rounding) || changed;
    }
    return changed;
  };
}

}  // namespace

bool is_simpler(double a, double b) { return complexity(a) < complexity(b); }

Moves plain_values(const Case& example, const Schema& /*schema*/) {
  Moves moves;
  const auto specs = example.call.tensors();
  for (int64_t blocks = 1; blocks <= kMostBlocks; blocks *= 2) {
    for (const Rounding rounding : kRoundings) {
      for (size_t input = 0; input < example.shares.size(); ++input) {
        const Tensors& shares = example.shares[input];
        const int64_t cells = shares[0].cell_count();
        if (specs[input]->values || blocks >= 2 * cells) continue;
        const int64_t step = (cells + blocks - 1) / blocks;
        // From the back, so that what is left of the fault comes first in print.
        for (int64_t first = (cells - 1) / step * step; first >= 0; first -= step) {
          Block block{input, std::nullopt, first, std::min(first + step, cells)};
          moves.push_back(simplifying(block, rounding));
          for (size_t share = 0; shares.size() > 1 && share < shares.size(); ++share) {
            block.share = share;
            moves.push_back(simplifying(block, rounding));
          }
        }
      }
    }
  }
  return moves;
}

}  // namespace shardcheck::moves
