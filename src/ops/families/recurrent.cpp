// RNN, GRU and LSTM.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

struct Activation {
  std::string name;
  double alpha = 0;
  double beta = 0;
};

bool takes_beta(const std::string& name) {
  return name == "Affine" || name == "ScaledTanh" || name == "HardSigmoid";
}
bool takes_alpha(const std::string& name) {
  return takes_beta(name) || name == "LeakyRelu" || name == "ThresholdedRelu" || name == "Elu";
}

std::int64_t gate_count(const std::string& op) { return op == "LSTM" ? 4 : (op == "GRU" ? 3 : 1); }

Names default_activations(const std::string& op) {
  if (op == "RNN") return {"Tanh"};
  return op == "GRU" ? Names{"Sigmoid", "Tanh"} : Names{"Sigmoid", "Tanh", "Tanh"};
}

/// The coefficient of activation `index`, which `takes` one.
double coefficient(const Call& call, const std::string& list, const Names& names, std::size_t index,
                   bool (*takes)(const std::string&)) {
  static const std::map<std::string, std::pair<double, double>> defaults{
      {"LeakyRelu", {0.01F, 0}}, {"ThresholdedRelu", {1, 0}}, {"HardSigmoid", {0.2F, 0.5}}, {"Elu", {1, 0}}};
  if (call.find_attribute(list) == nullptr) {
    if (!defaults.contains(names[index])) throw Unspecified("{} has no default coefficients", names[index]);
    return list == "activation_alpha" ? defaults.at(names[index]).first : defaults.at(names[index]).second;
  }
  const auto& given = call.attribute<std::vector<double>>(list);
  if (index >= given.size() || !std::ranges::all_of(std::span(names).first(index), takes))
    throw Unspecified("it is open whether an activation without coefficients uses up an entry of {}", list);
  return given[index];
}

/// Those of each direction in turn.
std::vector<Activation> activations_of(const Call& call, std::int64_t directions) {
  const Names usual = default_activations(call.node.op);
  Names names;
  for (std::int64_t i = 0; i < directions; ++i) names.insert(names.end(), usual.begin(), usual.end());
  if (call.node.attributes.contains("activations")) {
    const auto& given = call.attribute<Names>("activations");
    require(given.size() == names.size() || (call.node.op == "RNN" && given.size() == 2),
            "activations has the wrong length");
    std::copy_n(given.begin(), names.size(), names.begin());
  }
  std::vector<Activation> activations;
  for (std::size_t i = 0; i < names.size(); ++i) {
    Activation& activation = activations.emplace_back(names[i]);
    if (takes_alpha(names[i]))
      activation.alpha = coefficient(call, "activation_alpha", names, i, takes_alpha);
    if (takes_beta(names[i])) activation.beta = coefficient(call, "activation_beta", names, i, takes_beta);
  }
  return activations;
}

at::Tensor apply(const Activation& activation, const at::Tensor& x) {
  const auto& [name, alpha, beta] = activation;
  if (name == "Sigmoid") return x.sigmoid();
  if (name == "Tanh") return x.tanh();
  if (name == "Relu") return x.relu();
  if (name == "Affine") return alpha * x + beta;
  if (name == "LeakyRelu") return at::where(x < 0, alpha * x, x);
  if (name == "ThresholdedRelu") return nan_where(x == alpha, at::where(x < alpha, 0, x));
  if (name == "ScaledTanh") return alpha * (beta * x).tanh();
  if (name == "HardSigmoid") return (alpha * x + beta).clamp(0, 1);
  if (name == "Elu") return at::where(x < 0, alpha * x.clamp_max(0).expm1(), x);
  if (name == "Softsign") return x / (1 + x.abs());
  if (name == "Softplus") return at::softplus(x, 1, 40);
  throw Unsupported("the reference lacks the activation {}", name);
}

struct State {
  at::Tensor hidden;
  at::Tensor cell;
};

/// One direction of a layer.
class Cell {
 public:
  Cell(const Call& call, std::int64_t direction, std::span<const Activation> activations)
      : call_(call),
        sum_(call, call[1].size(2) + call[2].size(2)),
        activations_(activations),
        input_weights_(sum_.factor(call[1][direction]).t()),
        hidden_weights_(sum_.factor(call[2][direction]).t()),
        biases_(call.has(3) ? sum_.factor(call[3][direction]).reshape({2, -1})
                            : at::zeros({2, call[1].size(1)}, at::kDouble)),
        peepholes_(call.has(7) ? sum_.factor(call[7][direction]).reshape({3, -1})
                               : at::zeros({3, 1}, at::kDouble)) {}

  State step(const at::Tensor& x, const State& before) const {
    const at::Tensor hidden = sum_.factor(call_.noise.used(before.hidden, call_.type()));
    const at::Tensor from_input = sum_.result(sum_.factor(x).mm(input_weights_) + biases_[0]);
    const at::Tensor from_hidden = sum_.result(hidden.mm(hidden_weights_) + biases_[1]);
    if (call_.node.op == "RNN") return {activate(0, from_input + from_hidden)};
    if (call_.node.op == "GRU") return {gru(from_input.chunk(3, 1), from_hidden.chunk(3, 1), hidden)};
    return lstm((from_input + from_hidden).chunk(4, 1),
                sum_.factor(call_.noise.used(before.cell, call_.type())));
  }

 private:
  at::Tensor activate(std::size_t index, at::Tensor x, bool clips = true) const {
    if (clips && call_.find_attribute("clip") != nullptr)
      x = x.clamp(-call_.real("clip"), call_.real("clip"));
    at::Tensor y = apply(activations_[index], call_.noise.used(x, call_.type()));
    // The formula takes the exponential first, which may overflow.
    if (call_.noise.crude() && activations_[index].name == "Softplus")
      y = nan_where(x.exp() > format_of(call_.type()).max, y);
    return call_.noise.approximated(sum_.result(y));
  }

  at::Tensor gru(const std::vector<at::Tensor>& input, const std::vector<at::Tensor>& recurrent,
                 const at::Tensor& hidden) const {
    const at::Tensor update = activate(0, input[0] + recurrent[0]);
    const at::Tensor reset = activate(0, input[1] + recurrent[1]);
    const at::Tensor kept =
        call_.flag("linear_before_reset")
            ? reset * recurrent[2]
            : sum_.factor(reset * hidden).mm(hidden_weights_.chunk(3, 1)[2]) + biases_[1].chunk(3)[2];
    return sum_.term((1 - update) * activate(1, input[2] + sum_.result(kept))) + sum_.term(update * hidden);
  }

  State lstm(const std::vector<at::Tensor>& gates, const at::Tensor& before) const {
    const at::Tensor input = activate(0, gates[0] + peepholes_[0] * before);
    const at::Tensor forget =
        call_.flag("input_forget") ? 1 - input : activate(0, gates[2] + peepholes_[2] * before);
    const at::Tensor cell = sum_.term(forget * before) + sum_.term(input * activate(1, gates[3]));
    const at::Tensor output = activate(0, gates[1] + peepholes_[1] * cell);
    // It is open whether `clip` also bounds the cell where that is the input of an activation.
    return {output * activate(2, cell, clips_cell_), cell};
  }

  const Call& call_;
  Summation sum_;
  std::span<const Activation> activations_;
  at::Tensor input_weights_;
  at::Tensor hidden_weights_;
  at::Tensor biases_;
  at::Tensor peepholes_;
  bool clips_cell_ = call_.noise.second_reading();
};

void check_shapes(const Call& call, const at::Tensor& x, std::int64_t directions) {
  require(call[2].dim() == 3, "R must have rank 3");
  const std::int64_t hidden = call[2].size(2);
  if (x.numel() == 0 || hidden == 0) throw Unspecified("the input or the state is empty");
  if (call.find_attribute("hidden_size") == nullptr) throw Unspecified("hidden_size is left out");
  require(call.integer("hidden_size") == hidden, "hidden_size does not match R");
  require(call.find_attribute("clip") == nullptr || call.real("clip") > 0, "clip must be positive");
  const std::int64_t rows = gate_count(call.node.op) * hidden;
  const Shape state =
      call.flag("layout") ? Shape{x.size(1), directions, hidden} : Shape{directions, x.size(1), hidden};
  const std::array<Shape, 7> shapes{{{directions, rows, x.size(2)},
                                     {directions, rows, hidden},
                                     {directions, 2 * rows},
                                     {x.size(1)},
                                     state,
                                     state,
                                     {directions, 3 * hidden}}};
  for (std::size_t i = 1; i <= shapes.size(); ++i) {
    if (call.has(i) && !call[i].sizes().equals(shapes[i - 1]))
      throw Invalid("{} has the wrong shape", call.schema.input(i).name);
  }
  require(!call.has(4) || !any_set((call[4] < 0) | (call[4] > x.size(0))),
          "a sequence length is out of range");
  call.reserve({x.size(0), directions, x.size(1), hidden});
}

Results recurrent(const Call& call) {
  require(call[0].dim() == 3, "X must have rank 3");
  const std::string& direction = call.text("direction");
  require(direction == "forward" || direction == "reverse" || direction == "bidirectional",
          "unknown direction");
  const std::int64_t directions = direction == "bidirectional" ? 2 : 1;
  const auto time_first = [&](const at::Tensor& x) { return call.flag("layout") ? x.transpose(0, 1) : x; };
  const at::Tensor x = time_first(call[0]);
  check_shapes(call, x, directions);
  const std::vector<Activation> activations = activations_of(call, directions);
  const std::int64_t steps = x.size(0);
  const at::Tensor lengths = (call.has(4) ? call[4] : at::full({x.size(1)}, steps, at::kLong)).unsqueeze(1);
  // The specification does not say what the outputs hold past the end of a sequence. Zero is usual.
  const double padding = call.noise.active() ? NAN : 0;

  std::vector<at::Tensor> sequences;
  std::vector<at::Tensor> last_hidden;
  std::vector<at::Tensor> last_cell;
  for (std::int64_t d = 0; d < directions; ++d) {
    const std::size_t each = activations.size() / directions;
    const Cell cell(call, d, std::span(activations).subspan(d * each, each));
    const auto initial = [&](std::size_t index) {
      return call.has(index) ? time_first(call[index])[d]
                             : at::zeros({x.size(1), call[2].size(2)}, at::kDouble);
    };
    State state{initial(5), initial(6)};
    std::vector<at::Tensor> outputs(steps);
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t t = d == 1 || direction == "reverse" ? steps - 1 - i : i;
      const State next = cell.step(x[t], state);
      const at::Tensor within = lengths > t;
      outputs[t] = at::where(within, next.hidden, padding);
      state.hidden = at::where(within, next.hidden, state.hidden);
      if (next.cell.defined()) state.cell = at::where(within, next.cell, state.cell);
    }
    sequences.push_back(at::stack(outputs));
    last_hidden.push_back(at::where(lengths > 0, state.hidden, padding));
    last_cell.push_back(at::where(lengths > 0, state.cell, padding));
  }
  const at::Tensor y = at::stack(sequences, 1);
  return std::vector{call.flag("layout") ? y.permute({2, 0, 1, 3}) : y, time_first(at::stack(last_hidden)),
                     time_first(at::stack(last_cell))};
}

void draw_activations(Draft& draft, std::int64_t directions) {
  static const Names plain{"Sigmoid", "Tanh", "Relu", "Softsign", "Softplus"};
  static const Names with_alpha{"LeakyRelu", "ThresholdedRelu", "Elu"};
  static const Names with_both{"Affine", "ScaledTanh", "HardSigmoid"};
  // In this order, it does not matter who uses up the coefficients.
  Names names(default_activations(draft.schema.op).size() * directions);
  std::vector<double> alphas;
  std::vector<double> betas;
  int kind = draft.random.one_of({0, 0, 1, 2, 2});
  for (std::string& name : names) {
    name = draft.random.pick(kind == 0 ? plain : (kind == 1 ? with_alpha : with_both));
    if (kind >= 1) alphas.push_back(draft.random.one_of({0.25, 0.5, 1.0}));
    if (kind == 2) betas.push_back(draft.random.one_of({0.25, 0.5, 1.0}));
    if (kind > 0 && draft.random.chance(0.4)) --kind;
  }
  draft.set("activations", names);
  if (draft.random.chance(0.15)) return;
  if (!alphas.empty()) draft.set("activation_alpha", alphas);
  if (!betas.empty()) draft.set("activation_beta", betas);
}

void draw_recurrent(Draft& draft) {
  Random& random = draft.random;
  const Shape x = draft.filled_subject(3, 3);
  const bool batch_first = random.chance(0.1) && draft.flag("layout");
  const std::int64_t steps = x[batch_first ? 1 : 0];
  const std::int64_t batch = x[batch_first ? 0 : 1];
  if (steps > 6) throw Misfit("too long");
  const std::int64_t directions =
      draft.choice("direction", {"forward", "reverse", "bidirectional"}) == "bidirectional" ? 2 : 1;
  const std::int64_t hidden = random.one_of({1, 2, 3, 4, 5, 8});
  const std::int64_t rows = gate_count(draft.schema.op) * hidden;
  draft.set("hidden_size", hidden);
  const auto domain = [&] { return random.chance(0.8) ? Domain::unit : Domain::any; };
  const auto optional = [&](const Shape& shape) {
    random.chance(0.5) ? draft.operand(shape, domain()) : draft.omit();
  };
  draft.operand({directions, rows, x[2]}, domain());
  draft.operand({directions, rows, hidden}, domain());
  optional({directions, 2 * rows});
  Shape lengths(batch);
  for (std::int64_t& length : lengths) length = random.between(random.chance(0.1) ? 0 : 1, steps);
  random.chance(0.35) ? draft.list("sequence_lens", lengths) : draft.omit();
  const Shape state = batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  optional(state);
  if (draft.has("P")) {
    optional(state);
    optional({directions, 3 * hidden});
  }
  if (random.chance(0.25)) draft.set("clip", random.one_of({0.5, 1.0, 3.0}));
  if (random.chance(0.4)) draw_activations(draft, directions);
  draft.flag("input_forget");
  draft.flag("linear_before_reset");
  draft.outputs(random.between(1, std::ssize(draft.schema.outputs)));
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"RNN", Rounding::own, recurrent, draw_recurrent, "", 0.8},
      {"GRU", Rounding::own, recurrent, draw_recurrent, "GRU/LSTM", 0.8},
      {"LSTM", Rounding::own, recurrent, draw_recurrent, "GRU/LSTM", 0.8},
  };
}

}  // namespace jostle
