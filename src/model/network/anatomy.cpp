#include "model/network/anatomy.hpp"

#include "base/text.hpp"

namespace jostle::model {
namespace {

using namespace std::string_view_literals;

constexpr std::int64_t observed_steps = 32;
constexpr std::array convolutions{"Conv"sv, "ConvTranspose"sv, "FusedConv"sv};
constexpr std::array products{"Gemm"sv,
                              "MatMul"sv,
                              "FusedGemm"sv,
                              "FusedMatMul"sv,
                              "MatMulNBits"sv,
                              "DynamicQuantizeMatMul"sv,
                              "MatMulIntegerToFloat"sv};
constexpr std::array poolings{"MaxPool"sv,       "AveragePool"sv,        "GlobalAveragePool"sv,
                              "GlobalMaxPool"sv, "BatchNormalization"sv, "LRN"sv};
constexpr std::array activations{"Relu"sv, "Clip"sv, "LeakyRelu"sv, "PRelu"sv,     "Elu"sv,
                                 "Selu"sv, "Tanh"sv, "Sigmoid"sv,   "HardSwish"sv, "Gelu"sv};
constexpr std::array conversions{"Identity"sv, "Dropout"sv, "Cast"sv, "QuantizeLinear"sv,
                                 "DequantizeLinear"sv};
constexpr std::array rearrangements{"Reshape"sv,   "Flatten"sv,  "Squeeze"sv, "Unsqueeze"sv,
                                    "Transpose"sv, "Identity"sv, "Dropout"sv};

/// Who reads and who writes each value, and which depend on the input.
class Wiring {
 public:
  Wiring(const onnx::GraphProto& graph, const Names& inputs) : varying_(inputs.begin(), inputs.end()) {
    for (const onnx::NodeProto& node : graph.node()) {
      const bool has_body = std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g);
      const bool depends = has_body || (node.op_type() != "Shape" && varying_inputs(node) > 0);
      if (!depends || node.output().empty() || node.input().empty()) continue;
      nodes.push_back(&node);
      for (const std::string& name : node.input()) readers_[name].push_back(&node);
      for (const std::string& name : node.output()) {
        if (!name.empty()) varying_.insert(name);
        writers_[name] = &node;
      }
    }
  }

  bool varies(const std::string& name) const { return varying_.contains(name); }
  std::int64_t varying_inputs(const onnx::NodeProto& node) const {
    return std::ranges::count_if(node.input(), [&](const std::string& name) { return varies(name); });
  }
  const onnx::NodeProto* writer(const std::string& name) const {
    return writers_.contains(name) ? writers_.at(name) : nullptr;
  }
  const onnx::NodeProto* only_reader(const std::string& name) const {
    return readers_.contains(name) && readers_.at(name).size() == 1 ? readers_.at(name).front() : nullptr;
  }
  std::size_t readers(const std::string& name) const {
    return readers_.contains(name) ? readers_.at(name).size() : 0;
  }

  /// Those that depend on the input's values, in order.
  std::vector<const onnx::NodeProto*> nodes;

 private:
  std::set<std::string> varying_;
  std::map<std::string, const onnx::NodeProto*> writers_;
  std::map<std::string, std::vector<const onnx::NodeProto*>> readers_;
};

bool is_narrow_float(std::int64_t code) {
  return code == onnx_code(Type::float16) || code == onnx_code(Type::bfloat16);
}

std::optional<Tap> layer_at(const onnx::NodeProto& node, const Wiring& wiring) {
  const bool dense = contains(products, node.op_type());
  // A product of two activations, as in attention, has no weights and no neurons.
  const bool has_weights =
      node.input_size() > 1 && wiring.varies(node.input(0)) && !wiring.varies(node.input(1));
  if ((!dense && !contains(convolutions, node.op_type())) || !has_weights) return std::nullopt;
  const bool outputs_first =
      dense ? integer_attribute(node, "transB") != 0 : node.op_type() != "ConvTranspose";
  Tap tap{node.output(0), node.op_type(), dense, node.input(0), node.input(1), outputs_first ? 0 : 1};
  const auto followed_by = [&](const std::string& value, std::string_view op) {
    const onnx::NodeProto* next = wiring.only_reader(value);
    return next != nullptr && next->op_type() == op ? next->output(0) : "";
  };
  // Dynamic quantisation scales a product of integers afterwards.
  if (const std::string scaled = followed_by(followed_by(followed_by(tap.value, "Identity"), "Cast"), "Mul");
      !scaled.empty())
    tap.value = scaled;
  const std::string biased = followed_by(tap.value, "Add");
  if (node.input_size() == 2 && !biased.empty() && wiring.varying_inputs(*wiring.writer(biased)) == 1)
    tap.value = biased;
  return tap;
}

std::vector<Tap> stages_of(const Wiring& wiring) {
  std::vector<Tap> stages;
  // For the values whose channel axis is known, whether it is the last.
  std::map<std::string, bool> dense;
  for (const onnx::NodeProto* node : wiring.nodes) {
    const std::string& op = node->op_type();
    std::optional<Tap> tap = layer_at(*node, wiring);
    const bool has_known_axis = dense.contains(node->input(0));
    if (!tap && contains(poolings, op)) tap = {node->output(0), op};
    const bool merges = (op == "Add" || op == "Concat") && wiring.varying_inputs(*node) > 1;
    if (!tap && has_known_axis && (merges || op == "Softmax"))
      tap = {node->output(0), op, dense[node->input(0)]};
    if (has_known_axis && contains(conversions, op)) dense[node->output(0)] = dense[node->input(0)];
    if (!tap) continue;
    const onnx::NodeProto* next = wiring.only_reader(tap->value);
    if (next != nullptr && contains(activations, next->op_type())) tap->value = next->output(0);
    dense[tap->value] = tap->dense;
    stages.push_back(*tap);
  }
  return stages;
}

/// The Softmax, Sigmoid or TopK that the output comes from, or null.
const onnx::NodeProto* final_activation(const std::string& output, const Wiring& wiring) {
  for (const onnx::NodeProto* node = wiring.writer(output); node != nullptr;
       node = wiring.writer(node->input(0))) {
    if (contains(std::array{"Softmax"sv, "Sigmoid"sv, "TopK"sv}, node->op_type())) return node;
    if (!contains(conversions, node->op_type()) && !contains(rearrangements, node->op_type())) break;
  }
  return nullptr;
}

/// A tap for each of the first steps of a recurrent layer.
std::vector<Tap> steps_at(const onnx::NodeProto& node, const Wiring& wiring) {
  std::vector<Tap> taps;
  if (!is_recurrent(node)) return taps;
  const bool passes_state = wiring.readers(node.output(0)) == 0 && node.output_size() > 1;
  for (std::int64_t step = 0; step < observed_steps; ++step) {
    taps.push_back(
        {.value = node.output(0),
         .op = node.op_type(),
         .dense = true,
         .input = node.input(0),
         .recurrence = {{step, integer_attribute(node, "layout") != 0, node.output(passes_state ? 1 : 0)}}});
  }
  return taps;
}

std::vector<Tap> cuts_of(const Wiring& wiring, const Names& inputs) {
  std::vector<Tap> cuts;
  std::map<std::string, std::size_t> unread;
  for (const std::string& name : inputs) unread[name] = wiring.readers(name);
  for (const onnx::NodeProto* node : wiring.nodes) {
    for (const std::string& name : node->input()) {
      if (unread.contains(name)) --unread[name];
    }
    for (const std::string& name : node->output()) unread[name] = wiring.readers(name);
    std::erase_if(unread, [](const auto& entry) { return entry.second == 0; });
    if (unread.size() == 1 && unread.contains(node->output(0)))
      cuts.push_back({node->output(0), node->op_type()});
  }
  return cuts;
}

}  // namespace

std::int64_t integer_attribute(const onnx::NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &onnx::AttributeProto::name);
  return found == node.attribute().end() ? 0 : found->i();
}

bool is_recurrent(const onnx::NodeProto& node) {
  return contains(std::array{"RNN"sv, "GRU"sv, "LSTM"sv}, node.op_type()) && node.output_size() > 0;
}

bool only_moves(const Tap& tap) {
  return contains(rearrangements, tap.op) || contains(conversions, tap.op) || tap.op == "Pad";
}

Anatomy::Anatomy(const onnx::ModelProto& model, const fs::path& path) : Ports(model.graph(), path) {
  const onnx::GraphProto& graph = model.graph();
  const Wiring wiring(graph, input_names());
  cuts = cuts_of(wiring, input_names());
  const Wiring of_ids(graph, {input});
  const auto lookup = std::ranges::find_if(of_ids.nodes, [&](const onnx::NodeProto* node) {
    return node->op_type() == "Gather" && !wiring.varies(node->input(0));
  });
  if (reads_text && lookup != of_ids.nodes.end()) token_vectors = (*lookup)->output(0);
  for (const onnx::NodeProto* node : wiring.nodes) {
    const std::string& op = node->op_type();
    if (std::optional<Tap> layer = layer_at(*node, wiring)) layers.push_back(std::move(*layer));
    std::ranges::move(steps_at(*node, wiring), std::back_inserter(layers));
    if (contains(rearrangements, op)) rearranged[node->output(0)] = node->input(0);
    transposes_input |= layers.empty() && op == "Transpose";
    is_narrow |= mentions(op, "Quantize") || op.starts_with("QLinear") ||
                 (op == "Cast" && is_narrow_float(integer_attribute(*node, "to")));
  }
  is_narrow |= input_type == Type::float16;
  stages = stages_of(wiring);
  for (const onnx::ValueInfoProto& output : graph.output()) {
    const onnx::NodeProto* last = final_activation(output.name(), wiring);
    logits[output.name()] =
        last == nullptr ? output.name() : (last->op_type() == "TopK" ? "" : last->input(0));
    if (last != nullptr && last->op_type() == "Sigmoid") sigmoids.insert(output.name());
  }
  const auto& sizes = graph.output(0).type().tensor_type().shape().dim();
  if (!sizes.empty()) declared_classes = sizes.rbegin()->dim_value();
}

}  // namespace jostle::model
