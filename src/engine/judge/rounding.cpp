#include "engine/judge/rounding.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shardcheck {
namespace {

using Cells = std::vector<int64_t>;

/// A difference of the shadows that is this many times smaller than the real one is not its cause.
constexpr double kUnrelated = 1024;
/// An error is a fault if it is this many times the noise. A few reruns may underrate the noise by
/// chance, and the margin makes that too rare to meet.
constexpr double kNoiseMargin = 64;
/// A nudge that stands for float64's rounding is 64 epsilons, and so needs less of a margin.
constexpr double kFineNudge = 0x1p-46;
constexpr double kNudgeMargin = 4;
/// One that stands for a coarser dtype's is too large for a later step to absorb.
constexpr double kCoarseNudge = 0x1p-30;
/// In epsilons of the working size: what a few steps may lose, and what a long sum may absorb.
constexpr double kFewErrors = 8;
constexpr double kAbsorbedErrors = 32;
/// Noise repeats itself about one time in three, so it passes this many about once in a million.
constexpr int kRepeats = 12;
/// A close call goes the same way in half of the nudged runs, while plain noise shows in nearly
/// each.
constexpr int kNudgesForDecisions = 16;
constexpr int kNudgesForNoise = 3;

/// A generous bound on the numbers inside the kernel: an input, an output, or a product of inputs.
double working_size(const Outcome& outcome, size_t output) {
  double size = largest_magnitude(outcome.expected[output]);
  for (const Tensors& outputs : outcome.run.outputs) {
    size = std::max(size, largest_magnitude(outputs[output]));
  }
  double product = 1;
  for (size_t input = 0; input < outcome.inputs.size(); ++input) {
    double largest = 0;
    for (const Tensors& locals : outcome.run.inputs) {
      largest = std::max(largest, largest_magnitude(locals[input]));
    }
    size = std::max(size, largest * product);
    product *= std::max(largest, 1.0);
  }
  return size;
}

template <class Predicate>
bool has_float(const Tensor& tensor, Predicate predicate) {
  return is_inexact(tensor.dtype()) && std::ranges::any_of(tensor.data<double>(), predicate);
}

/// Whether the factors of a product are so large that others may have underflowed, even in double
/// precision: exp(-900) * exp(900) is no refutation of exp(0).
bool has_vast_factors(const Outcome& outcome, const Recombined& output) {
  const auto is_vast = [](double value) { return std::abs(value) > highest(DType::Float32); };
  return has_reduction(output.layout, Reduction::Product) &&
         std::ranges::any_of(outcome.run.outputs, [&](const Tensors& outputs) {
           return has_float(outputs[output.output], is_vast);
         });
}

/// Whether the product of two inputs may be below `least_normal`.
bool may_underflow(const Outcome& outcome, double least_normal) {
  const double least = std::sqrt(least_normal);
  const auto has_tiny = [&](const Tensor& tensor) {
    return has_float(tensor, [&](double value) { return value != 0 && std::abs(value) < least; });
  };
  return std::ranges::any_of(outcome.inputs, has_tiny) ||
         std::ranges::any_of(outcome.run.inputs, [&](const Tensors& locals) {
           return std::ranges::any_of(locals, has_tiny);
         });
}

/// PyTorch computes on integers in float32, whatever dtype the result is then stored in.
bool was_computed_in_float32(const Outcome& outcome, size_t output) {
  const auto fits = [](const Tensor& tensor) {
    return !has_float(tensor, [](double value) { return narrow(value, DType::Float32) != value; });
  };
  return !std::ranges::all_of(outcome.inputs, is_inexact, &Tensor::dtype) &&
         fits(outcome.expected[output]) &&
         std::ranges::all_of(outcome.run.outputs,
                             [&](const Tensors& outputs) { return fits(outputs[output]); });
}

bool is_about(double error, double other) { return error / other >= 0.5 && error / other <= 2; }

}  // namespace

/// The judgement of one recombined output.
class RoundingCheck::Verdicts {
 public:
  Verdicts(const RoundingCheck& check, const Recombined& output)
      : output_(output),
        real_run_(check.outcome_),
        real_experiment_(check.experiment_),
        subject_(check.experiment_.subject()),
        real_(output.in(real_run_).value()),
        shadow_(output.in(check.shadow_)),
        wide_run_(shadow_ ? check.shadow_->outcome() : real_run_),
        wide_experiment_(shadow_ ? check.experiment_.shadow() : check.experiment_),
        wide_(shadow_ ? *shadow_ : real_),
        log_(check.log_),
        live_log_(shadow_ ? subject_.shadow_log() : nullptr),
        is_float_(is_inexact(real_.expected.dtype())),
        is_opaque_(live_log_ == nullptr && !subject_.is_single_step()),
        size_(working_size(wide_run_, output.output)) {
    for (const DType dtype : subject_.inexact_dtypes()) {
      coarsest_ = coarser(coarsest_, dtype);
      least_normal_ = std::max(least_normal_, smallest_normal(dtype));
    }
    precision_ = shadow_ ? coarser(log_.precision, wide_.expected.dtype()) : coarsest_;
    if (live_log_ == nullptr && was_computed_in_float32(wide_run_, output.output)) {
      precision_ = coarser(precision_, DType::Float32);
    }
  }

  std::optional<SetAside> discount(Cells& cells) {
    Cells in_both = wrong_in_shadows(cells);
    Cells in_real;
    std::ranges::set_difference(cells, in_both, std::back_inserter(in_real));
    keep_beyond_noise(in_both);
    cells = std::move(in_both);
    if (cells.empty() && shadow_) {
      keep_on_another_path(in_real);
      cells = std::move(in_real);
    }
    return cells.empty() ? std::optional(why_) : std::nullopt;
  }

 private:
  /// Removes the cells that are `excused`. Any reason but rounding leaves the trial undecided.
  template <class Predicate>
  void excuse(Cells& cells, SetAside why, Predicate excused) {
    if (std::erase_if(cells, excused) > 0 && why != SetAside::Rounding) why_ = why;
  }

  void excuse_all(Cells& cells, SetAside why) {
    excuse(cells, why, [](int64_t) { return true; });
  }

  /// Rounding changes a float a little, and an integer only through a decision.
  SetAside noise_reason() const {
    return is_float_ ? SetAside::Rounding : SetAside::FlippedDecision;
  }

  static auto within(const Sides& sides, double bound) {
    return [&sides, bound](int64_t cell) { return std::abs(sides.error(cell)) <= bound; };
  }

  static auto within(const Sides& sides, Noise noise, double margin) {
    return [&sides, noise = std::move(noise), margin](int64_t cell) {
      return std::abs(sides.error(cell)) <= margin * noise[cell];
    };
  }

  Cells wrong_in_shadows(const Cells& cells) const {
    std::vector<const Tensor*> buffer;
    const Cells distant =
        wrong_cells(wide_.actual, wide_.expected, wide_run_.locals(output_.output, buffer),
                    output_.layout, output_.mesh, tolerance_of(precision_));
    Cells common;
    std::ranges::set_intersection(cells, distant, std::back_inserter(common));
    std::erase_if(common, [&](int64_t cell) {
      return std::abs(wide_.error(cell)) * kUnrelated < std::abs(real_.error(cell));
    });
    return common;
  }

  /// Keeps the cells in which the shadows differ by more than their own rounding explains.
  void keep_beyond_noise(Cells& cells) {
    if (has_vast_factors(wide_run_, output_)) excuse_all(cells, SetAside::OutOfRange);
    if (is_float_) {
      // A term that a double absorbs is lost in the same way at every scale.
      const double absorbed = kAbsorbedErrors * epsilon(DType::Float64) * size_;
      excuse(cells, SetAside::Rounding, within(wide_, absorbed + smallest_normal(DType::Float64)));
    }
    if (cells.empty()) return;
    if (log_.close_call && live_log_ != nullptr) {
      excuse(cells, SetAside::FlippedDecision,
             within(wide_, nudged(kFineNudge, kNudgesForDecisions), kNudgeMargin));
    }
    if (cells.empty() || !(is_float_ || is_opaque_ || precision_ != DType::Float64)) return;

    // A kernel may work in float32 whatever it is given, and an opaque one in its inputs' dtype.
    const DType hidden = is_opaque_ ? coarser(coarsest_, DType::Float32) : DType::Float32;
    const bool is_small =
        is_float_ &&
        std::ranges::all_of(cells, within(wide_, kFewErrors * epsilon(coarser(hidden, precision_)) *
                                                     std::max(size_, 1.0)));
    const bool is_plain = !is_opaque_ && !is_small;
    if (is_plain && is_same_in_both_precisions(cells)) return;

    if (live_log_ != nullptr) {
      excuse(cells, noise_reason(),
             within(wide_, nudged(kFineNudge, kNudgesForNoise), kNudgeMargin));
    }
    if (cells.empty() || (is_plain && is_same_on_nearby_inputs(cells))) return;
    excuse_noise_of(precision_, cells);
    if (!is_small) return;
    if (epsilon(precision_) < epsilon(DType::Float32)) excuse_noise_of(DType::Float32, cells);
    if (is_half(hidden) && hidden != precision_) excuse_noise_of(hidden, cells);
  }

  // Two quick ways to know a large error from the noise of an ill-conditioned problem.

  bool is_same_in_both_precisions(const Cells& cells) const {
    return epsilon(precision_) < epsilon(coarsest_) &&
           std::ranges::any_of(cells, [&](int64_t cell) { return repeats(real_, wide_, cell); });
  }

  bool is_same_on_nearby_inputs(const Cells& cells) {
    Cells repeating = cells;
    for (const double step : {0.61, 0.83}) {
      const auto again =
          output_.in(rerun_scaled(wide_experiment_, wide_run_, 1 - (step * scaling())));
      std::erase_if(repeating,
                    [&](int64_t cell) { return !again || !repeats(*again, wide_, cell); });
    }
    return !repeating.empty();
  }

  /// Whether an error is the same to within a few percent, which noise hardly ever is.
  static bool repeats(const Sides& one, const Sides& other, int64_t cell) {
    const double error = other.error(cell);
    return !std::isfinite(error) || std::abs(one.error(cell) - error) <= std::abs(error) / 32;
  }

  /// A relative change of the inputs that reshuffles the rounding of the run in `wide_`.
  double scaling() const { return std::max(kFewErrors * epsilon(precision_), 0x1p-10); }

  void excuse_noise_of(DType precision, Cells& cells) {
    if (cells.empty()) return;
    Noise noise = noise_of_scalings(wide_experiment_, wide_run_, output_, precision);
    // A decision that flips in one cell shows that others may, however seldom they do.
    const bool flips = !is_float_ && std::ranges::max(noise) > 0;
    excuse(cells, noise_reason(), within(wide_, std::move(noise), kNoiseMargin));
    if (flips) keep_lasting(wide_experiment_, wide_run_, wide_, scaling(), cells);
  }

  Noise nudged(double size, int runs) const {
    return noise_of_nudges(wide_experiment_, *live_log_, wide_run_, output_, size, runs);
  }

  /// Keeps the cells in which the real sides differ by more than their dtypes explain, although the
  /// shadows agree. The kernel then does something else in float64.
  void keep_on_another_path(Cells& cells) {
    excuse(cells, SetAside::OutOfRange,
           [&](int64_t cell) { return !std::isfinite(real_.error(cell)); });
    const double coarse = epsilon(coarsest_);
    if (is_float_) {
      const double size = std::max(size_, least_normal_);
      excuse(cells, SetAside::Rounding, within(real_, kFewErrors * coarse * size));
    }
    keep_lasting(real_experiment_, real_run_, real_, std::max(kFewErrors * coarse, 0x1p-10), cells);
    if (log_.strayed) excuse_all(cells, SetAside::FlippedDecision);
    if (!cells.empty() && may_underflow(real_run_, least_normal_))
      excuse_all(cells, SetAside::OutOfRange);
    if (cells.empty()) return;

    // The real run makes the shadow's rounding errors, each larger by the ratio of the epsilons.
    Noise noise = noise_of_scalings(wide_experiment_, wide_run_, output_, precision_);
    excuse(cells, noise_reason(),
           within(real_, std::move(noise), kNoiseMargin * coarse / epsilon(precision_)));
    if (cells.empty() || live_log_ == nullptr) return;
    excuse(
        cells, noise_reason(),
        within(real_, nudged(kCoarseNudge, kNudgesForNoise), kFewErrors * coarse / kCoarseNudge));
  }

  /// Keeps the cells whose error survives slight rescalings of the inputs. These barely move a real
  /// error, and they reshuffle rounding noise.
  void keep_lasting(Experiment& experiment, const Outcome& outcome, const Sides& sides,
                    double amount, Cells& cells) {
    Random random(0);
    for (int round = 0; round < kRepeats && !cells.empty(); ++round) {
      // Both ways, since the function may be undefined on one side.
      const double factor = 1 + ((round % 2 == 0 ? -amount : amount) * (0.25 + random.unit()));
      const auto again = output_.in(rerun_scaled(experiment, outcome, factor));
      if (!again) continue;
      excuse(cells, noise_reason(),
             [&](int64_t cell) { return !is_about(again->error(cell), sides.error(cell)); });
    }
  }

  const Recombined& output_;
  const Outcome& real_run_;
  Experiment& real_experiment_;
  Subject& subject_;
  Sides real_;
  std::optional<Sides> shadow_;
  /// The shadow, or the real run if there is none.
  Outcome wide_run_;
  Experiment& wide_experiment_;
  Sides wide_;
  const ShadowLog& log_;
  /// Null unless the shadow follows the real run's path.
  ShadowLog* live_log_;
  bool is_float_;
  /// Whether the kernel may have many steps, none of which can be seen.
  bool is_opaque_;
  double size_;
  /// The dtypes with the largest rounding errors in the real run, and in `wide_`.
  DType coarsest_ = DType::Float64;
  DType precision_;
  /// Below it the real run may lose digits.
  double least_normal_ = 0;
  SetAside why_ = SetAside::Rounding;
};

void RoundingCheck::run_shadow() {
  if (std::exchange(shadow_tried_, true)) return;
  Experiment& shadow = experiment_.shadow();
  if (&shadow == &experiment_) return;
  ShadowLog* log = experiment_.subject().shadow_log();
  if (log != nullptr) *log = {};
  shadow_ = rerun_widened(shadow, outcome_);
  if (log != nullptr) log_ = *log;
}

bool RoundingCheck::is_diverted() {
  Subject& subject = experiment_.subject();
  subject.trace(outcome_.inputs, outcome_.expected);
  if (!subject.may_divert()) return false;
  run_shadow();
  return log_.diverted;
}

std::optional<SetAside> RoundingCheck::discount(const Recombined& output, Cells& cells) {
  Subject& subject = experiment_.subject();
  subject.trace(outcome_.inputs, outcome_.expected);
  const bool follows_rounding = !subject.is_single_step() && !subject.inexact_dtypes().empty();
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
  return Verdicts(*this, output).discount(cells);
}

}  // namespace shardcheck
