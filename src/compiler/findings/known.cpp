#include "compiler/findings/known.hpp"

#include "compiler/findings/listing.hpp"
#include "compiler/findings/write_up.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

/// What keeps coming back is looked into at its 1st sighting, its 4th, its 16th, and so on.
bool is_due(std::uint64_t sightings) {
  return std::has_single_bit(sightings) && std::countr_zero(sightings) % 2 == 0;
}

/// The nodes that match the pattern's, or none unless every node of the pattern has a match.
std::set<std::size_t> occurrences(const Pattern& pattern, const Trial& trial) {
  std::set<std::size_t> found;
  for (const NodePattern& wanted : pattern.nodes) {
    bool present = false;
    for (std::size_t i = 0; i < trial.graph.nodes.size(); ++i) {
      if (!wanted.matches(trial.graph.nodes[i], trial.graph, trial.oracle.values())) continue;
      found.insert(i);
      present = true;
    }
    if (!present) return {};
  }
  return found;
}

/// Cutting such nodes out cures the faults of every quantised pattern, and so does not tell which one a case
/// has.
bool is_bare_quantization(const Pattern& pattern) {
  return std::ranges::all_of(pattern.nodes,
                             [](const NodePattern& node) { return node.kin.ends_with("uantizeLinear"); });
}

/// Whether the optimiser only turned `reduced` into a case of a `known` fault that needs no optimiser. What
/// marks that fault would not have survived reduction otherwise.
bool is_led_to(const Pattern& known, const Pattern& pattern, const Trial& reduced) {
  const bool marked =
      known.verdict == "error" ||
      std::ranges::any_of(known.nodes, [](const NodePattern& node) { return !node.traits.empty(); });
  return pattern.needs_optimizer && !known.needs_optimizer && marked && known.verdict == pattern.verdict &&
         known.symptom == pattern.symptom && !occurrences(known, reduced).empty();
}

/// Whether a reduced failure has every trait that the `form` needed, and needs as many kinds of node.
bool has_needs_of(const Pattern& form, const Pattern& pattern, const Trial& reduced) {
  if (!form.cause.empty() && share_cause(form, pattern)) return true;
  std::set<std::string> traits;
  std::set<std::string> kins;
  for (const Node& node : reduced.graph.nodes) {
    traits.merge(traits_of(node, reduced.graph, reduced.oracle.values()));
    traits.merge(near_misses_of(node, reduced.graph, reduced.oracle.values()));
    if (node.op != "Constant") kins.insert(kin_of(node.op));
  }
  std::set<std::string> needed;
  for (const NodePattern& node : form.nodes) {
    if (!std::ranges::includes(traits, node.traits)) return false;
    needed.insert(node.kin);
  }
  return (kins == needed || !std::ranges::includes(needed, kins)) &&
         (pattern.needs_optimizer || !form.needs_optimizer);
}

}  // namespace

void KnownFindings::add(const std::string& id, const Json& learnt) {
  Pattern pattern = learnt;
  // Accepting one regression must not cover the next in that operator.
  pattern.is_regression &= !is_accepted(id);
  looked_.merge(learnt.value("looked", std::set<std::string>()));
  merits_[id] = std::max(merits_[id], FindingPattern{id, learnt}.merit());
  const auto is_same = [&](const auto& known) {
    return known.first == id && Json(known.second) == Json(pattern);
  };
  if (std::ranges::none_of(patterns_, is_same)) patterns_.emplace_back(id, pattern);
}

void KnownFindings::accept(const std::string& id, const Json& form) {
  std::vector<Pattern>& forms = accepted_[id];
  if (!form.empty()) forms.emplace_back(form).is_regression = false;
  std::ranges::copy(form.value("controls", Json::array()), std::back_inserter(controls_[id]));
}

Json KnownFindings::controls_of(const std::string& id) const {
  return controls_.contains(id) ? Json(controls_.at(id)) : Json::array();
}

bool KnownFindings::may_cover(const std::string& id, const Pattern& pattern, const Trial& reduced) const {
  const auto forms = accepted_.find(id);
  return forms == accepted_.end() || std::ranges::any_of(forms->second, [&](const Pattern& form) {
           return has_needs_of(form, pattern, reduced);
         });
}

KnownFindings::Identity KnownFindings::identify(const Pattern& pattern, const std::string& culprit,
                                                const Trial& reduced,
                                                const std::set<std::string>& wider_than) const {
  const auto covers = [&](const std::string& id) {
    return !wider_than.contains(id) && may_cover(id, pattern, reduced);
  };
  const auto in_run = [&](const std::string& id) {
    return Identity{id, std::ranges::any_of(patterns_, [&](const auto& known) { return known.first == id; })};
  };
  const auto is_form_of = [&](const Pattern& known) {
    return same_fault(known, pattern) || is_led_to(known, pattern, reduced);
  };
  // Users have accepted ids that name the operators around a cause.
  Pattern by_operators = pattern;
  by_operators.cause.clear();
  std::string own = finding_id(by_operators, culprit);
  if (!listed_.contains(own) || !covers(own)) own = finding_id(pattern, culprit);
  // An error's signature leaves out the traits, so the wider fault needs them in its id.
  for (std::string salt = culprit; !covers(own);) own = finding_id(pattern, salt += to_text(pattern.nodes));
  if (in_run(own).is_earlier || listed_.contains(own)) return in_run(own);
  for (const auto& [id, known] : patterns_) {
    if (is_form_of(known) && covers(id)) return {id, true};
  }
  if (is_accepted(own)) return {own, false};
  for (const auto& [id, forms] : accepted_) {
    if (std::ranges::any_of(forms, is_form_of) && covers(id)) return in_run(id);
  }
  return {own, false};
}

bool KnownFindings::wants_second_look(std::size_t pattern, const std::set<std::size_t>& nodes,
                                      const Trial& trial, std::int64_t index) {
  bool wants = false;
  for (const std::size_t node : nodes) {
    for (const std::string& trait :
         near_misses_of(trial.graph.nodes[node], trial.graph, trial.oracle.values())) {
      if (patterns_[pattern].second.has_trait(trait)) continue;
      if (!counts_sightings_) {
        const std::string look = patterns_[pattern].first + " " + trait;
        if (looked_.contains(look)) continue;
        looks_.insert(look);
        wants = true;
        continue;
      }
      Sightings& sightings = near_misses_[{pattern, trait}];
      if (std::exchange(sightings.last_case, index) != index) ++sightings.count;
      wants |= is_due(sightings.count);
    }
  }
  return wants;
}

void KnownFindings::add_slow(const Graph& graph) {
  if (Names operators = list_operators(graph); counts_sightings_ && !operators.empty())
    slow_.try_emplace(std::move(operators), 1);
}

bool KnownFindings::explains_as_slow(const Graph& graph) {
  const Names present = list_operators(graph);
  for (auto& [operators, sightings] : slow_) {
    if (std::ranges::all_of(operators, [&](const std::string& op) { return contains(present, op); }))
      return !is_due(++sightings);
  }
  return false;
}

std::variant<std::string, Failure> KnownFindings::explain(Failure failure, std::int64_t index,
                                                          Target& target) {
  std::string symptom = symptom_of(failure.judgement);
  for (std::size_t i = 0; i < patterns_.size(); ++i) {
    const auto& [id, pattern] = patterns_[i];
    const Judgement& seen = failure.judgement;
    if (pattern.needs_optimizer != seen.needs_optimizer) continue;
    // The case is known to pass in one thread.
    if (failure.trial.graph.settings.contains("threads") && !pattern.has_trait("threads")) continue;
    if (!pattern.could_cause(format_as(seen.verdict), symptom)) continue;
    const bool same_error = seen.verdict == Verdict::error && pattern.symptom == symptom && !is_accepted(id);
    if (same_error && pattern.changes_ports()) return id;
    const std::set<std::size_t> nodes = occurrences(pattern, failure.trial);
    if (!pattern.pass.empty()) {
      const bool nominated =
          (!nodes.empty() || same_error) && !wants_second_look(i, nodes, failure.trial, index);
      const Mode without{.without_pass = pattern.pass, .fresh_byte = target.quick_byte()};
      if (nominated && failure.trial.run(target, without, few_members).accepted()) return id;
    } else if (!nodes.empty() && !(pattern.needs_optimizer && is_bare_quantization(pattern))) {
      Graph rest = cut_nodes(failure.trial.graph, nodes, failure.trial.oracle.values(), Binding::input);
      if (rest.outputs.empty()) return id;
      std::optional<Trial> trial = try_trial(std::move(rest));
      if (!trial) continue;
      Judgement judgement = trial->screen(target, /*both_modes=*/false);
      if (!judgement.failed()) return id;
      // The case has another fault. Any of the findings may explain that one.
      failure = {std::move(*trial), std::move(judgement)};
      symptom = symptom_of(failure.judgement);
      i = -1;
    }
  }
  return failure;
}

}  // namespace jostle
