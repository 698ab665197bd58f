#include "engine/trial/regimes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <iterator>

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

/// Bools have no constants. These make half of them true, nearly none, and nearly all.
constexpr std::array kFlagRegimes = {Regime::Dyadic, Regime::Sparse, Regime::Hole};

/// How an aimed attempt fills a tensor. Whichever way it is cut, `AllButAFew` leaves some rank with
/// nothing but the target, which the full tensor is not.
enum class Pattern : uint8_t { Around, AllButAFew, AFew };

/// `AllButAFew` takes one target at a time, and so needs more turns than those that take a group.
constexpr std::array kPatterns = {Pattern::Around, Pattern::AllButAFew, Pattern::AFew,
                                  Pattern::AllButAFew};
/// After the first round of regimes, one attempt in this many is aimed.
constexpr int64_t kAttemptsPerAimed = 3;
/// What the default number of trials has time for. More targets than this share their turns.
constexpr int64_t kTargetGroups = 8;

/// A product of more ordinary values is 0 or infinite, so larger tensors also get signs alone.
constexpr int64_t kLongestProduct = 48;

/// The landmarks that the full value may have, and the infinities, with which masks are filled.
std::vector<double> targets_of(const InputDomain& input) {
  std::vector<double> targets;
  std::ranges::copy_if(input.landmarks, std::back_inserter(targets),
                       [&](double landmark) { return input.allows(landmark); });
  if (input.non_finite) targets.insert(targets.end(), {-INFINITY, INFINITY});
  return targets;
}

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
  Filler(const InputDomain& input, Random& random)
      : input_(input),
        landmarks_(input.landmarks),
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

  /// Successive turns go through each pattern on each target.
  Tensor aim(int64_t turn) && {
    const std::vector<double> all = targets_of(input_);
    if (tensor_.numel() == 0 || all.empty()) return std::move(*this).draw(Regime::Dyadic);
    const int64_t groups = std::min(std::ssize(all), kTargetGroups);
    const int64_t group = turn / std::ssize(kPatterns) % groups;
    const int64_t first = group * std::ssize(all) / groups;
    const auto targets =
        std::span(all).subspan(first, ((group + 1) * std::ssize(all) / groups) - first);
    const auto around = [&](uint64_t bits) {
      return on_or_beside(targets[below(std::ssize(targets), bits)], bits);
    };
    // Integers may be indices or labels, so the ordinary ones are valid as those.
    const auto ordinary = [&](uint64_t bits) {
      const double value = exact_ ? static_cast<double>(below(2, bits)) : small(bits);
      return input_.spec.range ? within_range(value, bits) : value;
    };
    switch (kPatterns.at(turn % kPatterns.size())) {
      case Pattern::Around:
        fill(around);
        break;
      case Pattern::AllButAFew: {
        // Each target gets its turn as it is, and then one with its two neighbours.
        const double target = all[turn / 2 % all.size()];
        flood(target, /*beside=*/turn / 2 / all.size() % 2 == 1);
        const auto other = [&](uint64_t bits) {
          const double value = ordinary(bits);
          return value != target ? value : static_cast<double>(target == 0);
        };
        sprinkle(other, /*just_one=*/true);
        break;
      }
      case Pattern::AFew:
        fill(ordinary);
        sprinkle(
            [&](uint64_t bits) { return bits % 2 == 0 ? random_.pick(targets) : around(bits); });
        break;
    }
    return std::move(tensor_);
  }

 private:
  /// Zeros alone are a regime already, so here each row has a 1, as one-hot rows and probabilities
  /// do.
  void flood(double target, bool beside) {
    fill([&](uint64_t bits) {
      if (!beside || target == 0 || !std::isfinite(target)) return target;
      return next_value(target, bits % 2 == 0 ? 1 : -1, tensor_.dtype());
    });
    if (beside || target != 0 || tensor_.ndim() == 0 || !input_.allows(1)) return;
    const int64_t length = tensor_.shape().back();
    for (int64_t row = 0; row < tensor_.numel(); row += length) {
      tensor_.set((row + random_.below(length)) * tensor_.lanes(), 1);
    }
  }

  double on_or_beside(double landmark, uint64_t bits) const {
    if (!std::isfinite(landmark) || (bits >> 20 & 3) == 0) return landmark;
    return close_to(landmark, (bits >> 22 & 1) != 0 ? 1 : -1, tensor_.dtype(), bits);
  }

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
    if (exact_) {
      // Half are of full size, and the others of any.
      const int64_t digits = (bits & 0x10000) != 0 ? 0 : below(std::ilogb(input_.reach) + 1, bits);
      return signed_unit_of(bits) * (input_.reach + 1) * power_of_two(-digits);
    }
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
      case 5:
      case 6:
        return on_or_beside(landmark, bits);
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
    const std::vector<double>& also = input_.spec.also;
    if (bits % 8 == 2 && !also.empty()) return also[below(std::ssize(also), bits >> 8)];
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
        const bool fits = full.contains(value) || is_allowed(value);
        cell = static_cast<T>(fits ? value : within_range(value, random.bits()));
      }
    });
    random_ = random;
    if (!exact_) tensor_.narrow();
  }

  bool is_allowed(double value) const {
    return input_.allows(value) || (!std::isfinite(value) && input_.non_finite);
  }

  /// Overwrites one cell, or about a quarter of them.
  template <class Make>
  void sprinkle(Make make, bool just_one = false) {
    const int64_t cells = tensor_.cell_count();
    for (int64_t left = random_.one_in(2) || just_one ? 1 : cells / 4 + 1; left > 0; --left) {
      const double value = make(random_.bits());
      // An unsigned dtype takes a negative value's size.
      const double held = is_allowed(value) ? value : -value;
      if (is_allowed(held)) tensor_.set(random_.below(cells), held);
    }
  }

  void fill_ties() {
    std::array<double, 3> palette{};
    for (double& value : palette) {
      value = random_.one_in(3) ? near_landmark(random_.bits()) : small(random_.bits());
      if (!input_.allows(value)) value = within_range(value, random_.bits());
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
    if ((regime == Regime::Ties || regime == Regime::Mixed) && flag &&
        tensor_.numel() > kLongestProduct) {
      fill([](uint64_t bits) { return bits % 2 == 0 ? 1.0 : -1.0; });
      return sprinkle(with(&Filler::non_zero), /*just_one=*/true);
    }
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

/// Stores what doubles cannot express: the very ends of int64, if a range asks for them.
void reach_ends_of_int64(const InputDomain& input, Tensor& tensor) {
  for (int64_t& value : tensor.data<int64_t>()) {
    if (input.spec.range->low <= -0x1p63 && value == input.shares.low) value = INT64_MIN;
    if (input.spec.range->high >= 0x1p63 && value == input.shares.high) value = INT64_MAX;
  }
}

Tensor draw_input(const InputDomain& input, int64_t attempt, bool only_input, Random& random) {
  const int64_t later = std::max<int64_t>(attempt - kRegimes, 0);
  Filler filler(input, random);
  if (!is_aimed(attempt)) {
    const int64_t aimed_before = (later + kAttemptsPerAimed - 1) / kAttemptsPerAimed;
    return std::move(filler).draw(regime_for(attempt - aimed_before, only_input, random));
  }
  if (input.spec.dtype == DType::Bool) return std::move(filler).draw(random.pick(kFlagRegimes));
  // An input that meets no constant often stays ordinary, so as not to drown those that do.
  const bool aims = only_input || input.landmarks.size() > 1 || random.one_in(2);
  return aims ? std::move(filler).aim(later / kAttemptsPerAimed)
              : std::move(filler).draw(random.pick(kPlainRegimes));
}

}  // namespace

bool is_aimed(int64_t attempt) {
  return attempt >= kRegimes && (attempt - kRegimes) % kAttemptsPerAimed == 0;
}

void draw_inputs(const Domain& domain, int64_t attempt, Random& random, Tensors& inputs) {
  inputs.clear();
  for (const InputDomain& input : domain.inputs()) {
    if (input.spec.values) {
      inputs.push_back(*input.spec.values);
      continue;
    }
    Tensor& drawn =
        inputs.emplace_back(draw_input(input, attempt, domain.inputs().size() == 1, random));
    if (is_inexact(drawn.dtype())) clear_signs_of_zeros(drawn);
    if (drawn.dtype() == DType::Int64 && input.spec.range) reach_ends_of_int64(input, drawn);
  }
}

}  // namespace shardcheck
