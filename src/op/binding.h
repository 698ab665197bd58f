#pragma once

#include <vector>

#include "op/call.h"
#include "op/schema.h"

namespace shardcheck {

/// `given` with every parameter, in schema order and of its declared type: defaults are filled in,
/// "int64" becomes a dtype, "nan" a number, 4.0 an integer. Throws an InputError.
Call bind_call(const Schema& schema, const Call& given);

/// The same for the values of the leading parameters.
Call bind_positional(const Schema& schema, Value::List values);

/// A bound call without the arguments that have their default values.
Call abridge(const Schema& schema, const Call& call);

}  // namespace shardcheck
