#include <algorithm>
#include <set>

#include "calls/guess.h"
#include "calls/mutation.h"
#include "calls/roles.h"

namespace shardcheck {
namespace {

constexpr int kMostDims = 6;

/// One dimension of one operand.
struct Place {
  TensorSpec* tensor;
  int dim;

  int64_t& size() const { return tensor->shape[dim]; }
  int from_end() const { return tensor->shape.size() - dim; }
};

std::vector<Place> places_of(const Schema& schema, Call& call) {
  std::vector<Place> places;
  for (TensorSpec* tensor : operands(schema, call)) {
    for (int dim = 0; dim < tensor->shape.size(); ++dim) places.push_back({tensor, dim});
  }
  return places;
}

template <class Visit>
void for_each_argument(const Schema& schema, Call& call, Role role, Visit visit) {
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (role_of(schema.parameters[i]) == role) visit(call.args[i].value);
  }
}

/// Calls `visit` with each integer in the arguments of `role`.
template <class Visit>
void for_each_integer(const Schema& schema, Call& call, Role role, Visit visit) {
  for_each_argument(schema, call, role, [&](Value& value) {
    for_each_leaf(value, [&](Value& leaf) {
      if (leaf.is<int64_t>()) visit(leaf.as<int64_t>());
    });
  });
}

void replace_integers(const Schema& schema, Call& call, int64_t from, int64_t to) {
  for_each_integer(schema, call, Role::Integer, [&](int64_t& n) { n = n == from ? to : n; });
}

/// Mostly a fresh size. The size of another dimension makes the two easy to mistake for each other.
int64_t next_size(const std::vector<Place>& places, Draw& draw) {
  if (draw.one_in(5)) return draw.pick(places).size();
  if (draw.one_in(6)) return draw.one_in(4) ? 0 : 1;
  return draw.one_in(12) ? 8 : guess_size(draw);
}

/// Repairs the dim arguments that a smaller number of dimensions has left out of range.
void wrap_dims(const Schema& schema, Call& call) {
  const TensorSpec* lead = lead_tensor(call);
  const int ndim = std::max(lead->shape.size(), 1);
  for_each_integer(schema, call, Role::Dim, [&](int64_t& dim) {
    if (!wrap_dim(dim, ndim)) dim %= ndim;
  });
  for_each_argument(schema, call, Role::Dim, [&](Value& value) {
    if (!value.is<Value::List>()) return;
    std::set<std::optional<int>> seen;
    std::erase_if(value.as<Value::List>(), [&](const Value& dim) {
      return !seen.insert(wrap_dim(dim.as<int64_t>(), ndim)).second;
    });
  });
}

}  // namespace

void replace_size(const Schema& schema, Call& call, int64_t from, int64_t to, bool arguments) {
  for (const Place& place : places_of(schema, call)) {
    if (place.size() == from) place.size() = to;
  }
  if (arguments) replace_integers(schema, call, from, to);
}

void change_linked_sizes(Call& call, Mutagen& mutagen) {
  Draw& draw = mutagen.draw;
  const std::vector<Place> places = places_of(mutagen.schema, call);
  if (places.empty()) return;
  const Place chosen = draw.pick(places);
  const int64_t from = chosen.size();
  const int64_t to = next_size(places, draw);

  // Sizes can be equal by chance, so the link is also tried by position, and at random.
  enum class Link : uint8_t { All, FromEnd, FromFront, Random };
  const Link link = draw.pick({Link::All, Link::All, Link::FromEnd, Link::FromFront, Link::Random});
  for (const Place& place : places) {
    const bool linked = link == Link::All || (link == Link::Random && draw.flag()) ||
                        (link == Link::FromEnd && place.from_end() == chosen.from_end()) ||
                        (link == Link::FromFront && place.dim == chosen.dim);
    // Multiples keep their ratio, as the heads of grouped attention must.
    const bool scaled = link != Link::All && from > 1 && place.size() % from == 0;
    if (linked && scaled) {
      place.size() = place.size() / from * to;
    } else if (linked && place.size() == from) {
      place.size() = to;
    }
  }
  if (from > 1 && !draw.one_in(3)) replace_integers(mutagen.schema, call, from, to);
}

void change_one_size(Call& call, Mutagen& mutagen) {
  const std::vector<Place> places = places_of(mutagen.schema, call);
  if (places.empty()) return;
  int64_t& size = mutagen.draw.pick(places).size();
  size = mutagen.draw.pick<int64_t>({1, 1, std::max<int64_t>(size - 1, 0), size / 2, size + 1,
                                     size * 2, size * 4, next_size(places, mutagen.draw)});
}

void group_sizes(Call& call, Mutagen& mutagen) {
  const std::vector<Place> places = places_of(mutagen.schema, call);
  if (places.empty() || places.front().tensor == places.back().tensor) return;
  const Place members = mutagen.draw.pick(places);
  const int64_t groups = mutagen.draw.pick({2, 3, 3});
  const int64_t old = members.size();
  for (const Place& place : places) {
    const bool linked = place.size() > 1 && old % place.size() == 0;
    if (linked && place.from_end() == members.from_end()) place.size() = groups;
  }
  members.size() = groups * mutagen.draw.pick({2, 4});
}

void change_all_ndims(Call& call, Mutagen& mutagen) {
  Draw& draw = mutagen.draw;
  const TensorSpec* lead = lead_tensor(call);
  if (lead == nullptr) return;
  const int ndim = lead->shape.size();
  const bool add = ndim == 0 || (ndim < kMostDims && draw.flag());
  const int64_t dim = draw.one_in(3) ? draw.below(add ? ndim + 1 : ndim) : 0;
  const int64_t size = draw.one_in(5) ? 1 : guess_size(draw);
  // A batch dimension also goes in front of operands that have fewer dimensions, such as pivots.
  const int fewest = dim == 0 && draw.one_in(4) ? std::max(ndim - 1, 1) : ndim;

  for (TensorSpec* tensor : operands(mutagen.schema, call)) {
    Shape& shape = tensor->shape;
    if (shape.size() < fewest || shape.size() > ndim) continue;
    add ? shape.insert(dim, size) : shape.erase(dim);
  }
  for_each_argument(mutagen.schema, call, Role::Integer, [&](Value& value) {
    if (!value.is<Value::List>() || value.as<Value::List>().size() != ndim || draw.one_in(3))
      return;
    auto& sizes = value.as<Value::List>();
    add ? sizes.insert(sizes.begin() + dim, size) : sizes.erase(sizes.begin() + dim);
  });
  wrap_dims(mutagen.schema, call);
}

void change_one_ndim(Call& call, Mutagen& mutagen) {
  Draw& draw = mutagen.draw;
  const std::vector<TensorSpec*> tensors = operands(mutagen.schema, call);
  if (tensors.empty()) return;
  Shape& shape = draw.pick(tensors)->shape;
  switch (draw.below(6)) {
    case 0:
      shape = {};
      break;
    case 1:
      std::swap(shape, draw.pick(tensors)->shape);
      break;
    case 2:
      shape = draw.pick(tensors)->shape;
      break;
    case 3:
      if (shape.size() < kMostDims) shape.insert(0, draw.one_in(3) ? 1 : guess_size(draw));
      break;
    default:
      if (!shape.empty()) shape.erase(draw.one_in(4) ? shape.size() - 1 : 0);
  }
  wrap_dims(mutagen.schema, call);
}

void redraw_shape(Call& call, Mutagen& mutagen) {
  Draw& draw = mutagen.draw;
  const TensorSpec* lead = lead_tensor(call);
  if (lead == nullptr) return;
  const Shape old = lead->shape;
  const int ndim = draw.flag() ? std::min(old.size(), kMostDims) : draw.pick({0, 1, 2, 2, 3, 3, 4});
  const Shape shape =
      draw.one_in(4) ? Shape::filled(ndim, draw.between(2, 4)) : guess_shape(draw, ndim);
  for (TensorSpec* tensor : operands(mutagen.schema, call)) {
    if (tensor->shape == old) tensor->shape = shape;
  }
  wrap_dims(mutagen.schema, call);
}

bool refit_values(Call& call) {
  for (TensorSpec* tensor : call.tensors()) {
    if (!tensor->values || tensor->values->shape() == tensor->shape) continue;
    const Tensor old = *tensor->values;
    if (!is_float(old.dtype()) || old.numel() == 0) return false;
    const Shape strides = strides_of(old.shape());
    Tensor values(old.dtype(), tensor->shape);
    for (int64_t i = 0; i < values.numel(); ++i) {
      const Shape coordinates = coordinates_of(i, tensor->shape);
      int64_t source = 0;
      for (int back = 1; back <= std::min(old.ndim(), values.ndim()); ++back) {
        const int dim = old.ndim() - back;
        source += coordinates[values.ndim() - back] % old.size(dim) * strides[dim];
      }
      values.set(i, old.at(source));
    }
    tensor->values = values;
  }
  return true;
}

}  // namespace shardcheck
