#include "compiler/against/members.hpp"

#include "ops/operator.hpp"

namespace jostle::against {
namespace {

/// A sound value is within so many times the members' mean error, and their largest.
constexpr double rms_margin = 4;
constexpr double peak_margin = 6;
/// With that margin, each node of a float16 model may be off by about one rounding.
constexpr double half_noise = 0x1p-12;
constexpr std::int64_t most_member_elements = 1 << 26;

/// The error of a quantised operator that cannot be relaxed, relative to its typical result. 0 for any other.
double opaque_loss(const Node& node) {
  if (quantizes(node) || dequantizes(node) || node.op == "DynamicQuantizeLinear") return 0;
  double loss = 0;
  for_each_node({node}, [&](const Node& each) {
    const auto has = [&](const char* word) { return mentions(each.op, word); };
    const bool has_few_bits = std::ranges::any_of(std::array{"NBits", "Bnb4", "Block", "QMoE"}, has);
    if (is_quantized_operator(each.op)) loss = std::max(loss, has_few_bits ? 0.1 : 0.02);
  });
  return loss;
}

/// Within half a step of each element. Equal weights were often rounded alike, which some members follow.
at::Tensor dithered(const at::Tensor& weights, const at::Tensor& steps, int member, Random& random) {
  const std::uint64_t salt = random.bits();
  const bool is_small = weights.numel() < 8;
  const at::Tensor shifts = map_elements<double>(weights, [&](double weight) {
    // A small whole number may be an exponent.
    if (is_small && weight == std::trunc(weight) && std::abs(weight) <= 16) return 0.0;
    return (member % 4 == 3 ? Random(salt, std::bit_cast<std::uint64_t>(weight)).unit() : random.unit()) -
           0.5;
  });
  const at::Tensor moved = weights + shifts * steps;
  // An epsilon keeps its sign.
  return is_small ? moved.abs() * weights.sign() : moved;
}

void dither_bodies(Node& node, int member, Random& random) {
  edit_bodies(node, [&](Subgraph& body) {
    for (Node& inner : body.nodes) {
      for (auto& [name, attribute] : inner.attributes) {
        if (auto* value = std::get_if<Tensor>(&attribute); value != nullptr && is_half(value->type))
          value->data = dithered(value->data, float_steps(*value), member, random);
      }
      dither_bodies(inner, member, random);
    }
  });
}

}  // namespace

Members::Members(const Model& a, const Model& b, const Weights& weights, const SteeredRun& run)
    : b_(b),
      weights_(weights),
      run_(run),
      shares_opaque_nodes_(
          std::ranges::any_of(a.graph.nodes, [](const Node& node) { return opaque_loss(node) > 0; })) {}

Tensor Members::operand_in(Member& member, const std::string& name) const {
  Tensor value = run_.values.at(name);
  if (const auto before = run_.before.find(name); before != run_.before.end()) {
    // The pair may have been a wrong one, so what it removed is still allowed for.
    value.data = member.index % 2 == 0 ? before->second.data : (2 * value.data - before->second.data);
  } else if (const auto step = weights_.steps.find(name); step != weights_.steps.end()) {
    value.data = dithered(value.data, step->second, member.index, member.random);
  } else if (!run_.anchors.contains(name) && member.values.contains(name)) {
    return member.values.at(name);
  }
  return value;
}

Values Members::evaluate_in(Member& member, Node node) const {
  dither_bodies(node, member.index, member.random);
  Values operands;
  for (const std::string& name : node.uses()) operands.emplace(name, operand_in(member, name));
  const auto limits = run_.limits.find(node.outputs.front());
  Values results =
      evaluate_relaxed(node, b_.graph.opset, reader_of(operands), &member.noise,
                       limits != run_.limits.end() ? std::optional(limits->second) : std::nullopt);
  const double loss = shares_opaque_nodes_ ? 0 : opaque_loss(node);
  const Operator* op = find_operator(node.op);
  const bool rounds =
      b_.has_halves && !b_.is_constant(node) && (op == nullptr || op->rounding != Rounding::moved);
  for (auto& [name, value] : results) {
    if (value.is_sequence()) continue;
    if (is_float(value.type) && rounds) {
      value.data = map_elements<double>(value.data, [&](double number) {
        return number == std::trunc(number) ? number
                                            : number * (1 + half_noise * member.random.uniform(-1, 1));
      });
    }
    if (loss == 0 || (!is_float(value.type) && byte_width(value.type) > 1) || value.type == Type::boolean)
      continue;
    const double size = is_float(value.type) ? loss * typical_size(value.reals()) : 1;
    value.data = map_elements<double>(value.as_real(),
                                      [&](double number) { return number + size * member.random.normal(); });
  }
  return results;
}

Tensor Members::value_in(Member& member, const std::string& name) {
  const auto is_known = [&](const std::string& each) {
    if (run_.anchors.contains(each) || member.values.contains(each)) return true;
    return b_.constants.contains(each) && (weights_.steps.contains(each) || !weights_.inexact.contains(each));
  };
  if (!is_known(name)) {
    for (const std::size_t index : nodes_between(b_.graph.nodes, {name}, is_known))
      member.values.merge(evaluate_in(member, b_.graph.nodes[index]));
  }
  return operand_in(member, name);
}

void Members::forget_before(std::int64_t position) {
  std::int64_t elements = 0;
  for (const Member& member : members_) {
    for (const auto& [name, value] : member.values) elements += value.size();
  }
  if (elements < most_member_elements) return;
  for (Member& member : members_) {
    std::erase_if(member.values, [&](const auto& each) {
      const std::vector<const Node*>& readers = b_.consumers(each.first);
      return readers.empty() || readers.back() - b_.graph.nodes.data() < position;
    });
  }
}

Tensor Members::value_of(int index, const std::string& name) {
  // The oracle's crude members make NaN of a mask.
  if (index == std::ssize(members_))
    members_.push_back({index, Noise(index / 2 * 4 + index % 2), Random(1, index)});
  Tensor noisy = value_in(members_[index], name);
  forget_before(b_.position(name));
  return noisy;
}

at::Tensor Members::spread(const std::string& name, std::size_t part, const Tensor& center, int count) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  at::Tensor widest = at::zeros_like(center.data);
  for (int index = 0; index < count; ++index) {
    const Tensor noisy = value_of(index, name);
    if (part >= noisy.parts().size() || noisy.parts()[part].shape() != center.shape())
      throw Unspecified("rounding may change the shape of '{}'", name);
    widest = widest.maximum((noisy.parts()[part].data - center.data).abs().nan_to_num(infinity));
  }
  return widest;
}

std::optional<Difference> Members::allowance(const std::string& name, std::size_t part,
                                             const Yardstick& yardstick, int count) try {
  const Tensor& whole = run_.values.at(name);
  const Tensor own = settled(whole.parts()[part]);
  double squares = 0;
  double peak = 0;
  for (int index = 0; index < count; ++index) {
    const Tensor noisy = value_of(index, name);
    if (noisy.parts().size() != whole.parts().size() || noisy.parts()[part].shape() != own.shape()) return {};
    Tensor other = settled(noisy.parts()[part]);
    // NaN says nothing of the size of an error.
    if (is_float(other.type))
      other.data = at::where(other.data.isfinite() & own.data.isfinite(), other.data, own.data);
    const Difference difference = yardstick.between(own, other);
    squares += difference.rms * difference.rms;
    peak = std::max(peak, difference.peak);
  }
  return Difference{rms_margin * std::sqrt(squares / count) + trivial_error,
                    peak_margin * peak + trivial_error};
} catch (const NoAnswer&) {
  return {};
}

}  // namespace jostle::against
