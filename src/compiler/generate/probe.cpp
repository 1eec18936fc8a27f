#include "compiler/generate/probe.hpp"

#include "base/files.hpp"
#include "compiler/generate/growing_graph.hpp"
#include "graph/proto.hpp"

namespace jostle {
namespace {

/// Drawing stops once this many nodes in a row needed no kernel that was not already asked about.
constexpr int fruitless_draws = 30;

bool is_lacking(Target& target, const Graph& graph, const Values& values) {
  const std::string model = to_proto(graph, values).SerializeAsString();
  return target.run(model, graph, {.optimize = false, .load_only = true}).kind == Outcome::Kind::unsupported;
}

int newest_opset(Target& target) {
  const Tensor x{Type::float32, at::ones({1}, at::kDouble)};
  Graph graph{max_opset(), {{"Relu", {"x"}, {"y"}}}, {"x"}, {"y"}, {{"x", x}}};
  while (graph.opset > min_opset && is_lacking(target, graph, {{"y", x}})) --graph.opset;
  return graph.opset;
}

/// Whether the type of some input or output is a choice apart from the subject's.
bool has_other_types(const Operator& op, const Schema& schema) {
  const auto is_other = [&](const Formal& formal) {
    return formal.types.size() > 1 && formal.type_parameter != subject_formal(op, schema).type_parameter;
  };
  return std::ranges::any_of(schema.inputs, is_other) || is_other(schema.output(0));
}

void probe_kernels(Target& target, const Operator& op, const Schema& schema, Type type, Support& support) {
  const Policy policy{.leaf_elements = 16,
                      .large_chance = 0,
                      .empty_chance = 0,
                      .non_finite_chance = 0,
                      .large_integer_chance = 0,
                      .reuse_chance = 0,
                      .constant_subject_chance = 0,
                      .keep_dull_chance = 1};
  const Support everything;
  // A bool may serve as a condition instead of as data.
  const bool many = has_other_types(op, schema) || (type == Type::boolean && op.subject_input == 1);
  std::map<std::string, bool> asked;
  Random random(stable_hash(subject_key(schema, type)));
  for (int fruitless = 0; fruitless < fruitless_draws && (many || asked.empty()); ++fruitless) {
    GrowingGraph growing(policy, everything, random, schema.opset, type, /*any_type_chance=*/1);
    if (!growing.try_node(op, growing.new_subject())) continue;
    const Graph graph = growing.finish();
    const std::string key = kernel_key(graph.nodes.back(), schema, growing.values());
    if (asked.contains(key)) continue;
    asked[key] = is_lacking(target, graph, growing.values());
    if (asked[key]) support.lacking.insert(key);
    fruitless = 0;
  }
  if (std::ranges::all_of(asked, [](const auto& answer) { return answer.second; })) {
    support.lacking.insert(subject_key(schema, type));
  }
}

Support probe(Target& target) {
  Support support{.max_opset = newest_opset(target)};
  for (const Operator& op : all_operators()) {
    for (int opset = min_opset; opset <= support.max_opset && op.draw; ++opset) {
      const Schema* schema = find_schema(op.name, opset);
      if (schema == nullptr || kernel_opset(*schema) != opset) continue;
      for (const Type type : subject_formal(op, *schema).types)
        probe_kernels(target, op, *schema, type, support);
    }
  }
  return support;
}

}  // namespace

Support learn_support(Target& target) {
  // Another build of Jostle may ask other questions.
  const auto built = fs::last_write_time("/proc/self/exe").time_since_epoch().count();
  const fs::path file =
      cache_folder() / "support" / fmt::format("{}-{}.json", target.build().name, target.build().fingerprint);
  try {
    const Json cached = Json::parse(read_file(file));
    if (cached.at("asked_by") == built) return cached.at("support");
  } catch (const std::exception&) {
    // A missing or damaged cache is made again.
  }
  const Support support = probe(target);
  try {
    fs::create_directories(file.parent_path());
    write_file(file, to_text({{"asked_by", built}, {"support", support}}));
  } catch (const std::exception&) {
    // Without a cache, the next run asks again.
  }
  return support;
}

}  // namespace jostle
