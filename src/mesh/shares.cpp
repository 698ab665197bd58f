#include "mesh/shares.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

namespace shardcheck {
namespace {

/// Random distances between shares: whole multiples of one power of two, so that sums stay exact.
class Steps {
 public:
  /// The scale is drawn apart from the values, so that zeros get large shares and tiny values too.
  Steps(const Tensor& whole, const ShareLimits& limits, Random& random) {
    const bool exact = !is_inexact(whole.dtype());
    double reach = 8;
    switch (random.below(8)) {
      case 0:
      case 1:
      case 2:
        if (const double largest = largest_magnitude(whole); largest > 0) reach = 2 * largest;
        break;
      case 3:
      case 4:
        if (limits.landmarks.empty()) break;
        if (const double mark = random.pick(limits.landmarks); mark != 0)
          reach = 4 * std::abs(mark);
        break;
      case 5:
        reach = exact ? 2 : 1024;
        break;
      case 6:
        if (exact) reach = random.one_in(2) ? limits.reach : std::sqrt(limits.reach);
        break;
      default:
        break;
    }
    // Coarse steps land on ties and zeros, and fine ones between the steps of a rounding.
    if (!exact && random.one_in(2)) bits_ = 14;
    const int exponent = std::ilogb(std::clamp(reach, 0x1p-900, exact ? 0x1p60 : 0x1p900));
    if (exact) bits_ = std::clamp(exponent + 1, 2, bits_);
    unit_ = std::ldexp(1, exact ? std::max(exponent + 1 - bits_, 0) : exponent + 1 - bits_);
  }

  /// Of either sign. Reads the high bits of `bits`.
  template <class T>
  T from(uint64_t bits) const {
    return static_cast<T>(static_cast<int64_t>(bits) >> (64 - bits_)) * static_cast<T>(unit_);
  }

 private:
  int bits_ = 6;
  double unit_ = 1;
};

/// The numbers that a share may be. `Round` narrows to the dtype.
template <class T, class Round>
struct Numbers {
  Round round;
  double low;
  double high;

  bool allow(T value) const {
    return static_cast<double>(value) >= low && static_cast<double>(value) <= high;
  }

  /// Moves about `amount` from `giver` to `taker`, if their sum can stay exactly the same.
  bool transfer(T amount, T& giver, T& taker) const {
    const T total = giver + taker;
    const T left = round(total - round(taker + amount));
    const T taken = round(total - left);
    if (left + taken != total || total - taken != left || !allow(left) || !allow(taken)) {
      return false;
    }
    giver = left;
    taker = taken;
    return true;
  }
};

/// Calls `body` with the `Numbers` of `dtype`, so that the rounding is chosen outside its loops.
template <class Body>
void with_numbers(DType dtype, const ShareLimits& limits, Body body) {
  const auto call = [&]<class T>(T, auto round) {
    body(T{}, Numbers<T, decltype(round)>{round, limits.low, limits.high});
  };
  if (!is_inexact(dtype)) {
    call(int64_t{}, [](int64_t value) { return value; });
  } else if (dtype == DType::Float32) {
    call(double{}, [](double value) { return narrow(value, DType::Float32); });
  } else {
    call(double{}, [dtype](double value) { return narrow(value, dtype); });
  }
}

/// Spreads a sum over two shares, of which `giver` has the whole or both have the average.
template <class T, class Round>
void spread_sum(const Numbers<T, Round>& numbers, const Steps& steps, uint64_t bits, T& giver,
                T& taker) {
  if (!std::isfinite(giver)) {
    taker = std::clamp<double>(numbers.round(steps.from<T>(bits)), numbers.low, numbers.high);
  } else if (bits % 16 == 0) {
    numbers.transfer(giver, giver, taker);
  } else if (!numbers.transfer(steps.from<T>(bits), giver, taker)) {
    // A value splits exactly only into shares that are as much larger as it has bits to spare.
    const double fraction = static_cast<double>(static_cast<int16_t>(bits >> 8)) * 0x1p-15;
    const double amount = giver * (numbers.low < 0 ? fraction : std::abs(fraction));
    const bool reaches_out = std::is_floating_point_v<T> && (bits & 16) != 0;
    if (!reaches_out || !numbers.transfer(static_cast<T>(amount * 1024), giver, taker)) {
      numbers.transfer(static_cast<T>(amount), giver, taker);
    }
  }
}

/// A share that loses to `winner` or ties with it. `sign` is 1 under min, and -1 under max.
template <class T, class Round>
T losing_share(const Numbers<T, Round>& numbers, T winner, T distance, int sign) {
  const bool unbeatable = !std::isfinite(winner) && !(winner * sign > 0);
  // An int64 would wrap around, and so win.
  const double unwrapped =
      static_cast<double>(winner) + sign * std::abs(static_cast<double>(distance));
  if (std::is_integral_v<T> && (unwrapped < numbers.low || unwrapped > numbers.high)) return winner;
  const T share = numbers.round(unbeatable ? distance : winner + sign * std::abs(distance));
  if (numbers.allow(share)) return share;
  return unbeatable ? 0 : winner;
}

/// Takes an exact factor out of `giver`, and returns it.
template <class T, class Round>
T take_factor(const Numbers<T, Round>& numbers, uint64_t bits, T& giver) {
  constexpr std::array kFactors = {-1.0, 2.0, -2.0, 3.0, -3.0, 4.0, 0.5, -0.25};
  const T factor = static_cast<T>(kFactors[bits % kFactors.size()]);
  if (factor == 0 || !numbers.allow(factor)) return 1;
  if (!std::isnan(giver)) {
    const T rest = numbers.round(factor == -1 ? -giver : giver / factor);
    if (rest * factor != giver || (std::isfinite(giver) && !numbers.allow(rest))) return 1;
    giver = rest;
  }
  return factor;
}

/// Runs `split(bits, position, holder, other)` on each element of each share after the first, which
/// starts as the whole. The two then swap at random, so that any rank may end up the holder.
template <class T, class Split>
void split_elements(std::span<Tensor> shares, Random& shared, Split split) {
  Random random = shared;
  const int64_t cells = shares[0].cell_count();
  for (size_t next = 1; next < shares.size(); ++next) {
    T* others = shares[next].data<T>().data();
    T* holders = shares[next - 1].data<T>().data();
    for (int64_t i = 0; i < cells; ++i) {
      const uint64_t bits = random.bits();
      std::array<T, 2> pair = {holders[i], 0};
      split(bits, i, pair[0], pair[1]);
      // The holder stays with a chance of one in the shares that are left.
      const bool stays = ((bits >> 24 & 0xffff) * (shares.size() - next + 1)) >> 16 == 0;
      holders[i] = pair[stays ? 0 : 1];
      others[i] = pair[stays ? 1 : 0];
    }
  }
  shared = random;
}

void give_all(const Tensor& whole, uint64_t holder, std::span<Tensor> shares) {
  std::ranges::fill(shares, Tensor::zeros(whole.dtype(), whole.shape()));
  shares[holder % shares.size()] = whole;
}

/// A landmark takes the place of a losing share, if it loses too.
template <class T, class Round>
void move_to_landmark(const Numbers<T, Round>& numbers, double landmark, T winner, int sign,
                      T& share) {
  if (!(landmark >= numbers.low && landmark <= numbers.high)) return;
  const T moved = numbers.round(static_cast<T>(landmark));
  if (moved * sign > winner * sign) share = moved;
}

/// A value that only just loses to `winner`: close to it, or on or just past the next landmark.
/// NaN if this share is not to be close.
double close_loser(double winner, int sign, DType dtype, const ShareLimits& limits, uint64_t bits) {
  if (!limits.are_close || (bits >> 16 & 7) == 0 || !std::isfinite(winner)) return NAN;
  const std::span<const double> marks = limits.landmarks;
  const auto next = sign > 0 ? std::ranges::upper_bound(marks, winner) - marks.begin()
                             : std::ranges::lower_bound(marks, winner) - marks.begin() - 1;
  if (bits % 4 == 0 || next < 0 || next >= std::ssize(marks)) {
    return close_to(winner, sign, dtype, bits);
  }
  if (bits % 8 == 1) return marks[next];
  // The neighbours of 0 are subnormal.
  const bool to_neighbour = bits % 4 != 1 && marks[next] != 0;
  return to_neighbour ? next_value(marks[next], sign, dtype)
                      : close_to(marks[next], sign, dtype, bits);
}

/// Makes `taker` the landmark, if the sum of the two shares can stay exactly the same.
template <class T, class Round>
bool share_landmark(const Numbers<T, Round>& numbers, double landmark, T& giver, T& taker) {
  return std::isfinite(giver) && std::abs(landmark) < 0x1p60 &&
         numbers.transfer(static_cast<T>(landmark) - taker, giver, taker);
}

void draw_norm_shares(const Tensor& whole, double order, Random& random, std::span<Tensor> shares) {
  std::vector<double> weights(shares.size());
  for (int64_t i = 0; i < whole.numel(); ++i) {
    double total = 0;
    for (double& weight : weights) total += weight = 0.125 + random.unit();
    for (size_t rank = 0; rank < shares.size(); ++rank) {
      shares[rank].set(i, whole.at(i) * std::pow(weights[rank] / total, 1 / order));
    }
  }
}

}  // namespace

double close_to(double value, int direction, DType dtype, uint64_t bits) {
  const int digits =
      is_inexact(dtype) ? -std::ilogb(epsilon(dtype)) : std::ilogb(std::abs(value) + 1);
  // A quarter of the draws go past the last digit, and so give the neighbour.
  const auto depth = static_cast<int>((bits >> 40 & 0xff) * (digits + (digits / 3) + 1) >> 8);
  const double spread = 1 - (static_cast<double>(bits >> 32 & 0xff) / 512);
  // The neighbours of 0 are subnormal, and kernels differ in what they make of those.
  const double distance = std::ldexp(value == 0 ? spread : std::abs(value) * spread, -depth);
  const double moved = value + (direction * distance);
  const double held = is_inexact(dtype) ? narrow(moved, dtype) : std::round(moved);
  return held != value ? held : next_value(value, direction, dtype);
}

void draw_shares(const Tensor& whole, const Placement& partial, const ShareLimits& limits,
                 Random& random, std::span<Tensor> shares) {
  for (Tensor& share : shares) share = Tensor(whole.dtype(), whole.shape());
  const Reduction reduction = effective(partial.reduction, whole.dtype());
  if (reduction == Reduction::Norm) return draw_norm_shares(whole, partial.order, random, shares);
  if (reduction == Reduction::Sum && limits.holder) return give_all(whole, *limits.holder, shares);
  std::ranges::copy(whole.data<Cell>(), shares[0].data<Cell>().begin());
  if (whole.dtype() == DType::Bool) shares[0].narrow();

  const Steps steps(whole, limits, random);
  const bool on_landmarks = !limits.landmarks.empty() && random.one_in(4);
  const auto landmark = [&](uint64_t bits) {
    return limits.landmarks[(bits & 0xffff) * limits.landmarks.size() >> 16];
  };
  with_numbers(whole.dtype(), limits, [&]<class T>(T, const auto& numbers) {
    const T* wholes = whole.data<T>().data();
    if (reduction == Reduction::Sum || reduction == Reduction::Avg) {
      const bool average = reduction == Reduction::Avg;
      split_elements<T>(shares, random, [&](uint64_t bits, int64_t i, T& holder, T& other) {
        other = average && std::isfinite(wholes[i]) ? wholes[i] : 0;
        const bool moved =
            on_landmarks && bits % 4 == 1 && share_landmark(numbers, landmark(bits), holder, other);
        if (!moved) spread_sum(numbers, steps, bits, holder, other);
      });
    } else if (reduction == Reduction::Product) {
      split_elements<T>(shares, random, [&](uint64_t bits, int64_t, T& holder, T& other) {
        other = take_factor(numbers, bits, holder);
      });
    } else {
      const int sign = reduction == Reduction::Min ? 1 : -1;
      split_elements<T>(shares, random, [&](uint64_t bits, int64_t, T& holder, T& other) {
        other = losing_share(numbers, holder, steps.from<T>(bits), sign);
        double aim = close_loser(static_cast<double>(holder), sign, whole.dtype(), limits, bits);
        if (on_landmarks && std::isnan(aim)) aim = landmark(bits);
        move_to_landmark(numbers, aim, holder, sign, other);
      });
    }
  });
}

bool add_up_in_any_order(TensorList shares) {
  const DType dtype = shares[0].dtype();
  for (int64_t cell = 0; cell < shares[0].cell_count(); ++cell) {
    std::vector<double> sizes;
    for (const Tensor& share : shares) {
      if (share.at(cell) != 0) sizes.push_back(std::abs(share.at(cell)));
    }
    // No partial sum is larger than this, so none loses a digit that this can hold.
    const double bound = narrow(std::reduce(sizes.begin(), sizes.end()), dtype);
    const auto loses_digits = [&](double size) {
      return narrow(bound + size, dtype) - bound != size;
    };
    if (sizes.size() > 2 && std::isfinite(bound) && std::ranges::any_of(sizes, loses_digits))
      return false;
  }
  return true;
}

}  // namespace shardcheck
