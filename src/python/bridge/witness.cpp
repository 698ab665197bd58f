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

class LeftOutKernel final : public Kernel {
 public:
  Status run(TensorList /*inputs*/, Tensors& /*outputs*/) override {
    return reject(witness.crashed.begin()->second);
  }
};

class WitnessedKernel final : public Kernel {
 public:
  WitnessedKernel(std::shared_ptr<Kernel> kernel, const Operator& op, const Call& call,
                  std::string text)
      : kernel_(std::move(kernel)), text_(std::move(text)) {
    if (!witness.crashed.empty()) untried_ = {op.name(), call};
  }

  Status run(TensorList inputs, Tensors& outputs) override {
    write_note(text_);
    Status status = kernel_->run(inputs, outputs);
    if (status && untried_) {
      witness.patterns.at(untried_->first).note_success(untried_->second);
      untried_.reset();
    }
    return status;
  }

 private:
  std::shared_ptr<Kernel> kernel_;
  std::string text_;
  /// The operator's name and the call, until the patterns have heard of its success.
  std::optional<std::pair<std::string, Call>> untried_;
};

bool has_empty_shard(TensorList full, const MeshRun& run) {
  return std::ranges::any_of(run.inputs, [&](const Tensors& locals) {
    return !std::ranges::equal(full, locals, [](const Tensor& whole, const Tensor& local) {
      return local.numel() > 0 || whole.numel() == 0;
    });
  });
}

class WitnessedMeshKernel final : public MeshKernel {
 public:
  WitnessedMeshKernel(std::unique_ptr<MeshKernel> kernel, std::string text)
      : kernel_(std::move(kernel)), text_(std::move(text)) {}

  void run(TensorList full, MeshRun& run) override {
    const InStage ranks(has_empty_shard(full, run) ? Stage::EmptyShard : Stage::Ranks);
    if (stage == Stage::EmptyShard && witness.avoids_empty_shards) {
      run.end = MeshRun::End::Declined;
      run.message = "a rank's tensor would be empty, and the kernel may crash on that";
      return;
    }
    write_note(text_);
    kernel_->run(full, run);
  }

 private:
  std::unique_ptr<MeshKernel> kernel_;
  std::string text_;
};

}  // namespace

void set_witness(Note& note, std::map<std::string, std::string> crashed, bool avoids_empty_shards) {
  witness = {&note, std::move(crashed), avoids_empty_shards};
}

InStage::InStage(Stage inner) : outer_(std::exchange(stage, inner)) {}
InStage::~InStage() { stage = outer_; }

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
  if (witness.note == nullptr || is_on_ranks()) return kernel;
  std::string text = text_of(op, call);
  if (is_left_out(op, call, text)) return std::make_shared<LeftOutKernel>();
  return std::make_shared<WitnessedKernel>(std::move(kernel), op, call, std::move(text));
}

std::unique_ptr<MeshKernel> witnessed(
    const std::function<std::unique_ptr<MeshKernel>()>& distribute, const Operator& op,
    const Call& call) {
  if (witness.note == nullptr) return distribute();
  const InStage ranks(Stage::Ranks);
  return std::make_unique<WitnessedMeshKernel>(distribute(), text_of(op, call));
}

}  // namespace shardcheck
