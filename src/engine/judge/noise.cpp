#include "engine/judge/noise.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace shardcheck {
namespace {

/// Unevenly spaced, or the rounding errors would lie on a line as well.
constexpr std::array kPoints = {0.1372, 0.2281, 0.3917, 0.4733, 0.6271, 0.7193, 0.8849, 0.9967};
/// The fewest points that a cubic does not fit.
constexpr size_t kWindow = 5;

/// The weights of the fourth divided difference, scaled so that it keeps the size of noise.
std::array<double, kWindow> weights_for(std::span<const double> points) {
  std::array<double, kWindow> weights{};
  double norm = 0;
  for (size_t i = 0; i < kWindow; ++i) {
    double product = 1;
    for (size_t j = 0; j < kWindow; ++j) product *= i == j ? 1 : points[i] - points[j];
    weights.at(i) = 1 / product;
    norm = std::hypot(norm, weights.at(i));
  }
  for (double& weight : weights) weight /= norm;
  return weights;
}

/// A side that turns NaN or infinite has moved without bound.
void raise_to(double& noise, double size) {
  noise = std::max(noise, std::isnan(size) ? INFINITY : size);
}

}  // namespace

double span_for(DType precision) {
  if (is_half(precision)) return 32 * epsilon(precision);
  return epsilon(precision) > epsilon(DType::Float64) ? 0x1p-10 : 0x1p-30;
}

Noise noise_of_scalings(const Run& run, double span) {
  std::vector<double> factors;
  std::vector<Sides> runs;
  // Upward is for a function that is not defined below its inputs, as acosh is not below 1.
  for (const double direction : {-1, 1}) {
    if (runs.size() >= kWindow) break;
    factors.clear();
    runs.clear();
    for (const double point : kPoints) {
      const double factor = 1 + (direction * point * span);
      auto sides = run.scaled(factor);
      if (!sides) continue;
      factors.push_back(factor);
      runs.push_back(std::move(*sides));
    }
  }

  Noise noise(run.sides.expected.cell_count());
  for (size_t first = 0; first + kWindow <= runs.size(); ++first) {
    const auto weights = weights_for(std::span(factors).subspan(first, kWindow));
    const auto residue = [&](Tensor Sides::* side, int64_t cell) {
      double sum = 0;
      for (size_t i = 1; i < kWindow; ++i) {
        sum += weights.at(i) * ((runs[first + i].*side).at(cell) - (runs[first].*side).at(cell));
      }
      return std::abs(sum);
    };
    for (int64_t cell = 0; cell < std::ssize(noise); ++cell) {
      raise_to(noise[cell], residue(&Sides::expected, cell) + residue(&Sides::actual, cell));
    }
  }
  return noise;
}

Noise noise_of_nudges(const Run& shadow, ShadowLog& log, double size, int runs) {
  const Sides& plain = shadow.sides;
  Noise noise(plain.expected.cell_count());
  for (int run = 1; run <= runs; ++run) {
    const auto [known, is_new] = shadow.reruns.nudged.try_emplace({run, size});
    if (is_new) {
      log.reset(run, size);
      known->second = rerun_widened(shadow.experiment, shadow.outcome);
      if (log.diverted) known->second.reset();
    }
    const auto sides = shadow.output.in(known->second);
    // A nudge that changes a shape or a branch leaves no cell in place.
    if (!sides) {
      std::ranges::fill(noise, INFINITY);
      break;
    }
    for (int64_t cell = 0; cell < std::ssize(noise); ++cell) {
      raise_to(noise[cell], std::abs(sides->expected.at(cell) - plain.expected.at(cell)) +
                                std::abs(sides->actual.at(cell) - plain.actual.at(cell)));
    }
  }
  log.reset();
  return noise;
}

}  // namespace shardcheck
