#include "compiler/against/locating.hpp"

namespace jostle::against {
namespace {

/// Unrelated values are about 1.2 apart.
constexpr double furthest_like = 0.55;
/// A fused node has the result of one of the next few.
constexpr std::int64_t fused_nodes = 4;

/// Without what quantisers and converters add to a name.
std::string stem_of(const std::string& name) {
  std::string stem = written_name(name);
  for (const char* mark : {"_DequantizeLinear", "_QuantizeLinear", "_cast_to_"})
    stem = stem.substr(0, stem.find(mark));
  if (constexpr std::string_view suffix = "_quantized"; stem.ends_with(suffix))
    stem.resize(stem.size() - suffix.size());
  return stem;
}

class Locator {
 public:
  Locator(const Walk& walk, const OriginalRun& original, const Model& b)
      : walk_(walk), original_(original), a_(original.model), b_(b) {
    for (const auto& [name, pairing] : walk.pairs) paired_.insert(pairing.original);
  }

  std::vector<Departure> before(const std::string& end) {
    const auto is_right = [&](const std::string& name) {
      return walk_.pairs.contains(name) || b_.constants.contains(name);
    };
    std::vector<Departure> departures;
    for (const std::size_t index : nodes_between(b_.graph.nodes, {end}, is_right)) {
      const Node& node = b_.graph.nodes[index];
      for (const std::string& name : node.outputs) {
        if (is_right(name) || name.empty()) continue;
        if (const std::optional<Departure> departure = departure_at(node, name)) {
          departures.push_back(*departure);
          meant_[name] = departure->original;
        }
      }
    }
    return departures;
  }

 private:
  /// The value of A that this one of B is or was meant to be, through any quantiser.
  std::string meant_by(const std::string& name) const {
    if (walk_.pairs.contains(name)) return walk_.pairs.at(name).original;
    if (meant_.contains(name)) return meant_.at(name);
    const Node* node = b_.producer(name);
    return node != nullptr && mentions(node->op, "uantizeLinear") ? meant_by(node->inputs[0]) : "";
  }

  /// The result of a node of A that has the same operator and an operand in common, and no pair.
  std::string by_operator(const Node& node) const {
    for (const std::string& operand : node.inputs) {
      const std::string meant = operand.empty() ? "" : meant_by(operand);
      if (meant.empty()) continue;
      Names copies{meant};
      for (const auto& [name, distance] : original_.neighbors_of(original_.values.at(meant))) {
        if (distance == 0) copies.push_back(*name);
      }
      for (const std::string& copy : copies) {
        for (const Node* other : a_.consumers(copy)) {
          if (other->op == node.op && !paired_.contains(other->outputs.front()))
            return other->outputs.front();
        }
      }
    }
    return {};
  }

  /// Whether B's node may have more or less to do than the one of A that computes this value.
  bool may_be_folded(const std::string& original, const Node& node) const {
    constexpr std::array foldable{"Add", "BatchNormalization", "Div", "Mul", "Sub"};
    return a_.producer(original)->inputs.size() != node.inputs.size() ||
           std::ranges::any_of(a_.consumers(original), [&](const Node* next) {
             const auto is_constant = [&](const std::string& name) { return a_.constants.contains(name); };
             return contains(foldable, next->op) && std::ranges::any_of(next->inputs, is_constant);
           });
  }

  double error_from(const std::string& other, const Tensor& value) const {
    const Tensor& want = original_.values.at(other);
    if (want.size() != value.size() || want.is_sequence() || is_float(want.type) != is_float(value.type))
      return -1;
    return Yardstick(settled(want), b_.has_halves).of(settled(value)).rms;
  }

  std::optional<Departure> departure_at(const Node& node, const std::string& name) const {
    const auto found = walk_.run.values.find(name);
    // The node that B could not run has no result.
    const Tensor value = found != walk_.run.values.end() ? found->second : make_sequence(Type::float32, {});
    if (has_fractions(value) || node.op == "DynamicQuantizeLinear") return {};
    const auto is_computed = [&](const std::string& other) {
      return original_.values.contains(other) && !a_.constants.contains(other);
    };
    const auto from = [&](const std::string& other, bool is_sure) -> std::optional<Departure> {
      const double error = value.is_sequence() ? -1 : error_from(other, value);
      // Integers are not paired, and so may be right.
      if (error == 0 && value.data.sizes() == original_.values.at(other).data.sizes()) return {};
      return Departure{name, other, error, is_sure};
    };
    if (dequantizes(node) && !meant_by(name).empty() && !contains(b_.graph.outputs, name))
      return from(meant_by(name), true);
    const std::vector<OriginalRun::Neighbor> neighbors = original_.neighbors_of(value);
    const bool has_like =
        !neighbors.empty() && neighbors.front().distance < furthest_like && value.size() >= 8;
    const std::string named = is_computed(name) ? name : stem_of(name);
    // Where an operand is spelled out, it has the name of the result.
    const bool is_result =
        written_name(name) == name ||
        std::ranges::all_of(b_.consumers(name), [](const Node* each) { return quantizes(*each); });
    const bool is_named =
        is_computed(named) && is_result && is_float(original_.values.at(named).type) == is_float(value.type);
    const std::string twin = is_float(value.type) ? by_operator(node) : "";
    if (!is_named && twin.empty())
      return has_like && !paired_.contains(*neighbors.front().name) ? from(*neighbors.front().name, true)
                                                                    : std::nullopt;
    // A quantiser gives a Conv the name of the Relu that it drops.
    const bool is_plain_twin = !twin.empty() && !may_be_folded(twin, node);
    const auto is_near = [&](const std::string& one, const std::string& other) {
      return std::abs(a_.position(one) - a_.position(other)) <= fused_nodes;
    };
    const bool has_own_operator =
        is_named && a_.producer(named) != nullptr && a_.producer(named)->op == node.op;
    const std::string hint =
        is_named && (has_own_operator || !is_plain_twin || !is_near(twin, named)) ? named : twin;
    if (a_.producer(hint) == nullptr || !may_be_folded(hint, node)) return from(hint, true);
    // The value that was meant may be one of the next few, if it is much more alike.
    const auto own = std::ranges::find(neighbors, hint, [](const auto& each) { return *each.name; });
    const auto nearby = std::ranges::find_if(neighbors, [&](const auto& each) {
      return is_near(*each.name, hint) && !paired_.contains(*each.name);
    });
    if (own == neighbors.end()) return from(hint, is_named);
    if (nearby != neighbors.end() && nearby->distance < std::min(furthest_like, own->distance / 2))
      return from(*nearby->name, true);
    return from(hint, is_named || own->distance < furthest_like);
  }

  const Walk& walk_;
  const OriginalRun& original_;
  const Model& a_;
  const Model& b_;
  /// The values of A that B has.
  std::set<std::string> paired_;
  std::map<std::string, std::string> meant_;
};

/// Whether a value that has a pair is computed from this one within a few nodes, which shows it to be right.
bool leads_to_pair(const std::string& name, const Walk& walk, const Model& b, int depth) {
  return depth > 0 && std::ranges::any_of(b.consumers(name), [&](const Node* node) {
           const std::string& next = node->outputs.front();
           // A pair need not have one shape, so it does not vouch for a list of sizes.
           if (node->op == "Shape" || (node->op == "Reshape" && node->inputs[0] != name)) return false;
           return walk.pairs.contains(next) || leads_to_pair(next, walk, b, depth - 1);
         });
}

}  // namespace

std::vector<Departure> departures_before(const std::string& name, const Walk& walk,
                                         const OriginalRun& original, const Model& b) {
  return Locator(walk, original, b).before(name);
}

const Departure* first_among(const std::vector<Departure>& departures, const Walk& walk, const Model& b) {
  const auto found = std::ranges::find_if(
      departures, [&](const Departure& each) { return !leads_to_pair(each.name, walk, b, 3); });
  return found != departures.end() ? &*found : (departures.empty() ? nullptr : &departures.front());
}

std::string original_at(const std::string& name, const Likes& likes, const Model& b) {
  std::set<std::string> reached{name};
  if (likes.contains(name)) return likes.at(name);
  for (const Node& node : b.graph.nodes) {
    if (std::ranges::none_of(node.uses(), [&](const std::string& each) { return reached.contains(each); }))
      continue;
    for (const std::string& result : node.outputs) {
      if (likes.contains(result)) return likes.at(result);
      if (contains(b.graph.outputs, result)) return result;
      reached.insert(result);
    }
  }
  return {};
}

std::string written_name(const std::string& name) { return name.substr(0, name.find(spelled_suffix)); }

}  // namespace jostle::against
