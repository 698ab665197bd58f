#pragma once

#include <map>
#include <string>
#include <vector>

namespace shardcheck::rules {

/// A sharding rule in the factor notation of Shardy and JAX: `m k, k n -> m n`.
struct FactorRule {
  /// A dimension's factors, major first. A name that starts with "..." is a run of dimensions,
  /// which has one name however it was written.
  using Dim = std::vector<std::string>;
  using Mapping = std::vector<Dim>;

  std::vector<Mapping> inputs;
  std::vector<Mapping> outputs;
  std::map<std::string, int64_t> sizes;
  std::vector<std::string> reduction;
  std::vector<std::string> need_replication;
  std::vector<std::string> permutation;
  /// JAX's text without any such list: each factor that no output has is summed. In Shardy's syntax
  /// such a factor passes through.
  bool is_einsum = false;
};

}  // namespace shardcheck::rules
