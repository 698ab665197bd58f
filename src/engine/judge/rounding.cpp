#include "engine/judge/rounding.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "engine/judge/measurements.h"
#include "engine/judge/noise.h"
#include "trace/constants.h"

namespace shardcheck {
namespace {

using Cells = std::vector<int64_t>;

/// A difference of the shadows that is this many times smaller than the real one is not its cause.
constexpr double kUnrelated = 1024;
/// In epsilons of the working size: what a few steps may lose, and what a sum may absorb.
constexpr double kFewErrors = 8;
constexpr double kAbsorbedErrors = 256;
/// A float32 kernel may cut a series short where a float64 one goes on, as `matrix_exp` does for a
/// batch of one. That is no noise, but it leaves at least half of the digits.
constexpr double kApproximation = 0x1p-12;

/// An error is a fault if it is this many times the noise. A few reruns may underrate the noise by
/// chance, and the margin makes that too rare to meet.
constexpr double kNoiseMargin = 64;
/// A nudge that stands for float64's rounding is 64 epsilons, and so needs less of a margin.
constexpr double kFineNudge = 0x1p-46;
constexpr double kNudgeMargin = 4;
/// Changes that stand for a coarser dtype's rounding. No step of a shadow absorbs them.
constexpr double kCoarseNudge = 0x1p-30;
constexpr double kCoarseSpan = 0x1p-20;
/// A close call goes the same way in half of the nudged runs, while noise shows in nearly each.
constexpr int kNudgesForDecisions = 16;
constexpr int kNudgesForNoise = 3;
/// Noise repeats itself about one time in three, so it passes this many about once in a million.
constexpr int kRepeats = 12;

/// A model's tensor counts as at least this share of its median one, as some gradients are zero but
/// for rounding.
constexpr double kLeastModelShare = 0x1p-4;
/// A model that is wrong by this share of a tensor, even in the shadows, needs no noise measured.
constexpr double kGrossError = 0x1p-6;

/// What a hundred steps lose of a tensor's largest element. Half precision loses far more, but its
/// shadow does not.
double model_tolerance(DType dtype) {
  return 4 * tolerance_of(is_half(dtype) ? DType::Float32 : dtype);
}

/// Wrong cells that nothing has explained yet.
struct Suspects {
  Cells cells;
  /// Why others were excused. Any reason but rounding leaves the trial undecided, and so prevails.
  SetAside why = SetAside::Rounding;

  bool empty() const { return cells.empty(); }

  template <class Predicate>
  void excuse(SetAside reason, const Predicate& excused) {
    if (std::erase_if(cells, excused) > 0 && reason != SetAside::Rounding) why = reason;
  }
  void excuse_all(SetAside reason) {
    excuse(reason, [](int64_t) { return true; });
  }
};

auto within(const Run& run, double bound) {
  return [&run, bound](int64_t cell) { return std::abs(run.sides.error(cell)) <= bound; };
}

auto within(const Run& run, Noise noise, double margin) {
  return [&run, noise = std::move(noise), margin](int64_t cell) {
    return std::abs(run.sides.error(cell)) <= margin * noise[cell];
  };
}

/// Rounding changes a float a little, and an integer only through a decision.
SetAside noise_in(const Run& run) {
  return is_inexact(run.sides.expected.dtype()) ? SetAside::Rounding : SetAside::FlippedDecision;
}

/// A relative change of the inputs that reshuffles the rounding of `precision`.
double reshuffling(DType precision) { return std::max(kFewErrors * epsilon(precision), 0x1p-10); }

/// Whether an error is the same to within a few percent, which noise hardly ever is.
bool repeats(const Sides& again, const Sides& first, int64_t cell) {
  const double error = first.error(cell);
  return !std::isfinite(error) || std::abs(again.error(cell) - error) <= std::abs(error) / 32;
}

/// Keeps the cells whose error survives slight rescalings of the inputs. These barely move a real
/// error, and they reshuffle rounding noise.
void keep_lasting(const Run& run, DType precision, Suspects& suspects) {
  Random random(0);
  for (int round = 0; round < kRepeats && !suspects.empty(); ++round) {
    // Both ways, since the function may be undefined on one side.
    const double change = reshuffling(precision) * (0.25 + random.unit());
    const auto again = run.scaled(round % 2 == 0 ? 1 - change : 1 + change);
    if (!again) continue;
    suspects.excuse(noise_in(run), [&](int64_t cell) {
      return !Range{0.5, 2}.contains(again->error(cell) / run.sides.error(cell));
    });
  }
}

void excuse_noise_of(DType precision, const Measurements& measured, Suspects& suspects) {
  if (suspects.empty()) return;
  Noise noise = noise_of_scalings(measured.wide, span_for(precision));
  // A decision that flips in one cell shows that others may, however seldom they do.
  const bool flips = !measured.is_float && std::ranges::max(noise) > 0;
  suspects.excuse(noise_in(measured.wide), within(measured.wide, std::move(noise), kNoiseMargin));
  if (flips) keep_lasting(measured.wide, precision, suspects);
}

/// Whether some error is the same on two nearby inputs.
bool is_steady(const Measurements& measured, Cells cells) {
  for (const double step : {0.61, 0.83}) {
    const auto again = measured.wide.scaled(1 - (step * reshuffling(measured.precision)));
    std::erase_if(
        cells, [&](int64_t cell) { return !again || !repeats(*again, measured.wide.sides, cell); });
  }
  return !cells.empty();
}

Cells wrong_in_shadows(const Measurements& measured, const Cells& cells) {
  const auto& [experiment, outcome, output, sides, reruns] = measured.wide;
  std::vector<const Tensor*> buffer;
  const Cells distant =
      wrong_cells(sides.actual, sides.expected, outcome.locals(output.output, buffer),
                  output.layout, output.mesh, tolerance_of(measured.precision));
  Cells common;
  std::ranges::set_intersection(cells, distant, std::back_inserter(common));
  std::erase_if(common, [&](int64_t cell) {
    return std::abs(measured.wide.sides.error(cell)) * kUnrelated <
           std::abs(measured.real.sides.error(cell));
  });
  if (measured.is_model && measured.is_float) {
    const double tolerance = model_tolerance(measured.real.sides.expected.dtype());
    std::erase_if(common, within(measured.wide, tolerance * measured.working_size));
  }
  return common;
}

/// Keeps the cells in which the shadows differ by more than their own rounding explains.
void keep_beyond_noise(const Measurements& measured, Suspects& suspects) {
  const Run& wide = measured.wide;
  const DType precision = measured.precision;
  const auto excuse_nudged = [&](SetAside why, int runs) {
    if (measured.steering == nullptr || suspects.empty()) return;
    const double size = std::max(kFineNudge, 2 * epsilon(precision));
    suspects.excuse(
        why, within(wide, noise_of_nudges(wide, *measured.steering, size, runs), kNudgeMargin));
  };
  if (measured.has_vast_factors()) suspects.excuse_all(SetAside::OutOfRange);
  if (measured.overflows()) {
    suspects.excuse(SetAside::OutOfRange,
                    [&](int64_t cell) { return !std::isfinite(wide.sides.error(cell)); });
  }
  if (measured.is_float) {
    // No rerun shows these as noise: a term is absorbed in the same way at every scale, and neither
    // a subnormal's rounding nor that of some inner step need follow the float inputs.
    const double absorbed = kAbsorbedErrors * epsilon(DType::Float64) * measured.working_size;
    const bool has_steps = measured.is_opaque || measured.steering != nullptr;
    const double size = std::max(has_steps ? measured.output_size : 0, smallest_normal(precision));
    suspects.excuse(SetAside::Rounding,
                    within(wide, std::max(absorbed, kFewErrors * epsilon(precision) * size)));
  }
  if (measured.log.close_call || (!measured.is_float && precision != DType::Float64)) {
    excuse_nudged(SetAside::FlippedDecision, kNudgesForDecisions);
  }
  const bool is_gross =
      measured.is_model && !is_half(precision) &&
      !std::ranges::all_of(suspects.cells, within(wide, kGrossError * measured.working_size));
  if (is_gross) return;
  const bool hides_steps =
      measured.is_opaque || (measured.steering != nullptr && precision != DType::Float64);
  if (suspects.empty() || !(measured.is_float || hides_steps)) return;

  // A kernel may work in float32 whatever it is given, and an opaque one in its inputs' dtype.
  const DType hidden = coarser(DType::Float32, measured.is_opaque ? measured.coarsest : precision);
  const double small = kFewErrors * epsilon(hidden) * std::max(measured.working_size, 1.0);
  const bool is_small =
      measured.is_float && std::ranges::all_of(suspects.cells, within(wide, small));
  // A large error is noise only if the problem is ill-conditioned, and then it never repeats.
  const bool can_hurry = !hides_steps && !is_small;
  const auto is_as_real = [&](int64_t cell) {
    return repeats(measured.real.sides, wide.sides, cell);
  };
  if (can_hurry && measured.is_finer && std::ranges::any_of(suspects.cells, is_as_real)) return;
  excuse_nudged(noise_in(wide), kNudgesForNoise);
  if (suspects.empty() || (can_hurry && is_steady(measured, suspects.cells))) return;

  excuse_noise_of(precision, measured, suspects);
  if (!is_small) return;
  if (precision == DType::Float64) excuse_noise_of(DType::Float32, measured, suspects);
  if (is_half(hidden) && hidden != precision) excuse_noise_of(hidden, measured, suspects);
}

/// An opaque `x == 0.1` is true of a float32 and false of that value in float64. These are the
/// cells that go wrong in float64 too, once such inputs are the very constants.
Cells wrong_on_constants(const Measurements& measured, Cells cells) {
  const Outcome& outcome = measured.real.outcome;
  PinnedCall& pinned = measured.real.experiment.pinned();
  std::vector<double> constants = constants_in(pinned.call());
  for (const double literal : pinned.trace(outcome.inputs, outcome.expected).literals) {
    constants.insert(constants.end(), {literal, -literal});
  }
  const auto sides =
      measured.real.output.in(rerun_widened(measured.wide.experiment, outcome, constants));
  std::erase_if(
      cells, [&](int64_t cell) { return !sides || !repeats(*sides, measured.real.sides, cell); });
  return cells;
}

/// Keeps the cells in which the real sides differ by more than their dtypes explain, although the
/// shadows agree. The kernel then does something else in float64.
void keep_on_another_path(const Measurements& measured, Suspects& suspects) {
  const Run& real = measured.real;
  const double coarse = epsilon(measured.coarsest);
  suspects.excuse(SetAside::OutOfRange,
                  [&](int64_t cell) { return !std::isfinite(real.sides.error(cell)); });
  if (measured.is_float) {
    const double size = std::max(measured.working_size, measured.least_normal);
    suspects.excuse(SetAside::Rounding,
                    within(real, std::max(kFewErrors * coarse, kApproximation) * size));
  }
  if (measured.is_opaque && !suspects.empty()) {
    Cells on_constants = wrong_on_constants(measured, suspects.cells);
    if (!on_constants.empty()) return suspects.cells.swap(on_constants);
  }
  keep_lasting(real, measured.coarsest, suspects);
  if (measured.log.strayed) suspects.excuse_all(SetAside::FlippedDecision);
  if (!suspects.empty() && measured.may_underflow()) suspects.excuse_all(SetAside::OutOfRange);
  if (suspects.empty()) return;

  // The real run makes the shadow's rounding errors, each larger by the ratio of the epsilons.
  const double span = std::max(span_for(measured.precision), kCoarseSpan);
  suspects.excuse(noise_in(real), within(real, noise_of_scalings(measured.wide, span),
                                         kNoiseMargin * coarse / epsilon(measured.precision)));
  if (suspects.empty() || measured.steering == nullptr) return;
  Noise noise = noise_of_nudges(measured.wide, *measured.steering, kCoarseNudge, kNudgesForNoise);
  suspects.excuse(noise_in(real),
                  within(real, std::move(noise), kFewErrors * coarse / kCoarseNudge));
}

}  // namespace

void RoundingCheck::run_shadow() {
  if (std::exchange(shadow_tried_, true)) return;
  Experiment& shadow = experiment_.shadow();
  if (&shadow == &experiment_) return;
  ShadowLog* log = experiment_.pinned().shadow_log();
  if (log != nullptr) log->reset();
  shadow_ = rerun_widened(shadow, outcome_);
  if (log != nullptr) log_ = *log;
}

bool RoundingCheck::is_diverted() {
  PinnedCall& pinned = experiment_.pinned();
  pinned.trace(outcome_.inputs, outcome_.expected);
  if (!pinned.may_divert()) return false;
  run_shadow();
  return log_.diverted;
}

double RoundingCheck::model_size(size_t output) {
  if (!usual_size_) {
    std::vector<double> sizes;
    for (const Tensor& tensor : outcome_.expected) {
      if (is_inexact(tensor.dtype())) sizes.push_back(largest_magnitude(tensor));
    }
    std::ranges::sort(sizes);
    usual_size_ = sizes.empty() ? 0 : sizes[(sizes.size() - 1) / 2];
  }
  return std::max(largest_magnitude(outcome_.expected[output]), kLeastModelShare * *usual_size_);
}

std::optional<SetAside> RoundingCheck::discount(const Recombined& output, const Tensor& actual,
                                                Cells& cells) {
  PinnedCall& pinned = experiment_.pinned();
  const auto size =
      pinned.op().is_model() ? std::optional(model_size(output.output)) : std::nullopt;
  if (size && is_inexact(actual.dtype())) {
    const Sides sides{outcome_.expected[output.output], actual};
    const double tolerance = model_tolerance(actual.dtype()) * *size;
    std::erase_if(cells, [&](int64_t cell) { return std::abs(sides.error(cell)) <= tolerance; });
    if (cells.empty()) return SetAside::Rounding;
  }
  pinned.trace(outcome_.inputs, outcome_.expected);
  const bool follows_rounding = !pinned.is_single_step() && !pinned.inexact_dtypes().empty();
  if (!is_inexact(outcome_.expected[output.output].dtype()) && !follows_rounding) {
    return std::nullopt;
  }
  run_shadow();
  const auto drop_all = [&](SetAside why) {
    cells.clear();
    return why;
  };
  if (log_.undefined) return drop_all(SetAside::Undefined);
  if (log_.diverted) return drop_all(SetAside::FlippedDecision);
  // The real result is finite only by luck, as when one kernel skips the padding that another
  // multiplies by an infinity.
  if (shadow_ && !shadow_->is_finite) return drop_all(SetAside::NotFinite);

  const Measurements measured(experiment_, outcome_, output, shadow_, log_, reruns_, size);
  if (measured.hides_an_overflow()) return drop_all(SetAside::OutOfRange);
  Suspects in_both{wrong_in_shadows(measured, cells)};
  Suspects in_real;
  std::ranges::set_difference(cells, in_both.cells, std::back_inserter(in_real.cells));
  keep_beyond_noise(measured, in_both);
  if (!in_both.empty()) {
    cells = std::move(in_both.cells);
    return std::nullopt;
  }
  in_real.why = in_both.why;
  if (!measured.has_shadow) return drop_all(in_real.why);
  keep_on_another_path(measured, in_real);
  cells = std::move(in_real.cells);
  return cells.empty() ? std::optional(in_real.why) : std::nullopt;
}

}  // namespace shardcheck
