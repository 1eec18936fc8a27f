#include "interp/torch_program.hpp"

#include "base/text.hpp"
#include "graph/functions.hpp"
#include "interp/interpreter.hpp"
#include "interp/native.hpp"
#include "interp/recorder.hpp"
#include "interp/step.hpp"

namespace jostle {
namespace {

Tensor as_declared(const Tensor& value) {
  if (value.is_sequence()) throw Unsupported("it has a sequence");
  if (is_unsigned(value.type) && byte_width(value.type) > 1)
    throw Unsupported("PyTorch lacks {}", value.type);
  return {value.type, value.data.to(layout_of(value.type), /*non_blocking=*/false, /*copy=*/false)};
}

class Recording {
 public:
  Recording(Values leaves, std::vector<at::Tensor> inputs)
      : values_(std::move(leaves)), recorder_(std::move(inputs)) {}

  void append(const Node& node, int opset) {
    const Operator* op = find_operator(node.op);
    if (op != nullptr && op->evaluate) return evaluate(node, *op, schema_of(node, opset));
    if (node.has_body()) throw Unsupported("it has {}", node.op);
    const FunctionBody body =
        expand_function(node, opset, values_, [this] { return fmt::format("recorded/{}", names_made_++); });
    for (const Node& inner : body.nodes) append(inner, body.opset);
  }

  Recorder::Function finish(const Names& outputs) {
    return recorder_.finish(
        map_to_vector(outputs, [&](const std::string& name) { return values_.at(name).data; }));
  }

 private:
  void evaluate(const Node& node, const Operator& op, const Schema& schema) try {
    Noise no_noise;
    Call call{
        node,           schema, {}, {}, no_noise, /*rounds=*/false, /*inlined=*/false, max_native_elements,
        /*native=*/true};
    call.recorded = true;
    for (const std::string& name : node.inputs)
      call.operands.push_back(name.empty() ? Tensor() : values_.at(name));
    const bool follows = call.has(0) && recorder_.follows_inputs(call[0]);
    const Results results = op.evaluate(call);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (!call.wants(i)) continue;
      Tensor result = results.values.at(i);
      result.type = type_of_result(call, result, i);
      const Tensor& kept = values_[node.outputs[i]] = as_declared(result);
      const bool reads_only_sizes = node.op == "Shape" || node.op == "Size" || kept.size() == 0;
      if (!recorder_.follows_inputs(kept.data) && follows && !reads_only_sizes)
        throw Unsupported("it needs plain loops");
    }
  } catch (const c10::Error& error) {
    throw Unsupported("{}: {}", node.op, one_line(error.what_without_backtrace()));
  } catch (const std::exception& error) {
    // Also from ATen, for a number that the declared type cannot hold.
    throw Unsupported("{}: {}", node.op, error.what());
  }

  Values values_;
  Recorder recorder_;
  int names_made_ = 0;
};

}  // namespace

TorchProgram record_program(const Graph& graph) {
  if (!graph.second_inputs.empty()) throw Unsupported("it has a second run");
  if (graph.nodes.empty()) throw Unsupported("the reference cannot run it");
  const std::vector<Node> nodes =
      std::ranges::any_of(graph.nodes, &Node::has_body) ? Interpreter(graph).plain_nodes() : graph.nodes;
  TorchProgram program{.signature = {.outputs = graph.outputs, .symbols = graph.symbols}};
  const auto add_parameter = [&](const std::string& name, const Tensor& value) {
    program.signature.leaves[program.signature.inputs.emplace_back(name)] = value;
  };
  Values leaves;
  std::vector<at::Tensor> inputs;
  for (const auto& [name, leaf] : graph.leaves) leaves[name] = as_declared(leaf);
  for (const std::string& name : graph.inputs) {
    add_parameter(fmt::format("x{}", inputs.size()), graph.leaves.at(name));
    // Two leaves may share their memory.
    inputs.push_back(leaves[name].data = leaves[name].data.clone());
  }
  Recording recording(std::move(leaves), inputs);
  for (const Node& node : nodes) recording.append(node, graph.opset);
  auto [text, constants] = recording.finish(graph.outputs);
  for (const at::Tensor& constant : constants) {
    const Type type = type_with_layout(constant.scalar_type());
    add_parameter(fmt::format("c{}", &constant - constants.data()), make_tensor(type, constant));
  }
  program.text = std::move(text);
  return program;
}

}  // namespace jostle
