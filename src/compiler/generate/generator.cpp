#include "compiler/generate/generator.hpp"

#include "compiler/generate/growing_graph.hpp"

namespace jostle {
namespace {

constexpr int graphs_per_case = 200;
constexpr int draws_per_node = 40;
/// How many of the newest opsets count as current.
constexpr int current_opsets = 5;
constexpr double any_type_chance = 0.3;

/// Swarm testing: each case favours its own few operators, which then form patterns that a uniform draw over
/// all of them never would. The rest stay possible, so that a graph is never stuck.
class Swarm {
 public:
  Swarm(Random& random, bool narrow)
      : salt_(random.bits()), share_(narrow ? random.one_of({0.025, 0.05, 0.1}) : 0) {}

  const Operator& draw(const std::vector<const Operator*>& menu, Random& random) const {
    std::vector<double> weights;
    weights.reserve(menu.size());
    for (const Operator* op : menu) {
      const bool favoured = Random(salt_, op - all_operators().data()).chance(share_ * op->weight);
      weights.push_back(favoured ? 200 : op->weight);
    }
    return *menu[random.weighted(weights)];
  }

 private:
  std::uint64_t salt_;
  double share_;
};

}  // namespace

Generator::Generator(Policy policy, Support support)
    : policy_(std::move(policy)), support_(std::move(support)) {
  for (int opset = min_opset; opset <= support_.max_opset; ++opset) {
    for (const Operator& op : all_operators()) {
      const Schema* schema = find_schema(op.name, opset);
      if (!op.draw || schema == nullptr ||
          !(policy_.operators.empty() || contains(policy_.operators, op.name)))
        continue;
      for (const Type type : subject_formal(op, *schema).types) {
        if (support_.lacking.contains(subject_key(*schema, type))) continue;
        menus_[{opset, type}].push_back(&op);
        if (!contains(opsets_, opset)) opsets_.push_back(opset);
      }
    }
  }
  if (opsets_.empty()) throw InputError("the target supports none of the chosen operators");
}

const Generator::Menu& Generator::menu(int opset, Type subject) const {
  static const Menu nothing;
  const auto found = menus_.find({opset, subject});
  return found == menus_.end() ? nothing : found->second;
}

int Generator::draw_opset(Random& random) const {
  const std::int64_t last = std::ssize(opsets_) - 1;
  const std::int64_t first =
      random.chance(policy_.old_opset_chance) ? 0 : std::max<std::int64_t>(last + 1 - current_opsets, 0);
  // The better of two draws, since the oldest opsets have the fewest operators.
  return opsets_[std::max(random.between(first, last),
                          first == 0 && random.chance(0.5) ? random.between(0, last) : first)];
}

Type Generator::draw_type(Random& random, int opset) const {
  if (!menu(opset, Type::float32).empty() && random.chance(policy_.float32_chance)) return Type::float32;
  // The more operators a type has, the more there is to test on it.
  std::vector<double> weights;
  weights.reserve(all_types.size());
  for (const Type type : all_types)
    weights.push_back(std::pow(menu(opset, type).size(), 2) * (type == Type::float32 ? 0.001 : 1));
  return all_types[random.weighted(weights)];
}

std::optional<Graph> Generator::draw_graph(Random& random) const {
  const int opset = draw_opset(random);
  const Type type = draw_type(random, opset);
  const Swarm swarm(random, random.chance(policy_.swarm_chance));
  GrowingGraph growing(policy_, support_, random, opset, type, any_type_chance);
  for (int size = 0, failures = 0; size < policy_.nodes;) {
    if (failures == draws_per_node) return std::nullopt;
    const GrowingGraph::Entry subject = failures % 8 == 7 ? growing.new_subject() : growing.choose_subject();
    const Menu& choices = menu(opset, subject.value.type);
    // After a few misses the favoured operators evidently do not fit what the graph has.
    const Swarm& taste = failures < 6 ? swarm : Swarm(random, false);
    const bool grew = !choices.empty() && growing.try_node(taste.draw(choices, random), subject);
    failures = grew ? 0 : failures + 1;
    size += grew ? 1 : 0;
  }
  return growing.finish();
}

Trial Generator::generate(std::uint64_t seed, std::uint64_t index) const {
  Random random(seed, index);
  for (int attempt = 0; attempt < graphs_per_case; ++attempt) {
    std::optional<Graph> graph = draw_graph(random);
    try {
      if (graph) return Trial(std::move(*graph));
    } catch (const NoAnswer&) {
      // ONNX's shape inference disagrees, so draw again.
    }
  }
  throw InputError("the chosen operators make no valid graph of {}", counted(policy_.nodes, "node"));
}

}  // namespace jostle
