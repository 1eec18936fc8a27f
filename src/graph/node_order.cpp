#include "graph/node_order.hpp"

#include <map>
#include <set>

namespace jostle {

Names uses_of(const onnx::NodeProto& node) {
  Names names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    for (const onnx::NodeProto& inner : attribute.g().node())
      std::ranges::move(uses_of(inner), std::back_inserter(names));
    for (const onnx::ValueInfoProto& output : attribute.g().output()) names.push_back(output.name());
  }
  std::erase(names, "");
  return names;
}

void sort_nodes(onnx::GraphProto& graph) {
  const int count = graph.node_size();
  std::map<std::string, int> producers;
  bool is_sorted = true;
  for (int index = count - 1; index >= 0; --index) {
    for (const std::string& name : uses_of(graph.node(index))) is_sorted &= !producers.contains(name);
    for (const std::string& name : graph.node(index).output()) {
      if (!name.empty()) producers[name] = index;
    }
  }
  if (is_sorted) return;
  std::vector<int> waits(count);
  std::vector<std::vector<int>> users(count);
  std::set<int> ready;
  for (int index = 0; index < count; ++index) {
    for (const std::string& name : uses_of(graph.node(index))) {
      if (!producers.contains(name)) continue;
      users[producers.at(name)].push_back(index);
      ++waits[index];
    }
    if (waits[index] == 0) ready.insert(index);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    for (const int user : users[order.emplace_back(ready.extract(ready.begin()).value())]) {
      if (--waits[user] == 0) ready.insert(user);
    }
  }
  if (std::ssize(order) < count) return;
  google::protobuf::RepeatedPtrField<onnx::NodeProto> sorted;
  for (const int index : order) sorted.Add(std::move(*graph.mutable_node(index)));
  graph.mutable_node()->Swap(&sorted);
}

}  // namespace jostle
