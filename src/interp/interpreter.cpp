#include "interp/interpreter.hpp"

#include "base/text.hpp"

namespace jostle {
namespace {

const Schema& schema_of(const Node& node, int opset) {
  const Schema* schema = find_schema(node.op, opset);
  if (schema == nullptr) throw Invalid("opset {} has no operator {}", opset, node.op);
  if (opset < min_opset && find_schema(node.op, min_opset) != nullptr &&
      find_schema(node.op, min_opset)->version != schema->version) {
    throw Unsupported("the reference lacks {} as it was before opset {}", node.op, min_opset);
  }
  return *schema;
}

/// Checks the operands' types against the schema.
void check_types(const Call& call) {
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    if (!call.has(i)) continue;
    require(!call.schema.inputs.empty(), "it takes no inputs");
    const Formal& formal = call.schema.input(i);
    if (!contains(formal.types, call.type(i))) throw Invalid("{} cannot be {}", formal.name, call.type(i));
    for (std::size_t j = 0; j < i; ++j) {
      const bool tied = call.has(j) && call.schema.input(j).type_parameter == formal.type_parameter;
      require(!tied || call.type(j) == call.type(i), "operands that must have one type differ");
    }
  }
}

Type type_from_schema(const Call& call, std::size_t output) {
  const Formal& formal = call.schema.output(output);
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    if (call.has(i) && call.schema.input(i).type_parameter == formal.type_parameter) return call.type(i);
  }
  if (formal.types.size() != 1) throw SystemError("{} must state the type of {}", call.node.op, formal.name);
  return formal.types.front();
}

at::Tensor with_noise(const at::Tensor& y, Type type, Rounding rounding, Noise& noise) {
  const double r = format_of(type).relative_error;
  switch (rounding) {
    case Rounding::basic:
      return noise.unless_exact(y, type);
    case Rounding::function:
      return noise.relative(y, r);
    case Rounding::approximated:
      return noise.approximated(noise.relative(y, r));
    default:
      return y;
  }
}

Tensor finish(const Tensor& result, Type type, Rounding rounding, const Call& call) {
  call.reserve(result.data.sizes());
  const bool moved = rounding == Rounding::moved;
  Tensor value{type, result.data.contiguous()};
  if (!moved && (call.rounds || !is_float(type))) {
    value = make_tensor(type, result.data);
  } else if (!moved) {
    value.data = with_noise(value.data, type, rounding, call.noise);
  }
  value.computed =
      is_float(type) && (!moved || result.computed || std::ranges::any_of(call.operands, &Tensor::computed));
  return value;
}

}  // namespace

Interpreter::Interpreter(int opset, std::int64_t element_limit)
    : opset_(opset), element_limit_(element_limit) {}

Interpreter::Interpreter(const Graph& graph, std::int64_t element_limit)
    : Interpreter(graph.opset, element_limit) {
  for (const auto& [name, value] : graph.leaves) bind(name, value);
  for (const Node& node : graph.nodes) append(node);
  for (const std::string& name : graph.outputs) {
    if (!rounded_.contains(name)) throw Invalid("nothing computes the output '{}'", name);
  }
}

void Interpreter::bind(const std::string& name, const Tensor& value) {
  rounded_[name] = {value.type, value.data};
}

void Interpreter::append(const Node& node) { append(node, opset_, /*inlined=*/false); }

void Interpreter::append(const Node& node, int opset, bool inlined) {
  const Schema& schema = schema_of(node, opset);
  for (const std::string& name : node.inputs) {
    if (!name.empty() && !rounded_.contains(name))
      throw Invalid("{} reads '{}' before it is defined", node.op, name);
  }
  const Operator* op = find_operator(node.op);
  if (op != nullptr && op->evaluate) {
    Step step{node, op, &schema, inlined};
    evaluate(step, rounded_, notes_, /*rounds=*/true);
    steps_.push_back(std::move(step));
    return;
  }
  std::vector<const Tensor*> operands;
  operands.reserve(node.inputs.size());
  for (const std::string& name : node.inputs) operands.push_back(name.empty() ? nullptr : &rounded_.at(name));
  const FunctionBody body = expand_function(node, opset, operands, fmt::format("inlined {}/", inlined_++));
  for (const Node& inner : body.nodes) append(inner, body.opset, /*inlined=*/true);
}

void Interpreter::evaluate(const Step& step, Values& computed, Noise& noise, bool rounds) const {
  Call call{step.node, *step.schema, {}, {}, noise, rounds, step.inlined, element_limit_};
  call.operands.reserve(step.node.inputs.size());
  for (const std::string& name : step.node.inputs) {
    Tensor& operand = call.operands.emplace_back();
    if (noise.active()) call.rounded_operands.push_back(name.empty() ? nullptr : &rounded_.at(name));
    if (name.empty()) continue;
    const auto found = computed.find(name);
    operand = found != computed.end() ? found->second : rounded_.at(name);
    if (!noise.active()) continue;
    if (operand.data.sizes() != rounded_.at(name).data.sizes())
      throw Unspecified("a shape depends on rounding");
    if (is_float(operand.type)) operand.data = noise.used(operand.data, operand.type);
  }

  try {
    if (rounds) check_types(call);
    const Results results = step.op->evaluate(call);
    for (std::size_t i = 0; i < step.node.outputs.size(); ++i) {
      if (!call.wants(i)) continue;
      require(i < results.values.size(), "it has too many outputs");
      const Tensor& result = results.values[i];
      const Type type = result.type == Type::undefined ? type_from_schema(call, i) : result.type;
      computed[step.node.outputs[i]] = finish(result, type, step.op->rounding, call);
    }
  } catch (const Invalid& error) {
    throw Invalid("{}: {}", step.node.op, error.what());
  } catch (const Unspecified& error) {
    throw Unspecified("{}: {}", step.node.op, error.what());
  } catch (const c10::Error& error) {
    throw Unsupported("the reference cannot run this {}: {}", step.node.op,
                      one_line(error.what_without_backtrace()));
  }
}

std::vector<Tensor> Interpreter::rerun(const std::vector<std::string>& outputs, Noise& noise) const {
  Values computed;
  for (const Step& step : steps_) evaluate(step, computed, noise, /*rounds=*/false);
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const std::string& name : outputs)
    results.push_back(computed.contains(name) ? computed[name] : rounded_.at(name));
  return results;
}

}  // namespace jostle
