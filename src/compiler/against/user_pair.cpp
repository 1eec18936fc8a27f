#include "compiler/against/user_pair.hpp"

#include "compiler/against/integers.hpp"
#include "compiler/check/piece.hpp"
#include "graph/errors.hpp"
#include "graph/model_file.hpp"
#include "graph/node_order.hpp"
#include "graph/proto.hpp"
#include "graph/validate.hpp"

namespace jostle::against {
namespace {

/// Of both models together. Each takes 8 bytes, and a quantised one twice that.
constexpr std::int64_t most_pair_weights = 300'000'000;
/// A model that computes more elements gets only one further set of inputs.
constexpr std::int64_t elements_for_two_sets = 1 << 24;

/// Generated floats times this pass the usual thresholds, such as the 6 of a ReLU6.
constexpr double large_factor = 10;

using Ports = std::map<std::string, onnx::TypeProto>;

Ports ports_of(const onnx::GraphProto& graph, bool inputs) {
  Ports ports;
  if (inputs) {
    for (const onnx::ValueInfoProto* input : fed_inputs_of(graph)) ports[input->name()] = input->type();
  } else {
    for (const onnx::ValueInfoProto& output : graph.output()) ports[output.name()] = output.type();
  }
  return ports;
}

bool can_feed_both(const onnx::TypeProto& own, const onnx::TypeProto& other) try {
  const onnx::TypeProto::Tensor& left = tensor_type_of(own);
  const onnx::TypeProto::Tensor& right = tensor_type_of(other);
  const auto are_alike = [](const auto& x, const auto& y) {
    return is_open(x) || is_open(y) || x.dim_value() == y.dim_value();
  };
  return own.value_case() == other.value_case() &&
         (left.elem_type() == right.elem_type() ||
          (is_float(type_from_onnx(left.elem_type())) && is_float(type_from_onnx(right.elem_type())))) &&
         (!left.has_shape() || !right.has_shape() ||
          std::ranges::equal(left.shape().dim(), right.shape().dim(), are_alike));
} catch (const Unsupported&) {
  return false;
}

/// What keeps the models' inputs and outputs from being paired.
Names port_differences(const onnx::GraphProto& a, const onnx::GraphProto& b) {
  Names differences;
  for (const bool inputs : {true, false}) {
    const Ports own = ports_of(a, inputs);
    const Ports others = ports_of(b, inputs);
    const auto note_lone = [&](const Ports& these, const Ports& those, const char* side) {
      Names lone;
      for (const auto& [name, type] : these) {
        if (!those.contains(name)) lone.push_back(name);
      }
      if (!lone.empty())
        differences.push_back(fmt::format("only {} has the {}{} '{}'", side, inputs ? "input" : "output",
                                          lone.size() > 1 ? "s" : "", fmt::join(lone, "', '")));
    };
    note_lone(own, others, "A");
    note_lone(others, own, "B");
    for (const auto& [name, type] : own) {
      if (inputs && others.contains(name) && !can_feed_both(type, others.at(name)))
        differences.push_back(fmt::format("the input '{}' has another type or shape in B", name));
    }
  }
  return differences;
}

std::int64_t count_weights(const onnx::GraphProto& graph) {
  std::int64_t elements = 0;
  for (const onnx::TensorProto& weights : graph.initializer())
    elements += c10::multiply_integers(weights.dims());
  for (const onnx::NodeProto& node : graph.node()) {
    // Packed weights are held unpacked.
    if (node.op_type() != "MatMulNBits") continue;
    std::int64_t unpacked = 1;
    for (const onnx::AttributeProto& each : node.attribute())
      unpacked *=
          each.name() == "K" || each.name() == "N" ? std::clamp<std::int64_t>(each.i(), 0, 1 << 24) : 1;
    elements += unpacked;
  }
  return elements;
}

/// Without what tools leave behind and no runtime minds: stale shapes of inner values, nodes out of order,
/// and an IR version that is too old for its types, or wants every weight to be an input.
onnx::ModelProto read_leniently(const fs::path& file) {
  onnx::ModelProto model = read_model(file);
  edit_graphs(*model.mutable_graph(), [](onnx::GraphProto& graph) {
    graph.clear_value_info();
    sort_nodes(graph);
  });
  model.set_ir_version(onnx::IR_VERSION);
  return model;
}

/// The sizes that only B fixes, as --shape would give them.
Names sizes_fixed_by(const onnx::GraphProto& b, const onnx::GraphProto& a) {
  Names sizes;
  const Ports fixed = ports_of(b, /*inputs=*/true);
  for (const auto& [name, type] : ports_of(a, /*inputs=*/true)) {
    const auto& own = type.tensor_type().shape().dim();
    const auto& others = fixed.at(name).tensor_type().shape().dim();
    for (int axis = 0; axis < std::min(own.size(), others.size()); ++axis) {
      if (is_open(own[axis]) && !is_open(others[axis]))
        sizes.push_back(
            fmt::format("{}={}", dimension_name(name, own[axis], axis), others[axis].dim_value()));
    }
  }
  return sizes;
}

}  // namespace

UserPair::UserPair(const fs::path& path, const fs::path& against, const InputOptions& options) {
  const auto settle = [&](Verdict verdict, const NoAnswer& error) {
    verdict_ = {{verdict, one_line(fmt::format("{}: {}", side_, error.what()), 1200)}};
  };
  try {
    read(path, against);
    compare(*a_, *b_, options);
    const bool is_rounded_first =
        (a_->is_quantized && !b_->is_quantized) || (a_->has_halves && !b_->is_narrow());
    const std::optional<Fault>& fault = comparison_->fault();
    // The other way round, nothing would look at B's ranges.
    if (is_rounded_first && fault && fault->verdict == Verdict::wrong_result &&
        fault->cause != Fault::Cause::overflow)
      try_swapped(options);
  } catch (const Invalid& error) {
    settle(*side_ == 'A' ? Verdict::invalid : Verdict::error, error);
  } catch (const Unspecified& error) {
    settle(Verdict::inconclusive, error);
  } catch (const NoAnswer& error) {
    settle(Verdict::unsupported, error);
  }
  if (objection_.empty() || verdict_.verdict.verdict == Verdict::wrong_shape ||
      verdict_.verdict.verdict == Verdict::error)
    return;
  const std::string seen = is_failure(verdict_.verdict.verdict) ? verdict_.verdict.detail + "; " : "";
  verdict_.verdict = {Verdict::error, one_line(fmt::format("{}B is invalid: {}", seen, objection_), 1200)};
}

void UserPair::read(const fs::path& path, const fs::path& against) {
  const fs::path other = model_file_of(against);
  {
    const onnx::ModelProto own = read_outline(model_file_of(path));
    const onnx::ModelProto copy = read_outline(other);
    if (const Names differences = port_differences(own.graph(), copy.graph()); !differences.empty())
      throw InputError("{} and {} cannot be paired: {}", path.string(), against.string(),
                       fmt::join(differences, "; "));
    for (const auto& [name, type] : ports_of(copy.graph(), /*inputs=*/true)) {
      onnx::ValueInfoProto& port = *copy_ports_.mutable_graph()->add_input();
      port.set_name(name);
      *port.mutable_type() = type;
    }
    if (const std::int64_t weights = count_weights(own.graph()) + count_weights(copy.graph());
        weights > most_pair_weights) {
      side_ = "too large to compare";
      throw TooLarge("the two have {} million weights, and the limit is {} million", weights / 1'000'000,
                     most_pair_weights / 1'000'000);
    }
  }
  stored_ = read_case(path, read_leniently(model_file_of(path)));
  if (std::ssize(stored_.graph.inputs) != copy_ports_.graph().input_size())
    throw InputError("{}: its inputs replace weights, which B would not get; name its model.onnx",
                     path.string());
  std::string().swap(stored_.model);
  for (onnx::TensorProto& weights : *stored_.inferred.mutable_graph()->mutable_initializer())
    std::string().swap(*weights.mutable_raw_data());
  a_ = std::make_unique<Model>(stored_.graph);

  side_ = "B";
  Graph copy;
  try {
    copy = read_case(other, read_leniently(other)).graph;
  } catch (const Invalid& error) {
    if (!mentions(error.what(), "InferenceError")) throw Invalid("it is no valid model: {}", error.what());
    // Its nodes are well formed, so running it can tell where it goes wrong.
    objection_ = error.what();
    onnx::ModelProto model = read_leniently(other);
    inline_functions(model);
    copy = from_proto(model);
    copy.leaves.merge(read_case_inputs(other, std::move(model)).graph.leaves);
  }
  b_ = std::make_unique<Model>(std::move(copy));
}

bool UserPair::is_generated(const std::string& input, const InputOptions& options) const {
  const auto gives = [&](const std::string& option) { return option.starts_with(input + "="); };
  return stored_.made_up_inputs && std::ranges::none_of(options.inputs, gives);
}

std::vector<std::pair<Values, std::string>> UserPair::variants_of(const Values& inputs,
                                                                  const InputOptions& options) const {
  std::vector<std::pair<Values, std::string>> variants;
  Values large;
  Values integers;
  for (const auto& [name, value] : inputs) {
    if (!is_generated(name, options) || value.is_sequence()) continue;
    if (is_float(value.type)) large[name] = make_tensor(value.type, large_factor * value.data);
    if (is_integer(value.type) && takes_any_integer(*a_, name) && takes_any_integer(*b_, name))
      integers[name] = value;
    if (value.type != Type::boolean || value.size() != 1) continue;
    variants.emplace_back(inputs,
                          fmt::format(" with {}={}", name, 1 - static_cast<int>(value.integer_at(0))));
    variants.back().first[name].data = ~value.data;
  }
  for (Values& mixed : mixed_integers(integers)) {
    mixed.insert(inputs.begin(), inputs.end());
    variants.emplace_back(std::move(mixed), " with integers from -9 to 9");
  }
  if (large.empty() || a_->is_narrow() || b_->is_narrow()) return variants;
  large.insert(inputs.begin(), inputs.end());
  variants.emplace_back(std::move(large), fmt::format(" times {}", large_factor));
  return variants;
}

Values UserPair::inputs_of(const Graph& graph, const InputOptions& options) {
  Values inputs;
  for (const std::string& name : graph.inputs) {
    Tensor& value = inputs[name] = graph.leaves.at(name);
    if (!is_generated(name, options) || !is_float(value.type) || value.is_sequence()) continue;
    std::optional<Limits> range = calibrated_range(*b_, name);
    if (!range) range = calibrated_range(*a_, name);
    // Generated floats are standard normal, as normalised data is.
    if (!range || (range->low < -1.5 && range->high > 1.5 && range->high - range->low < 20)) continue;
    const double width = range->high - range->low;
    value =
        make_tensor(value.type, (range->low + width * (0.5 + value.data / 5)).clamp(range->low, range->high));
    fitted_ = fmt::format(" within the calibrated range of '{}', from {:.3g} to {:.3g}", name,
                          range->low + 0.0, range->high);
  }
  return inputs;
}

void UserPair::try_swapped(const InputOptions& options) {
  const message::PairVerdict failure = verdict_;
  std::unique_ptr<Comparison> failed = std::move(comparison_);
  try {
    compare(*b_, *a_, options);
  } catch (const NoAnswer&) {
    // The failure stands.
  }
  if (is_success(verdict_.verdict.verdict)) {
    verdict_.verdict.detail += "; A is the narrower model, so it was judged as a copy of B";
    return;
  }
  verdict_ = failure;
  comparison_ = std::move(failed);
}

void UserPair::compare(const Model& original, const Model& copy, InputOptions options) {
  if (stored_.made_up_inputs) {
    const Names fixed = sizes_fixed_by(copy_ports_.graph(), stored_.inferred.graph());
    options.shapes.insert(options.shapes.begin(), fixed.begin(), fixed.end());
  }
  InputSearch search(stored_, options);
  side_ = "the two cannot be compared";
  comparison_ = std::make_unique<Comparison>(original, copy);
  Comparison& comparison = *comparison_;
  const auto objection = [&](const Graph& graph) -> std::optional<Objection> {
    side_ = "A";
    try {
      if (comparison.run_original(inputs_of(graph, options))) return {};
      return Objection{no_number, /*is_blank=*/true};
    } catch (const Invalid& error) {
      if (!stored_.made_up_inputs) throw;
      return Objection{error.what()};
    } catch (const Unspecified& error) {
      return Objection{error.what()};
    }
  };
  Graph graph = stored_.graph;
  if (const std::optional<Objection> objected = search.run(graph, objection)) {
    if (!objected->is_blank)
      throw Unspecified("{}{}", stored_.made_up_inputs ? search.advice() + ". The first gave: " : "",
                        objected->reason);
    objection(graph);
  }
  std::vector<InputSearch::Sizes> sets;
  std::string last_set;
  const auto judge = [&] {
    for (const onnx::ValueInfoProto& port : copy_ports_.graph().input()) {
      Tensor value = comparison.inputs().at(port.name());
      value.type = b_->graph.leaves.at(port.name()).type;
      if (!value.is_sequence() && !conforms(value, port.type()))
        throw InputError("B does not take {} as its input '{}'", describe_type(value), port.name());
    }
    side_ = "B";
    comparison.judge_copy();
    sets.push_back(search.sizes());
    last_set = search.describe();
  };
  judge();
  std::int64_t elements = 0;
  for (const auto& [name, value] : comparison.original().values)
    elements += original.constants.contains(name) ? 0 : value.size();
  const Values first_inputs = comparison.inputs();

  for (const std::int64_t batch :
       elements <= elements_for_two_sets ? Shape{3, 2} : Shape{elements <= most_run_elements / 4 ? 2 : 1}) {
    if (comparison.fault() || !search.vary(graph, batch, objection)) break;
    judge();
  }
  if (!comparison.fault() && !graph.second_inputs.empty() && options.inputs.empty() &&
      !objection(graph.second_run()))
    judge();
  for (const auto& [inputs, how] : variants_of(first_inputs, options)) {
    if (comparison.fault()) break;
    try {
      if (!comparison.run_original(inputs)) continue;
    } catch (const NoAnswer&) {
      continue;
    }
    comparison.judge_copy();
    sets.push_back(sets.front());
    last_set = search.describe(std::vector(1, sets.front())) + how;
  }
  // A set that did not suit may have taken the place of the last one.
  if (comparison.walk().run.values.empty() && comparison.run_original(first_inputs)) comparison.judge_copy();
  const bool is_made_up = !search.describe().empty();
  comparison.conclude(is_made_up);
  const bool is_one_set = comparison.fault() && comparison.fault()->cause != Fault::Cause::scale &&
                          comparison.fault()->cause != Fault::Cause::weight;
  verdict_ = comparison.verdict((is_one_set ? last_set : search.describe(sets)) + fitted_);
}

}  // namespace jostle::against
