#include "compiler/generate/nnsmith/symbolic_graph.hpp"

namespace jostle {
namespace {

constexpr int most_steps = 64;
/// A descent that has not left one node behind by now is going round in circles.
constexpr int most_stalled_steps = 20;
constexpr double learning_rate = 0.5;
constexpr double domain_margin = 1e-3;
constexpr double largest_exponent = 40;

/// How far the operands are from where the node is finite. Undefined for a node that only overflowed.
at::Tensor loss_of(const Node& node, const Values& values) {
  const at::Tensor& x = values.at(node.inputs.front()).data;
  const at::Tensor& last = values.at(node.inputs.back()).data;
  if (node.op == "Sqrt") return (-x).relu().sum();
  if (node.op == "Log") return (domain_margin - x).relu().sum();
  if (node.op == "Div" || node.op == "Reciprocal")
    return (domain_margin - at::where(last < 0, -last, last)).relu().sum();
  if (node.op == "Asin" || node.op == "Acos") return (x.abs() - 1).relu().sum();
  if (node.op == "Exp") return (x - largest_exponent).relu().sum();
  if (node.op != "Pow") return {};
  return any_set(x <= 0) ? (domain_margin - x).relu().sum()
                         : (last * x.log() - largest_exponent).relu().sum();
}

/// The slope that a flat or stepped operator is given in place of none.
double proxy_slope(const std::string& op) {
  if (op == "Floor" || op == "Ceil" || op == "Round") return 1;
  return op == "Relu" || op == "Clip" ? 0.01 : 0;
}

struct Violation {
  const Node* node;
  at::Tensor loss;
};

/// The first node that yields NaN or infinity.
std::optional<Violation> first_violation(const Graph& graph) {
  Interpreter run(graph.opset);
  for (const auto& [name, value] : graph.leaves) run.bind(name, value);
  for (const Node& node : graph.nodes) {
    run.append(node);
    const Tensor& y = run.values().at(node.outputs.front());
    if (!is_float(y.type)) continue;
    if (!std::ranges::all_of(y.reals(), [](double value) { return std::isfinite(value); }))
      return Violation{&node, loss_of(node, run.values())};
    const at::Tensor& x = run.values().at(node.inputs.front()).data;
    if (const double slope = proxy_slope(node.op); slope > 0)
      run.bind(node.outputs.front(), {y.type, y.data + slope * (x - x.detach())});
  }
  return std::nullopt;
}

/// One leaf, with Adam's running averages.
class Variable {
 public:
  explicit Variable(Tensor& leaf) : leaf_(leaf) { set(leaf.data); }

  void reset() {
    steps_ = 0;
    mean_.assign(leaf_.size(), 0);
    square_.assign(leaf_.size(), 0);
  }

  void redraw(Random& random, double low, double high) {
    set(uniform_values(random, leaf_.type, leaf_.shape(), low, high).data);
  }

  /// False if the gradient is zero.
  bool descend() {
    if (!leaf_.data.requires_grad() || !leaf_.data.grad().defined()) return false;
    const Tensor gradient{Type::float64, leaf_.data.grad().nan_to_num(0, 0, 0).contiguous()};
    ++steps_;
    const double rate = learning_rate * std::sqrt(1 - std::pow(0.999, steps_)) / (1 - std::pow(0.9, steps_));
    set(map_elements<double>(leaf_.data.detach(), [&, i = std::size_t{0}](double value) mutable {
      const double slope = gradient.reals()[i];
      const double mean = mean_[i] += 0.1 * (slope - mean_[i]);
      const double square = square_[i] += 0.001 * (slope * slope - square_[i]);
      ++i;
      return std::isfinite(square) ? value - rate * mean / (std::sqrt(square) + 1e-12) : value;
    }));
    return any_set(gradient.data != 0);
  }

  void release() { leaf_.data = leaf_.data.detach(); }

 private:
  void set(const at::Tensor& data) {
    leaf_.data = make_tensor(leaf_.type, data).data.detach().requires_grad_(is_float(leaf_.type));
  }

  Tensor& leaf_;
  int steps_ = 0;
  std::vector<double> mean_;
  std::vector<double> square_;
};

/// The inputs and weights: not sizes, bounds, or a variance that must stay positive.
std::vector<Variable> variables_of(Graph& graph) {
  std::set<std::string> names;
  for (const Node& node : graph.nodes) {
    const Schema& schema = *find_schema(node.op, graph.opset);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const bool is_data =
          i == 0 || schema.input(i).type_parameter == schema.input(node.op == "Where" ? 1 : 0).type_parameter;
      if (is_data && graph.leaves.contains(node.inputs[i]) &&
          (i == 0 || (node.op != "Clip" && node.op != "BatchNormalization")))
        names.insert(node.inputs[i]);
    }
  }
  return map_to_vector(names, [&](const std::string& name) { return Variable(graph.leaves.at(name)); });
}

}  // namespace

void search_values(Graph& graph, Random& random) {
  const c10::impl::ForceDispatchKeyGuard with_autograd(c10::default_included_set, c10::default_excluded_set);
  std::vector<Variable> variables = variables_of(graph);
  const Node* culprit = nullptr;
  std::optional<Violation> violation = first_violation(graph);
  for (int step = 0, stalled = 0; violation && step < most_steps;
       ++step, violation = first_violation(graph)) {
    if (std::exchange(culprit, violation->node) != violation->node)
      std::ranges::for_each(variables, &Variable::reset);
    bool moved = false;
    if (violation->loss.defined() && violation->loss.requires_grad() && ++stalled < most_stalled_steps) {
      violation->loss.backward();
      for (Variable& variable : variables) moved |= variable.descend();
    }
    if (moved) continue;
    for (Variable& variable : variables) {
      const double low = random.one_of({-1.0, 0.0, 0.0, 0.5, 1.0});
      variable.redraw(random, low, low + random.one_of({0.3, 1.0, 2.0}));
    }
    culprit = nullptr;
    stalled = 0;
  }
  std::ranges::for_each(variables, &Variable::release);
}

}  // namespace jostle
