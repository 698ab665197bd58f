#pragma once

#include "engine/verdict.h"

/// Differences from the plain result that are no fault of the subject's.
namespace shardcheck::audit {

/// `example` with 0 for each -0 of its Partial inputs. Which of two zeros is the larger is up to
/// the collective, so no fault may rest on it.
Counterexample without_signed_zeros(Counterexample example);

/// Whether the wrong output rests on what is undefined (a complex maximum, a float cast to an
/// integer that cannot hold it), or is off by no more than the rounding of its largest element, as
/// when a kernel picks its method by the batch.
bool is_excused(const Counterexample& example);

}  // namespace shardcheck::audit
