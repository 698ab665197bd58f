#include "search/generators.h"

#include <rapidcheck/GenerationFailure.h>
#include <rapidcheck/Random.h>
#include <rapidcheck/gen/Transform.h>

#include <algorithm>

#include "mesh/decompose.h"
#include "op/binding.h"
#include "search/minimise.h"
#include "search/placements.h"
#include "search/probe.h"

namespace shardcheck::gen {
namespace {

/// Most draws are accepted, so a generator that fails this often in a row never succeeds.
constexpr int kMostAttempts = 500;
/// Below this scale, shapes are too small to shard.
constexpr int kLeastScale = 20;
constexpr int64_t kLargestAxis = 4;

/// Adds to a case that has its call.
using Completion = std::function<void(Case&, Draw&)>;

Mesh draw_mesh(Draw& draw, int64_t axes, int64_t least) {
  std::vector<int64_t> sizes(axes);
  for (int64_t& size : sizes) size = draw.between(least, kLargestAxis);
  return Mesh(sizes);
}

void add_mesh(Case& example, Draw& draw) {
  example.mesh = draw_mesh(draw, draw.between(1, kMaxMeshDims), 1);
}

void add_placements(Case& example, Draw& draw) {
  add_mesh(example, draw);
  for (const TensorSpec* tensor : example.call.tensors()) {
    Layout& layout = example.inputs.emplace_back();
    while (layout.size() < example.mesh.axes()) {
      layout.push_back(draw.pick(placements_for(*tensor)));
      if (layout.back().is_shard()) layout.back().split_factor = draw.pick({1, 1, 2, 3});
    }
  }
}

void add_shares(Case& example, Draw& draw) {
  constexpr double kShareReach = 16;
  for (const TensorSpec* spec : example.call.tensors()) {
    const Layout& layout = example.inputs[example.shares.size()];
    decompose(random_values(*spec, draw), layout, example.mesh,
              {lowest(spec->dtype), highest(spec->dtype), kShareReach}, draw,
              example.shares.emplace_back());
  }
}

bool is_valid(const Operator& op, const Case& example) {
  if (!example.inputs.empty() && !suits(example.call, example.inputs)) return false;
  if (example.shares.empty()) return results_of(op, example.call).has_value();
  const std::optional<Tensors> inputs = full_inputs(example);
  Tensors results;
  return inputs && op.bind(example.call)->run(*inputs, results);
}

rc::Gen<Case> cases_of(const Operator& op, std::span<const DType> dtypes, Aspects aspects,
                       Completion complete) {
  return [&op, aspects, wanted = std::vector(dtypes.begin(), dtypes.end()),
          complete = std::move(complete)](rc::Random random, int size) {
    const auto is_wanted = [&op, wanted](const Case& example) {
      const auto tensors = example.call.tensors();
      return (wanted.empty() || tensors.empty() ||
              std::ranges::find_first_of(tensors, wanted, {}, &TensorSpec::dtype) !=
                  tensors.end()) &&
             is_valid(op, example);
    };
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      // A small space may hold no call that is wanted.
      Draw draw(random.next(), std::clamp(size + attempt, kLeastScale, Draw::kFullScale), wanted);
      std::optional<Call> call = op.generate(draw);
      if (!call) continue;
      Case example{std::move(*call)};
      complete(example, draw);
      if (!is_wanted(example)) continue;
      return shrinkable(std::move(example), op.schema(),
                        {.aspects = aspects, .is_valid = is_wanted});
    }
    throw rc::GenerationFailure("no call of " + op.name() + " could be drawn");
  };
}

/// Takes any one tensor.
class Identity final : public Operator {
 public:
  const Schema& schema() const override { return schema_; }
  std::shared_ptr<Kernel> bind(const Call& /*call*/) const override {
    return make_kernel([](TensorList inputs, Tensors& outputs) -> Status {
      outputs.push_back(inputs[0]);
      return kOk;
    });
  }
  std::optional<Call> generate(Draw& draw) const override {
    const Shape shape = draw.shape();
    return bind_positional(schema_, {tensor(shape, draw.pick(kRealTypes))});
  }

 private:
  Schema schema_ = parse_schema("gen::identity(Tensor self) -> Tensor");
};

const Operator& identity() {
  static const Identity op;
  return op;
}

}  // namespace

rc::Gen<Mesh> meshes() {
  return rc::gen::map(cases_of(identity(), {}, kAxes | kRanks, add_mesh),
                      [](const Case& example) { return example.mesh; });
}

rc::Gen<Case> calls(const Operator& op, std::span<const DType> dtypes) {
  return cases_of(op, dtypes, kEverything, [](Case&, Draw&) {});
}

rc::Gen<Case> placements(const Operator& op) {
  return cases_of(op, {}, kEverything, add_placements);
}

rc::Gen<Case> splits(const Operator& op) {
  return cases_of(op, {}, kEverything, [](Case& example, Draw& draw) {
    add_placements(example, draw);
    add_shares(example, draw);
  });
}

rc::Gen<Case> splits(const Operator& op, const Inputs& inputs) {
  // The other aspects could renumber or drop a placement.
  return cases_of(op, {}, kRanks | kDTypes | kSizes | kScalars | kValues,
                  [inputs](Case& example, Draw& draw) {
                    example.mesh = draw_mesh(draw, inputs.at(0).size(), 2);
                    example.inputs = inputs;
                    if (suits(example.call, inputs)) add_shares(example, draw);
                  });
}

rc::Gen<Case> tensor_splits() { return splits(identity()); }

CaseSource draws(const rc::Gen<Case>& generator, uint64_t seed, int ramp) {
  return [=, random = rc::Random(seed), done = 0, has_failed = false]() mutable {
    const int range = Draw::kFullScale - kLeastScale;
    const int size = kLeastScale + (range * std::min(done++, ramp) / std::max(ramp, 1));
    try {
      if (!has_failed) return std::optional(generator(random.split(), size).value());
    } catch (const rc::GenerationFailure&) {
      has_failed = true;
    }
    return std::optional<Case>();
  };
}

}  // namespace shardcheck::gen
