#include "model/network/model_file.hpp"

#include <onnx/inliner/inliner.h>

#include <ranges>

#include "base/random.hpp"
#include "base/text.hpp"
#include "graph/model_file.hpp"
#include "interp/native.hpp"
#include "setup/exports.hpp"

namespace jostle::model {
namespace {

/// Some converters append nodes that belong first, which ONNX Runtime tolerates.
void sort_nodes(onnx::GraphProto& graph) {
  std::set<std::string> pending;
  for (const onnx::NodeProto& node : graph.node()) {
    // A body's order depends on the values that it captures too.
    if (std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g)) return;
    pending.insert(node.output().begin(), node.output().end());
  }
  pending.erase("");
  auto& nodes = *graph.mutable_node();
  for (auto next = nodes.pointer_begin(); next != nodes.pointer_end(); ++next) {
    const auto ready = std::find_if(next, nodes.pointer_end(), [&](const onnx::NodeProto* node) {
      return std::ranges::none_of(node->input(),
                                  [&](const std::string& name) { return pending.contains(name); });
    });
    if (ready == nodes.pointer_end()) return;
    std::rotate(next, ready, ready + 1);
    for (const std::string& name : (*next)->output()) pending.erase(name);
  }
}

onnx::ModelProto read_trained_model(const fs::path& path) {
  if (names_callable(path))
    throw InputError("{}: this needs a model's neurons, and a function shows none", model_name(path));
  onnx::ModelProto model = read_model(path, max_native_elements);
  if (model.functions_size() > 0) onnx::inliner::InlineLocalFunctions(model);
  sort_nodes(*model.mutable_graph());
  // A recurrent layer may leave out the output that has every step.
  for (int count = 0; onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) {
    if (is_recurrent(node) && node.output(0).empty())
      node.set_output(0, fmt::format("jostle/steps/{}", count++));
  }
  auto& outputs = *model.mutable_graph()->mutable_output();
  const auto others = std::ranges::remove_if(outputs, [](const onnx::ValueInfoProto& output) {
    return output.type().has_sequence_type() || output.type().has_map_type() ||
           output.type().tensor_type().elem_type() == onnx::TensorProto::STRING;
  });
  outputs.erase(others.begin(), others.end());
  if (outputs.empty())
    throw InputError("{}: not a classifier: no output is a tensor of scores", path.string());
  return model;
}

}  // namespace

ModelFile::ModelFile(fs::path file)
    : path(std::move(file)),
      proto(read_trained_model(path)),
      dequantized(dequantize(proto)),
      anatomy(with_real_layers(), path) {}

std::string model_name(const fs::path& path) {
  if (names_callers_object(path.string())) return path.string().substr(path.string().find(':') + 1);
  const fs::path record = path.parent_path() / "export.json";
  if (std::error_code error; path.filename() != "model.onnx" || !fs::exists(record, error))
    return path.filename();
  const Json exported = Json::parse(read_file(record), nullptr, /*allow_exceptions=*/false);
  if (!exported.is_object() || !exported.value("source", Json()).is_string()) return path.filename();
  const std::string source = exported.at("source");
  return source.starts_with('/') ? fs::path(source).filename().string() : source;
}

std::string fingerprint_of_model(const fs::path& path) {
  const std::string source = path;
  if (names_callers_object(source)) return fmt::format("{:016x}", stable_hash(source));
  return fingerprint_of(names_function(source) ? fs::path(source.substr(0, source.rfind(':'))) : path);
}

std::optional<onnx::ModelProto> part_after(const onnx::ModelProto& model, const std::string& value,
                                           std::int64_t size, const std::string& output) {
  const onnx::GraphProto& whole = model.graph();
  onnx::ModelProto part;
  part.set_ir_version(std::max<std::int64_t>(model.ir_version(), 4));
  *part.mutable_opset_import() = model.opset_import();
  onnx::GraphProto& graph = *part.mutable_graph();
  graph.set_name("head");
  std::set<std::string> wanted{output};
  for (const onnx::NodeProto& node : std::views::reverse(whole.node())) {
    std::size_t needed = 0;
    for (const std::string& name : node.output()) needed += name == value ? 0 : wanted.erase(name);
    if (needed == 0) continue;
    *graph.add_node() = node;
    wanted.insert(node.input().begin(), node.input().end());
  }
  std::reverse(graph.mutable_node()->pointer_begin(), graph.mutable_node()->pointer_end());
  for (const onnx::TensorProto& constant : whole.initializer()) {
    if (wanted.erase(constant.name()) > 0) *graph.add_initializer() = constant;
  }
  wanted.erase("");
  if (wanted != std::set{value}) return std::nullopt;
  graph.add_input()->set_name(value);
  onnx::TypeProto::Tensor& type = *graph.mutable_input(0)->mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::TensorProto::FLOAT);
  type.mutable_shape()->add_dim()->set_dim_param("batch");
  type.mutable_shape()->add_dim()->set_dim_value(size);
  *graph.add_output() = *std::ranges::find(whole.output(), output, &onnx::ValueInfoProto::name);
  return part;
}

onnx::NodeProto& add_node(onnx::GraphProto& graph, const std::string& op, const Names& inputs) {
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(op);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(fmt::format("jostle/{}", graph.node_size()));
  return node;
}

std::string add_cast_to_float(onnx::GraphProto& graph, const std::string& input) {
  onnx::NodeProto& node = add_node(graph, "Cast", {input});
  onnx::AttributeProto& to = *node.add_attribute();
  to.set_name("to");
  to.set_type(onnx::AttributeProto::INT);
  to.set_i(onnx::TensorProto::FLOAT);
  return node.output(0);
}

}  // namespace jostle::model
