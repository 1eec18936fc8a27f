#include "compiler/against/walk.hpp"

#include "compiler/oracle/oracle.hpp"

namespace jostle::against {
namespace {

/// The members that a pair needs, and those that must all fail to explain an output.
constexpr int pairing_members = 4;
constexpr int judging_members = 16;
/// No type loses so much in a few nodes that a value would be further from its like.
constexpr double furthest_pair = 0.5;

bool is_within(const Difference& seen, const Difference& allowed) {
  return seen.rms <= allowed.rms && seen.peak <= allowed.peak;
}

/// An allowance as large as the signal would let anything through.
bool is_telling(const Difference& allowed) { return allowed.rms < 1; }

bool is_pairable(const Tensor& value) {
  return is_float(value.type) && !is_low_bit(value.type) && !value.is_sequence() && value.size() > 0;
}

class Walker {
 public:
  Walker(const OriginalRun& original, const Model& b, const Weights& weights, bool steers)
      : original_(original), a_(original.model), b_(b), steers_(steers), members_(a_, b, weights, walk_.run) {
    values_ = weights.values;
    for (const std::string& name : b.graph.inputs) {
      values_[name] = original.values.at(name);
      walk_.run.anchors.insert(name);
      walk_.pairs[name] = {name, 0, trivial_error};
    }
  }

  Walk run() && {
    std::size_t gaps = 0;
    for (std::size_t i = 0; i < b_.graph.nodes.size(); ++i) {
      const Node& node = b_.graph.nodes[i];
      try {
        if (contains(b_.gaps, i)) {
          bridge(gaps++);
        } else if (!b_.is_constant(node)) {
          step(node);
        }
      } catch (const Invalid& error) {
        walk_.fault = {Fault::Cause::form, Verdict::error, fmt::format("B does not run: {}", error.what()),
                       node.outputs.front()};
        return std::move(walk_);
      }
    }
    for (const std::string& name : a_.graph.outputs) {
      if (!judged_.contains(name)) judge(name, name);
    }
    return std::move(walk_);
  }

 private:
  void step(const Node& node) {
    std::optional<Limits> limits;
    if (quantizes(node)) limits = walk_.run.limits[node.outputs.front()] = watch_quantizer(node);
    Values results = evaluate_relaxed(node, b_.graph.opset, read_, nullptr, limits);
    // A value that is replaced takes no room of its own.
    for (const auto& [name, value] : results) values_[name] = value;
    std::erase_if(results, [&](const auto& each) {
      const auto& [name, value] = each;
      if (contains(a_.graph.outputs, name)) return judge(name, name);
      return steers_ && is_pairable(value) && node.op != "DynamicQuantizeLinear" && pair(name);
    });
    budget_.take(results);
  }

  /// The operands of a gap are judged like outputs.
  void bridge(std::size_t place) {
    const Node& own = b_.graph.nodes[b_.gaps[place]];
    const Node& other = a_.graph.nodes[a_.gaps[place]];
    const Names operands = own.uses();
    for (std::size_t i = 0; i < operands.size(); ++i) judge(operands[i], other.uses()[i]);
    for (std::size_t i = 0; i < own.outputs.size(); ++i) {
      if (own.outputs[i].empty()) continue;
      values_[own.outputs[i]] = reader_of(original_.values)(other.outputs[i]);
      walk_.run.anchors.insert(own.outputs[i]);
      walk_.pairs[own.outputs[i]] = {other.outputs[i], 0, trivial_error};
    }
  }

  /// The limits of a Relu or a Clip that A applies to this value, if the quantiser's range lies within them.
  Limits folded_limits(const std::string& operand, const Grid& grid) const {
    const auto paired = walk_.pairs.find(operand);
    if (paired == walk_.pairs.end()) return usual_limits(grid);
    const Limits otherwise = a_.is_quantized ? usual_limits(grid) : Limits();
    const Tensor& x = values_.at(operand);
    for (const auto& [name, distance] : original_.neighbors_of(x)) {
      if (distance > 0) break;
      const std::vector<const Node*>& readers = a_.consumers(*name);
      if (readers.size() != 1 || (readers[0]->op != "Relu" && readers[0]->op != "Clip")) continue;
      const Tensor ends{original_.values.at(*name).type, real_list(std::array{Limits().low, Limits().high})};
      const Values clamped = evaluate_relaxed(*readers[0], a_.graph.opset, [&](const std::string& each) {
        return each == *name ? ends : original_.values.at(each);
      });
      const std::span<const double> limits = clamped.begin()->second.reals();
      const auto step = grid.scale.max().item<double>();
      if (grid.low() >= limits[0] - step && grid.high() <= limits[1] + step) return {limits[0], limits[1]};
    }
    return otherwise;
  }

  Limits watch_quantizer(const Node& node) {
    const at::Tensor x = read_(node.inputs.at(0)).as_real();
    const Grid grid(node, read_, x.sizes());
    const Limits limits = folded_limits(node.inputs[0], grid);
    if (x.numel() == 0) return limits;
    const at::Tensor steps = (x.clamp(limits.low, limits.high) / grid.scale).nan_to_num(0, 1e30, -1e30);
    const at::Tensor kept = steps.clamp(grid.least_code - grid.zero, grid.greatest_code - grid.zero);
    const auto size = steps.norm().item<double>();
    const auto loss_of = [&](const at::Tensor& codes) {
      return size > 0 ? ((is_float(grid.type) ? codes : codes.round()) - steps).norm().item<double>() / size
                      : 0;
    };
    const double least = std::min(steps.min().item<double>(), 0.0);
    const double width = grid.greatest_code - grid.least_code;
    const double filled = (std::max(steps.max().item<double>(), 0.0) - least) / width;
    const double start = least / std::max(filled, 1.0);
    const double loss = loss_of(kept);
    walk_.ranges.push_back({&node, ((kept - steps).abs() > 1).to(at::kDouble).mean().item<double>(), loss,
                            is_float(grid.type) ? loss : loss_of(steps.clamp(start, start + width)), filled,
                            grid.low(), grid.high()});
    return limits;
  }

  void steer(const std::string& name, Pairing pairing, bool is_trivial) {
    Tensor& own = values_.at(name);
    at::Tensor data = original_.values.at(pairing.original).data.reshape(own.data.sizes());
    // B's own masks go on, to show that they serve.
    if (b_.has_halves && data.min().item<double>() <= -1e8) data = at::where(data <= -1e8, own.data, data);
    if (!is_trivial) walk_.run.before[name] = own;
    own.data = data;
    // A value that merely repeats a doubtful pair, such as a product without its small bias, inherits the
    // doubt.
    if (!is_trivial) doubtful_.insert(pairing.original);
    if (!is_trivial || !doubtful_.contains(pairing.original)) walk_.run.anchors.insert(name);
    walk_.pairs[name] = std::move(pairing);
  }

  bool pair(const std::string& name) {
    const Tensor& value = values_.at(name);
    const std::vector<OriginalRun::Neighbor> neighbors = original_.neighbors_of(value);
    if (neighbors.empty() || neighbors.front().distance > furthest_pair) return false;
    const std::string* best = nullptr;
    Difference least;
    const auto weigh = [&](const std::string& other) {
      if (best != nullptr && least.is_trivial()) return;
      const Difference seen = Yardstick(original_.values.at(other), b_.has_halves).of(value);
      if (best != nullptr && seen.rms >= least.rms) return;
      best = &other;
      least = seen;
    };
    // A sample cannot tell some values apart. Among equal ones, the name decides, and then the shape.
    constexpr std::size_t most_rivals = 4;
    const auto rivals = std::span(neighbors.begin(), std::ranges::find_if(neighbors, [&](const auto& each) {
                                    return each.distance > 1.2 * neighbors.front().distance;
                                  }));
    for (const auto& rival : rivals) {
      if (*rival.name == name) weigh(*rival.name);
    }
    for (const bool needs_shape : {true, false}) {
      std::size_t tried = 0;
      for (const auto& rival : rivals) {
        const bool has_shape = original_.values.at(*rival.name).data.sizes() == value.data.sizes();
        if (has_shape == needs_shape && tried++ < most_rivals) weigh(*rival.name);
      }
    }
    std::optional<Difference> allowed = Difference{trivial_error};
    if (!least.is_trivial()) {
      if (value.size() == 1) return false;
      allowed =
          members_.allowance(name, 0, Yardstick(original_.values.at(*best), b_.has_halves), pairing_members);
      if (!allowed || !is_telling(*allowed) || !is_within(least, *allowed)) return false;
    }
    steer(name, {*best, least.rms, std::max(allowed->rms, least.rms)}, least.is_trivial());
    return true;
  }

  void fail(Verdict verdict, std::string detail, const std::string& name, const std::string& original) {
    const Fault::Cause cause = verdict == Verdict::wrong_result ? Fault::Cause::value : Fault::Cause::form;
    if (!walk_.fault) walk_.fault = {cause, verdict, std::move(detail), name, original};
  }

  /// Holds a value of B against the one of A that it must be. True if it is now replaced by that.
  bool judge(const std::string& name, const std::string& original) {
    if (name == original) judged_.insert(name);
    const Tensor want = reader_of(original_.values)(original);
    const Tensor got = read_(name);
    const auto mismatch = [&](Verdict verdict) {
      fail(verdict,
           fmt::format("'{}' is {} in B, and {} in A", original, describe_type(got), describe_type(want)),
           name, original);
      return false;
    };
    if (got.is_sequence() != want.is_sequence() ||
        (got.type != want.type && !(is_float(got.type) && is_float(want.type))))
      return mismatch(Verdict::wrong_type);
    if (got.parts().size() != want.parts().size()) return mismatch(Verdict::wrong_shape);
    for (std::size_t i = 0; i < want.parts().size(); ++i) {
      const Tensor right = settled(want.parts()[i]);
      const Tensor own = settled(got.parts()[i]);
      if (is_float(own.type) != is_float(right.type)) return mismatch(Verdict::wrong_type);
      const bool has_shape = own.shape() == right.shape();
      const Yardstick yardstick(has_shape ? right : own);
      Difference seen = yardstick.of(own);
      const at::Tensor is_lost = lost_numbers(has_shape ? right : own, own);
      const bool has_numbers = !any_set(is_lost);
      if (!has_numbers) seen.worst = is_lost.to(at::kByte).argmax().item<std::int64_t>();
      std::optional<Difference> allowed = Difference{trivial_error, trivial_error};
      for (const int count : {pairing_members, judging_members}) {
        if (allowed && has_numbers && (!has_shape || (!seen.is_trivial() && !is_within(seen, *allowed))))
          allowed = members_.allowance(name, i, yardstick, count);
      }
      if (!allowed || (has_shape && !is_telling(*allowed) && is_within(seen, *allowed))) {
        walk_.open.push_back(original);
        return false;
      }
      if (!has_shape) return mismatch(Verdict::wrong_shape);
      if (!seen.is_trivial() && !is_within(seen, *allowed)) {
        walk_.wrong_outputs[name] = {original, seen.rms, allowed->rms};
        fail(Verdict::wrong_result,
             fmt::format("'{}'{} is {} without rounding, expected {}", original,
                         describe_position(own, seen.worst), own.text_at(seen.worst),
                         right.text_at(seen.worst)),
             name, original);
        return false;
      }
      if (is_pairable(got) && !walk_.run.anchors.contains(name)) {
        steer(name, {original, seen.rms, std::max(allowed->rms, seen.rms)}, seen.is_trivial());
        return true;
      }
    }
    return false;
  }

  const OriginalRun& original_;
  const Model& a_;
  const Model& b_;
  bool steers_;
  Walk walk_;
  Values& values_ = walk_.run.values;
  const Reader read_ = reader_of(values_);
  Members members_;
  RunBudget budget_;
  std::set<std::string> judged_;
  /// The values of A that took the place of one which differed.
  std::set<std::string> doubtful_;
};

}  // namespace

OriginalRun::OriginalRun(const Model& a, Values all) : model(a), values(std::move(all)) {
  const auto add = [&](const std::string& name) {
    const auto found = values.find(name);
    if (found != values.end() && !a.constants.contains(name) && is_pairable(found->second))
      samples_[found->second.size()].emplace_back(&found->first, sample_of(found->second));
  };
  std::ranges::for_each(a.graph.inputs, add);
  for (const Node& node : a.graph.nodes) std::ranges::for_each(node.outputs, add);
}

std::vector<OriginalRun::Neighbor> OriginalRun::neighbors_of(const Tensor& value) const {
  if (!is_pairable(value) || !samples_.contains(value.size())) return {};
  const std::vector<double> sample = sample_of(value);
  std::vector<Neighbor> neighbors;
  for (const auto& [name, other] : samples_.at(value.size()))
    neighbors.push_back({name, distance_between(other, sample)});
  std::ranges::stable_sort(neighbors, {}, &Neighbor::distance);
  return neighbors;
}

Walk walk_beside(const OriginalRun& original, const Model& b, const Weights& weights, bool steers) {
  return Walker(original, b, weights, steers).run();
}

}  // namespace jostle::against
