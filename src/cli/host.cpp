#include "cli/host.h"

#include "base/error.h"

namespace shardcheck {
namespace {

[[noreturn]] void require_package() {
  throw InputError(
      "--kernels torch, --import, audit and models need the Python package: run pip install "
      "'.[torch]' in "
      "the source tree, and use the shardcheck command that it installs");
}

}  // namespace

const Registry& Host::torch_registry(const std::vector<std::string>& /*imports*/) {
  require_package();
}
Notes Host::versions() { require_package(); }
std::vector<std::string> Host::module_files() { require_package(); }
std::vector<Call> Host::examples(const std::string& /*op*/) { return {}; }
std::vector<std::string> Host::audited_operators() { require_package(); }
std::vector<std::string> Host::leading_operators() { require_package(); }
std::vector<std::string> Host::models(const std::vector<std::string>& /*patterns*/) {
  require_package();
}
void Host::run_jobs(const Batch& /*batch*/, JobSink& /*sink*/) { require_package(); }

}  // namespace shardcheck
