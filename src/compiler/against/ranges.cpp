#include "compiler/against/ranges.hpp"

#include "graph/errors.hpp"

namespace jostle::against {
namespace {

/// An element that is off by this much was lost, and not rounded.
constexpr double lost_error = 0.25;
/// What a loss must do to some element of an output to count.
constexpr double overflow_harm = 0.02;

bool is_plain_float(const Tensor& value) { return is_float(value.type) && !value.is_sequence(); }

/// Follows each infinity and NaN that the relaxed run does not have, until it is gone or does harm.
class OverflowWatch {
 public:
  explicit OverflowWatch(const Walk& walk) : relaxed_(walk.run.values) {}

  void see(const Node& node, const std::string& name, const Tensor& value) {
    const auto found = relaxed_.find(name);
    if (!is_plain_float(value) || found == relaxed_.end() || found->second.shape() != value.shape()) return;
    const Tensor& right = found->second;
    const Names uses = node.uses();
    const auto tainted =
        std::ranges::find_if(uses, [&](const std::string& each) { return origins_.contains(each); });
    const std::span<const double> own = value.reals();
    double largest = -1;
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (!std::isfinite(own[i]) && std::isfinite(right.reals()[i]))
        largest = std::max(largest, std::abs(right.reals()[i]));
    }
    const auto is_lost = [&] { return Yardstick(right, /*excuses_masks=*/true).of(value).peak > lost_error; };
    if (largest >= 0) {
      const bool overflows = largest > format_of(value.type).max;
      origins_[name] =
          tainted != uses.end()
              ? origins_.at(*tainted)
              : fault_at(name, overflows ? fmt::format("it overflows {} in B, where it reaches {:.3g}",
                                                       value.type, largest)
                                         : fmt::format("it is NaN or infinite in B's {}", value.type));
    } else if (tainted != uses.end() && !harmful_ && is_lost()) {
      harmful_ = origins_.at(*tainted);
    } else if (value.type == Type::float16 && !vanished_ && typical_size(right.reals()) < 0x1p-22 &&
               is_lost()) {
      vanished_ = fault_at(name, fmt::format("it vanishes in B's float16, where it is about {:.2g}",
                                             typical_size(right.reals())));
    }
  }

  /// `harm` is the largest error of an output's element.
  std::optional<Fault> verdict(const Names& outputs, double harm) const {
    if (harmful_ && harm > overflow_harm) return harmful_;
    for (const std::string& name : outputs) {
      if (origins_.contains(name) && harm > overflow_harm) return origins_.at(name);
    }
    return harm > lost_error ? vanished_ : std::nullopt;
  }

 private:
  static Fault fault_at(const std::string& name, std::string detail) {
    return {Fault::Cause::overflow, Verdict::wrong_result, std::move(detail), name};
  }

  const Values& relaxed_;
  std::map<std::string, Fault> origins_;
  std::optional<Fault> harmful_;
  std::optional<Fault> vanished_;
};

/// The constant scale of the DequantizeLinear that computes this value.
std::optional<at::Tensor> scale_of_value(const Model& model, const std::string& name) {
  const Node* node = model.producer(name);
  if (node == nullptr || !dequantizes(*node) || !model.constants.contains(node->inputs[1])) return {};
  return model.constants.at(node->inputs[1]).as_real().flatten();
}

/// The median among the quantisers near this one. Nothing if it is the only one.
std::optional<double> usual_around(const std::vector<RangeUse>& uses, std::size_t index,
                                   double RangeUse::* field) {
  constexpr std::size_t reach = 4;
  std::vector<double> around;
  for (std::size_t i = index - std::min(index, reach); i < std::min(index + reach + 1, uses.size()); ++i) {
    if (i != index) around.push_back(uses[i].*field);
  }
  std::ranges::sort(around);
  return around.empty() ? std::nullopt : std::optional(around[around.size() / 2]);
}

}  // namespace

PlainRun run_plainly(const Model& b, const Values& inputs, const Walk& walk, const OriginalRun& original,
                     const Likes& likes, const Values& expected) {
  PlainRun run;
  OverflowWatch watch(walk);
  run.outputs = run_as_it_is(b, inputs, [&](const Node& node, const Values& results) {
    for (const auto& [name, value] : results) {
      watch.see(node, name, value);
      if (!likes.contains(name) || !is_plain_float(value)) continue;
      if (const Tensor& want = original.values.at(likes.at(name));
          is_plain_float(want) && want.size() == value.size())
        run.errors[name] = Yardstick(want, b.has_halves).of(value).rms;
    }
  });
  double harm = 0;
  for (const auto& [name, want] : expected) {
    const Tensor& got = run.outputs.at(name);
    if (want.is_sequence() || is_float(got.type) != is_float(want.type)) continue;
    harm = std::max(harm, got.shape() == want.shape() ? Yardstick(want).of(got).peak : 1);
  }
  run.fault = watch.verdict(b.graph.outputs, harm);
  return run;
}

std::optional<Fault> find_unfit_range(const std::vector<std::vector<RangeUse>>& sets, bool is_made_up) {
  const double most_loss = is_made_up ? 0.35 : 0.2;
  // How much fuller or emptier than its neighbours' a range may be. Made-up inputs excite few features.
  const double most_overshoot = is_made_up ? 4 : 2.5;
  const double most_idleness = is_made_up ? 16 : 8;
  for (std::size_t i = 0; i < sets.front().size(); ++i) {
    const auto loses_much = [&](const std::vector<RangeUse>& uses) {
      return uses.size() == sets.front().size() && uses[i].loss > most_loss;
    };
    const auto has_wrong_width = [&](const std::vector<RangeUse>& uses) {
      const double usual = usual_around(uses, i, &RangeUse::filled).value_or(1);
      const RangeUse& use = uses[i];
      // A probability may well stay near zero.
      const bool is_probability = use.low == 0 && use.high < 1.01;
      return use.filled > most_overshoot * std::max(usual, 0.5) ||
             (use.saturated > 0.5 && use.filled > 2 * std::max(usual, 1.0)) ||
             (use.filled * most_idleness < std::min(usual, 1.0) && !is_probability);
    };
    const auto has_wrong_offset = [&](const std::vector<RangeUse>& uses) {
      const double usual = usual_around(uses, i, &RangeUse::loss).value_or(0);
      return uses[i].loss > 4 * std::max(uses[i].shifted_loss, usual);
    };
    if (!std::ranges::all_of(sets, loses_much)) continue;
    const RangeUse& use = sets.front()[i];
    const auto fault = [&](const std::string& what, const std::string& how) {
      return Fault{Fault::Cause::scale, Verdict::wrong_result,
                   fmt::format("its {}, so that it loses {}: {} the range from {:.3g} to {:.3g}", what,
                               describe_share(use.loss), how, use.low + 0.0, use.high),
                   use.node->outputs.front()};
    };
    if (std::ranges::all_of(sets, has_wrong_width)) {
      return use.filled > 1
                 ? fault("scale in B is too small", fmt::format("its values span {:.3g} times", use.filled))
                 : fault("scale in B is too large",
                         fmt::format("its values span {} of", describe_share(use.filled)));
    }
    if (std::ranges::all_of(sets, has_wrong_offset))
      return fault("zero point in B is wrong",
                   fmt::format("{} of its values lie beside", describe_share(use.saturated)));
  }
  return {};
}

std::optional<Fault> find_stray_scale(const Model& model) {
  constexpr double most_ratio = 1.25;
  std::optional<Fault> stray;
  int balance = 0;
  for (const Node& node : model.graph.nodes) {
    if ((node.op != "Conv" && node.op != "ConvTranspose" && node.op != "Gemm") || node.inputs.size() != 3)
      continue;
    const auto operand = scale_of_value(model, node.inputs[0]);
    const auto weights = scale_of_value(model, node.inputs[1]);
    const auto bias = scale_of_value(model, node.inputs[2]);
    if (!operand || !weights || !bias || operand->numel() != 1 || weights->numel() != bias->numel()) continue;
    const auto ratio = (*operand * *weights / *bias).median().item<double>();
    const bool keeps_rule = ratio < most_ratio && ratio > 1 / most_ratio;
    balance += keeps_rule ? 1 : -1;
    if (keeps_rule || stray) continue;
    stray = {
        Fault::Cause::scale, Verdict::wrong_result,
        fmt::format("its scale in B is {:.3g} times the one that the next layer's bias was quantised for",
                    ratio),
        node.inputs[0]};
  }
  return balance > 0 ? stray : std::nullopt;
}

std::optional<Limits> calibrated_range(const Model& b, const std::string& input) {
  for (const Node* node : b.consumers(input)) {
    const auto is_constant = [&](const std::string& name) {
      return name == input || b.constants.contains(name);
    };
    if (quantizes(*node) && std::ranges::all_of(node->uses(), is_constant) &&
        b.constants.at(node->inputs[1]).size() == 1) {
      const Grid grid(*node, reader_of(b.constants), {});
      return Limits{grid.low(), grid.high()};
    }
    if (contains(std::array{"Cast", "Flatten", "Identity", "Reshape", "Transpose", "Unsqueeze"}, node->op)) {
      if (const std::optional<Limits> range = calibrated_range(b, node->outputs.front())) return range;
    }
  }
  return {};
}

}  // namespace jostle::against
