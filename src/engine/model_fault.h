#pragma once

#include <optional>
#include <string>
#include <vector>

namespace shardcheck {

/// A tensor in which a parallel model differs from the plain one.
struct WrongTensor {
  /// "output.logits", or the name of a parameter, a buffer or an input.
  std::string name;
  /// "output", "gradient", "buffer", or "update" for a parameter after an optimizer's step.
  std::string kind;
  /// The 2-norm of the difference over that of the right value, for the worst replica.
  double error = 0;
  /// What is wrong with it, if that can be said: "is not summed over `tp`".
  std::string diagnosis;
};

/// Where an operator ran.
struct Origin {
  /// The innermost module's qualified name in the plain model.
  std::string module;
  /// "forward" or "backward". A backward step has the module and line of its forward step.
  std::string pass;
  std::string op;
  std::string file;
  int line = 0;
  /// The text of that line.
  std::string code;

  bool is_backward() const { return pass == "backward"; }
  bool operator==(const Origin&) const = default;
};

struct ModuleName {
  std::string name;
  std::string type;

  bool operator==(const ModuleName&) const = default;
};

/// What a counterexample says of a whole model.
struct ModelFault {
  /// Empty if a rank raised.
  std::vector<WrongTensor> tensors;
  /// How many tensors were compared.
  int64_t compared = 0;
  std::optional<Origin> origin;
  /// Parents before their children.
  std::vector<ModuleName> modules;
};

}  // namespace shardcheck
