#pragma once

#include <string>
#include <vector>

#include "engine/check.h"
#include "engine/discover.h"
#include "support/builtin.h"

namespace shardcheck::testing {

/// An operator with a call of it.
struct Example {
  std::shared_ptr<const Operator> op;
  Call call;
  Mesh mesh;

  Example(std::shared_ptr<const Operator> op, Value::List args, const Mesh& mesh = {2})
      : op(std::move(op)), call(bind_positional(this->op->schema(), std::move(args))), mesh(mesh) {}
  Example(const char* name, Value::List args, const Mesh& mesh = {2})
      : Example(kernels::builtin_registry().get(name), std::move(args), mesh) {}

  Judgement judge(const std::string& text, const Settings& settings = {}) const {
    const Rule rule = parse_rule(text);
    const Findings findings = check(*op, call, mesh, {&rule, 1}, settings);
    REQUIRE(findings.error.empty());
    return findings.rules.at(0);
  }

  bool holds(const std::string& text) const { return judge(text).verdict == Verdict::Holds; }
  bool refutes(const std::string& text) const { return judge(text).verdict == Verdict::Refuted; }

  std::vector<std::string> rules(const Settings& settings = {}) const {
    std::vector<std::string> texts;
    for (const Judgement& found : discover(*op, call, mesh, settings).rules) {
      if (found.verdict == Verdict::Holds) texts.push_back(to_string(found.rule));
    }
    return texts;
  }
};

/// A unary operator that applies `Function` to each element.
template <double (*Function)(double)>
std::shared_ptr<const Operator> pointwise() {
  const auto kernel = [](const Tensor& self) -> Expected<Tensor> {
    Tensor result(self.dtype(), self.shape());
    for (int64_t i = 0; i < self.numel(); ++i) result.set(i, Function(self.at(i)));
    return result;
  };
  return kernels::make_operator({"test::unary(Tensor self) -> Tensor", kernel});
}

}  // namespace shardcheck::testing
