#include "compiler/findings/severity.hpp"

#include "base/random.hpp"
#include "compiler/reduce/reducer.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

/// Beyond these a number is extreme. The second is where float32 stops holding every integer.
constexpr double extreme_float = 1e4;
constexpr double extreme_integer = 0x1p24;
/// A float that is off by a smaller share of its tensor's largest is only inexact.
constexpr double gross_error = 0.01;
constexpr int ordinary_draws = 12;

bool is_quantized(const Graph& graph) {
  bool found = false;
  for_each_node(graph.nodes, [&](const Node& node) { found |= is_quantized_operator(node.op); });
  return found;
}

bool is_rare(Type type, const Graph& graph) {
  if (type == Type::int8 || type == Type::uint8 || type == Type::int4 || type == Type::uint4)
    return !is_quantized(graph);
  return !contains(std::array{Type::float32, Type::float16, Type::int32, Type::int64, Type::boolean}, type);
}

at::Tensor is_odd(const Tensor& value) {
  return ~(value.as_real().abs() <= (is_float(value.type) ? extreme_float : extreme_integer));
}

/// The values that nodes compute on, and their results. Sizes, axes and indices are left out: an end of
/// INT64_MAX, or an empty list of axes, is how models are written.
std::set<std::string> data_of(const Graph& graph) {
  std::set<std::string> names(graph.outputs.begin(), graph.outputs.end());
  for (const Node& node : graph.nodes) {
    const Schema& schema = *find_schema(node.op, graph.opset);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const std::vector<Type>& types = schema.input(i).types;
      const bool is_setting = i > 0 && std::ranges::all_of(types, [](Type type) {
                                return type == Type::int32 || type == Type::int64;
                              });
      if (!is_setting && !contains(std::array{"roi", "scales"}, schema.input(i).name))
        names.insert(node.inputs[i]);
    }
    if (node.has_body()) std::ranges::copy(node.uses(), std::inserter(names, names.end()));
  }
  names.erase("");
  return names;
}

/// A scale that is not positive, or a model in training, is valid and yet never deployed.
void add_odd_settings(const Node& node, const Trial& trial, std::set<std::string>& oddities) {
  if (node.op.ends_with("uantizeLinear") && node.inputs.size() > 1 &&
      any_set(trial.oracle.values().at(node.inputs[1]).as_real() <= 0))
    oddities.insert("a scale that is not positive");
  const auto training = node.attributes.find("training_mode");
  if (training != node.attributes.end() && std::get<std::int64_t>(training->second) != 0)
    oddities.insert("training mode");
}

Shape without_ones(const Tensor& value) {
  Shape shape = value.shape();
  std::erase(shape, 1);
  return shape;
}

/// Whether the numbers are right but for a little, whatever axes of length 1 they have.
bool is_nearly_right(const Oracle& oracle, const Outcome& outcome) {
  const std::vector<Tensor> parts = parts_of(outcome.outputs);
  if (parts.size() != oracle.part_names().size()) return false;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Tensor& want = oracle.rounded_part(i);
    if (without_ones(want) != without_ones(parts[i])) return false;
    if (want.size() == 0) continue;
    const at::Tensor wanted = want.as_real().flatten();
    const double allowed = is_float(want.type) ? gross_error * wanted.abs().max().item<double>() : 0;
    if (any_set(~((parts[i].as_real().flatten() - wanted).abs() <= allowed))) return false;
  }
  return true;
}

Tensor ordinary_values(const Tensor& value, Random& random) {
  const bool is_whole = !is_float(value.type);
  return make_tensor(value.type, map_elements<double>(value.as_real(), [&](double /*odd*/) {
                       return is_whole ? static_cast<double>(random.between(1, 9)) : random.normal();
                     }));
}

/// The first draws change the least.
Graph ordinary_form(const Trial& trial, int draw) {
  Random random(draw);
  Graph graph = trial.graph;
  std::set<Type> rare;
  for (const auto& [name, value] : trial.oracle.values()) {
    if (is_rare(value.type, graph)) rare.insert(value.type);
  }
  constexpr std::array for_floats{Type::float32, Type::float16, Type::int32};
  constexpr std::array for_integers{Type::int64, Type::int32, Type::float32};
  for (const Type type : rare)
    retype(graph, type, (is_float(type) ? for_floats : for_integers)[draw % 3], /*casts_too=*/true);
  const std::set<std::string> data = data_of(graph);
  edit_leaves(graph, [&](const std::string& name, Tensor& value) {
    if (!data.contains(name)) return;
    Shape shape = value.shape();
    std::ranges::replace(shape, 0, 2 + draw % 2);
    if (value.size() == 0) value.data = at::ones(shape, value.data.options());
    // Vector kernels begin at some length.
    if (draw >= 8 && graph.is_input(name)) value.data = at::atleast_1d(value.data);
    if (draw >= 8 && value.rank() > 0 && value.size() < 1024)
      value.data = value.data.repeat_interleave(draw % 2 == 0 ? 8 : 33, -1).contiguous();
    const Tensor drawn = ordinary_values(value, random);
    const bool redraws = draw >= 3 && is_float(value.type) && (graph.is_input(name) || draw % 2 == 1);
    value.data = redraws ? drawn.data : at::where(is_odd(value), drawn.data, value.data);
  });
  return graph;
}

}  // namespace

Names oddities_of(const Trial& trial) {
  std::set<std::string> oddities;
  for (const Values* values : trial.oracle.values_of_runs()) {
    for (const std::string& name : data_of(trial.graph)) {
      const Tensor& whole = values->at(name);
      if (is_rare(whole.type, trial.graph)) oddities.insert(std::string(name_of(whole.type)));
      for (const Tensor& value : whole.parts()) {
        if (value.size() == 0) oddities.insert("an empty tensor");
        if (any_set(~value.as_real().isfinite())) {
          oddities.insert("NaN or infinity");
        } else if (any_set(is_odd(value))) {
          oddities.insert("extreme values");
        }
      }
    }
  }
  for (const Node& node : trial.graph.nodes) add_odd_settings(node, trial, oddities);
  if (oddities.empty() && trial.oracle.reference().notes().open_results() > 0)
    oddities.insert("a value that ONNX leaves open");
  return {oddities.begin(), oddities.end()};
}

Grade grade_of(Trial& trial, const Judgement& judgement, Target& target) {
  const Grade grade = grade_of(judgement.verdict, oddities_of(trial));
  if (grade.severity != Severity::low && faults_model(judgement.stage))
    return {Severity::medium, "an ordinary model comes back invalid, or with other declarations"};
  if (grade.severity != Severity::high || is_stop(judgement.verdict) || judgement.is_race ||
      target.tries > 1 ||
      !is_nearly_right(trial.oracle,
                       target.run(trial.model, trial.graph, {.optimize = judgement.needs_optimizer})))
    return grade;
  return {Severity::medium,
          judgement.verdict == Verdict::wrong_result
              ? "the result is off by less than 1%"
              : "the values are right, and only their type or an axis of length 1 is wrong"};
}

std::vector<Trial> ordinary_forms(const Trial& trial) {
  std::vector<Trial> forms;
  std::set<Files> seen{trial.input_files()};
  for (int draw = 0; draw < ordinary_draws; ++draw) {
    std::optional<Trial> form = try_trial(ordinary_form(trial, draw));
    if (form && oddities_of(*form).empty() && seen.insert(form->input_files()).second)
      forms.push_back(std::move(*form));
  }
  return forms;
}

}  // namespace jostle
