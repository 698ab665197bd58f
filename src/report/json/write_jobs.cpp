#include "mesh/shards.h"
#include "report/json.h"
#include "report/json/writer.h"

namespace shardcheck {
namespace {

using json::Writer;

void write_settings(Writer& out, const Settings& settings) {
  out.object([&] {
    out.key("seed").write(settings.seed);
    out.key("trials").write(settings.trials);
    if (settings.tolerance != Tolerance()) {
      out.key("rtol").write(settings.tolerance.relative);
      out.key("atol").write(settings.tolerance.absolute);
    }
    out.key("partials").write(settings.partials);
    out.key("bool_partials").write(settings.bool_partials);
    out.key("rewrites").write(settings.rewrites);
    out.key("budget").write(settings.budget);
    out.key("shortcuts").write(settings.shortcuts);
    out.key("calls").write(settings.calls);
    out.nonempty("meshes", settings.meshes);
    out.nonempty("dtypes", settings.dtypes);
  });
}

/// A local whose shape and dtype follow from the rule is written as its values alone.
void write_pieces(Writer& out, const Tensors& pieces, const TensorSpec& full, const Layout& layout,
                  const Mesh& mesh) {
  int rank = 0;
  out.array(pieces, [&](const Tensor& piece) {
    const bool implied = piece.dtype() == full.dtype && fits(layout, full.shape.size()) &&
                         piece.shape() == local_shape(full.shape, layout, mesh, rank);
    implied ? out.write_values(piece) : out.write(piece);
    ++rank;
  });
}

}  // namespace

std::string to_json(const Call& call) {
  Writer out;
  out.write(call);
  return out.take();
}

std::string to_json(const Job& job) {
  Writer out;
  out.object([&] {
    out.key("kind").write(job.kind);
    out.nonempty("id", job.id);
    out.key("op").write(job.op);
    out.nonempty("args", job.call);
    out.nonempty("mesh", job.mesh);
    out.key("claims").array(job.claims, [&](const Claim& claim) {
      out.object([&] {
        out.key("rule").write(claim.rule);
        out.nonempty("expect", claim.expect);
      });
    });
    out.nonempty("general_rules", job.general_rules);
    out.nonempty("expect_general", job.expect);
    out.nonempty("locals", job.locals);
    out.nonempty("options", job.options);
    out.nonempty("notes", job.notes);
    write_settings(out.key("settings"), job.settings);
  });
  return out.take();
}

std::string case_to_json(std::string_view op, const Counterexample& counterexample) {
  const auto inputs = counterexample.call.tensors();
  Writer out;
  out.object([&] {
    out.key("op").write(op);
    out.key("args").write(counterexample.call);
    out.key("mesh").write(counterexample.mesh);
    out.key("rule").write(counterexample.rule);
    size_t input = 0;
    out.key("locals").array(counterexample.locals, [&](const Tensors& pieces) {
      write_pieces(out, pieces, *inputs.at(input), counterexample.rule.inputs.at(input),
                   counterexample.mesh);
      ++input;
    });
  });
  return out.take();
}

}  // namespace shardcheck
