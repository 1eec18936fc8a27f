#include "compiler/findings/listing.hpp"
#include "compiler/findings/write_up.hpp"
#include "graph/proto.hpp"
#include "interp/torch_program.hpp"

namespace jostle {
namespace {

std::string quote(const std::string& text) { return python_literal(text); }

/// A list on one line.
template <class Range, class Literal>
std::string list_on_line(const Range& range, const Literal& literal) {
  return fmt::format("[{}]", fmt::join(map_to_vector(range, literal), ", "));
}

std::string quote_all(const auto& names) { return list_on_line(names, quote); }

/// In a type of NumPy's that holds the same numbers.
Tensor for_numpy(const Tensor& tensor) {
  if (tensor.type != Type::bfloat16 && !is_low_bit(tensor.type)) return tensor;
  return {is_float(tensor.type) ? Type::float32 : Type::int8, tensor.data};
}

std::string list_literal(const Tensor& tensor) {
  std::string text;
  std::size_t line_start = 0;
  const Tensor plain = for_numpy(tensor);
  for (std::int64_t i = 0; i < plain.size(); ++i) {
    const std::string element = plain.text_at(i) + (i + 1 < plain.size() ? "," : "");
    const bool wraps = text.size() - line_start > 80;
    if (!text.empty()) text += wraps ? "\n            " : " ";
    if (wraps) line_start = text.size();
    text += element;
  }
  return "[" + text + "]";
}

std::string array_literal(const Tensor& tensor) {
  if (tensor.is_sequence()) return list_on_line(*tensor.items, array_literal);
  const std::string reshape = tensor.rank() == 1 ? "" : fmt::format(".reshape({})", tensor.shape());
  const std::string_view type = tensor.type == Type::string ? "object" : name_of(for_numpy(tensor).type);
  if (tensor.size() > 64 && tensor.type != Type::string &&
      to_bytes(tensor) ==
          to_bytes({tensor.type, tensor.data.flatten()[0].expand(tensor.data.sizes()).contiguous()}))
    return fmt::format("np.full({}, {}[0], \"{}\")", tensor.shape(),
                       list_literal({tensor.type, tensor.data.flatten().slice(0, 0, 1)}), type);
  return fmt::format("np.array({}, \"{}\"){}", list_literal(tensor), type, reshape);
}

std::string type_literal(Type type) {
  // onnx 1.22 has no name for these.
  if (type > Type::int2) return std::to_string(onnx_code(type));
  return "TensorProto." + onnx::TensorProto::DataType_Name(static_cast<int>(type));
}

std::string tensor_literal(const std::string& name, const Tensor& tensor) {
  // The helper would saturate and round these by rules of its own.
  if (is_low_bit(tensor.type) && is_float(tensor.type)) {
    const auto code = [](unsigned char byte) { return std::to_string(byte); };
    return fmt::format("TensorProto(name={}, data_type={}, dims={}, raw_data=bytes({}))", quote(name),
                       type_literal(tensor.type), tensor.shape(), list_on_line(to_bytes(tensor), code));
  }
  return fmt::format("helper.make_tensor({}, {}, {}, {})", quote(name), type_literal(tensor.type),
                     tensor.shape(), list_literal(tensor));
}

std::string float_literal(double value) {
  const std::string text = Tensor{Type::float32, at::scalar_tensor(value, at::kDouble)}.text_at(0);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

template <class Range, class Literal>
std::string lines_of(const Range& range, std::string_view indent, Literal literal) {
  std::string text;
  for (const auto& item : range) text += fmt::format("\n{}{},", indent, literal(item));
  return text;
}

/// A list with each item on a line of its own, one level inside `outer`.
template <class Range, class Literal>
std::string list_of_lines(const Range& range, const std::string& outer, Literal literal) {
  return range.empty() ? "[]" : fmt::format("[{}\n{}]", lines_of(range, outer + "    ", literal), outer);
}

std::string declaration_literal(const onnx::ValueInfoProto& info) {
  if (!info.has_type()) return fmt::format("helper.make_empty_tensor_value_info({})", quote(info.name()));
  if (const onnx::TypeProto& item = info.type().sequence_type().elem_type(); item.has_map_type()) {
    return fmt::format(
        "helper.make_value_info({}, helper.make_sequence_type_proto(helper.make_map_type_proto(\n"
        "            {}, helper.make_tensor_type_proto(TensorProto.FLOAT, None))))",
        quote(info.name()), type_literal(type_from_onnx(item.map_type().key_type())));
  }
  const onnx::TypeProto::Tensor& type = tensor_type_of(info.type());
  const auto size_literal = [](const onnx::TensorShapeProto::Dimension& dimension) {
    if (dimension.has_dim_value()) return std::to_string(dimension.dim_value());
    return dimension.has_dim_param() ? quote(dimension.dim_param()) : "None";
  };
  return fmt::format("helper.make_tensor_{}value_info({}, {}, {})",
                     info.type().has_sequence_type() ? "sequence_" : "", quote(info.name()),
                     type_literal(type_from_onnx(type.elem_type())),
                     type.has_shape() ? list_on_line(type.shape().dim(), size_literal) : "None");
}

std::string node_literal(const onnx::NodeProto& node, const std::string& indent);

std::string nodes_literal(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes,
                          const std::string& outer) {
  return list_of_lines(nodes, outer,
                       [&](const onnx::NodeProto& node) { return node_literal(node, outer + "    "); });
}

std::string body_literal(const onnx::GraphProto& body, const std::string& outer) {
  return fmt::format("helper.make_graph({}, \"body\", {}, {})", nodes_literal(body.node(), outer),
                     list_of_lines(body.input(), outer, declaration_literal),
                     list_of_lines(body.output(), outer, declaration_literal));
}

std::string attribute_literal(const onnx::AttributeProto& proto, const std::string& indent) {
  if (proto.has_g()) return body_literal(proto.g(), indent);
  const Attribute attribute = from_proto(proto);
  if (const auto* tensor = std::get_if<Tensor>(&attribute)) return tensor_literal("value", *tensor);
  if (const auto* text = std::get_if<std::string>(&attribute)) return quote(*text);
  if (const auto* texts = std::get_if<Names>(&attribute)) return quote_all(*texts);
  if (const auto* real = std::get_if<double>(&attribute)) return float_literal(*real);
  if (const auto* integers = std::get_if<Shape>(&attribute)) return fmt::format("{}", *integers);
  if (const auto* integer = std::get_if<std::int64_t>(&attribute)) return std::to_string(*integer);
  return list_on_line(std::get<std::vector<double>>(attribute), float_literal);
}

// Attribute names come from the schema, which the checker has enforced.
std::string node_literal(const onnx::NodeProto& node, const std::string& indent) {
  std::string text = fmt::format("helper.make_node({}, {}, {}", quote(node.op_type()),
                                 quote_all(node.input()), quote_all(node.output()));
  // A classical model is all in its attributes.
  const std::string separator = node.domain() == ml_domain ? ",\n    " + indent : ", ";
  if (!node.domain().empty()) text += ", domain=" + quote(node.domain());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    const std::string value = attribute.has_ref_attr_name() ? "[]" : attribute_literal(attribute, indent);
    if (value != "[]") text += fmt::format("{}{}={}", separator, attribute.name(), value);
  }
  return text + ")";
}

std::string opset_literal(const onnx::OperatorSetIdProto& imported) {
  return fmt::format("helper.make_opsetid({}, {})", quote(imported.domain()), imported.version());
}

std::string function_literal(const onnx::FunctionProto& function) {
  return fmt::format("helper.make_function({}, {}, {}, {}, {}, {}, {})", quote(function.domain()),
                     quote(function.name()), quote_all(function.input()), quote_all(function.output()),
                     nodes_literal(function.node(), "    "),
                     list_on_line(function.opset_import(), opset_literal), quote_all(function.attribute()));
}

/// One tolerance for the whole output where that still shows the fault, and else the oracle's for each
/// element.
std::string expectation_literal(const std::string& name, const Envelope& envelope, const Tensor* actual) {
  const Tensor& want = envelope.rounded();
  std::vector<double> below(want.size(), 0);
  std::vector<double> above(want.size(), 0);
  double widest = 0;
  for (std::int64_t i = 0; i < want.size(); ++i) {
    if (envelope.is_open(i)) {
      below[i] = above[i] = HUGE_VAL;
    } else if (is_float(want.type) && std::isfinite(want.reals()[i])) {
      below[i] = want.reals()[i] - envelope.bounds(i).first;
      above[i] = envelope.bounds(i).second - want.reals()[i];
    }
    widest = std::max({widest, below[i], above[i]});
  }
  bool one_will_do = std::isfinite(widest);
  const bool comparable = actual != nullptr && is_float(want.type) && actual->type == want.type &&
                          actual->shape() == want.shape();
  for (std::int64_t i = 0; comparable && i < want.size(); ++i) {
    one_will_do &= envelope.accepts(actual->reals()[i], i) ||
                   !(std::abs(actual->reals()[i] - want.reals()[i]) <= 2 * widest);
  }
  if (one_will_do)
    return fmt::format("({2}, {0}, {1:.2g}, {1:.2g})", array_literal(want), 1.1 * widest, quote(name));
  const auto each = [&](const std::vector<double>& margins) {
    return array_literal({Type::float64, real_list(margins).reshape(want.shape())});
  };
  return fmt::format("({}, {},\n     {},\n     {})", quote(name), array_literal(want), each(below),
                     each(above));
}

void add_section(Script& script, std::string_view section, const Script::Holes& holes = {}) {
  script.add(template_file("compiler_repro"), section, holes);
}

void add_model(Script& script, const Graph& graph, const Values& values) {
  const onnx::ModelProto model = to_proto(graph, values);
  const auto constant_literal = [&](const onnx::TensorProto& constant) {
    return tensor_literal(constant.name(), values.at(constant.name()));
  };
  const std::string indent = "    ";
  add_section(script, "model",
              {{"NODES", nodes_literal(model.graph().node(), indent)},
               {"INPUTS", list_of_lines(model.graph().input(), indent, declaration_literal)},
               {"OUTPUTS", list_of_lines(model.graph().output(), indent, declaration_literal)},
               {"INITIALIZERS", list_of_lines(model.graph().initializer(), indent, constant_literal)},
               {"OPSETS", list_on_line(model.opset_import(), opset_literal)},
               {"IR_VERSION", python_literal(model.ir_version())}});
  if (!model.functions().empty())
    add_section(script, "functions", {{"FUNCTIONS", list_of_lines(model.functions(), "", function_literal)}});
  for (int index = 0; index < model.functions_size(); ++index) {
    for (const onnx::AttributeProto& attribute : model.functions(index).node(0).attribute()) {
      if (!attribute.has_ref_attr_name()) continue;
      add_section(script, "attribute_reference",
                  {{"INDEX", python_literal(index)},
                   {"NAME", quote(attribute.name())},
                   {"TYPE", onnx::AttributeProto::AttributeType_Name(attribute.type())}});
    }
  }
  const auto is_stored_integer = [&](const auto& leaf) {
    return !graph.is_input(leaf.first) &&
           (leaf.second.type == Type::int32 || leaf.second.type == Type::int64);
  };
  if (std::ranges::any_of(list_operators(graph), is_contrib) &&
      std::ranges::any_of(graph.leaves, is_stored_integer))
    add_section(script, "raw_data");
  // The checker refuses what ONNX Runtime adds to the default domain, and an older one what came late to an
  // opset.
  constexpr int last_settled_opset = 24;
  const auto is_addition = [](const std::string& op) { return domain_of(op) == runtime_domain; };
  if (graph.opset <= last_settled_opset && std::ranges::none_of(list_operators(graph), is_addition))
    add_section(script, "check_model");
}

/// `inputs` name values of each of the `runs`.
void add_expectations(Script& script, const Names& inputs, const std::vector<const Values*>& runs,
                      Oracle& oracle, const Outcome& outcome) {
  const std::vector<Tensor> actual = parts_of(outcome.outputs);
  Names expectations;
  for (const Envelope& envelope : oracle.envelopes()) {
    const std::size_t index = expectations.size();
    expectations.push_back(expectation_literal(oracle.part_names()[index], envelope,
                                               index < actual.size() ? &actual[index] : nullptr));
  }
  const auto feeds = [&](const Values* run) {
    const auto feed = [&](const std::string& name) {
      return quote(name) + ": " + array_literal(run->at(name));
    };
    return fmt::format("{{{}\n    }}", lines_of(inputs, "        ", feed));
  };
  add_section(script, "expectations",
              {{"RUNS", list_of_lines(runs, "", feeds)},
               {"EXPECTED", list_of_lines(expectations, "", std::identity())}});
}

/// What makes the failure show as it did in the worker.
void add_guards(Script& script, const Failure& failure, const Limits& limits) {
  // What a tool reads past the end of a list may decide anything about its model.
  if (failure.reads_fresh_memory || failure.judgement.is_of_rewrite)
    add_section(script, "fresh_memory", {{"PERTURB", python_literal(usual_fresh_byte ^ 0xff)}});
  if (failure.judgement.verdict == Verdict::timeout)
    add_section(script, "time_limit", {{"SECONDS", fmt::to_string(limits.seconds)}});
  if (failure.judgement.exceeds_memory)
    add_section(script, "memory_limit", {{"MEMORY_MB", fmt::to_string(limits.memory_mb)}});
}

}  // namespace

std::string repro_script(Failure& failure, const Outcome& outcome, Target& target) {
  const Graph& graph = failure.trial.graph;
  Oracle& oracle = failure.trial.oracle;
  const Traits& traits = target.traits();
  Script script;
  Names needs{"numpy"};
  if (traits.is_translated) {
    const auto [program, signature] = record_program(graph);
    add_section(script, "program", {{"PROGRAM", program}});
    add_expectations(script, signature.inputs, {&signature.leaves}, oracle, outcome);
  } else {
    needs.emplace_back("onnx");
    // A user's model may fail only as it was written.
    if (failure.trial.model == to_proto(graph, oracle.values()).SerializeAsString()) {
      add_model(script, graph, oracle.values());
    } else {
      add_section(script, "stored_model");
      needs.emplace_back("the model.onnx beside it");
    }
    add_expectations(script, graph.inputs, oracle.values_of_runs(), oracle, outcome);
  }
  add_guards(script, failure, traits.limits);
  target.add_run(script, graph, oracle.values(), failure.judgement.needs_optimizer);
  const auto is_sequence = [&](const std::string& name) { return oracle.values().at(name).is_sequence(); };
  const auto is_maps = [&](const std::string& name) { return oracle.values().at(name).is_maps(); };
  if (std::ranges::any_of(graph.outputs, is_maps)) add_section(script, "maps");
  if (std::ranges::any_of(graph.outputs, is_sequence)) add_section(script, "sequences");
  add_section(script, "verdict", {{"TITLE", quote(traits.title)}});

  for (const std::string& package : traits.needs) {
    if (!contains(needs, package)) needs.push_back(package);
  }
  const std::string summary =
      fmt::format("Exits with status 0 only if {} {} this model correctly. Needs {}.", traits.title,
                  traits.rewrites ? "rewrites" : "runs", join_with_and(needs));
  return fmt::format("\"\"{}\"\"\n\n{}", quote(summary), script.text());
}

}  // namespace jostle
