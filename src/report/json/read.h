#pragma once

#include <vector>

#include "report/json/node.h"
#include "report/report.h"

/// The parts that calls files, jobs and reports share.
namespace shardcheck::json {

DType read_dtype(const Node& node);
Tensor read_tensor(const Node& node);
Call read_call(const Node& node);
Mesh read_mesh(const Node& node);
/// Also takes a rule that ends at its arrow, for an operator that labels its own outputs.
Rule read_rule(const Node& node);
Verdict read_verdict(const Node& node);
Notes read_notes(const Node& node);
/// An `id` may be a number too.
std::string read_id(const Node& node);

/// The unknown keys of an entry in a calls file, which are notes. Throws an InputError for one that
/// was probably meant to count: a misspelt key, another tool's word for one, or a flag's name.
std::vector<std::string> note_keys(const Node& entry);

/// `locals[input][rank]`. Each is a tensor, or just the values of the piece that `rule` gives it.
std::vector<Tensors> read_locals(const Node& node, const Call& call, const Mesh& mesh,
                                 const Rule& rule);

}  // namespace shardcheck::json
