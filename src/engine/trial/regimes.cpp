#include "engine/trial/regimes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace shardcheck {
namespace {

/// In the order of trials: those that refute the most come first.
enum class Regime : uint8_t {
  Dyadic,
  FullMantissa,
  Landmarks,
  Sparse,
  Ties,
  Wide,
  Zero,
  NotANumber,
  Positive,
  Hole,
  Unit,
  Infinite,
  Tiny,
  Negative,
  AboveOne,
  Mixed,
};

constexpr int kRegimes = static_cast<int>(Regime::Mixed) + 1;
constexpr std::array kPlainRegimes = {Regime::Dyadic, Regime::FullMantissa, Regime::Positive,
                                      Regime::Unit};

/// In [0, 1), from the high bits.
double unit_of(uint64_t bits) {
  return static_cast<double>(static_cast<int64_t>(bits >> 11)) * 0x1p-53;
}
/// In [-1, 1), from the high bits.
double signed_unit_of(uint64_t bits) {
  return static_cast<double>(static_cast<int64_t>(bits) >> 11) * 0x1p-52;
}
/// In [0, count), from the low bits.
int64_t below(int64_t count, uint64_t bits) {
  return static_cast<int64_t>(bits & 0xffff) * count >> 16;
}
double power_of_two(int64_t exponent) { return std::bit_cast<double>((exponent + 1023) << 52); }

/// Draws one input's values as doubles, and stores them as its dtype.
class Filler {
 public:
  Filler(const InputDomain& input, const std::vector<double>& landmarks, Random& random)
      : input_(input),
        landmarks_(landmarks),
        random_(random),
        exact_(!is_inexact(input.spec.dtype)),
        tensor_(input.spec.dtype, input.spec.shape) {}

  Tensor draw(Regime regime) && {
    if (tensor_.numel() == 0) return std::move(tensor_);
    if (tensor_.dtype() == DType::Bool && !input_.spec.range) {
      fill_flags(regime);
    } else {
      fill_numbers(regime);
    }
    return std::move(tensor_);
  }

 private:
  /// Eighths up to 8, or integers up to 8: their sums and products are exact.
  double small(uint64_t bits) const {
    if (exact_) return static_cast<double>(below(17, bits >> 48) - 8);
    return static_cast<double>(static_cast<int64_t>(bits) >> 57) / 8;
  }
  /// As `small`, but above 0. A `fine` float has a full mantissa.
  double positive(uint64_t bits, bool fine = false) const {
    if (exact_) return static_cast<double>((bits >> 61) + 1);
    return fine ? 0.125 + 8 * unit_of(bits) : static_cast<double>((bits >> 58) + 1) / 8;
  }
  double non_zero(uint64_t bits) const {
    return (bits & 0x10000) != 0 ? positive(bits) : -positive(bits);
  }

  double wide(uint64_t bits) const {
    if (exact_) return signed_unit_of(bits) * everyday_limit(tensor_.dtype());
    return signed_unit_of(bits) *
           power_of_two(below(tensor_.dtype() == DType::Float16 ? 9 : 21, bits));
  }

  /// On one of the call's numbers, just beside it, or well to either side.
  double near_landmark(uint64_t bits) const {
    const double landmark = landmarks_[below(std::ssize(landmarks_), bits)];
    switch (bits >> 16 & 7) {
      case 0:
        return landmark + small(bits) / (exact_ ? 4 : 8);
      case 1:
        return landmark * (1 + signed_unit_of(bits) / 64);
      case 2:
        return landmark * (1 + signed_unit_of(bits));
      case 3:
        return (landmark + landmarks_[below(std::ssize(landmarks_), bits >> 48)]) / 2;
      case 4:
        return landmark * 2 + small(bits);
      default:
        return landmark;
    }
  }

  double within_one(uint64_t bits, bool one_signed) const {
    if (exact_) return static_cast<double>(one_signed ? below(2, bits) : below(3, bits) - 1);
    return one_signed ? unit_of(bits) : signed_unit_of(bits);
  }

  double mixed(uint64_t bits) const {
    const uint64_t kind = bits >> 20 & 3;
    if (kind == 0) return near_landmark(bits);
    if (kind == 1) return wide(bits);
    return kind == 2 || exact_ ? small(bits) : small(bits) * power_of_two(-6 - below(24, bits));
  }

  /// What takes the place of a value outside the input's range. It reaches both ends of a range
  /// that the user gave.
  double within_range(double value, uint64_t bits) const {
    const auto [low, high] = input_.full;
    if (!input_.spec.range) return std::clamp(low >= 0 ? std::abs(value) : value, low, high);
    const bool low_given = std::isfinite(input_.spec.range->low);
    const bool high_given = std::isfinite(input_.spec.range->high);
    if (bits % 8 == 0 && low_given) return low;
    if (bits % 8 == 1 && high_given) return high;
    if (!high_given) return std::min(low + positive(bits), high);
    if (!low_given) return std::max(high - positive(bits), low);
    const double at = unit_of(bits);
    const double drawn =
        exact_ ? std::floor(low + at * (high - low + 1)) : low * (1 - at) + high * at;
    return std::clamp(drawn, low, high);
  }

  /// Sets every cell to `value(random bits)`.
  template <class Make>
  void fill(Make make) {
    Random random = random_;
    const Range full = input_.full;
    with_storage(tensor_.dtype(), [&]<class T>(T) {
      for (T& cell : tensor_.data<T>()) {
        const double value = make(random.bits());
        cell = static_cast<T>(full.contains(value) ? value : within_range(value, random.bits()));
      }
    });
    random_ = random;
    if (!exact_) tensor_.narrow();
  }

  /// Overwrites one cell, or about a quarter of them.
  template <class Make>
  void sprinkle(Make make) {
    const int64_t cells = tensor_.cell_count();
    for (int64_t left = random_.one_in(2) ? 1 : cells / 4 + 1; left > 0; --left) {
      const double value = make(random_.bits());
      if (std::isfinite(value) ? input_.full.contains(value) : input_.non_finite) {
        tensor_.set(random_.below(cells), value);
      }
    }
  }

  void fill_ties() {
    std::array<double, 3> palette{};
    for (double& value : palette) {
      value = random_.one_in(3) ? near_landmark(random_.bits()) : small(random_.bits());
      if (!input_.full.contains(value)) value = within_range(value, random_.bits());
    }
    const int64_t count = random_.between(1, palette.size());
    fill([&](uint64_t bits) { return palette[below(count, bits)]; });
  }

  /// All of one small scale, beside which an epsilon matters, or each of its own.
  void fill_tiny(bool one_signed) {
    const int64_t depths = tensor_.dtype() == DType::Float16 ? 8 : 30;
    const int64_t shared_depth = random_.one_in(2) ? random_.below(depths) : -1;
    fill([&](uint64_t bits) {
      const int64_t depth = shared_depth >= 0 ? shared_depth : below(depths, bits);
      const double scale = exact_ ? 0.25 : power_of_two(-4 - depth);
      return (one_signed ? positive(bits) : non_zero(bits)) * scale;
    });
  }

  void fill_numbers(Regime regime) {
    const auto with = [&](auto member) {
      return [this, member](uint64_t bits) { return (this->*member)(bits); };
    };
    const auto zero = [](uint64_t) { return 0.0; };
    const bool flag = random_.one_in(2);
    switch (regime) {
      case Regime::Dyadic:
        return fill([&](uint64_t bits) { return small(bits); });
      case Regime::FullMantissa:
        return fill([&](uint64_t bits) { return signed_unit_of(bits) * (exact_ ? 8 : 4); });
      case Regime::Landmarks:
        return fill(with(&Filler::near_landmark));
      case Regime::Sparse:
        fill(zero);
        return sprinkle(with(&Filler::non_zero));
      case Regime::Ties:
        return fill_ties();
      case Regime::Wide:
        return fill([&](uint64_t bits) { return wide(bits); });
      case Regime::Zero:
        return fill(zero);
      case Regime::NotANumber:
        fill([&](uint64_t bits) { return non_zero(bits); });
        return sprinkle([](uint64_t) { return NAN; });
      case Regime::Positive:
        return fill([&](uint64_t bits) { return positive(bits, flag); });
      case Regime::Hole:
        fill([&](uint64_t bits) { return flag ? positive(bits) : non_zero(bits); });
        return sprinkle(zero);
      case Regime::Unit:
        return fill([&](uint64_t bits) { return within_one(bits, flag); });
      case Regime::Infinite:
        fill([&](uint64_t bits) { return non_zero(bits); });
        return sprinkle([&, both = random_.one_in(3)](uint64_t bits) {
          const bool upward = both ? bits % 2 == 0 : flag;
          return upward ? INFINITY : -INFINITY;
        });
      case Regime::Tiny:
        return fill_tiny(flag);
      case Regime::Negative:
        return fill([&](uint64_t bits) { return -positive(bits, flag); });
      case Regime::AboveOne:
        return fill(
            [&](uint64_t bits) { return 1 + (flag ? positive(bits) : std::abs(wide(bits))); });
      case Regime::Mixed:
        return fill(with(&Filler::mixed));
    }
  }

  /// Reductions over bools differ only where nearly all or nearly none are true.
  void fill_flags(Regime regime) {
    const auto constant = [](double value) { return [value](uint64_t) { return value; }; };
    switch (regime) {
      case Regime::Zero:
      case Regime::Positive:
        return fill(constant(regime == Regime::Zero ? 0 : 1));
      case Regime::Sparse:
      case Regime::Tiny:
        fill(constant(0));
        return sprinkle(constant(1));
      case Regime::Hole:
      case Regime::Ties:
        fill(constant(1));
        return sprinkle(constant(0));
      default:
        return fill([](uint64_t bits) { return static_cast<double>(bits % 2); });
    }
  }

  const InputDomain& input_;
  const std::vector<double>& landmarks_;
  Random& random_;
  bool exact_;
  Tensor tensor_;
};

/// Even rounds give all inputs the same regime. Odd ones mix, since a special value in one input
/// may show only beside ordinary ones in the others.
Regime regime_for(int64_t attempt, bool only_input, Random& random) {
  const auto regime = static_cast<Regime>(attempt % kRegimes);
  if (attempt / kRegimes % 2 == 0 || only_input || random.one_in(2)) return regime;
  return random.one_in(3) ? static_cast<Regime>(random.below(kRegimes))
                          : random.pick(kPlainRegimes);
}

}  // namespace

void draw_inputs(const Domain& domain, int64_t attempt, Random& random, Tensors& inputs) {
  inputs.clear();
  for (const InputDomain& input : domain.inputs()) {
    const Regime regime = regime_for(attempt, domain.inputs().size() == 1, random);
    inputs.push_back(input.spec.values ? *input.spec.values
                                       : Filler(input, domain.landmarks(), random).draw(regime));
  }
}

}  // namespace shardcheck
