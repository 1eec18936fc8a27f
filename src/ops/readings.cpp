#include "ops/readings.hpp"

#include <set>

#include "base/text.hpp"

namespace jostle {
namespace {

constexpr std::array ambiguous_operators{"Attention", "ConvTranspose", "NonMaxSuppression",
                                         "com.microsoft.MultiHeadAttention"};
constexpr const char* mark = "jostle/other_reading";

void mark_nodes(std::vector<Node>& nodes, const std::string& op) {
  for (Node& node : nodes) {
    if (node.op == op) node.attributes[mark] = std::int64_t{1};
    edit_bodies(node, [&](Subgraph& body) { mark_nodes(body.nodes, op); });
  }
}

}  // namespace

bool takes_other_reading(const Call& call) { return call.flag(mark); }

std::vector<Graph> other_readings(const Graph& graph) {
  std::set<std::string> present;
  bool is_marked = false;
  for_each_node(graph.nodes, [&](const Node& node) {
    if (contains(ambiguous_operators, node.op)) present.insert(node.op);
    is_marked |= node.attributes.contains(mark);
  });
  if (present.empty() || is_marked) return {};
  std::vector<Graph> all{graph};
  for (const std::string& op : present) {
    for (Graph& other : std::vector(all)) {
      mark_nodes(other.nodes, op);
      all.push_back(std::move(other));
    }
  }
  all.erase(all.begin());
  return all;
}

}  // namespace jostle
