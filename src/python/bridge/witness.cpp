#include "python/bridge/witness.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "calls/crashes.h"
#include "op/binding.h"

namespace shardcheck {
namespace {

struct Witness {
  Note* note = nullptr;
  std::map<std::string, std::string> crashed;
  bool avoids_empty_shards = false;
  /// Those of `crashed` that have come up again, and so are in their operator's patterns.
  std::set<std::string> met;
  std::map<std::string, CrashPatterns> patterns;
};

thread_local Witness witness;
thread_local Stage stage = Stage::Full;
thread_local RejectionWatch* watch = nullptr;

/// A rank's own call is never left out, since a rejection there would refute the rule.
bool is_on_ranks() { return stage == Stage::Ranks || stage == Stage::EmptyShard; }

std::string fitted(const std::string& text) { return text.substr(0, Note::kMostBytes - 1); }

std::string text_of(const Operator& op, const Call& call) {
  return fitted(op.name() + "(" + to_string(abridge(op.schema(), call)) + ")");
}

void write_note(const std::string& text) {
  Note& note = *witness.note;
  ++note.runs;
  note.stage = stage;
  note.call[text.copy(note.call.data(), text.size())] = 0;
}

CrashPatterns& patterns_of(const Operator& op, const Call& call) {
  return witness.patterns.try_emplace(op.name(), op, call).first->second;
}

bool is_left_out(const Operator& op, const Call& call, const std::string& text) {
  if (witness.crashed.empty()) return false;
  CrashPatterns& patterns = patterns_of(op, call);
  if (!witness.crashed.contains(text)) return patterns.predicts_crash(call);
  if (witness.met.insert(text).second) patterns.note_crash(call);
  return true;
}

std::shared_ptr<Kernel> noting(std::shared_ptr<Kernel> kernel, const Operator& op,
                               const Call& call) {
  std::string text = text_of(op, call);
  if (is_left_out(op, call, text)) {
    return make_kernel(
        [](TensorList, Tensors&) -> Status { return reject(witness.crashed.begin()->second); });
  }
  // The call, until the patterns have heard of its success.
  auto untried = witness.crashed.empty() ? std::nullopt : std::optional(call);
  return make_kernel([kernel = std::move(kernel), text = std::move(text), name = op.name(),
                      untried = std::move(untried)](TensorList inputs, Tensors& outputs) mutable {
    write_note(text);
    Status status = kernel->run(inputs, outputs);
    if (status && untried) witness.patterns.at(name).note_success(*std::exchange(untried, {}));
    return status;
  });
}

bool has_empty_shard(TensorList full, const MeshRun& run) {
  return std::ranges::any_of(run.inputs, [&](const Tensors& locals) {
    return !std::ranges::equal(full, locals, [](const Tensor& whole, const Tensor& local) {
      return local.numel() > 0 || whole.numel() == 0;
    });
  });
}

}  // namespace

void set_witness(Note& note, std::map<std::string, std::string> crashed, bool avoids_empty_shards) {
  witness = {&note, std::move(crashed), avoids_empty_shards};
}

InStage::InStage(Stage inner) : outer_(std::exchange(stage, inner)) {}
InStage::~InStage() { stage = outer_; }

RejectionWatch::RejectionWatch(std::string op)
    : op_(std::move(op)), outer_(std::exchange(watch, this)) {}
RejectionWatch::~RejectionWatch() { watch = outer_; }

void RejectionWatch::note(const Status& status) {
  has_succeeded_ = has_succeeded_ || status;
  if (!has_succeeded_) ++rejections_[status.error()];
}

std::optional<std::string> RejectionWatch::only_complaint() const {
  if (has_succeeded_ || rejections_.empty()) return std::nullopt;
  const auto count = [](const auto& entry) { return entry.second; };
  return std::ranges::max_element(rejections_, {}, count)->first;
}

bool announce(const std::string& what) {
  if (witness.note == nullptr) return true;
  const std::string text = fitted(what);
  if (witness.crashed.contains(text)) return false;
  write_note(text);
  return true;
}

bool announce(const Operator& op, const Call& call) {
  if (witness.note == nullptr) return true;
  const std::string text = text_of(op, call);
  return !is_left_out(op, call, text) && announce(text);
}

std::shared_ptr<Kernel> witnessed(std::shared_ptr<Kernel> kernel, const Operator& op,
                                  const Call& call) {
  if (witness.note != nullptr && !is_on_ranks()) kernel = noting(std::move(kernel), op, call);
  if (watch == nullptr || !watch->watches(op)) return kernel;
  return make_kernel([kernel = std::move(kernel)](TensorList inputs, Tensors& outputs) {
    Status status = kernel->run(inputs, outputs);
    if (watch != nullptr) watch->note(status);
    return status;
  });
}

MeshKernel witnessed(const std::function<MeshKernel()>& distribute, const Operator& op,
                     const Call& call) {
  if (witness.note == nullptr) return distribute();
  const InStage ranks(Stage::Ranks);
  return [kernel = distribute(), text = text_of(op, call)](TensorList full, MeshRun& run) {
    const InStage running(has_empty_shard(full, run) ? Stage::EmptyShard : Stage::Ranks);
    if (stage == Stage::EmptyShard && witness.avoids_empty_shards) {
      return run.decline("a rank's tensor would be empty, and the kernel may crash on that");
    }
    write_note(text);
    kernel(full, run);
  };
}

}  // namespace shardcheck
