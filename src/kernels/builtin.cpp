#include "kernels/builtin.h"

#include "kernels/aten/families.h"
#include "kernels/nn/families.h"
#include "kernels/sparse/families.h"

namespace shardcheck::kernels {
namespace {

Table builtin_table() {
  Table all;
  for (const auto& families : {aten_families(), nn_families(), sparse_families()}) {
    for (const Table& family : families) all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

}  // namespace

TableRegistry::TableRegistry(const Table& table, std::string advice) : advice_(std::move(advice)) {
  for (const Definition& row : table) definitions_.emplace(operator_name(row.schema), row);
  for (const auto& [name, row] : definitions_) names_.push_back(name);
}

const Registry& builtin_registry() {
  static const TableRegistry registry(
      builtin_table(),
      "--kernels torch has all of PyTorch's operators, and --import adds your own");
  return registry;
}

}  // namespace shardcheck::kernels
