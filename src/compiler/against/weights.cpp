#include "compiler/against/weights.hpp"

#include "compiler/against/difference.hpp"
#include "compiler/against/evaluation.hpp"
#include "compiler/oracle/oracle.hpp"

namespace jostle::against {
namespace {

/// Converters to float16 move smaller numbers up to about this, to keep them from zero.
constexpr double least_half = 0x1p-23;
/// A weight of A is rounded to the nearest step, so it is within half of one.
constexpr double near_steps = 0.51;
/// A quantiser that minimises its error may go to the next step but one.
constexpr double far_steps = 2.5;
/// Folding constants in another order changes a float32 weight by less.
constexpr double least_change = 0x1p-14;
/// A quantiser spreads a weight over a greater share of its codes.
constexpr double least_span = 1.0 / 16;
/// Fewer elements may be near those of another weight by chance.
constexpr std::int64_t telling_size = 8;

/// Elements that are fewer steps from zero are often near each other by chance.
constexpr double telling_steps = 16;

/// Whether nodes take these whole numbers as data, and not as a weight's codes, as sizes or as axes.
bool is_table(const Model& model, const std::string& name) {
  const Tensor& value = model.constants.at(name);
  const std::vector<const Node*>& readers = model.consumers(name);
  return (is_integer(value.type) || value.type == Type::boolean) && value.size() >= telling_size &&
         std::ranges::any_of(
             readers, [&](const Node* node) { return !node->inputs.empty() && node->inputs[0] == name; }) &&
         std::ranges::none_of(readers, [](const Node* node) { return is_quantized_operator(node->op); });
}

/// A weight as it is stored.
struct StoredWeight {
  Tensor value;
  at::Tensor step;
  /// Set where a quantised weight has its least or its greatest code, and so may have been clipped.
  at::Tensor at_end;
  /// The share of its type's codes that it spans.
  double span = 1;
};

StoredWeight stored_weight(const Model& b, const std::string& name) {
  const Tensor& value = b.constants.at(name);
  const Node* node = b.producer(name);
  if (node == nullptr || !dequantizes(*node)) return {value, float_steps(value)};
  const Tensor& codes = b.constants.at(node->inputs[0]);
  const Grid grid(*node, reader_of(b.constants), codes.data.sizes());
  const at::Tensor steps = is_float(codes.type) ? float_steps(codes) : at::ones({}, at::kDouble);
  const auto [least, greatest] = std::pair(codes.data.min().item<double>(), codes.data.max().item<double>());
  StoredWeight weight{value, steps * grid.scale.abs()};
  if (is_half(value.type)) weight.step = weight.step + 2 * float_steps(value);
  if (bit_width(codes.type) > 16) return weight;
  weight.at_end = (codes.data <= grid.least_code + 1) | (codes.data >= grid.greatest_code);
  weight.span = (greatest - least) / (grid.greatest_code - grid.least_code);
  return weight;
}

/// By how many steps each element is from the original's.
at::Tensor steps_apart(const at::Tensor& original, const at::Tensor& stored, const at::Tensor& step) {
  const at::Tensor error = (original - stored).abs_().sub_(original.abs().mul_(0x1p-21)).clamp_min_(0);
  return error.div_(step + std::numeric_limits<float>::min())
      .masked_fill_((original == stored) | (original.isnan() & stored.isnan()), 0)
      .nan_to_num_(1e9);
}

bool is_rounded(const Model& model, const std::string& name) {
  const Node* node = model.producer(name);
  return is_half(model.constants.at(name).type) || (node != nullptr && dequantizes(*node));
}

/// If the weight's codes are the `original` rounded, but with other scales than it has, the original with the
/// weight's scales. Elements that have one step share a scale.
std::optional<at::Tensor> rescaled(const at::Tensor& original, const StoredWeight& weight) {
  const at::Tensor step = weight.step.expand_as(original).flatten();
  const auto [steps, group] = at::_unique(step, /*sorted=*/false, /*return_inverse=*/true);
  if (steps.numel() * telling_size > step.numel()) return {};
  const at::Tensor is_inner = ~weight.at_end.flatten();
  const at::Tensor wanted = original.flatten() * is_inner;
  const at::Tensor stored = weight.value.data.flatten() * is_inner;
  const at::Tensor ratio =
      (at::bincount(group, wanted * stored) / at::bincount(group, stored.square())).nan_to_num(1).take(group);
  const at::Tensor left = wanted - ratio * stored;
  // Rounding leaves a mean square of a twelfth of a step's.
  if (!(left.square().sum() < (ratio * step * is_inner).square().sum() / 8).item<bool>() ||
      !((wanted - stored).norm() > 1.5 * left.norm()).item<bool>())
    return {};
  return (original / ratio.view_as(original)).nan_to_num(0, 0, 0);
}

/// Up to 128 places that are spread over so many elements.
at::Tensor sample_places(std::int64_t size) {
  const std::int64_t count = std::min<std::int64_t>(size, 128);
  if (count == size) return at::arange(count);
  return ((at::arange(count, at::kDouble) * std::numbers::phi).frac() * size).to(at::kLong);
}

struct OriginalWeight {
  std::string name;
  at::Tensor data;
  /// Zero, or in what `find` gives undefined, unless A has rounded it in a way of its own.
  at::Tensor step;
};

class WeightFinder {
 public:
  WeightFinder(const Model& a, const Values& originals) {
    for (const auto& [name, value] : originals) {
      if (value.is_sequence() || value.size() == 0 || !(is_float(value.type) || is_table(a, name))) continue;
      const at::Tensor step = is_rounded(a, name) ? stored_weight(a, name).step : at::zeros({}, at::kDouble);
      const OriginalWeight weight{name, value.as_real(), step.expand_as(value.data)};
      std::vector<OriginalWeight>& alike = by_kind_[{value.size(), is_float(value.type)}];
      alike.push_back(weight);
      if (value.rank() == 2) alike.push_back({name, weight.data.t(), weight.step.t()});
    }
  }

  /// The weight of A that most of a sample agrees with, or more of it than chance would, in the shape of B's.
  /// A matrix may be transposed.
  std::optional<OriginalWeight> find(const StoredWeight& weight) const {
    const at::Tensor data = weight.value.as_real();
    const auto alike = by_kind_.find({data.numel(), is_float(weight.value.type)});
    if (alike == by_kind_.end()) return {};
    const at::Tensor places = sample_places(data.numel());
    const std::int64_t count = places.numel();
    const at::Tensor sample = data.take(places);
    const at::Tensor own_step = weight.step.expand_as(data).take(places);
    const OriginalWeight* best = nullptr;
    double least = std::numeric_limits<double>::infinity();
    for (const OriginalWeight& original : alike->second) {
      const at::Tensor step = own_step + original.step.take(places);
      const at::Tensor apart = steps_apart(original.data.take(places), sample, step);
      const at::Tensor is_near = apart <= near_steps;
      const auto telling = (is_near & (sample.abs() > telling_steps * step)).sum().item<std::int64_t>();
      if (4 * is_near.sum().item<std::int64_t>() < 3 * count && telling < telling_size) continue;
      if (const auto distance = apart.clamp_max(1).sum().item<double>(); distance < least) {
        least = distance;
        best = &original;
      }
    }
    if (best == nullptr) return {};
    const at::Tensor original = best->data.reshape(data.sizes()).contiguous();
    // Where most elements are equal, both models have one grid, and B has no reason to leave A's numbers.
    const bool has_own_grid = any_set(best->step.take(places) > 0) &&
                              (4 * (original != data).sum() > (original != 0).sum()).item<bool>();
    return OriginalWeight{best->name, original,
                          has_own_grid ? best->step.reshape(data.sizes()) : at::Tensor()};
  }

  /// The weight of A whose codes this one has with other scales, and that weight with those scales, in the
  /// shape of B's.
  std::optional<std::pair<OriginalWeight, at::Tensor>> find_rescaled(const StoredWeight& weight) const {
    const at::Tensor& data = weight.value.data;
    const auto alike = by_kind_.find({data.numel(), true});
    if (alike == by_kind_.end()) return {};
    const at::Tensor places = sample_places(data.numel());
    for (const OriginalWeight& each : alike->second) {
      if (any_set(each.data.take(places) * data.take(places) < 0)) continue;
      const at::Tensor original = each.data.reshape(data.sizes()).contiguous();
      if (const std::optional<at::Tensor> unrounded = rescaled(original, weight))
        return {{{each.name, original}, *unrounded}};
    }
    return {};
  }

 private:
  /// By their size, and whether they are floats.
  std::map<std::pair<std::int64_t, bool>, std::vector<OriginalWeight>> by_kind_;
};

class WeightPairer {
 public:
  WeightPairer(const Model& a, const Values& originals, const Model& b) : finder_(a, originals), b_(b) {}

  Weights run() && {
    for (const auto& [name, value] : b_.constants) {
      const Node* node = b_.producer(name);
      const bool is_stored = node == nullptr || node->op.starts_with("Constant") || dequantizes(*node);
      if (is_stored && is_float(value.type) && !is_low_bit(value.type) && value.size() > 0) take(name);
      if (is_stored && is_table(b_, name)) take_table(name);
    }
    for (const Node& node : b_.graph.nodes) {
      const auto is_inexact = [&](const std::string& name) { return weights_.inexact.contains(name); };
      if (b_.is_constant(node) && !quantizes(node) && std::ranges::any_of(node.uses(), is_inexact))
        weights_.inexact.insert(node.outputs.begin(), node.outputs.end());
    }
    // Folding rescales weights too. Only a walk in which every weight is A's can tell that from a fault.
    if (!rescaled_.originals.empty() && !has_unknown_weight_)
      weights_.suspects.push_back(std::move(rescaled_));
    weights_.values = relaxed_constants(b_, restored_);
    return std::move(weights_);
  }

 private:
  /// Whether it is the scale of weights whose integer sums are scaled afterwards.
  bool only_scales(const std::string& name) const {
    return std::ranges::all_of(b_.consumers(name), [&](const Node* reader) {
      const auto is_dynamic = [&](const std::string& each) {
        return b_.producer(each) != nullptr && b_.producer(each)->op == "DynamicQuantizeLinear";
      };
      return reader->op == "Mul" && std::ranges::any_of(reader->inputs, is_dynamic);
    });
  }

  void take(const std::string& name) {
    const auto takes_as_scale = [&](const Node* reader) {
      return (quantizes(*reader) || dequantizes(*reader)) && reader->inputs[0] != name;
    };
    if (std::ranges::any_of(b_.consumers(name), takes_as_scale)) return;
    StoredWeight weight = stored_weight(b_, name);
    const std::optional<OriginalWeight> found = finder_.find(weight);
    const bool is_rounded_in_a = found && found->step.defined();
    if (is_rounded_in_a) weight.step = weight.step + found->step;
    const double share_left = found ? restore(name, weight, found->name, found->data) : 1;
    if (weight.value.size() >= telling_size && (found || !only_scales(name))) {
      ++weights_.count;
      weights_.paired += share_left < 1 ? 1 : 0;
    }
    if (!(is_rounded(b_, name) || is_rounded_in_a) || share_left == 0) return;
    if (share_left == 1 && weight.value.size() >= telling_size && !suspect_scales(name, weight))
      has_unknown_weight_ = true;
    weights_.steps[name] = weight.step * share_left;
    weights_.inexact.insert(name);
  }

  /// For an unpaired weight of so few bits that its allowance would cover a wrong scale.
  bool suspect_scales(const std::string& name, const StoredWeight& weight) {
    if (!weight.at_end.defined() || any_set(weight.value.data.abs() > telling_steps * weight.step))
      return false;
    const auto found = finder_.find_rescaled(weight);
    if (!found) return false;
    const auto& [original, unrounded] = *found;
    if (rescaled_.originals.empty()) {
      const auto lost = ((original.data - weight.value.data).norm() / original.data.norm()).item<double>();
      rescaled_ = {name,
                   fmt::format("the weight '{}' has other scales than it was rounded with, and is off by {}",
                               original.name, describe_share(lost))};
    }
    const Type type = widened(weight.value).type;
    rescaled_.originals[name] = {type, original.data};
    rescaled_.unrounded[name] = {type, unrounded};
    return true;
  }

  void take_table(const std::string& name) {
    const Tensor& table = b_.constants.at(name);
    if (const std::optional<OriginalWeight> found = finder_.find({table, at::zeros({}, at::kDouble)}))
      suspect_changes(name, found->name, make_tensor(table.type, found->data),
                      (found->data - table.as_real()).abs());
  }

  /// False if all the `changes` are zero.
  bool suspect_changes(const std::string& name, const std::string& source, const Tensor& original,
                       const at::Tensor& changes) {
    const auto changed = changes.count_nonzero().item<std::int64_t>();
    if (changed == 0) return false;
    const Tensor& own = b_.constants.at(name);
    const auto worst = changes.argmax().item<std::int64_t>();
    weights_.suspects.push_back(
        {name,
         fmt::format("the weight '{}'{} is {} in B and {} in A ({} of {} changed)", source,
                     describe_position(own, worst), own.text_at(worst), original.text_at(worst), changed,
                     counted(own.size(), "element")),
         {{name, original}}});
    return true;
  }

  /// Gives the weight A's numbers back where it holds them rounded. Returns the share of a step that stays
  /// unknown.
  double restore(const std::string& name, const StoredWeight& weight, const std::string& source,
                 const at::Tensor& original) {
    const at::Tensor& stored = weight.value.data;
    const Type type = widened(weight.value).type;
    if (original.equal(stored)) return 0;
    at::Tensor apart = steps_apart(original, stored, weight.step);
    if (weight.at_end.defined()) apart.masked_fill_(weight.at_end & (original * stored > stored.square()), 0);
    const at::Tensor is_far = apart > far_steps;
    const auto far = is_far.sum().item<std::int64_t>();
    const auto not_near = (apart > near_steps).sum().item<std::int64_t>();
    const bool is_telling = stored.numel() >= telling_size;
    // Another way of rounding moves elements a little. An edit moves them far, and leaves the others alone.
    const bool is_edited = far > 0 && 4 * far >= 3 * not_near;
    // A folded factor near 1 moves them a little too, and A's numbers would take that factor away.
    if (not_near > 0 && !(is_edited && is_telling)) return 1;
    restored_[name] = {type, far == 0 ? original : at::where(is_far, stored, original)};
    if (not_near == 0 && weight.span >= least_span) return is_telling ? share_of_step_left : 1;
    // What a converter clamps to the range of float16 is judged by what comes of it.
    const at::Tensor is_clamped = (stored.abs() >= 9000) & (original.abs() > stored.abs());
    const at::Tensor is_changed =
        is_far & ~is_clamped &
        ~((original - stored).abs() <=
          least_change * original.abs().clamp_min(typical_size(weight.value.reals())));
    const bool is_suspect =
        is_edited && suspect_changes(name, source, {type, original}, apart.masked_fill_(~is_changed, 0));
    if (!is_suspect && is_telling && weight.span < least_span) {
      const auto lost = ((original - stored).norm() / original.norm()).item<double>();
      if (lost > 0.25)
        weights_.suspects.push_back(
            {name,
             fmt::format("the scale of the weight '{}' is too large, so that it loses {}", source,
                         describe_share(lost)),
             {{name, {type, original}}}});
    }
    return is_telling && not_near == far ? share_of_step_left : 1;
  }

  WeightFinder finder_;
  const Model& b_;
  Weights weights_;
  Values restored_;
  SuspectWeight rescaled_;
  bool has_unknown_weight_ = false;
};

}  // namespace

at::Tensor float_steps(const Tensor& value) {
  const FloatFormat& format = format_of(value.type);
  const double least = value.type == Type::float16
                           ? 2 * least_half
                           : std::ldexp(1, format.min_exponent - format.fraction_bits);
  return map_elements<double>(value.data, [&](double number) {
    if (!std::isfinite(number)) return 0.0;
    if (number == 0) return least;
    return std::max(std::ldexp(1, std::ilogb(number) - format.fraction_bits), least);
  });
}

Values relaxed_constants(const Model& model, const Values& given) {
  Values values;
  std::set<std::string> changed;
  for (const auto& [name, value] : model.constants) {
    values[name] = given.contains(name) ? given.at(name) : widened(value);
    if (given.contains(name) || is_half(value.type)) changed.insert(name);
  }
  for (const Node& node : model.graph.nodes) {
    const auto is_changed = [&](const std::string& name) { return changed.contains(name); };
    // A weight that the model itself quantises is as good as a stored one.
    if (!model.is_constant(node) || is_quantized_operator(node.op) || node.op.starts_with("Constant") ||
        (std::ranges::none_of(node.uses(), is_changed) && std::ranges::none_of(node.outputs, is_changed)))
      continue;
    for (auto& [name, value] : evaluate_relaxed(node, model.graph.opset, reader_of(values))) {
      values[name] = std::move(value);
      changed.insert(name);
    }
  }
  return values;
}

Weights pair_weights(const Model& a, const Values& originals, const Model& b) {
  return WeightPairer(a, originals, b).run();
}

}  // namespace jostle::against
