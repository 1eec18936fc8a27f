#include "compiler/against/comparison.hpp"

#include "compiler/against/elements.hpp"
#include "compiler/check/piece.hpp"

namespace jostle::against {
namespace {

/// Two models of one precision whose outputs differ by more are also judged as wholes.
constexpr double plain_error = 0x1p-16;
/// A scale that does not suit its values is a fault only if an output is off by this much.
constexpr double scale_harm = 0.05;
/// A quantiser that saturates fewer of its elements is not worth a word.
constexpr double notable_saturation = 1e-3;
/// 16-bit floats that move an output so far leave nothing of it, so their allowances may have hidden a fault.
constexpr double drowning_error = 0.9;

std::string describe_gap(Node node, int opset) {
  node.attributes.erase("dtype");
  node.attributes.erase("seed");
  return fmt::format("{}/{}/{}{}", node.op, node.uses().size(), node.outputs.size(),
                     describe_attributes(node, opset));
}

bool is_less_wrong(const message::OutputError& one, const message::OutputError& other) {
  return std::pair(!one.flaw.empty(), one.relative) < std::pair(!other.flaw.empty(), other.relative);
}

message::OutputError output_error(const std::string& name, const Tensor& want, const Tensor& got) {
  message::OutputError error{name};
  if (want.parts().size() != got.parts().size()) return {name, 1, 0, "has another length"};
  for (std::size_t i = 0; i < want.parts().size(); ++i) {
    const Tensor& right = want.parts()[i];
    if (right.shape() != got.parts()[i].shape()) return {name, 1, 0, "has another shape"};
    if (right.size() == 0) continue;
    const at::Tensor x = right.as_real();
    const at::Tensor y = got.parts()[i].as_real();
    const at::Tensor apart = (y - x).abs().masked_fill((x == y) | x.isnan(), 0);
    if (const auto lost = lost_numbers(right, got.parts()[i]).sum().item<std::int64_t>(); lost > 0)
      return {name, 1, 0,
              fmt::format("is NaN or infinite in {} of {}", lost, counted(right.size(), "element"))};
    if (any_set(~apart.isfinite())) return {name, 1, 0, "lacks an infinity that A has"};
    const auto size = x.nan_to_num(0, 0, 0).norm().item<double>();
    const auto norm = apart.norm().item<double>();
    const double relative = is_float(right.type) ? (size > 0 ? norm / size : std::min(norm, 1.0))
                                                 : (apart > 0).to(at::kDouble).mean().item<double>();
    error = {name, std::max(error.relative, relative), std::max(error.largest, apart.max().item<double>())};
  }
  return error;
}

/// The place of the node that computes a value in the user's file, from 1, and its operator.
std::pair<int, std::string> written_node(const Model& model, const std::string& name) {
  const Node* node = model.source.producer(written_name(name));
  if (node == nullptr) return {0, "input"};
  return {static_cast<int>(node - model.source.nodes.data()) + 1, std::string(bare_name(node->op))};
}

}  // namespace

Comparison::Comparison(const Model& original, const Model& copy)
    : a(original), b(copy), constants_(relaxed_constants(a)) {
  const auto gaps_of = [](const Model& model) {
    return map_to_vector(model.gaps, [&](std::size_t index) {
      return describe_gap(model.graph.nodes[index], model.graph.opset);
    });
  };
  const Names own = gaps_of(a);
  const Names others = gaps_of(b);
  if (const auto [in_a, in_b] = std::ranges::mismatch(own, others); own != others) {
    const bool is_copys = in_b != others.end() && (in_a == own.end() || others.size() >= own.size());
    const std::string& gap = is_copys ? *in_b : *in_a;
    throw Unsupported("the reference cannot run the {} of {}, and {} has no node like it",
                      gap.substr(0, gap.find('/')), is_copys ? "B" : "A", is_copys ? "A" : "B");
  }
  weights_ = pair_weights(a, constants_, b);
}

bool Comparison::run_original(const Values& inputs) {
  walk_ = {};
  original_.reset();
  inputs_ = inputs;
  Values values = constants_;
  for (const auto& [name, value] : inputs) values[name] = widened(value);
  original_ = std::make_unique<OriginalRun>(a, run_relaxed(a, std::move(values)));
  const Reader read = reader_of(original_->values);
  return !std::ranges::all_of(a.graph.outputs,
                              [&](const std::string& name) { return has_no_number(settled(read(name))); });
}

void Comparison::judge_copy() {
  walk_ = walk_beside(*original_, b, weights_);
  if (walk_.fault) fault_ = located(*walk_.fault);
  ranges_.push_back(walk_.ranges);
  const Values outputs = run_copy_plainly();
  for (const std::string& name : a.graph.outputs) {
    const Tensor value = settled(original_->values.at(name));
    if (!contains(walk_.open, name) && (value.size() == 0 || !has_no_number(value))) judged_.insert(name);
  }
  if (fault_) return;
  bodies_.note(a, original_->values, b, walk_.run.values);
  if (a.is_narrow() || b.is_narrow()) return;
  const auto is_far = [](const auto& each) { return each.second.relative > plain_error; };
  // Later nodes may magnify what was too slight to unpair a value.
  if (std::ranges::any_of(errors_, is_far))
    fault_ = walk_beside(*original_, b, weights_, /*steers=*/false).fault;
  if (!fault_) fault_ = find_wrong_element(*original_, b, walk_, outputs);
}

Fault Comparison::located(const Fault& seen) {
  Fault fault = seen;
  departures_ = departures_before(fault.culprit, walk_, *original_, b);
  if (const Departure* first = first_among(departures_, walk_, b)) {
    if (first->original != fault.first && first->is_sure && first->error > 0 && first->error < 100)
      fault.detail = fmt::format("it is off by {}, and then {}", describe_share(first->error), fault.detail);
    fault.culprit = first->name;
    fault.first = first->original;
  }
  const std::vector<std::size_t> before =
      nodes_between(b.graph.nodes, {seen.culprit}, [](const std::string&) { return false; });
  for (const SuspectWeight& suspect : weights_.suspects) {
    const auto reads = [&](std::size_t index) { return contains(b.graph.nodes[index].inputs, suspect.name); };
    if (fault.cause != Fault::Cause::value || std::ranges::none_of(before, reads) || is_needed(suspect))
      continue;
    // That weight explains it all, although its own node may have stayed within the allowance.
    std::string first = original_at(suspect.name, likes(), b);
    fault.detail = fmt::format("{}, and then {}", suspect.detail, seen.detail);
    if (!first.empty()) std::tie(fault.culprit, fault.first) = std::pair(suspect.name, std::move(first));
    break;
  }
  return fault;
}

Likes Comparison::likes() const {
  Likes all;
  for (const auto& [name, pairing] : walk_.pairs) all[name] = pairing.original;
  for (const Departure& each : departures_) {
    if (each.is_sure) all[each.name] = each.original;
  }
  return all;
}

Values Comparison::run_copy_plainly() {
  const Likes likes = this->likes();
  PlainRun run;
  if (!fault_ || fault_->verdict != Verdict::error) {
    Values expected;
    if (a.is_narrow()) expected = run_as_it_is(a, inputs_);
    for (const std::string& name : a.graph.outputs) expected.emplace(name, original_->values.at(name));
    try {
      run = run_plainly(b, inputs_, walk_, *original_, likes, expected);
    } catch (const Invalid& error) {
      run.fault = {Fault::Cause::form, Verdict::error, fmt::format("B does not run: {}", error.what())};
    }
    for (const auto& [name, got] : run.outputs) {
      const message::OutputError error = output_error(name, expected.at(name), got);
      if (!errors_.contains(name) || is_less_wrong(errors_.at(name), error)) errors_[name] = error;
      if (b.has_halves && !b.is_quantized && is_float(got.type) && error.relative >= drowning_error)
        walk_.open.push_back(name);
    }
  }
  if (!fault_ && run.fault) blame(*run.fault);
  note_values(run, likes);
  return std::move(run.outputs);
}

void Comparison::note_values(const PlainRun& run, const Likes& likes) {
  std::map<std::string, message::PairedValue> by_name;
  for (const auto& [name, original] : likes) {
    message::PairedValue& value = by_name[written_name(original)];
    if (run.errors.contains(name)) value.error = std::max(value.error, run.errors.at(name));
    for (const auto* pairs : {&walk_.pairs, &walk_.wrong_outputs}) {
      if (!pairs->contains(name) || pairs->at(name).error <= value.own_error) continue;
      value.own_error = pairs->at(name).error;
      value.allowance = pairs->at(name).allowance;
    }
  }
  for (const Departure& each : departures_) {
    if (!fault_ || !each.is_sure || b.position(each.name) < b.position(fault_->culprit)) continue;
    message::PairedValue& value = by_name[written_name(each.original)];
    value.own_error = std::max(value.own_error, each.error);
    if (!walk_.wrong_outputs.contains(each.name)) value.allowance = -1;
    value.departs = true;
  }
  for (const RangeUse& use : walk_.ranges) {
    if (use.saturated < notable_saturation) continue;
    const std::string& operand = use.node->inputs[0];
    const std::string original = original_at(operand, likes, b);
    double& share = by_name[written_name(original)].saturated;
    share = std::max(share, use.saturated);
  }
  by_name.erase("");
  for (const message::PairedValue& earlier : fault_ ? std::vector<message::PairedValue>() : values_) {
    message::PairedValue& value = by_name[earlier.name];
    value.error = std::max(value.error, earlier.error);
    value.saturated = std::max(value.saturated, earlier.saturated);
    if (earlier.own_error > value.own_error)
      std::tie(value.own_error, value.allowance) = std::pair(earlier.own_error, earlier.allowance);
  }
  values_.clear();
  for (auto& [name, value] : by_name) {
    value.name = name;
    std::tie(value.node, value.op) = written_node(a, name);
    values_.push_back(std::move(value));
  }
  std::ranges::stable_sort(values_, {}, &message::PairedValue::node);
}

void Comparison::blame(Fault fault) {
  // What a quantiser's scale spoils is its operand.
  std::string spoilt = fault.culprit;
  while (fault.cause == Fault::Cause::scale && b.producer(spoilt) != nullptr &&
         !walk_.pairs.contains(spoilt) && mentions(b.producer(spoilt)->op, "uantizeLinear"))
    spoilt = b.producer(spoilt)->inputs[0];
  fault.first = spoilt.empty() ? "" : original_at(spoilt, likes(), b);
  fault_ = std::move(fault);
}

bool Comparison::is_needed(const SuspectWeight& suspect) const try {
  const auto fails_with = [&](const Values& replacements, double share_of_step) {
    Values given;
    for (const auto& [name, step] : weights_.steps) given[name] = weights_.values.at(name);
    Weights restored = weights_;
    for (const auto& [name, value] : replacements) {
      given[name] = value;
      if (restored.steps.contains(name)) restored.steps[name] = restored.steps[name] * share_of_step;
    }
    restored.values = relaxed_constants(b, given);
    return walk_beside(*original_, b, restored).fault.has_value();
  };
  // B's factors are estimated from rounded numbers, so more of a step stays unknown with them.
  return fails_with(suspect.originals, share_of_step_left) ||
         (!suspect.unrounded.empty() && !fails_with(suspect.unrounded, 2 * share_of_step_left));
} catch (const NoAnswer&) {
  return true;
}

void Comparison::conclude(bool is_made_up) {
  if (fault_ || !original_ || ranges_.empty()) return;
  for (const SuspectWeight& suspect : weights_.suspects) {
    if (is_needed(suspect)) continue;
    // What reads it may have departed for a while.
    for (const Node* reader : b.consumers(suspect.name))
      std::ranges::move(departures_before(reader->outputs.front(), walk_, *original_, b),
                        std::back_inserter(departures_));
    return blame({Fault::Cause::weight, Verdict::wrong_result, suspect.detail, suspect.name});
  }
  const auto is_harmed = [](const auto& each) { return each.second.relative > scale_harm; };
  std::optional<Fault> scale = find_stray_scale(a) ? std::nullopt : find_stray_scale(b);
  if (!scale && std::ranges::any_of(errors_, is_harmed)) scale = find_unfit_range(ranges_, is_made_up);
  if (scale) blame(*scale);
}

std::string Comparison::describe_errors() const {
  const auto worst =
      std::ranges::max_element(errors_, is_less_wrong, [](const auto& each) { return each.second; });
  if (worst == errors_.end()) return {};
  const auto& [name, relative, largest, flaw] = worst->second;
  if (!flaw.empty()) return fmt::format("'{}' {}", name, flaw);
  if (relative == 0) return "the outputs are equal";
  if (!is_float(original_->values.at(name).type))
    return fmt::format("{} of the elements of '{}' differ", describe_share(relative), name);
  return fmt::format("'{}' differs {}by {}{}", name, errors_.size() > 1 ? "most, " : "",
                     describe_share(relative), largest > 0 ? fmt::format(" ({:.2g} at most)", largest) : "");
}

std::string Comparison::describe_saturation() const {
  const auto worst = std::ranges::max_element(values_, {}, &message::PairedValue::saturated);
  if (worst == values_.end() || worst->saturated == 0) return {};
  const auto count = std::ranges::count_if(values_, [](const auto& each) { return each.saturated > 0; });
  return fmt::format(
      "apart from that, these inputs leave the calibrated range at {}, most at '{}', where {} saturate",
      counted(count, "value"), worst->name, describe_share(worst->saturated));
}

message::PairVerdict Comparison::verdict(const std::string& inputs) const {
  message::PairVerdict told{.values = values_};
  for (const auto& [name, error] : errors_) told.outputs.push_back(error);
  Names parts;
  if (fault_) {
    told.verdict.verdict = fault_->verdict;
    told.first = written_name(fault_->first);
    const auto [place, op] = written_node(a, told.first);
    told.first_node = place;
    const std::string where = place > 0 ? fmt::format("{}, node {} of A", op, place) : "an input";
    parts = {told.first.empty()
                 ? fault_->detail
                 : fmt::format("B first goes wrong at '{}' ({}): {}", told.first, where, fault_->detail)};
    if (fault_->cause != Fault::Cause::form) parts.push_back(describe_errors());
  } else if (judged_.empty()) {
    told.verdict.verdict = Verdict::inconclusive;
    parts = {walk_.open.empty()
                 ? no_number
                 : "rounding may change the outputs beyond recognition, or leave them undefined"};
  } else {
    Names open = a.graph.outputs;
    std::erase_if(open, [&](const std::string& name) { return judged_.contains(name); });
    const auto count_before = [&](const Names& ends) {
      const std::vector<std::size_t> nodes =
          nodes_between(a.source.nodes, ends, [](const std::string&) { return false; });
      return static_cast<int>(
          std::ranges::count_if(nodes, [&](std::size_t i) { return a.source.nodes[i].op != "Constant"; }));
    };
    const std::vector<BodyCoverage::Entry> idle = bodies_.unjudged();
    int nodes = count_before(a.graph.outputs);
    for (const BodyCoverage::Entry& body : idle) nodes += body.nodes;
    const int judged = count_before({judged_.begin(), judged_.end()}) - static_cast<int>(a.gaps.size());
    if (!open.empty() || !a.gaps.empty() || !idle.empty())
      told.verdict = {.verdict = judged > 0 ? Verdict::partial : Verdict::inconclusive,
                      .judged_nodes = judged,
                      .nodes = nodes};
    parts = {describe_errors(), fmt::format("paired {} and {} of {}", counted(std::ssize(values_), "value"),
                                            weights_.paired, counted(weights_.count, "weight"))};
    if (!open.empty()) parts.push_back(fmt::format("'{}' could not be judged", fmt::join(open, "', '")));
    if (!idle.empty())
      parts.push_back(
          fmt::format("{} never ran, and is not the same in both models{}", idle.front().place,
                      idle.size() > 1 ? fmt::format(" (one of {} such bodies)", idle.size()) : ""));
    if (!a.gaps.empty())
      parts.push_back(fmt::format("both got made-up results for {} that the reference cannot run, such as {}",
                                  counted(std::ssize(a.gaps), "node"), a.graph.nodes[a.gaps.front()].op));
  }
  parts.push_back(inputs);
  if (!fault_ || fault_->cause != Fault::Cause::scale) parts.push_back(describe_saturation());
  std::erase(parts, "");
  told.verdict.detail = one_line(fmt::to_string(fmt::join(parts, "; ")), 1200);
  return told;
}

}  // namespace jostle::against
