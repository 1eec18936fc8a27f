// Plainer numbers, so that an odd one which remains is part of the fault.
#include "compiler/reduce/reducer.hpp"

namespace jostle {
namespace {

constexpr std::int64_t most_pieces = 16;

using ValueChange = std::function<at::Tensor(const Tensor&)>;

/// 1, 2, ... 9, 1, 2, ..., in which a reader can follow where each element goes.
at::Tensor ramp(const Tensor& x) {
  return (at::arange(x.size()) % 9 + 1).reshape(x.data.sizes()).to(x.data.scalar_type());
}

at::Tensor ordinary(const Tensor& x) { return at::where(x.as_real().abs() <= large_number, x.data, ramp(x)); }
/// Small numbers that no narrower float holds, for a fault of precision.
at::Tensor fractions(const Tensor& x) {
  return is_float(x.type) ? at::where(x.data.abs() <= large_number, x.data, ramp(x) * 0.7) : x.data;
}
at::Tensor finite(const Tensor& x) { return at::where(x.data.isfinite(), x.data, ramp(x)); }
at::Tensor whole(const Tensor& x) { return is_float(x.type) ? x.data.round() + 0.0 : x.data; }

bool attempt_change(Reducer& reducer, const std::string& leaf, const ValueChange& change) {
  return reducer.attempt_edit([&](Graph& graph) {
    edit_leaves(graph, [&](const std::string& name, Tensor& value) {
      if (leaf.empty() ? is_float(value.type) : name == leaf) value = make_tensor(value.type, change(value));
    });
  });
}

/// In case the leaf lists axes, some of them negative, tries each rank that they might belong to.
bool count_from_front(Reducer& reducer, const std::string& leaf) {
  if (!is_integer(reducer.graph().leaves.at(leaf).type)) return false;
  return std::ranges::any_of(std::array{1, 2, 3, 4, 5, 6}, [&](int rank) {
    return attempt_change(reducer, leaf,
                          [&](const Tensor& x) { return at::where(x.data < 0, x.data + rank, x.data); });
  });
}

/// Half of all bytes are large, and a fault that needs a byte of some size seldom needs that.
bool scale_bytes_down(Reducer& reducer, const std::string& leaf) {
  if (reducer.graph().leaves.at(leaf).type != Type::uint8) return false;
  return std::ranges::any_of(std::array{2, 3, 4, 8}, [&](int divisor) {
    return attempt_change(reducer, leaf, [&](const Tensor& x) {
      return at::where(x.data > large_number, x.data.div(divisor, "floor"), x.data);
    });
  });
}

/// Replaces ever smaller pieces of a leaf.
bool simplify_pieces(Reducer& reducer, const std::string& leaf) {
  const std::int64_t size = reducer.graph().leaves.at(leaf).size();
  bool changed = false;
  for (std::int64_t pieces = 2; pieces <= most_pieces && pieces < 2 * size; pieces *= 2) {
    for (std::int64_t piece = 0; piece < pieces; ++piece) {
      for (const int number : {1, 0}) {
        changed |= attempt_change(reducer, leaf, [&](const Tensor& x) {
          const at::Tensor inside = (at::arange(x.size()) * pieces).div(size, "floor") == piece;
          return x.data.masked_fill(inside.reshape(x.data.sizes()), number);
        });
      }
    }
  }
  return changed;
}

}  // namespace

bool reduce_values(Reducer& reducer) {
  const std::array<ValueChange, 7> changes{ramp,
                                           [](const Tensor& x) { return at::ones_like(x.data); },
                                           [](const Tensor& x) { return at::zeros_like(x.data); },
                                           ordinary,
                                           fractions,
                                           finite,
                                           whole};
  // All the floats at once first: odd values in two operands may only matter together.
  bool changed = attempt_change(reducer, "", ramp);
  for (const std::string& leaf : reducer.leaf_names()) {
    for (const ValueChange& change : changes) changed |= attempt_change(reducer, leaf, change);
    changed |= count_from_front(reducer, leaf);
    changed |= scale_bytes_down(reducer, leaf);
    changed |= simplify_pieces(reducer, leaf);
  }
  return changed;
}

}  // namespace jostle
