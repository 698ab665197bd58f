#pragma once

#include <rapidcheck/Gen.h>

#include <span>

#include "op/operator.h"
#include "search/campaign.h"

/// RapidCheck generators. Each shrinks by the simplifying moves, and only to cases that it could
/// have given. An operator must outlive its generators.
namespace shardcheck::gen {

/// Of one to three axes, each of one to four ranks.
rc::Gen<Mesh> meshes();

/// Calls that the operator's generator draws and its kernel accepts, on two ranks. If `dtypes` are
/// given, some tensor has one of them.
rc::Gen<Case> calls(const Operator& op, std::span<const DType> dtypes = {});
/// The same on any mesh, with any placements that the tensors can take, nested and strided ones
/// too.
rc::Gen<Case> placements(const Operator& op);
/// The same with values, as shares: see `full_inputs` and `locals_of`.
rc::Gen<Case> splits(const Operator& op);
/// Splits with just these placements, on the calls that have the dimensions for them.
rc::Gen<Case> splits(const Operator& op, const Inputs& inputs);
/// Splits of one tensor of any shape and real dtype.
rc::Gen<Case> tensor_splits();

/// What a generator gives for a seed, growing to full size over the first `ramp` draws. There is
/// nothing more once the generator has given up.
CaseSource draws(const rc::Gen<Case>& generator, uint64_t seed, int ramp);

}  // namespace shardcheck::gen
