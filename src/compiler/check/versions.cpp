#include "compiler/check/versions.hpp"

#include "graph/model_file.hpp"
#include "graph/proto.hpp"
#include "graph/schema.hpp"
#include "targets/exchange.hpp"

namespace jostle {
namespace {

bool loads(Target& target, const Versions& versions) {
  const Graph graph = trivial_case("Add", versions.opset).first;
  onnx::ModelProto model = to_proto(graph, {{"y", graph.leaves.at("x")}});
  model.set_ir_version(versions.ir);
  return target.run(model.SerializeAsString(), graph, {.optimize = false, .load_only = true}).kind ==
         Outcome::Kind::ran;
}

/// The oldest opset that has each of the operators as `opset` has it.
int oldest_alike(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, int opset) {
  int oldest = min_opset;
  for (const onnx::NodeProto& node : nodes) {
    const Schema* schema = is_default_domain(node.domain()) ? find_schema(node.op_type(), opset) : nullptr;
    if (schema != nullptr) oldest = std::max(oldest, schema->version);
    for (const onnx::AttributeProto& attribute : node.attribute())
      oldest = std::max(oldest, oldest_alike(attribute.g().node(), opset));
  }
  return oldest;
}

}  // namespace

std::optional<Versions> versions_to_load(const fs::path& path, Target& target) {
  const onnx::ModelProto model = read_outline(model_file_of(path));
  if (opset_of(model) > max_opset() || target.traits().only_optimizes()) return std::nullopt;
  const int own = std::max(static_cast<int>(opset_of(model)), min_opset);
  if (loads(target, {model.ir_version(), own})) return std::nullopt;
  int oldest = oldest_alike(model.graph().node(), own);
  for (const onnx::FunctionProto& function : model.functions())
    oldest = std::max(oldest, oldest_alike(function.node(), own));
  // A later IR version only adds types and the like, which the target refuses by name if it meets them.
  constexpr std::int64_t most_ir_versions_back = 6;
  const std::int64_t newest_ir = std::min<std::int64_t>(model.ir_version(), onnx::IR_VERSION);
  constexpr int most_opsets_back = 10;
  for (int opset = own; opset >= std::max(own - most_opsets_back, min_opset); --opset) {
    if (!loads(target, {std::min<std::int64_t>(ir_version_for(opset), newest_ir), opset})) continue;
    std::int64_t ir = newest_ir;
    while (ir > ir_version_for(opset) && ir > newest_ir - most_ir_versions_back &&
           !loads(target, {ir, opset}))
      --ir;
    return Versions{ir, opset, opset < oldest};
  }
  return std::nullopt;
}

}  // namespace jostle
