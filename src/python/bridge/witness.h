#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "op/operator.h"

// A worker process notes the call that it is about to run in memory that its supervisor can read.
// After a crash or a hang the supervisor names that call, and has the next worker leave it out.

namespace shardcheck {

/// What a call is run for.
enum class Stage : uint8_t {
  Full,
  Sampling,
  Ranks,
  /// Some rank has an empty part of a tensor that is not empty.
  EmptyShard,
};

struct Note {
  static constexpr size_t kMostBytes = 4096;

  /// It stands still while a kernel hangs.
  uint64_t runs = 0;
  Stage stage = Stage::Full;
  /// Ends in a zero byte.
  std::array<char, kMostBytes> call{};
};

/// The calling thread's kernels write to `note` from now on. `crashed` says what happened on
/// some calls, by their notes. Kernels reject those calls, and calls like them, with its words.
void set_witness(Note& note, std::map<std::string, std::string> crashed, bool avoids_empty_shards);

/// While it lives, calls are noted as run for `stage`.
class InStage {
 public:
  explicit InStage(Stage inner);
  InStage(const InStage&) = delete;
  InStage& operator=(const InStage&) = delete;
  ~InStage();

 private:
  Stage outer_;
};

/// What an operator's kernel says on this thread while the watch lives, until it first succeeds.
/// Whoever draws calls drops the rejected ones, though a broken kernel's error is all there is.
class RejectionWatch {
 public:
  explicit RejectionWatch(std::string op);
  RejectionWatch(const RejectionWatch&) = delete;
  RejectionWatch& operator=(const RejectionWatch&) = delete;
  ~RejectionWatch();

  bool watches(const Operator& op) const { return !has_succeeded_ && op.name() == op_; }
  void note(const Status& status);
  /// The commonest rejection, if the kernel has run and never succeeded.
  std::optional<std::string> only_complaint() const;

 private:
  std::string op_;
  bool has_succeeded_ = false;
  std::map<std::string, int> rejections_;
  RejectionWatch* outer_;
};

/// Notes what is about to run outside any `Kernel`. False if it is to be left out.
bool announce(const std::string& what);
bool announce(const Operator& op, const Call& call);

/// `kernel`, made to note `call` before each run, and to tell the current watch of `op`.
std::shared_ptr<Kernel> witnessed(std::shared_ptr<Kernel> kernel, const Operator& op,
                                  const Call& call);
/// What `distribute` returns, made to note the full call, whichever calls the ranks make.
MeshKernel witnessed(const std::function<MeshKernel()>& distribute, const Operator& op,
                     const Call& call);

}  // namespace shardcheck
