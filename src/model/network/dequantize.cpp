// Spells the operators on quantised integers in real numbers.
#include "base/text.hpp"
#include "graph/proto.hpp"
#include "model/network/model_file.hpp"

namespace jostle::model {
namespace {

struct Counterpart {
  std::string op;
  /// Its first inputs are as many triples of a value, its scale and its zero point.
  int triples;
  /// The positions of the result's scale, and of the bias or -1.
  int scale;
  int bias = -1;
};

const std::map<std::string, Counterpart, std::less<>> counterparts{
    {"QLinearConv", {"Conv", 2, 6, 8}},
    {"QLinearMatMul", {"MatMul", 2, 6}},
    {"QGemm", {"Gemm", 2, 7, 6}},
    {"QLinearAdd", {"Add", 2, 6}},
    {"QLinearMul", {"Mul", 2, 6}},
    {"QLinearAveragePool", {"AveragePool", 1, 3}},
    {"QLinearGlobalAveragePool", {"GlobalAveragePool", 1, 3}},
    {"QLinearLeakyRelu", {"LeakyRelu", 1, 3}},
    {"QLinearSigmoid", {"Sigmoid", 1, 3}},
    {"QLinearSoftmax", {"Softmax", 1, 3}},
};

std::string input_of(const onnx::NodeProto& node, int position) {
  return position >= 0 && position < node.input_size() ? node.input(position) : "";
}

bool is_quantized(const onnx::NodeProto& node) {
  return (counterparts.contains(node.op_type()) && integer_attribute(node, "channels_last") == 0) ||
         node.op_type() == "ConvInteger" || node.op_type() == "MatMulInteger";
}

class Dequantizer {
 public:
  explicit Dequantizer(onnx::GraphProto& graph) : graph_(graph) {}

  void expand(const onnx::NodeProto& node) {
    const auto found = counterparts.find(node.op_type());
    if (found == counterparts.end()) {
      // The graph itself casts and scales the result of these.
      const std::string op = node.op_type() == "ConvInteger" ? "Conv" : "MatMul";
      const Names operands{centred(input_of(node, 0), input_of(node, 2), 0),
                           centred(input_of(node, 1), input_of(node, 3), axes_after_outputs(node))};
      const std::string real = add_counterpart(node, op, operands);
      add_node(graph_, "Identity", {real}).set_output(0, node.output(0));
      return;
    }
    const Counterpart& counterpart = found->second;
    Names operands;
    for (int i = 0; i < counterpart.triples; ++i) {
      const int axes = i == 1 ? axes_after_outputs(node) : 0;
      operands.push_back(add("Mul", {centred(input_of(node, 3 * i), input_of(node, 3 * i + 2), axes),
                                     spread(input_of(node, 3 * i + 1), axes)}));
    }
    if (const std::string bias = input_of(node, counterpart.bias); !bias.empty())
      operands.push_back(
          add("Mul", {add_cast_to_float(graph_, bias), add("Mul", {input_of(node, 1), input_of(node, 4)})}));
    const std::string real = add_counterpart(node, counterpart.op, operands);
    const std::string scale = input_of(node, counterpart.scale);
    add_node(graph_, scale.empty() ? "Identity" : "QuantizeLinear",
             scale.empty() ? Names{real} : Names{real, scale, input_of(node, counterpart.scale + 1)})
        .set_output(0, node.output(0));
  }

 private:
  std::string add(const std::string& op, const Names& inputs) {
    return add_node(graph_, op, inputs).output(0);
  }

  std::string add_counterpart(const onnx::NodeProto& node, const std::string& op, const Names& operands) {
    onnx::NodeProto& added = add_node(graph_, op, operands);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.name() != "channels_last" && attribute.name() != "opset")
        *added.add_attribute() = attribute;
    }
    return added.output(0);
  }

  /// Weights may have a scale for each output. This many of their axes follow that one.
  int axes_after_outputs(const onnx::NodeProto& node) const {
    if (!mentions(node.op_type(), "Conv")) return integer_attribute(node, "transB") != 0 ? 1 : 0;
    const auto weights =
        std::ranges::find(graph_.initializer(), input_of(node, node.op_type() == "ConvInteger" ? 1 : 3),
                          &onnx::TensorProto::name);
    return weights == graph_.initializer().end() ? 0 : weights->dims_size() - 1;
  }

  std::string spread(const std::string& list, int axes) {
    if (axes <= 0) return list;
    Shape shape(axes + 1, 1);
    shape.front() = -1;
    const std::string name = fmt::format("jostle/shape{}", graph_.initializer_size());
    *graph_.add_initializer() = to_proto({Type::int64, integer_list(shape)}, name);
    return add("Reshape", {list, name});
  }

  std::string centred(const std::string& value, const std::string& zero, int axes) {
    std::string real = add_cast_to_float(graph_, value);
    return zero.empty() ? real : add("Sub", {real, spread(add_cast_to_float(graph_, zero), axes)});
  }

  onnx::GraphProto& graph_;
};

}  // namespace

std::optional<onnx::ModelProto> dequantize(const onnx::ModelProto& model) {
  if (std::ranges::none_of(model.graph().node(), is_quantized)) return std::nullopt;
  onnx::ModelProto result = model;
  onnx::GraphProto& graph = *result.mutable_graph();
  graph.clear_node();
  graph.clear_value_info();
  for (const onnx::NodeProto& node : model.graph().node()) {
    if (is_quantized(node) && node.output_size() == 1) {
      Dequantizer(graph).expand(node);
    } else {
      *graph.add_node() = node;
    }
  }
  return result;
}

}  // namespace jostle::model
