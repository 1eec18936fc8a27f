#include "compiler/check/categories.hpp"

#include "graph/edit.hpp"
#include "interp/interpreter.hpp"
#include "ops/families/classical/common.hpp"

namespace jostle {
namespace {

/// Each element is traced by a number of its own, which a float32 holds exactly.
constexpr std::int64_t first_marker = 1 << 22;
constexpr std::int64_t most_markers = 1 << 20;

/// What the `encoder` is given when the graph runs.
at::Tensor operand_of(const Node& encoder, Graph graph) {
  graph.outputs = {encoder.inputs.at(0)};
  prune(graph);
  return Interpreter(graph).values().at(graph.outputs.front()).as_real().contiguous();
}

}  // namespace

void draw_categories(Graph& graph, const Names& inputs, Random& random) {
  std::vector<const Node*> encoders;
  // A LabelEncoder may only look for missing values, so the others have the last word.
  for (const char* op : {"ai.onnx.ml.LabelEncoder", "ai.onnx.ml.OneHotEncoder"}) {
    for (const Node& node : graph.nodes) {
      if (node.op == op) encoders.push_back(&node);
    }
  }
  if (encoders.empty()) return;
  Graph marked = graph;
  std::vector<std::pair<Tensor*, std::int64_t>> elements;
  for (const std::string& name : inputs) {
    Tensor& value = graph.leaves.at(name);
    const bool holds_markers = value.type == Type::string || byte_width(value.type) >= 4;
    if (value.is_sequence() || !holds_markers || std::ssize(elements) + value.size() > most_markers) continue;
    value.data = value.data.clone(at::MemoryFormat::Contiguous);
    marked.leaves.at(name).data =
        (at::arange(value.size(), value.data.options()) + first_marker + std::ssize(elements))
            .reshape(value.shape());
    for (std::int64_t i = 0; i < value.size(); ++i) elements.emplace_back(&value, i);
  }
  for (const Node* encoder : encoders) {
    try {
      const Tensor categories =
          classical::one_list_in(*encoder, {"cats_int64s", "cats_strings", "keys_int64s", "keys_strings"});
      const at::Tensor markers = operand_of(*encoder, marked) - first_marker;
      for (const double marker : std::span(markers.const_data_ptr<double>(), markers.numel())) {
        if (std::isnan(marker) || marker < 0 || marker >= static_cast<double>(elements.size())) continue;
        const auto [value, index] = elements[static_cast<std::size_t>(marker)];
        if ((value->type == Type::string) == (categories.type == Type::string))
          value->data.view({-1})[index] = categories.data[random.between(0, categories.size() - 1)];
      }
    } catch (const NoAnswer&) {
      // Its operand is no mere selection of the inputs.
    }
  }
}

}  // namespace jostle
